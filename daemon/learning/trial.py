"""What models would report in a period."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.alerts.compose import compose
from wirewren.daemon.detection.episodes.correlator import Correlator, EpisodeReport, Report
from wirewren.daemon.detection.episodes.table import SUCCESSES
from wirewren.daemon.detection.profiler import Judging, judging_by
from wirewren.daemon.detection.profiles.suspicion import layout_of
from wirewren.daemon.learning.period import JudgedStream
from wirewren.daemon.learning.subjects import cases_of, cases_of_records
from wirewren.daemon.scorer.ensembles import taught_in
from wirewren.feature_extraction.schema import Records
from wirewren.models.ensemble.scoring import Verdicts
from wirewren.models.model import Model

MAX_LISTED = 10_000  # episodes, and as many break-ins beyond those; any more are only counted


class Episode(NamedTuple):
    alert: Alert
    stream: int
    opened: int  # in sensor time
    latest: int
    view: str | None  # that raised it, unless single connections did
    case: int  # of its readings or records
    is_break_in: bool


@dataclass
class Trial:
    model: Model
    episodes: list[Episode] = field(default_factory=list)  # closed ones, without digests
    count: int = 0

    def note(self, reports: Iterator[Report], stream: JudgedStream) -> None:
        for report in reports:
            if isinstance(report, EpisodeReport) and report.closed:
                self.count += 1
                is_break_in = bool(report.episode["pool"] == SUCCESSES)
                if len(self.episodes) < MAX_LISTED * (1 + is_break_in):
                    self.episodes.append(self._episode_of(report, stream, is_break_in))

    def _episode_of(
        self, report: EpisodeReport, stream: JudgedStream, is_break_in: bool
    ) -> Episode:
        kind, suspicion = report.kind, report.suspicion
        view = next((v.name for v in kind.views if layout_of(v) == suspicion["layout"]), None)
        first = report.samples[:1]
        (case,) = cases_of(kind, np.array([suspicion]), first) if view else cases_of_records(first)
        return Episode(
            compose(report, self.model, stream.site, {"host": stream.sensor}), stream.number,
            int(report.episode["opened"]), int(report.episode["latest"]), view, int(case),
            is_break_in,
        )  # fmt: skip


class Observer:
    """Looks on while a period is judged. This one does nothing."""

    def judging(self, stream: JudgedStream, judge: Judging) -> Judging:
        return judge

    def see(self, stream: JudgedStream, records: Records, verdicts: Verdicts) -> None:
        pass


def run_trials(
    models: Sequence[Model], streams: Iterable[JudgedStream], observer: Observer | None = None
) -> list[Trial]:
    """The models may differ only in their judges of profiles."""
    trials, observer = [Trial(model) for model in models], observer or Observer()
    for stream in streams:
        judges = (observer.judging(stream, judging_by(each.profiles or {})) for each in models)
        runs = [(trial, Correlator(stream.site, next(judges))) for trial in trials]
        for trial, correlator in runs:
            correlator.taught = taught_in(trial.model)
        for records, verdicts in stream.batches:
            observer.see(stream, records, verdicts)
            for trial, correlator in runs:
                trial.note(correlator.feed(records, verdicts), stream)
        for trial, correlator in runs:
            trial.note(correlator.finish(), stream)
    return trials
