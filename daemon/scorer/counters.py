"""What has been seen of one sensor since this process took it on."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.detection.episodes.correlator import Correlator
from wirewren.daemon.detection.habits.contacts import MEMORY
from wirewren.daemon.detection.kinds import SIGNATURES, VIEWS
from wirewren.daemon.service.metrics import DRIFT_BASELINE, Metric, Sample
from wirewren.feature_extraction.schema import SECOND, MadeFrom, Protocol, Records
from wirewren.feature_extraction.schema.absence import are_in_kdd
from wirewren.models.classes import CLASSES
from wirewren.models.ensemble.evidence import DETECTORS
from wirewren.models.ensemble.scoring import Verdicts
from wirewren.models.model import Model

_VERDICT_FIELDS = {"ensemble": "class", **{detector: detector for detector in DETECTORS}}
_COUNTED = (
    Metric.records_scored_total,
    Metric.records_repeated_total,
    Metric.records_missing_total,
    Metric.sensor_gaps_total,
    Metric.data_connections_total,
    Metric.one_sided_connections_total,
    Metric.drift_records_total,
)
_KIND_NAMES = tuple(dict.fromkeys(SIGNATURES.values()))
_CONVERSATIONS = 2000  # over which the homeless ones' share is taken; learning a home takes fewer
_SAMPLED_CONTACTS = 2048

Series = tuple[Metric, tuple[str, ...]]  # with its labels after the sensor
_TALLIED: tuple[Series, ...] = (
    (Metric.allowed_records_total, ()),
    (Metric.episodes_evicted_total, ()),
    (Metric.suspicions_habitual_total, ()),
    *(
        (metric, (view,))
        for metric in (
            Metric.readings_total,
            Metric.readings_flagged_total,
            Metric.profiles_evicted_total,
        )
        for view in VIEWS
    ),
)

_log = logging.getLogger(__name__)


class SensorCounters:
    def __init__(self, sensor: str) -> None:
        self._sensor = sensor
        self.counts = dict.fromkeys(_COUNTED, 0)
        self._verdicts = {name: np.zeros(len(CLASSES), np.int64) for name in _VERDICT_FIELDS}
        self.alerts: Counter[str] = Counter()
        self._kinds: Counter[str] = Counter()
        # The tallies of streams that have ended, less those that each stream began with.
        self._tallies: Counter[Series] = Counter()
        self._conversations: dict[Correlator, tuple[int, int]] = {}  # all, and the homeless
        self._homeless_share, self._has_advised = 0.0, False

    def watch(self, correlator: Correlator) -> None:
        """Count what it tallies from now on."""
        self._tallies.subtract(_tallies_of(correlator))
        self._conversations[correlator] = _conversations_of(correlator)

    def release(self, correlator: Correlator) -> None:
        self._tallies.update(_tallies_of(correlator))
        del self._conversations[correlator]

    def add_records(self, records: Records) -> None:
        """Scans and floods go unanswered too, but carry no data; so only data can be one-sided."""
        ended = (records["final"] == 1) & (records["protocol_type"] == Protocol.tcp)
        ended &= records["record_type"] == 0
        ended &= records["made_from"] == MadeFrom.packets  # other sensors may count headers as data
        with_data = ended & ((records["src_bytes"] | records["dst_bytes"]) > 0)
        one_sided = with_data & (np.minimum(records["src_packets"], records["dst_packets"]) == 0)
        self.counts[Metric.records_scored_total] += len(records)
        self.counts[Metric.data_connections_total] += int(np.count_nonzero(with_data))
        self.counts[Metric.one_sided_connections_total] += int(np.count_nonzero(one_sided))

    def add_verdicts(self, records: Records, verdicts: Verdicts, model: Model) -> None:
        """No ensemble judges ARP or a question, so their verdicts must not count as normal."""
        if not (is_judged := are_in_kdd(records)).all():
            verdicts = verdicts.compress(is_judged)
        for name, field in _VERDICT_FIELDS.items():
            self._verdicts[name] += np.bincount(verdicts[field], minlength=len(CLASSES))
        for name in model.judges.keys() - {"kdd"}:
            ensemble = model.judges[name].ensemble
            usual = ensemble.weighings[ensemble.left_out].sensitivity.threshold(DRIFT_BASELINE)
            is_unusual = verdicts[name] & (verdicts["score"] > usual)
            self.counts[Metric.drift_records_total] += int(np.count_nonzero(is_unusual))

    def add_directions(self, correlator: Correlator) -> None:
        """Say once if the site's own addresses are not known."""
        now, before = _conversations_of(correlator), self._conversations[correlator]
        if (conversations := now[0] - before[0]) < _CONVERSATIONS:
            return
        self._conversations[correlator] = now
        self._homeless_share = (now[1] - before[1]) / conversations
        if self._homeless_share > 0.5 and not self._has_advised:
            self._has_advised = True
            _log.warning(
                "%.0f%% of the conversations that %s sees have neither end at home, so directions "
                "and severities will be wrong: list the site's networks in home_networks",
                100 * self._homeless_share,
                self._sensor,
            )

    def add_alerts(self, alerts: Sequence[Alert]) -> None:
        self.alerts.update(alert.kdd_class for alert in alerts if alert.update == 0)
        self._kinds.update(alert.kind for alert in alerts if alert.update == 0)

    def samples(self) -> Iterator[Sample]:
        sensor, tallies, correlators = (
            self._sensor,
            self._tallies.copy(),
            self._conversations.keys(),
        )
        for correlator in correlators:
            tallies.update(_tallies_of(correlator))
        for metric, labels in _TALLIED:
            yield metric.sample(tallies[metric, labels], sensor, *labels)
        yield Metric.homeless_conversations_ratio.sample(self._homeless_share, sensor)
        use = max((each.use for each in correlators), default=0)
        yield Metric.episode_table_use_ratio.sample(use, sensor)
        for side in "inside", "outside":
            use = max((_use_of_contacts(each, side) for each in correlators), default=0)
            yield Metric.contact_table_use_ratio.sample(use, sensor, side)
        for kind in _KIND_NAMES:
            yield Metric.alerts_by_kind_total.sample(self._kinds[kind], sensor, kind)
        for metric, count in self.counts.items():
            yield metric.sample(count, sensor)
        for detector, counts in self._verdicts.items():
            for name, count in zip(CLASSES, counts.tolist(), strict=True):
                yield Metric.verdicts_total.sample(count, sensor, detector, name)
        for name in CLASSES[1:]:
            yield Metric.alerts_total.sample(self.alerts[name], sensor, name)


def _tallies_of(correlator: Correlator) -> dict[Series, int]:
    profiler = correlator.profiler
    tallies: dict[Series, int] = {
        (Metric.allowed_records_total, ()): correlator.allowed.total(),
        (Metric.episodes_evicted_total, ()): correlator.evicted,
        (Metric.suspicions_habitual_total, ()): int(correlator.table.state["habitual"]),
    }
    for view, table in profiler.tables.items():
        tallies[Metric.readings_total, (view,)] = profiler.judged[view]
        tallies[Metric.readings_flagged_total, (view,)] = profiler.flagged[view]
        tallies[Metric.profiles_evicted_total, (view,)] = int(table.state["evicted"])
    return tallies


def _conversations_of(correlator: Correlator) -> tuple[int, int]:
    state = correlator.profiler.habits.state
    return int(state["conversations"]), int(state["homeless"])


def _use_of_contacts(correlator: Correlator, side: str) -> float:
    """A hash spreads them evenly, so the first few cells stand for all."""
    last = getattr(correlator.profiler.habits, side)["last"][:_SAMPLED_CONTACTS]
    return np.count_nonzero(last > max(correlator.now // SECOND - MEMORY, 0)) / len(last)
