"""The live runs under one sensor's name, and the stream of episodes that each feeds.

A run that the scorer has not seen is a restart, and must go on with the old run's episodes; or it
is a second sensor with the same name, and must not touch them. A restart under the same spool lock
proves itself. Otherwise the new run's batches are held until an old run is heard again, which
shows two sensors, or until the old runs have been silent for several heartbeats.
"""

from __future__ import annotations

import base64
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from wirewren.daemon.kafka.wire import arrow_form
from wirewren.daemon.kafka.wire.batch import Batch
from wirewren.daemon.scorer.snapshot import Outline
from wirewren.feature_extraction.schema import SECOND

HOLD_SECONDS = 20
MAX_HELD_RECORDS, MAX_HELD_BATCHES, MAX_LIVE_RUNS = 100_000, 1000, 16
FIRST_STREAM = "live"
_OVERLAP_SECONDS = 5  # for which an old run's last batches may trail a new run's first
_CLASH_SECONDS = 300  # for which a clash is reported after its last sign
_ABANDONED_SECONDS = 1800  # of silence while another run is heard

_log = logging.getLogger(__name__)


@dataclass
class _LiveRun:
    lock: str
    first_heard: float  # on our wall clock
    first_time: int  # in its traffic time
    last_heard: float
    last_time: int = 0
    silence: float = 0  # seconds for which other runs were heard, and this one was not
    stream: str | None = None  # None while its batches are held
    rivals: list[str] = field(default_factory=list)  # earlier runs that were heard beside it
    held: list[Batch] = field(default_factory=list)

    def age(self, now: float) -> float:
        """In seconds, by either clock: in a backlog, only traffic time passes."""
        return max(now - self.first_heard, (self.last_time - self.first_time) / SECOND)


class LiveRuns:
    """A router of live batches to streams. With `may_clash` false, each new run is a restart."""

    def __init__(self, sensor: str, may_clash: bool) -> None:
        self._sensor, self._may_clash = sensor, may_clash
        self._runs: dict[str, _LiveRun] = {}  # in the order of their first batches
        self._clashed = 0.0

    @property
    def is_clashing(self) -> bool:
        return time.time() - self._clashed < _CLASH_SECONDS

    @property
    def is_any(self) -> bool:
        return bool(self._runs)

    @property
    def is_holding(self) -> bool:
        return any(run.held for run in self._runs.values())

    def route(self, batch: Batch) -> Iterator[tuple[str, Batch]]:
        """Take a batch. Yield those that can now be scored, each with its stream."""
        envelope, records = batch
        now, times = time.time(), records["sensor_time"]
        first, last = times[[0, -1]].tolist() if len(times) else (envelope.watermark, 0)
        run = self._runs.setdefault(envelope.run, _LiveRun(envelope.lock, now, first, now))
        for other in self._runs.values():  # an outage silences all, and so hardly counts
            other.silence += min(now - run.last_heard, HOLD_SECONDS)
        run.last_heard, run.silence = now, 0
        run.last_time = max(run.last_time, last, envelope.watermark)
        run.held.append(batch)
        self._note_rivals(envelope.run, now)
        held = [each for other in self._runs.values() for each in other.held]
        is_full = (
            sum(len(each.records) for each in held) > MAX_HELD_RECORDS
            or len(held) > MAX_HELD_BATCHES
            or len(self._runs) > MAX_LIVE_RUNS
        )
        cannot_wait = is_full or not self._may_clash or (envelope.end and not run.stream)
        yield from self.release(-math.inf if cannot_wait else math.inf)
        if envelope.end:
            self._runs.pop(envelope.run, None)

    def release(self, held_for: float = -math.inf) -> Iterator[tuple[str, Batch]]:
        """Yield the batches of runs that are told apart, or were held for so many seconds."""
        for name, run in list(self._runs.items()):
            if run.stream is None:
                run.stream = self._choose_stream(name, time.time() - run.first_heard >= held_for)
            while run.stream and run.held:
                yield run.stream, run.held.pop(0)

    def drop_abandoned(self) -> list[str]:
        """Forget runs that fell silent beside another, or are too many. Return their streams."""
        if self.is_holding:
            return []
        runs = sorted(self._runs.items(), key=lambda item: -item[1].last_heard)
        abandoned = {
            name: run.stream or ""
            for place, (name, run) in enumerate(runs)
            if place >= MAX_LIVE_RUNS or run.silence > _ABANDONED_SECONDS
        }
        self._runs = {name: run for name, run in self._runs.items() if name not in abandoned}
        return list(abandoned.values())

    def outline(self) -> Outline:
        return {
            name: {**vars(run), "held": [_packed(batch) for batch in run.held]}
            for name, run in self._runs.items()
        }

    def restore(self, outline: Outline) -> None:
        for name, stored in outline.items():
            held = [arrow_form.decode(base64.b64decode(text)) for text in stored["held"]]
            self._runs[name] = _LiveRun(**{**stored, "held": held})

    def adopt(self, run: str, heard: float, traffic_time: int) -> None:
        """Name the run behind the one live stream of a checkpoint that lists no live runs."""
        self._runs[run] = _LiveRun("", heard, traffic_time, heard, traffic_time)
        self._runs[run].stream = FIRST_STREAM

    def _note_rivals(self, name: str, now: float) -> None:
        names = list(self._runs)
        for later in (self._runs[each] for each in names[names.index(name) + 1 :]):
            if later.age(now) < _OVERLAP_SECONDS:
                continue
            if name not in later.rivals:
                later.rivals = [*(each for each in later.rivals if each in self._runs), name]
                _log.error(
                    "two live sensors are both named %s; they are scored apart, but alerts "
                    "cannot say which saw what: give each its own name with --sensor",
                    self._sensor,
                )
            self._clashed = max(self._clashed, later.last_heard)

    def _choose_stream(self, name: str, is_due: bool) -> str | None:
        names, run = list(self._runs), self._runs[name]
        earlier = {n: self._runs[n] for n in names[: names.index(name)] if n not in run.rivals}
        if not earlier:
            taken = {other.stream for other in self._runs.values()}
            numbered = (f"{FIRST_STREAM} {number}" for number in range(2, len(taken) + 2))
            return next(each for each in (FIRST_STREAM, *numbered) if each not in taken)
        proven = [n for n, other in earlier.items() if run.lock and other.lock == run.lock]
        if not (proven or is_due):
            return None
        old = min(proven or earlier, key=lambda n: abs(earlier[n].last_time - run.first_time))
        return self._runs.pop(old).stream if earlier[old].stream else None


def _packed(batch: Batch) -> str:
    return base64.b64encode(arrow_form.encode(batch)).decode()
