"""Run wirewren beside the C sensors, and print ratios. docs/benchmarks.md reports the result.

Speed is packets per CPU second, the best of several runs. Start-up, measured on a capture of
a hundred packets, is taken off both sides and printed separately.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import make_site
from make_workload import KINDS, write_workload
from peers import Cost, Job, installed_peers, measure

PROGRAM = Path(sys.executable).with_name("wirewren")
OURS: dict[str, Job] = {
    "extract": lambda capture, _: [PROGRAM, "extract", capture, "-o", "records.arrow"],
    "detect": lambda capture, _: [PROGRAM, "detect", capture, "--json", "--state-dir", "."],
}
RIVALS = ("softflowd", "suricata")
_TINY = 100
_SITE_PACKETS_PER_COPY = 130_000  # roughly


def workloads(arguments: argparse.Namespace, folder: Path) -> Iterator[tuple[str, Path, int]]:
    """Make each capture in turn, in the same file."""
    capture = folder / "workload.pcap"
    for kind in arguments.only or [*KINDS, *["site"] * bool(arguments.data)]:
        if kind == "site":
            benign = sorted((arguments.data / "benign").glob("*/*"))
            copies = -(-arguments.packets // _SITE_PACKETS_PER_COPY)
            options = ["--copies", str(copies), "--seed", str(arguments.seed)]
            command = [sys.executable, make_site.__file__, capture, *benign, *options]
            yield kind, capture, int(subprocess.check_output(command).split()[0])
        else:
            write_workload(kind, arguments.packets, capture, arguments.seed)
            yield kind, capture, arguments.packets


def best_costs(
    jobs: dict[str, Job], capture: Path, packets: int, runs: int, folder: Path
) -> dict[str, Cost]:
    """Take turns, so that a noisy spell falls on all alike."""
    rounds = [
        {name: measure(job(capture, packets), folder / "run") for name, job in jobs.items()}
        for _ in range(runs)
    ]
    return {name: min(costs[name] for costs in rounds) for name in jobs}


def print_speeds(packets: int, costs: dict[str, Cost], start_up: dict[str, Cost]) -> None:
    speeds = {job: packets / (costs[job].cpu_seconds - start_up[job].cpu_seconds) for job in costs}
    peers = [job for job in costs if job not in OURS]
    for job, speed in speeds.items():
        ratios = (f"{speed / speeds[peer]:.1f}x {peer}" for peer in peers if job in OURS)
        figures = f"{speed:12,.0f} packets/s"
        print(f"  {job:10}{figures}  {', '.join(ratios)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=8101)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--data", type=Path, help="the public data sets, to add real traffic")
    parser.add_argument("--only", action="append", choices=[*KINDS, "site"])
    parser.add_argument("--all-peers", action="store_true", help="also nfpcapd and argus")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, installed_peers() as peers:
        folder = Path(name)
        for missing in set(RIVALS) - set(peers):
            print(f"{missing} is not installed, so there is no ratio to it", file=sys.stderr)
        jobs = OURS | {n: j for n, j in peers.items() if arguments.all_peers or n in RIVALS}
        write_workload("mixed", _TINY, folder / "tiny.pcap")
        start_up = best_costs(jobs, folder / "tiny.pcap", _TINY, arguments.runs + 2, folder)
        print("start-up:", ", ".join(f"{n} {c.cpu_seconds:.2f} s" for n, c in start_up.items()))
        for kind, capture, packets in workloads(arguments, folder):
            costs = best_costs(jobs, capture, packets, arguments.runs, folder)
            print(f"\n{kind}, {packets:,} packets")
            print_speeds(packets, costs, start_up)


if __name__ == "__main__":
    main()
