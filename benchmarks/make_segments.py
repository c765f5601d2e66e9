"""Writes long captures of bare TCP segments, quickly."""

from __future__ import annotations

import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np

CHUNK = 100_000
SYN = bytes.fromhex(
    "020000000002 020000000001 0800"
    "45000028 00000000 40060000 00000000 c000020a"
    "0000 0050 00000001 00000000 5002ffff 00000000"
)
_FIELDS = {
    "seconds": ("<u4", 0), "microseconds": ("<u4", 4), "sizes": ("2<u4", 8),
    "bytes": (f"V{len(SYN)}", 16), "src": (">u4", 42), "dest": (">u4", 46),
    "src_port": (">u2", 50), "dest_port": (">u2", 52), "flags": ("u1", 63),
}  # fmt: skip
FRAME = np.dtype(_FIELDS)


def write_frames(
    path: Path, packets: int, per_second: int, fill: Callable[[np.ndarray, np.ndarray], None]
) -> None:
    """`fill` changes a chunk of SYNs, given their numbers."""
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for first in range(0, packets, CHUNK):
            numbers = np.arange(first, min(first + CHUNK, packets))
            frames = np.zeros(len(numbers), FRAME)
            frames["bytes"], frames["sizes"] = np.void(SYN), len(SYN)
            seconds, frames["microseconds"] = np.divmod(numbers * 10**6 // per_second, 10**6)
            frames["seconds"] = 1_700_000_000 + seconds
            fill(frames, numbers)
            file.write(frames.view(np.uint8).data)
