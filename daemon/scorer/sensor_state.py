"""One sensor's state: it drops repeats, counts gaps, and scores each stream of records apart."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Iterator

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.kafka.wire.batch import SETBACK, Batch, Envelope
from wirewren.daemon.kafka.wire.runs import Runs
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.scorer.counters import SensorCounters
from wirewren.daemon.scorer.live_runs import FIRST_STREAM, HOLD_SECONDS, LiveRuns
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.scorer.setback import hand_down_habits
from wirewren.daemon.scorer.snapshot import Outline, SnapshotReader, SnapshotWriter
from wirewren.daemon.service.metrics import Metric, Sample
from wirewren.feature_extraction.schema import Records

MAX_STREAMS = 8

_log = logging.getLogger(__name__)


class SensorState:
    """`may_clash` says that several live sensors could be sending under this name."""

    def __init__(self, sensor: str, policy: Policy, may_clash: bool = False) -> None:
        self.sensor = sensor
        self.heard = time.time()
        self.streaming = True
        self.evicted_streams = 0
        self._counters = SensorCounters(sensor)
        self._runs, self._live_runs = Runs({}), LiveRuns(sensor, may_clash)
        self._streams: dict[str, Scorer] = {}  # the one used longest ago comes first
        self.follow(policy)

    @property
    def alert_count(self) -> int:
        return self._counters.alerts.total()

    @property
    def is_holding(self) -> bool:
        return self._live_runs.is_holding

    @property
    def has_habits(self) -> bool:
        return bool(self._streams)

    def follow(self, policy: Policy) -> None:
        self._model, self._site = policy.model_of(self.sensor), policy.site_of(self.sensor)
        for scorer in self._streams.values():
            scorer.model, scorer.site = self._model, self._site

    def take(self, batch: Batch) -> list[Alert]:
        envelope, unseen = batch.envelope, Batch(batch.envelope, self._unseen(batch))
        alerts = []
        if not envelope.interface:
            alerts = self._feed([(f"run {envelope.run}", unseen)])
        elif len(unseen.records) or not len(batch.records) or envelope.end:
            alerts = self._feed(self._live_runs.route(unseen))
            alerts += self._end_all(self._live_runs.drop_abandoned())
        is_open = self._live_runs.is_any or not all(map(_is_live, self._streams))
        self.heard, self.streaming = time.time(), not envelope.end or is_open
        return alerts

    def release_held(self) -> list[Alert]:
        """Score the runs that have turned out to be restarts. Call it when nothing is unread."""
        return self._feed(self._live_runs.release(HOLD_SECONDS))

    def finish(self) -> list[Alert]:
        """Close every episode. Live streams keep their habits, and the logins that were refused."""
        return self._feed(self._live_runs.release()) + self._end_all(list(self._streams))

    def samples(self) -> Iterator[Sample]:
        yield from self._counters.samples()
        yield Metric.model_info.sample(1, self.sensor, self._model.version)
        yield Metric.sensor_last_heard_timestamp_seconds.sample(self.heard, self.sensor)
        yield Metric.sensor_streaming.sample(self.streaming, self.sensor)
        yield Metric.sensor_name_clash.sample(self._live_runs.is_clashing, self.sensor)

    def save(self, snapshot: SnapshotWriter) -> Outline:
        return {
            "heard": self.heard,
            "streaming": self.streaming,
            "runs": self._runs.outline(),
            "live_runs": self._live_runs.outline(),
            "streams": {
                name: {"origin": scorer.origin, **snapshot.add(scorer.correlator)}
                for name, scorer in self._streams.items()
            },
        }

    def restore(self, snapshot: SnapshotReader, outline: Outline) -> None:
        self.heard, self.streaming = outline["heard"], outline["streaming"]
        self._runs = Runs(outline["runs"])
        for name, stream in outline["streams"].items():
            scorer = Scorer(self._model, self._site, stream["origin"], stream["capacity"])
            snapshot.restore(scorer.correlator, stream)
            self._open(name, scorer)
        if "live_runs" in outline:
            self._live_runs.restore(outline["live_runs"])
        elif live := self._streams.get(FIRST_STREAM):
            run = next(reversed(self._runs.progress), "")
            self._live_runs.adopt(run, self.heard, live.correlator.now)

    def _feed(self, batches: Iterable[tuple[str, Batch]]) -> list[Alert]:
        alerts = []
        for stream, (envelope, records) in batches:
            if len(records):
                alerts += self._score(stream, envelope, records)
            if stream in self._streams:
                alerts += self._streams[stream].advance(envelope.watermark)
            if envelope.end:
                alerts += self._end(stream)
                self._report_end(envelope)
        self._counters.add_alerts(alerts)
        return alerts

    def _end_all(self, streams: Iterable[str]) -> list[Alert]:
        alerts = [alert for stream in streams for alert in self._end(stream)]
        self._counters.add_alerts(alerts)
        return alerts

    def _unseen(self, batch: Batch) -> Records:
        repeated, missing = self._runs.advance(batch.envelope, len(batch.records))
        counts = self._counters.counts
        counts[Metric.sensor_gaps_total] += bool(missing)
        counts[Metric.records_missing_total] += missing
        counts[Metric.records_repeated_total] += repeated
        return batch.records[repeated:]

    def _score(self, stream: str, envelope: Envelope, records: Records) -> list[Alert]:
        alerts = self._prepare(stream, int(records[0]["sensor_time"]))
        scorer = self._streams[stream] = self._streams.pop(stream)
        interface = {"in_iface": envelope.interface} if envelope.interface else {}
        scorer.origin = {"host": self.sensor, **interface}

        self._counters.add_records(records)
        records, verdicts = scorer.judge(records)
        self._counters.add_verdicts(records, verdicts, self._model)
        alerts += scorer.correlate(records, verdicts)
        self._counters.add_directions(scorer.correlator)
        return alerts

    def _prepare(self, stream: str, first_time: int) -> list[Alert]:
        """See to it that the stream has a scorer for records from this time on."""
        old = self._streams.get(stream)
        if old and first_time >= old.correlator.now - SETBACK:
            return []
        alerts, scorer = [], Scorer(self._model, self._site)
        if old:
            alerts = self._drop(stream)
            hand_down_habits(old.correlator, scorer.correlator, first_time)
        elif len(self._streams) >= MAX_STREAMS:
            self.evicted_streams += 1
            alerts = self._drop(min(self._streams, key=lambda name: name == FIRST_STREAM))
        self._open(stream, scorer)
        return alerts

    def _open(self, stream: str, scorer: Scorer) -> None:
        self._streams[stream] = scorer
        self._counters.watch(scorer.correlator)

    def _end(self, stream: str) -> list[Alert]:
        """A live stream's habits wait for its next run."""
        if stream not in self._streams:
            return []
        return self._streams[stream].finish() if _is_live(stream) else self._drop(stream)

    def _drop(self, stream: str) -> list[Alert]:
        scorer = self._streams.pop(stream)
        alerts = scorer.finish()
        self._counters.release(scorer.correlator)
        return alerts

    def _report_end(self, envelope: Envelope) -> None:
        if progress := self._runs.progress.get(envelope.run):
            scored = progress.expected - progress.missing
            _log.info("%s ended: %d records, %d missing", self.sensor, scored, progress.missing)


def _is_live(stream: str) -> bool:
    return stream.startswith(FIRST_STREAM)
