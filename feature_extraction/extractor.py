"""The whole way from frames to records. It does no I/O and reads no clock."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from wirewren.feature_extraction import clock
from wirewren.feature_extraction.capture.frames import NO_FRAMES, FrameBlock
from wirewren.feature_extraction.connections.table import NEVER
from wirewren.feature_extraction.connections.tracker import Tracker
from wirewren.feature_extraction.content.inspection import new_inspector
from wirewren.feature_extraction.content.patterns import PatternSet, built_in_patterns
from wirewren.feature_extraction.counters import COUNTERS
from wirewren.feature_extraction.decoding.decoder import Decoder, PacketBatch
from wirewren.feature_extraction.decoding.packet import PACKET
from wirewren.feature_extraction.hashing import new_secret
from wirewren.feature_extraction.limits import Limits
from wirewren.feature_extraction.schema import Records, Row
from wirewren.feature_extraction.windows.feeder import Windows

_NO_PACKETS = PacketBatch(np.empty(0, PACKET), NO_FRAMES.data, NO_FRAMES.data)


class Extractor:
    """Makes the records of one stream of traffic, interim and final, in batches.

    The records do not depend on how the stream is cut into blocks. Each method is a generator,
    to be run to its end; the batches that it yields are the caller's to keep.

    >>> for records in Extractor().run(CaptureFile(path).blocks()):  # doctest: +SKIP
    ...     print(records[records["final"] == 1]["src_bytes"])
    """

    def __init__(self, limits: Limits | None = None, patterns: PatternSet | None = None) -> None:
        limits, secret = limits or Limits(), new_secret()
        self.counters: Row = np.zeros(1, COUNTERS)[0]
        self.decoder = Decoder(limits.fragmented_datagrams, secret, self.counters)
        inspector = new_inspector(patterns or built_in_patterns(), limits, self.counters)
        self.tracker = Tracker(limits.connections, inspector, self.counters)
        self._windows = Windows(limits, secret, self.counters)
        self._clock: Row = np.zeros(1, clock.CLOCK)[0]
        self._doubtful: FrameBlock | None = None  # a frame whose date the next must confirm

    @property
    def now(self) -> int:
        """Traffic time. No later record has an earlier `sensor_time`."""
        return int(self._clock["now"])

    def run(self, blocks: Iterable[FrameBlock]) -> Iterator[Records]:
        """Feed every block, then finish."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.finish()

    def feed(self, block: FrameBlock) -> Iterator[Records]:
        """Take in frames. Only full batches come out; `flush` gives the rest."""
        if len(block.frames):
            yield from self._resolve_doubt(int(block.frames["time"][0]))
            yield from self._take_in(block, clock.UNKNOWN)

    def flush(self, time: int | None = None) -> Iterator[Records]:
        """Give all records that are due, first letting a silent link's time pass until `time`."""
        if time is not None:
            yield from self._resolve_doubt(time)
            clock.idle_until(time, self._clock, self.counters)
        yield from self._drain(self.now, ending=False)

    def finish(self) -> Iterator[Records]:
        """End the stream: every open connection gets its final record."""
        if self._doubtful is not None:
            yield from self._resolve_doubt(int(self._doubtful.frames["time"][0]))
        yield from self._drain(self.now, ending=True)

    def _resolve_doubt(self, following: int) -> Iterator[Records]:
        doubtful, self._doubtful = self._doubtful, None
        if doubtful is not None:
            yield from self._take_in(doubtful, following)

    def _take_in(self, block: FrameBlock, following: int) -> Iterator[Records]:
        data, frames = block
        stamped = clock.stamp(frames, following, self._clock, self.counters)
        if stamped < len(frames):
            self._doubtful = FrameBlock.joined([FrameBlock(data, frames[stamped:])])
        for batch in self.decoder.decode(FrameBlock(data, frames[:stamped]), self.now):
            yield from self._track(batch)

    def _drain(self, until: int, ending: bool) -> Iterator[Records]:
        for batch in self.decoder.decode(NO_FRAMES, NEVER if ending else until):
            np.minimum(batch.packets["clock"], until, out=batch.packets["clock"])
            yield from self._track(batch)
        yield from self._track(_NO_PACKETS, until, ending)
        records, notes = self.tracker.take()
        if len(records):
            yield self._windows.complete(records, notes)

    def _track(self, batch: PacketBatch, until: int = 0, ending: bool = False) -> Iterator[Records]:
        for records, notes in self.tracker.track(batch, until, ending):
            yield self._windows.complete(records, notes)
