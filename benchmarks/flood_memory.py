#!/usr/bin/env python3
"""Peak memory of `extract` and `detect` on a short and a long SYN flood, with default settings.

Every SYN has a random source. The long flood needs 1.4 GB in the temporary folder.
"""

from __future__ import annotations

import argparse
import struct
import tempfile
from pathlib import Path

import numpy as np
from peers import WIREWREN, measure

CHUNK = 100_000
# Name: packets a second, and whether destinations are random too.
FLOODS = {
    "one victim, 50,000/s": (50_000, False),
    "random victims, 50,000/s": (50_000, True),
    "random victims, 1,000,000/s": (1_000_000, True),
}
SYN = bytes.fromhex(
    "020000000002 020000000001 0800"
    "45000028 00000000 40060000 00000000 c000020a"
    "0000 0050 00000001 00000000 5002ffff 00000000"
)
FRAME = np.dtype(
    {
        "names": ["seconds", "microseconds", "sizes", "bytes", "src", "dest", "src_port"],
        "formats": ["<u4", "<u4", "2<u4", f"V{len(SYN)}", ">u4", ">u4", ">u2"],
        "offsets": [0, 4, 8, 16, 42, 46, 50],
    }
)


def write_flood(path: Path, packets: int, rate: int, random_victims: bool) -> None:
    rng, frames = np.random.default_rng(0), np.zeros(CHUNK, FRAME)
    frames["bytes"], frames["sizes"] = np.void(SYN), len(SYN)
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for first in range(0, packets, CHUNK):
            elapsed = np.arange(first, first + CHUNK) * 1_000_000 // rate
            seconds, frames["microseconds"] = np.divmod(elapsed, 1_000_000)
            frames["seconds"] = 1_700_000_000 + seconds
            frames["src_port"] = rng.integers(1024, 1 << 16, CHUNK)
            for end in ("src", "dest") if random_victims else ("src",):
                frames[end] = rng.integers(1 << 24, 224 << 24, CHUNK)
            file.write(frames[: packets - first].view(np.uint8).data)


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, nargs=2, default=[2_000_000, 20_000_000])
    short, long = parser.parse_args().packets
    print(f"| Flood | Command | MB at {short:,} | MB at {long:,} | Growth |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        capture, state = Path(folder, "flood.pcap"), Path(folder, "state")
        commands = {"extract": [], "detect": ["--json", "--state-dir", state]}
        for name, flood in FLOODS.items():
            peaks: dict[str, list[float]] = {command: [] for command in commands}
            for packets in CHUNK, short, long:  # the first run may compile, and is not reported
                write_flood(capture, packets, *flood)
                for command, options in commands.items():
                    cost = measure([WIREWREN, command, capture, *options])
                    peaks[command].append(cost.peak_megabytes)
            for command, (_, before, after) in peaks.items():
                growth = f"{after / before - 1:+.1%}"
                print(
                    f"| {name} | `{command}` | {before:.0f} | {after:.0f} | {growth} |", flush=True
                )


if __name__ == "__main__":
    main()
