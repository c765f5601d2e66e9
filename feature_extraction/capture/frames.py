"""A block of frames: the form in which every source hands over its traffic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.schema import Records

MAX_FRAME = 1 << 24  # bytes; a longer one is taken for damage to the file
LATEST_TIME = (1 << 62) - 1

FRAME = np.dtype(
    [
        ("time", "i8"),  # nanoseconds since 1970, from 0 to LATEST_TIME
        ("clock", "i8"),  # traffic time, filled in by the extractor
        ("offset", "i8"),  # of its first byte in the block's data
        ("captured", "u4"),
        ("length", "u4"),  # on the wire
        ("link", "u2"),  # a LINKTYPE number
    ],
    align=True,
)


class FrameBlock(NamedTuple):
    """Frames and the (writable) bytes that they lie in. A live source's next block reuses both."""

    data: NDArray[np.uint8]
    frames: Records

    @staticmethod
    def joined(blocks: Sequence[FrameBlock]) -> FrameBlock:
        """Copy blocks into one, which outlives their sources' buffers."""
        frames = np.concatenate([block.frames for block in blocks], dtype=FRAME)
        pieces, size, done = [np.empty(0, np.uint8)], 0, 0
        for data, own in blocks:
            if len(own):
                first, end = own["offset"].min(), (own["offset"] + own["captured"]).max()
                frames["offset"][done : done + len(own)] += size - first
                pieces.append(data[first:end])
                size, done = size + end - first, done + len(own)
        return FrameBlock(np.concatenate(pieces), frames)


NO_FRAMES = FrameBlock(np.empty(0, np.uint8), np.empty(0, FRAME))
