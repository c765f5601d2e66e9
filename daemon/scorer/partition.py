"""A partition that this process scores: its state, its position and its checkpoint timer."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterator

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.kafka.checkpoints import Checkpoint
from wirewren.daemon.kafka.positions import Position, TopicLosses
from wirewren.daemon.kafka.wire.batch import Batch
from wirewren.daemon.scorer.partition_state import PartitionState
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.scorer.snapshot import NewerSnapshotError, SnapshotError
from wirewren.daemon.service.metrics import Metric, Sample
from wirewren.feature_extraction.errors import InputError

# How long a change may go without a checkpoint. What is output in that time may be repeated.
AFTER_OUTPUT_SECONDS, AFTER_RECORDS_SECONDS, AFTER_HEARTBEATS_SECONDS = 0.5, 5.0, 60.0
# A large state is saved less often, so that neither the scorer nor the broker is kept busy by it.
_REST_PER_SECOND_SPENT = 20
BROKER_BYTES_PER_SECOND, DISK_BYTES_PER_SECOND = 200_000, 1_000_000


class Partition:
    def __init__(self, number: int, state: PartitionState, position: Position | None) -> None:
        self.number, self.state = number, state
        self.position = position  # None before the first message
        self.unsaved_sensors: set[str] = set()  # those heard since the last checkpoint
        self.checkpoint_bytes, self.longest_pause = 0, 0.0
        self._due: float | None = None
        self._rested = 0.0

    @property
    def is_unsaved(self) -> bool:
        return self._due is not None

    @property
    def is_due(self) -> bool:
        return self._due is not None and time.monotonic() >= max(self._due, self._rested)

    def take(self, batch: Batch) -> list[Alert]:
        if len(batch.records) or batch.envelope.end:
            self.unsaved_sensors.add(batch.envelope.sensor)
            self._save_within(AFTER_RECORDS_SECONDS)
        return self.state.take(batch)

    def advance(self, offset: int, gave_output: bool, checksum: int | None = None) -> None:
        self.position = Position(offset, checksum)
        self._save_within(AFTER_OUTPUT_SECONDS if gave_output else AFTER_HEARTBEATS_SECONDS)

    def release_held(self) -> list[Alert]:
        if alerts := self.state.release_held():
            self._save_within(AFTER_OUTPUT_SECONDS)
        return alerts

    def retire_silent(self) -> list[Alert]:
        sensors, alerts = len(self.state.sensors), self.state.retire_silent()
        if len(self.state.sensors) < sensors:
            self._save_within(AFTER_OUTPUT_SECONDS)
        return alerts

    def begin_checkpoint(self, bytes_per_second: int) -> Callable[[], Checkpoint]:
        """Copy the state. Return the slow rest of the work, which any thread may do."""
        began, copy, position = time.monotonic(), self.state.copy(), self.position or Position(0)
        pause = time.monotonic() - began
        self._due, self._rested = None, math.inf
        self.longest_pause = max(self.longest_pause, pause)
        self.unsaved_sensors.clear()

        def finish() -> Checkpoint:
            packing, state = time.thread_time(), copy.pack()
            rest = (pause + time.thread_time() - packing) * _REST_PER_SECOND_SPENT
            self._rested = began + max(rest, len(state) / bytes_per_second)
            self.checkpoint_bytes = len(state)
            return Checkpoint(position, state)

        return finish

    def _save_within(self, seconds: float) -> None:
        due = time.monotonic() + seconds
        self._due = due if self._due is None else min(self._due, due)


def checkpoint_samples(partitions: Collection[Partition]) -> Iterator[Sample]:
    yield Metric.checkpoint_bytes.sample(sum(each.checkpoint_bytes for each in partitions))
    pause = max((each.longest_pause for each in partitions), default=0)
    yield Metric.checkpoint_pause_seconds.sample(pause)


def resumed(
    number: int,
    held: Partition | None,
    stored: Checkpoint | None,
    policy: Policy,
    losses: TopicLosses,
) -> Partition:
    """Go on from whichever is further: what we still hold of a partition, or its checkpoint."""
    empty = PartitionState(policy, may_clash=True)
    if stored is None:
        return held or Partition(number, empty, None)
    if held and held.position and held.position.offset >= stored.position.offset:
        return held
    try:
        state = PartitionState(policy, stored.state, may_clash=True)
    except NewerSnapshotError:
        raise InputError(
            f"partition {number}: a newer wirewren wrote its checkpoint; upgrade this scorer"
        ) from None
    except SnapshotError as error:
        losses.note_lost_checkpoint(number, f"damaged: {error}")
        state = empty
    return Partition(number, state, stored.position)
