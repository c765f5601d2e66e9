"""Records to alerts, for one sensor. Files, live capture and Kafka all come through here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.alerts.compose import compose
from wirewren.daemon.detection.admission import admitted, need_verdicts
from wirewren.daemon.detection.episodes.correlator import Correlator, Report
from wirewren.daemon.detection.episodes.table import MAX_EPISODES
from wirewren.daemon.detection.kinds import KINDS
from wirewren.daemon.detection.kinds.declaration import AlertKind
from wirewren.daemon.detection.profiler import judging_by
from wirewren.daemon.detection.site import Site
from wirewren.daemon.scorer.ensembles import taught_in, with_shipped_ensembles
from wirewren.feature_extraction.schema import Records
from wirewren.models.ensemble.scoring import VERDICT, Verdicts
from wirewren.models.model import Model


class Scorer:
    """Judges records, applies the allow list and reports episodes. It does no I/O.

    `model` and `site` may be replaced between calls; open episodes carry on.
    `origin` holds the EVE keys `host`, `in_iface` and `pcap_filename`, as far as they apply.
    """

    def __init__(
        self,
        model: Model,
        site: Site | None = None,
        origin: dict[str, str] | None = None,
        max_episodes: int = MAX_EPISODES,
        kinds: Sequence[AlertKind] = KINDS,
    ) -> None:
        self.origin = origin or {}
        self.correlator = Correlator(site or Site(), judging_by({}), max_episodes, kinds)
        self.model = model

    @property
    def model(self) -> Model:
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        self._model = with_shipped_ensembles(model)
        self.correlator.profiler.judge = judging_by(self._model.profiles or {})
        self.correlator.taught = taught_in(self._model)

    @property
    def site(self) -> Site:
        return self.correlator.site

    @site.setter
    def site(self, site: Site) -> None:
        self.correlator.site = site

    @property
    def allowed(self) -> Counter[int]:
        """Hits, by place in the allow list."""
        return self.correlator.allowed

    def run(self, batches: Iterable[Records]) -> Iterator[Alert]:
        """Feed every batch, then finish."""
        for records in batches:
            yield from self.feed(records)
        yield from self.finish()

    def feed(self, records: Records) -> list[Alert]:
        """Unlike `judge`, this spends no time on verdicts that no alert can depend on."""
        records = admitted(records, self.site)
        chosen = np.flatnonzero(need_verdicts(records) | any(self.correlator.taught))
        verdicts = np.zeros(len(records), VERDICT)
        if len(chosen):
            verdicts[chosen] = self.model.score(records.take(chosen))
        return self.correlate(records, verdicts)

    def judge(self, records: Records) -> tuple[Records, Verdicts]:
        """Return the records that are to be judged, with their verdicts."""
        records = admitted(records, self.site)
        return records, self.model.score(records)

    def correlate(self, records: Records, verdicts: Verdicts) -> list[Alert]:
        return self._alerts(self.correlator.feed(records, verdicts))

    def advance(self, time: int) -> list[Alert]:
        """Let traffic time pass, so that episodes close on a quiet link."""
        return self._alerts(self.correlator.advance(time))

    def finish(self) -> list[Alert]:
        return self._alerts(self.correlator.finish())

    def _alerts(self, reports: Iterator[Report]) -> list[Alert]:
        return [compose(report, self.model, self.site, self.origin) for report in reports]
