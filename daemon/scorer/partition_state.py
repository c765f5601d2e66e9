"""A partition's state: that of each sensor whose batches come through it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.kafka.wire.batch import Batch
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.scorer.sensor_state import SensorState
from wirewren.daemon.scorer.snapshot import SnapshotError, SnapshotReader, SnapshotWriter
from wirewren.daemon.service.metrics import Metric, Sample

if TYPE_CHECKING:
    from wirewren.daemon.scorer.zeek_streams import ZeekStreams

MAX_SENSORS = 128
RETIREMENT_SECONDS = 7 * 24 * 3600  # of silence, after which a sensor is forgotten


class PartitionState:
    """`may_clash` says that several live sensors could be sending under one name."""

    def __init__(
        self, policy: Policy, snapshot: bytes | None = None, may_clash: bool = False
    ) -> None:
        self.sensors: dict[str, SensorState] = {}
        self.zeek: ZeekStreams | None = None  # until a row of Zeek's comes
        self.evicted = 0
        self._policy, self._may_clash = policy, may_clash
        if snapshot is not None:
            self._restore(SnapshotReader(snapshot))

    @property
    def is_holding(self) -> bool:
        return any(state.is_holding for state in self.sensors.values())

    def zeek_streams(self) -> ZeekStreams:
        from wirewren.daemon.scorer.zeek_streams import ZeekStreams

        self.zeek = self.zeek or ZeekStreams()
        return self.zeek

    def follow(self, policy: Policy) -> None:
        self._policy = policy
        for state in self.sensors.values():
            state.follow(policy)

    def take(self, batch: Batch) -> list[Alert]:
        sensor, alerts = batch.envelope.sensor, []
        if sensor not in self.sensors:
            if len(self.sensors) >= MAX_SENSORS:
                self.evicted += 1
                alerts += self._forget(min(self.sensors.values(), key=_worth))
            self.sensors[sensor] = SensorState(sensor, self._policy, self._may_clash)
        return alerts + self.sensors[sensor].take(batch)

    def release_held(self) -> list[Alert]:
        return [alert for state in self.sensors.values() for alert in state.release_held()]

    def retire_silent(self) -> list[Alert]:
        since = time.time() - RETIREMENT_SECONDS
        silent = [state for state in self.sensors.values() if state.heard < since]
        return [alert for state in silent for alert in self._forget(state)]

    def snapshot(self) -> bytes:
        return self.copy().pack()

    def copy(self) -> SnapshotWriter:
        writer = SnapshotWriter()
        sensors = {name: state.save(writer) for name, state in self.sensors.items()}
        zeek = {"zeek": self.zeek.save(writer)} if self.zeek else {}
        writer.add_outline({"sensors": sensors, **zeek})
        return writer

    def _restore(self, snapshot: SnapshotReader) -> None:
        try:
            for sensor, outline in snapshot.outline["sensors"].items():
                self.sensors[sensor] = SensorState(sensor, self._policy, self._may_clash)
                self.sensors[sensor].restore(snapshot, outline)
            if "zeek" in snapshot.outline:
                self.zeek_streams().restore(snapshot, snapshot.outline["zeek"])
        except (LookupError, TypeError, ValueError) as error:
            raise SnapshotError(repr(error)) from None

    def _forget(self, state: SensorState) -> list[Alert]:
        self.evicted += state.evicted_streams
        return self.sensors.pop(state.sensor).finish()


def _worth(state: SensorState) -> tuple[bool, float]:
    """A sensor whose captures have all ended has no habits to lose."""
    return state.has_habits, state.heard


def samples_of(partitions: Iterable[PartitionState]) -> Iterator[Sample]:
    """A producer that ignores the key spreads a sensor over partitions; it is still one series."""
    merged: dict[tuple[Metric, tuple[str, ...]], float] = {(Metric.sensors_evicted_total, ()): 0}
    for partition in partitions:
        merged[Metric.sensors_evicted_total, ()] += partition.evicted
        for state in partition.sensors.values():
            merged[Metric.sensors_evicted_total, ()] += state.evicted_streams
        for part in filter(None, [*partition.sensors.values(), partition.zeek]):
            for metric, value, labels in part.samples():
                both = (value, merged.get((metric, labels), 0))
                merged[metric, labels] = sum(both) if metric.is_counter else max(both)
    return (metric.sample(value, *labels) for (metric, labels), value in merged.items())
