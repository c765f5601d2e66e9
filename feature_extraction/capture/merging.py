"""Several captures as one stream in time order."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from wirewren.feature_extraction.capture.files import STANDARD_INPUT, CaptureFile
from wirewren.feature_extraction.capture.frames import LATEST_TIME, FrameBlock
from wirewren.feature_extraction.errors import InputError

MAX_OPEN = 32  # captures that overlap in time; any more wait, and count as a clock jump
_PEEK_BYTES = 1 << 12


class Captures:
    """The captures that some paths name, and what went wrong with each.

    Among several, one that cannot be read does not stop the others.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self.files: list[CaptureFile] = []
        self.refused: list[str] = []  # captures that gave nothing, and why
        self.passed_over: list[str] = []  # other files that lay in a folder
        self._starts: dict[CaptureFile, int] = {}
        for path in paths:
            if path != STANDARD_INPUT and path.is_dir():
                self._add_folder(path)
            else:
                self._add(CaptureFile(path), self.refused)
        if not self.files:
            raise InputError(self.refused[0])

    @property
    def share_read(self) -> float:
        total = sum(file.size for file in self.files)
        return sum(file.bytes_read for file in self.files) / max(total, 1)

    def _add_folder(self, folder: Path) -> None:
        before = len(self.files)
        for path in sorted(folder.rglob("*"), key=_natural_order):
            hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if path.is_file() and not hidden:
                self._add(CaptureFile(path), self.passed_over)
        if len(self.files) == before:
            self.refused.append(f"{folder}: the folder holds no capture")

    def _add(self, file: CaptureFile, complaints: list[str]) -> None:
        try:
            self._starts[file] = _first_time(file.path) if file.rereadable else 0
        except InputError as error:
            complaints.append(str(error))
        else:
            self.files.append(file)

    def merged(self) -> Iterator[FrameBlock]:
        """Yield every frame. A file is opened only when the stream reaches its first frame."""
        waiting = deque(sorted(self.files, key=self._starts.__getitem__))
        cursors: list[_Cursor] = []
        while waiting or cursors:
            horizon = min((cursor.horizon for cursor in cursors), default=LATEST_TIME + 1)
            if waiting and self._starts[waiting[0]] < horizon and len(cursors) < MAX_OPEN:
                cursors.append(_Cursor(waiting.popleft()))
            elif len(cursors) == 1:
                yield cursors[0].take_all()
            else:
                yield _interleave([cursor.take_until(horizon) for cursor in cursors])
            cursors = [cursor for cursor in cursors if cursor.refill()]


def _natural_order(path: Path) -> list[str]:
    """Put `dump9` before `dump10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def _first_time(path: Path) -> int:
    for block in CaptureFile(path, _PEEK_BYTES).blocks():
        return int(block.frames["time"][:2].min())  # the very first may have a wild date
    return 0


class _Cursor:
    """The unread part of a file's current block."""

    def __init__(self, file: CaptureFile) -> None:
        self._blocks = file.blocks()
        self._rest: FrameBlock | None = None

    def refill(self) -> bool:
        """Have some frames ready; return False at the end of the file."""
        if self._rest is None or not len(self._rest.frames):
            self._rest = next(self._blocks, None)
        return self._rest is not None

    @property
    def horizon(self) -> int:
        assert self._rest is not None
        return int(self._rest.frames["time"][-1])

    def take_all(self) -> FrameBlock:
        assert self._rest is not None
        taken, self._rest = self._rest, None
        return taken

    def take_until(self, time: int) -> tuple[FrameBlock, np.ndarray]:
        """Return the frames up to a time, and sort keys that keep them in the file's order."""
        assert self._rest is not None
        data, frames = self._rest
        keys = np.minimum.accumulate(frames["time"][::-1])[::-1]
        count = np.searchsorted(keys, time, side="right")
        self._rest = FrameBlock(data, frames[count:])
        return FrameBlock(data, frames[:count]), keys[:count]


def _interleave(parts: Sequence[tuple[FrameBlock, np.ndarray]]) -> FrameBlock:
    joined = FrameBlock.joined([block for block, _keys in parts])
    order = np.argsort(np.concatenate([keys for _block, keys in parts]), kind="stable")
    return FrameBlock(joined.data, joined.frames[order])
