"""The scoring half of `wirewren run`: from batches to alerts, the archive and a checkpoint.

As in a scorer, alerts and records go out before the checkpoint that covers them. So a restart
never takes an episode for reported whose alert was lost.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from concurrent import futures

from wirewren.daemon.alerts.outputs import Outputs
from wirewren.daemon.archive.intake import open_archive
from wirewren.daemon.kafka.connection import Connection
from wirewren.daemon.kafka.producer import MemoryQueue
from wirewren.daemon.kafka.wire.batch import Batch
from wirewren.daemon.scorer.background import in_the_background
from wirewren.daemon.scorer.checkpoint_file import CheckpointFile
from wirewren.daemon.scorer.partition import DISK_BYTES_PER_SECOND, Partition, checkpoint_samples
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.service.faults import Component
from wirewren.daemon.service.loop import Service
from wirewren.daemon.service.metrics import Metric, Sample
from wirewren.feature_extraction.errors import InputError

_SAMPLE_SECONDS = 0.5
_SAVE_PATIENCE_SECONDS = 20  # at a stop, with each of two checkpoints

_log = logging.getLogger(__name__)


class LocalScoring:
    """All that `run` does with a batch.

    One thread calls the methods. Another may set `policy` and `must_reopen`, and read
    `samples` and `stored_records`.
    """

    def __init__(self, service: Service, may_wait: bool = False) -> None:
        """With `may_wait`, a slow archive holds up the source instead of losing records."""
        settings, faults = service.settings, service.faults
        self._service, self._may_wait = service, may_wait
        self.stored_records = self._taken_records = 0  # the first are behind a checkpoint
        self.policy = self._followed = Policy(settings)
        self.must_reopen = False
        self.samples: list[Sample] = []
        self._file = CheckpointFile(settings)
        self._partition = Partition(0, self._file.load(self.policy), None)
        self._checkpoint_count = 0
        self._saving: futures.Future[int] | None = None  # it gives the records that it covers
        self._save_failed = False
        self._sampled = 0.0
        topic = settings.kafka.alerts_topic
        self._send_queue = (
            MemoryQueue(Connection(settings.kafka), [topic], faults) if topic else None
        )
        self._outputs = Outputs(settings, faults, self._send_queue)
        self.policy.rehearse()
        self._archive = open_archive(settings, faults)
        self._sample()

    @property
    def alert_count(self) -> int:
        return sum(sensor.alert_count for sensor in self._partition.state.sensors.values())

    def take(self, batches: Sequence[Batch]) -> None:
        """Score some batches, or none, and do what has become due."""
        self._follow_requests()
        alerts = []
        for batch in batches:
            alerts += self._partition.take(batch)
            self._service.status.time_scoring(batch.envelope.made, len(batch.records))
            self._archive.keep(batch, self._may_wait or self._service.status.phase == "stopping")
            self._taken_records += len(batch.records)
        self._outputs.write(alerts, may_drop=True)
        if batches:
            self._partition.advance(0, gave_output=bool(alerts))
        self._archive.turn()
        self.await_checkpoint(0)
        if self._partition.is_due and not self._saving and self._is_sent and self._outputs.settle():
            self._archive.settle(self._partition.unsaved_sensors)
            self._begin_checkpoint()
        if time.monotonic() - self._sampled >= _SAMPLE_SECONDS:
            self._sample()

    def await_checkpoint(self, seconds: float = _SAVE_PATIENCE_SECONDS) -> bool:
        """Wait for the one that is being written, if any. Say whether that is over."""
        if self._saving and futures.wait([self._saving], seconds).done:
            saving, self._saving = self._saving, None
            self._conclude(saving)
        return self._saving is None

    def close(self) -> None:
        """There may be no next start, so episodes close with their totals."""
        for sensor in self._partition.state.sensors.values():
            self._outputs.write(sensor.finish())
        self._archive.settle(self._partition.unsaved_sensors if self._may_wait else ())
        self._archive.close()
        self._service.drain(lambda: self._is_sent and self._archive.is_closed)
        is_output = self._is_sent and self._outputs.settle()
        if self.await_checkpoint() and is_output:
            self._begin_checkpoint()
            is_saved = self.await_checkpoint() and not self._save_failed
        else:
            is_saved = False
        if not is_saved:
            _log.warning("no last checkpoint: the next start will go on from an earlier one")
        if self._send_queue:
            self._send_queue.producer.close()
        self._outputs.close()
        self._file.close()
        if self._outputs.dropped or not is_output:
            raise InputError("some alerts could not be written or sent")

    @property
    def _is_sent(self) -> bool:
        return self._send_queue is None or self._send_queue.is_empty

    def _follow_requests(self) -> None:
        if self._send_queue:
            self._send_queue.producer.check()
        if self.must_reopen:
            self.must_reopen = False
            self._outputs.reopen()
        if (policy := self.policy) is not self._followed:
            self._followed = policy
            self._partition.state.follow(policy)

    def _begin_checkpoint(self) -> None:
        finish = self._partition.begin_checkpoint(DISK_BYTES_PER_SECOND)
        records = self._taken_records

        def save() -> int:
            self._file.save(finish().state)
            return records

        self._saving = in_the_background("checkpoint", save)

    def _conclude(self, saving: futures.Future[int]) -> None:
        try:
            self.stored_records = saving.result()
        except OSError as error:
            self._save_failed = True
            self._service.faults.report(
                Component.state_dir,
                f"{self._file.path}: {error.strerror}; a restart would forget recent episodes",
            )
            self._partition.advance(0, gave_output=True)  # so that it is soon tried again
            return
        if self._save_failed:
            self._save_failed = False
            self._service.faults.clear(Component.state_dir)
        self._checkpoint_count += 1

    def _sample(self) -> None:
        self._sampled = time.monotonic()
        self.samples = [
            *(
                each
                for sensor in self._partition.state.sensors.values()
                for each in sensor.samples()
            ),
            *self._outputs.samples(),
            *self._archive.samples(),
            *checkpoint_samples([self._partition]),
            Metric.checkpoints_total.sample(self._checkpoint_count),
            Metric.checkpoints_lost_total.sample(self._file.lost),
        ]
