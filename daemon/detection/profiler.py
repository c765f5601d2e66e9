"""Keeps one sensor's habits and profiles, and has their readings judged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection.habits.sightings import new_habits
from wirewren.daemon.detection.kinds.declaration import AlertKind
from wirewren.daemon.detection.profiles.suspicion import SUSPICION, suspicions_of
from wirewren.daemon.detection.profiles.table import TIMED, Counting, new_profiles, read_waiting
from wirewren.daemon.detection.profiles.view import Columns, Readings, View
from wirewren.feature_extraction.schema import RECORD, SECOND, Records
from wirewren.models.ensemble.scoring import VERDICT, Verdicts
from wirewren.models.model import Judge

# Gives a verdict for each reading, of which the columns are the features.
Judging = Callable[[View, Readings, Columns], Verdicts]


class Suspects(NamedTuple):
    suspicions: Records
    samples: Records
    kinds: NDArray[np.uint8]


NO_SUSPECTS = Suspects(np.zeros(0, SUSPICION), np.zeros(0, RECORD), np.zeros(0, np.uint8))


def judging_by(judges: Mapping[str, Judge]) -> Judging:
    """A view without a judge has only its extreme counts."""

    def judge(view: View, readings: Readings, columns: Columns) -> Verdicts:
        if (own := judges.get(view.name)) is None:
            return np.zeros(len(readings.heads), VERDICT)
        verdicts = own.ensemble.score(own.features.rows_of(columns))
        # At a large site something is always unlike the training data. A method must name it.
        verdicts["class"][verdicts["novelty_only"]] = 0
        return verdicts

    return judge


class Profiler:
    def __init__(self, kinds: Sequence[AlertKind], judge: Judging) -> None:
        self.judge = judge
        self.judged: Counter[str] = Counter()  # readings, by view
        self.flagged: Counter[str] = Counter()
        self._views = [(kind, view) for kind in kinds for view in kind.views]
        self.habits = new_habits(views=len(self._views))
        self.tables = {
            view.name: new_profiles(
                view.counts,
                view.limit,
                (view.floor, *(SECOND * time for time in (view.idle, view.window, view.pace))),
            )
            for _, view in self._views
        }
        self.counts = {
            view.name: self.tables[view.name].words.view(view.counts)[:, 0]
            for _, view in self._views
        }

    @property
    def evicted(self) -> int:
        return sum(int(table.state["evicted"]) for table in self.tables.values())

    def count(self, batch: Counting, allowed: NDArray[np.uint8] | None) -> Suspects:
        """`allowed` has a bit for each KDD class that a record is no evidence of."""
        found: list[Suspects] = []
        for place, (kind, view) in enumerate(self._views):
            own, places = batch._replace(habits=batch.habits.of_view(place)), None
            if allowed is not None and (is_allowed := allowed >> kind.kdd_class & 1).any():
                places = np.flatnonzero(is_allowed == 0)
                own = own._replace(records=batch.records[places], sightings=batch.sightings[places])
            view.count(own, self.tables[view.name], self.counts[view.name])
            for suspects in self._judged(kind, view):
                at = suspects.suspicions["place"]
                if places is not None:
                    at[at != TIMED] = places[at[at != TIMED]]
                found.append(suspects)
        return _joined(found)

    def finish(self, now: int) -> Suspects:
        for table in self.tables.values():
            read_waiting(table, now)
        return _joined([each for kind, view in self._views for each in self._judged(kind, view)])

    def _judged(self, kind: AlertKind, view: View) -> Iterator[Suspects]:
        copies = self.tables[view.name].copies
        if not (count := int(copies.cursor["count"])):
            return
        copies.cursor["count"] = 0
        counts = copies.words[:count].view(view.counts)[:, 0]
        readings = Readings(
            copies.when[:count], copies.heads[:count], counts, copies.samples[:count],
            copies.sightings[:count],
        )  # fmt: skip
        columns = {"topic": readings.heads["subject"], **view.measure(readings)}
        verdicts = self.judge(view, readings, columns)
        chosen = np.flatnonzero((verdicts["class"] > 0) | columns.get("is_extreme", False))
        self.judged[view.name] += count
        self.flagged[view.name] += len(chosen)
        if len(chosen):
            suspicions = suspicions_of(view, readings, columns, verdicts, kind.is_about_victim)
            numbers = np.full(len(chosen), kind.number, np.uint8)
            yield Suspects(suspicions.take(chosen), readings.samples.take(chosen), numbers)


def _joined(parts: Sequence[Suspects]) -> Suspects:
    if len(parts) < 2:
        return parts[0] if parts else NO_SUSPECTS
    return Suspects._make(
        np.concatenate(each, dtype=each[0].dtype) for each in zip(*parts, strict=True)
    )
