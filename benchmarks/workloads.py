"""The captures that the speed benchmarks read, and the options that choose them."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import make_site
from make_workload import KINDS, write_workload
from peers import Cost, Job, best_costs

from wirewren.feature_extraction.capture.files import CaptureFile

_TINY = 100
_SITE_PACKETS_PER_COPY = 190_000  # roughly


class Workload(NamedTuple):
    name: str
    capture: Path
    packets: int

    def costs(self, jobs: Mapping[str, Job], runs: int) -> dict[str, Cost]:
        return best_costs(
            {name: job(self.capture, self.packets) for name, job in jobs.items()}, runs
        )


def workload_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--packets", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=8101)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--data", type=Path, help="the public data sets, to add real traffic")
    parser.add_argument("--only", action="append", choices=[*KINDS, "site"])
    parser.add_argument("--keep", type=Path, help="a folder in which captures are kept and reused")
    return parser


def start_up_costs(jobs: Mapping[str, Job], runs: int) -> dict[str, Cost]:
    """Measure on a capture of a hundred packets. The first run may also compile."""
    with tempfile.TemporaryDirectory() as folder:
        write_workload("mixed", _TINY, capture := Path(folder, "tiny.pcap"))
        return Workload("tiny", capture, _TINY).costs(jobs, runs + 2)


def workloads(options: argparse.Namespace) -> Iterator[Workload]:
    """Make each capture in turn. Counting its packets also brings it into the page cache."""
    for kind in options.only or [*KINDS, *["site"] * bool(options.data)]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)).resolve()
            capture = folder / f"{kind}-{options.packets}-{options.seed}.pcap"
            if not capture.exists():
                folder.mkdir(parents=True, exist_ok=True)
                _write(kind, draft := capture.with_suffix(".part"), options)
                draft.rename(capture)
            yield Workload(kind, capture, sum(len(b.frames) for b in CaptureFile(capture).blocks()))


def _write(kind: str, capture: Path, options: argparse.Namespace) -> None:
    if kind != "site":
        write_workload(kind, options.packets, capture, options.seed)
        return
    benign = sorted((options.data / "benign").glob("*/*"))
    copies = -(-options.packets // _SITE_PACKETS_PER_COPY)
    command = [sys.executable, make_site.__file__, capture, *benign]
    subprocess.check_output([*command, f"--copies={copies}", f"--seed={options.seed}"])
