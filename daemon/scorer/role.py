"""`wirewren scorer`: from the broker to alerts.

Alerts and dead letters go out before the checkpoint that covers them, through one ordered queue.
So whoever resumes from a checkpoint may repeat an alert, with the same id, but never misses one.
Records likewise reach the archive's disk before the checkpoint that covers them.
"""

from __future__ import annotations

import functools
import itertools
import logging
import queue
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.alerts.outputs import Outputs
from wirewren.daemon.archive.intake import open_archive
from wirewren.daemon.kafka.checkpoints import Checkpoint, Checkpoints
from wirewren.daemon.kafka.connection import BrokerError, Connection
from wirewren.daemon.kafka.consumer import Consumer, StalledError
from wirewren.daemon.kafka.dead_letters import DeadLetters
from wirewren.daemon.kafka.positions import Fetched, TopicLosses
from wirewren.daemon.kafka.producer import MemoryQueue
from wirewren.daemon.kafka.topics import scorer_topics
from wirewren.daemon.kafka.wire.batch import Batch
from wirewren.daemon.kafka.wire.messages import Message, Rejection, decode_all
from wirewren.daemon.kafka.wire.zeek_form import is_zeek_row
from wirewren.daemon.scorer.background import in_the_background
from wirewren.daemon.scorer.partition import (
    BROKER_BYTES_PER_SECOND,
    Partition,
    checkpoint_samples,
    resumed,
)
from wirewren.daemon.scorer.partition_state import samples_of
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.service.faults import Component
from wirewren.daemon.service.loop import Role, Service
from wirewren.daemon.service.metrics import Metric, Sample
from wirewren.daemon.settings import ProgramSettings
from wirewren.feature_extraction.schema import SECOND

Item = Batch | Rejection

_PAUSE_SECONDS = 0.2
_RETIREMENT_CHECK_SECONDS = 3600

_log = logging.getLogger(__name__)


class ScorerRole(Role):
    def __init__(self, service: Service) -> None:
        settings = service.settings
        self._service = service
        self._connection = Connection(settings.kafka)
        self._policy = Policy(settings)
        self._hold = round(settings.reorder_seconds * SECOND)
        self._send_queue = MemoryQueue(
            self._connection, scorer_topics(settings.kafka), service.faults
        )
        self._outputs = Outputs(settings, service.faults, self._send_queue)
        self._dead_letters = DeadLetters(settings.kafka, self._send_queue)
        self._checkpoints = Checkpoints(self._connection)
        self._losses = TopicLosses(settings.kafka.records_topic)
        self._consumer: Consumer | None = None
        self._partitions: dict[int, Partition] = {}
        self._unloaded: set[int] | None = None  # an assignment that still lacks its checkpoints
        self._confirmed: queue.SimpleQueue[tuple[int, int]] = queue.SimpleQueue()
        self._packing: Future[dict[int, Checkpoint]] | None = None  # by partition
        self._checkpoint_count = self._checkpoints_sent = 0
        self._next_retirement = time.monotonic() + _RETIREMENT_CHECK_SECONDS
        self._policy.rehearse()
        self._archive = open_archive(settings, service.faults)
        service.faults.note(Component.consumer, "joining the consumer group")

    def turn(self) -> bool:
        self._send_queue.producer.check()
        if self._send_queue.producer.refusal:
            raise self._send_queue.producer.refusal
        try:
            self._consume()
        except BrokerError as error:
            self._service.faults.report(Component.consumer, str(error))
            if self._consumer and isinstance(error, StalledError):
                self._consumer.close()
                self._consumer = self._unloaded = None
            time.sleep(_PAUSE_SECONDS)
        self._retire_silent_sensors()
        self._outputs.write([])
        self._archive.turn()
        if self._packing and self._packing.done():
            self._send_packed()
        self._commit()
        if not self._packing and self._checkpoint_count == self._checkpoints_sent:
            self._save([each for each in self._partitions.values() if each.is_due])
        return True

    def reopen(self) -> None:
        self._outputs.reopen()

    def reload(self, settings: ProgramSettings) -> None:
        self._policy = Policy(settings)
        for partition in self._partitions.values():
            partition.state.follow(self._policy)

    def stop(self) -> None:
        """Episodes stay open, in the checkpoints, for whoever takes the partitions next."""
        self._send_packed()
        saved = self._save([each for each in self._partitions.values() if each.is_unsaved])
        self._send_packed()
        self._archive.close()
        self._service.drain(lambda: self._send_queue.is_empty and self._archive.is_closed)
        if not (self._send_queue.is_empty and saved):
            _log.warning("no last checkpoint: the next scorer will repeat the latest alerts")
        self._commit()
        if self._consumer:
            self._consumer.close()
        self._send_queue.producer.close()
        self._outputs.close()

    def samples(self) -> Iterator[Sample]:
        yield from samples_of(each.state for each in self._partitions.values())
        yield from self._outputs.samples()
        yield from self._archive.samples()
        yield Metric.assigned_partitions.sample(len(self._partitions))
        yield Metric.dead_letters_total.sample(self._dead_letters.count)
        yield Metric.checkpoints_total.sample(self._checkpoint_count)
        yield from checkpoint_samples(self._partitions.values())
        yield from self._losses.samples()
        for number in self._partitions:
            lag = self._consumer.lag(number) if self._consumer else 0
            yield Metric.consumer_lag_messages.sample(lag, str(number))

    def _consume(self) -> None:
        if self._consumer is None:
            # The producer creates the topics, and reports why it cannot.
            if not self._send_queue.producer.is_connected:
                time.sleep(_PAUSE_SECONDS)
                return
            self._consumer = Consumer(self._connection, self._losses)
        consumer = self._consumer
        is_held_up = bool(self._outputs.waiting) or self._send_queue.is_full
        polled = consumer.poll(paused=is_held_up or self._unloaded is not None)
        if (assignment := consumer.new_assignment()) is not None:
            self._unloaded = assignment
        if self._unloaded is not None:
            self._take_over(consumer, self._unloaded)  # it seeks, so `polled` will come again
            self._unloaded = None
        else:
            for number, fetched in polled.items():
                self._score(self._partitions[number], fetched)
        if consumer.is_working():
            self._service.faults.clear(Component.consumer)
            for number, partition in self._partitions.items():
                if partition.state.is_holding and not consumer.lag(number):
                    self._outputs.write(partition.release_held())
                if partition.state.zeek and not (is_held_up or consumer.lag(number)):
                    self._flush_zeek(partition)

    def _take_over(self, consumer: Consumer, numbers: set[int]) -> None:
        self._send_packed()  # or it would replace the later ones that are about to be found
        stored = self._checkpoints.load(numbers, self._service.beat)
        held, policy = self._partitions, self._policy
        self._partitions = {
            number: resumed(number, held.get(number), stored.get(number), policy, self._losses)
            for number in sorted(numbers)
        }
        consumer.seek({number: each.position for number, each in self._partitions.items()})
        _log.info("scoring partitions: %s", ", ".join(map(str, self._partitions)) or "none")

    def _score(self, partition: Partition, fetched: Fetched) -> None:
        alerts, rejections = self._take(partition, self._decoded(partition, fetched.messages))
        self._dead_letters.send(partition.number, rejections)
        offset, checksum = fetched.position
        gave_output = bool(alerts or rejections) or not fetched.messages  # then a loss was logged
        partition.advance(offset, gave_output, checksum)

    def _decoded(self, partition: Partition, messages: Sequence[Message]) -> Iterator[Item]:
        for is_zeeks, run in itertools.groupby(messages, lambda m: is_zeek_row(m.value or b"")):
            if is_zeeks:
                yield from partition.state.zeek_streams().take(list(run), self._hold)
            else:
                yield from decode_all(run)

    def _flush_zeek(self, partition: Partition) -> None:
        if partition.state.zeek and partition.position:
            batches = partition.state.zeek.flush(time.time_ns(), self._hold)
            if self._take(partition, batches)[0]:
                partition.advance(partition.position.offset, True, partition.position.checksum)

    def _take(
        self, partition: Partition, items: Iterable[Item]
    ) -> tuple[list[Alert], list[Rejection]]:
        """Score and archive the batches, and write their alerts."""
        alerts, rejections = [], []
        for item in items:
            if isinstance(item, Rejection):
                rejections.append(item)
            else:
                alerts += partition.take(item)
                self._service.status.time_scoring(item.envelope.made, len(item.records))
                self._archive.keep(item, may_wait=True)
            self._service.beat()
        self._outputs.write(alerts)
        return alerts, rejections

    def _save(self, partitions: Sequence[Partition]) -> bool:
        if not partitions:
            return True
        if not self._outputs.settle():
            return False
        self._archive.settle({name for each in partitions for name in each.unsaved_sensors})
        begun = {each.number: each.begin_checkpoint(BROKER_BYTES_PER_SECOND) for each in partitions}
        self._packing = in_the_background(
            "checkpoint", lambda: {number: finish() for number, finish in begun.items()}
        )
        return True

    def _send_packed(self) -> None:
        """Wait for the checkpoints that are being packed, if any, and queue them."""
        packing, self._packing = self._packing, None
        for number, checkpoint in packing.result().items() if packing else ():
            self._checkpoints_sent += 1
            # However large, it must not fill the queue and so pause scoring. No second one follows.
            pieces = self._checkpoints.replacement(number, checkpoint)._replace(size=0)
            place = (number, checkpoint.position.offset)
            self._send_queue.send([pieces], functools.partial(self._confirmed.put, place))

    def _commit(self) -> None:
        confirmed = [self._confirmed.get() for _ in range(self._confirmed.qsize())]
        self._checkpoint_count += len(confirmed)
        offsets = {number: offset for number, offset in confirmed if number in self._partitions}
        if offsets and self._consumer:
            self._consumer.commit(offsets)

    def _retire_silent_sensors(self) -> None:
        if time.monotonic() > self._next_retirement:
            self._next_retirement = time.monotonic() + _RETIREMENT_CHECK_SECONDS
            for partition in self._partitions.values():
                self._outputs.write(partition.retire_silent())
