"""Where `run` keeps its checkpoint: a file in the state folder, for one process at a time."""

from __future__ import annotations

import fcntl
import hashlib
import json
import logging
import os

from wirewren.daemon.scorer.partition_state import PartitionState
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.scorer.snapshot import NewerSnapshotError, SnapshotError
from wirewren.daemon.settings import ProgramSettings
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.files.output import replacing

_log = logging.getLogger(__name__)


class CheckpointFile:
    """The checkpoint of one sensor name on one input, locked until it is closed."""

    def __init__(self, settings: ProgramSettings) -> None:
        others = [str(each) for each in (settings.follow, settings.netflow) if each]
        identity = json.dumps([settings.sensor, sorted(set(settings.interfaces)), *others])
        folder = settings.state_dir / f"run-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        self.path = folder / "checkpoint"
        self.lost = 0
        for each in settings.state_dir, folder:  # episodes say who talks to whom
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise InputError(
                f"{folder}: another `run` has this name and these interfaces; give --sensor"
            ) from None

    def load(self, policy: Policy) -> PartitionState:
        try:
            return PartitionState(policy, self.path.read_bytes() if self.path.exists() else None)
        except NewerSnapshotError:
            raise InputError(
                f"{self.path}: a newer wirewren wrote it; upgrade, or delete it to start afresh"
            ) from None
        except SnapshotError as error:
            self.lost += 1
            _log.error(
                "%s: damaged checkpoint, so episodes and habits are lost: %s", self.path, error
            )
            return PartitionState(policy)

    def save(self, snapshot: bytes) -> None:
        """After a crash or a power cut, the file holds this snapshot or the one before."""
        with replacing(self.path, True, self.path.with_name("draft"), mode=0o600) as file:
            file.write(snapshot)

    def close(self) -> None:
        os.close(self._lock)
