"""Runs captures through the extractor for a command, and keeps the figures for its summary."""

from __future__ import annotations

import contextlib
import math
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wirewren.daemon.counting import counted
from wirewren.feature_extraction.capture.frames import FrameBlock
from wirewren.feature_extraction.capture.merging import Captures
from wirewren.feature_extraction.content.patterns import load_patterns
from wirewren.feature_extraction.counters import ODDITIES
from wirewren.feature_extraction.decoding.packet import SKIP_REASONS, Next
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.schema import Records

_GRACE_SECONDS = 1  # after Ctrl-C, for what the writer still had in its buffer


class Stream(NamedTuple):
    """Traffic that shares one clock and one set of tables."""

    name: str | None  # its capture, when each is taken separately
    batches: Iterator[Records]


class Reading:
    """One pass over some captures."""

    def __init__(
        self, paths: Sequence[Path], separate: bool = False, pattern_files: Sequence[Path] = ()
    ) -> None:
        self._patterns = load_patterns(pattern_files)
        self._captures = Captures(paths)
        self._separate = separate
        self._from_pipe = not all(file.rereadable for file in self._captures.files)
        self._deadline = math.inf
        self.extractor: Extractor | None = None  # the latest stream's
        self.counts: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.failures = list(self._captures.refused)  # captures that gave nothing

    def streams(self, advance: Callable[[str, float], None] = lambda *_: None) -> Iterator[Stream]:
        """Yield each stream; its batches must be used up before the next is taken."""
        files = self._captures.files
        with self._finishing_on_interrupt():
            if self._separate:
                for file in files:
                    yield Stream(file.name, self._extract(file.name, file.blocks(), advance))
            else:
                name = files[0].name if len(files) == 1 else f"{len(files)} captures"
                yield Stream(None, self._extract(name, self._captures.merged(), advance))
        if self.failures and not self.counts["connections"] and len(files) == 1:
            raise InputError(self.failures[0])

    def _extract(
        self, name: str, blocks: Iterable[FrameBlock], advance: Callable[[str, float], None]
    ) -> Iterator[Records]:
        extractor = self.extractor = Extractor(patterns=self._patterns)
        for block in blocks:
            yield from extractor.feed(block)
            if self._from_pipe:
                yield from extractor.flush()
            advance(name, self._captures.share_read)
            if time.monotonic() > self._deadline:
                break
        yield from extractor.finish()

        counters, skipped = extractor.counters, extractor.decoder.skipped
        self.counts.update(dict(zip(counters.dtype.names, counters.tolist(), strict=True)))
        self.skipped.update(skipped)
        if 0 < counters["frames"] == skipped[SKIP_REASONS[Next.unknown_link]]:
            numbers = ", ".join(map(str, extractor.decoder.unknown_link_types))
            self.failures.append(f"{name}: link type {numbers} is not supported")

    @contextlib.contextmanager
    def _finishing_on_interrupt(self) -> Iterator[None]:
        """Ctrl-C is how `tcpdump -w - | wirewren` ends, so the first one only stops the input."""
        if not self._from_pipe:
            yield
            return

        def stop(*_signal: object) -> None:
            self._deadline = time.monotonic() + _GRACE_SECONDS
            signal.signal(signal.SIGINT, usual)

        usual = signal.signal(signal.SIGINT, stop)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)

    def complaints(self) -> list[str]:
        """One line for each file that could not be read, or not to its end."""
        broken = [file.fault for file in self._captures.files if file.fault]
        passed_over = [f"{cause}; passed over" for cause in self._captures.passed_over]
        return [*self.failures, *broken, *passed_over]

    def summary(self, *results: str) -> list[str]:
        """Say what was read and what became of it. `results` end the first line."""
        skipped = self.skipped.total()
        totals = [f"{counted(self.counts['frames'], 'packet')} read", f"{skipped:,} skipped"]
        lines = [", ".join([*totals, *results])]
        if skipped:
            reasons = (+self.skipped).most_common()
            lines.append("skipped: " + "; ".join(f"{count:,} {why}" for why, count in reasons))
        lines += [
            f"note: {self.counts[key]:,} {text}"
            for key, text in ODDITIES.items()
            if self.counts[key]
        ]
        if not self.counts["connections"]:
            lines.append("no records, because the input holds no TCP, UDP or ICMP packet")
        return lines
