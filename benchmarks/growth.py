"""Time each command on an input and on ten times as much, in CPU seconds less start-up.

Besides ordinary traffic there are two hard cases: ever more attackers, up to a million, and one
connection that never ends. A ratio well above 10 means that something grows faster than its job.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from make_segments import write_frames
from make_workload import write_workload
from peers import WIREWREN, Command, best_costs, detect, extract

_PORTS_EACH = 16  # enough for an alert
_API = """
import sys
from pathlib import Path
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor
from wirewren.models.model_file import load_model
batches = Extractor().run(CaptureFile(Path(sys.argv[1])).blocks())
print(len(list(Scorer(load_model(SHIPPED_MODEL)).run(batches))))
"""


def scanners(path: Path, count: int) -> None:
    """Each knocks at some ports of one host."""

    def fill(frames: np.ndarray, numbers: np.ndarray) -> None:
        scanner, port = np.divmod(numbers, _PORTS_EACH)
        frames["src"], frames["src_port"] = (11 << 24) + scanner, 40_000
        frames["dest"], frames["dest_port"] = (10 << 24) + scanner % 60_000, 20 + port

    write_frames(path, count * _PORTS_EACH, 2000, fill)


def endless(path: Path, packets: int) -> None:
    """Two ends that acknowledge each other ten times a second."""

    def fill(frames: np.ndarray, numbers: np.ndarray) -> None:
        back = numbers % 2
        frames["src"], frames["dest"] = (10 << 24) + 1 + back, (10 << 24) + 2 - back
        frames["src_port"], frames["dest_port"] = np.where(back, [[80], [40_000]], [[40_000], [80]])
        frames["flags"] = 0x10

    write_frames(path, packets, 10, fill)


def small_files(folder: Path, count: int) -> None:
    folder.mkdir()
    write_workload("mixed", 100, first := folder / "0.pcap")
    for number in range(1, count):
        (folder / f"{number}.pcap").write_bytes(first.read_bytes())


def follow_ups(capture: Path) -> dict[str, Command]:
    """Keep a capture's alerts, and name the commands that look one up."""
    state = ["--state-dir", str(capture.with_suffix(".state"))]
    command = [WIREWREN, "detect", capture, "--json", *state]
    alerts = subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()
    (alert_id,) = json.loads(alerts[-1])["alert"]["metadata"]["alert_id"]
    return {
        "explain": [WIREWREN, "explain", alert_id, *state],
        "mark": [WIREWREN, "mark", alert_id, "true", *state],
    }


def commands_for(case: str, capture: Path) -> dict[str, Command]:
    jobs = {"extract": extract(), "detect --json": detect("--json")}
    if case == "small files":
        jobs["detect --separate"] = detect("--separate")
    else:
        jobs["detect --html"] = detect("--html", "alerts.html")
        jobs["Python API"] = lambda capture, _: [sys.executable, "-c", _API, capture]
    commands = {name: job(capture, 0) for name, job in jobs.items()}
    return commands | (follow_ups(capture) if case == "attackers" else {})


# How each input is written, and its least and its usual size.
CASES = {
    "packets of mixed": (lambda path, size: write_workload("mixed", size, path), 100, 500_000),
    "attackers": (scanners, 2, 100_000),
    "packets of one connection": (endless, 100, 1_000_000),
    "small files": (small_files, 1, 100),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", action="append", choices=CASES)
    options = parser.parse_args()
    print("| Input | Command | Start-up | That | Ten times | Ratio |\n" + "|---" * 6 + "|")
    for case in options.only or CASES:
        write, least, usual = CASES[case]
        costs = []
        for size in least, usual, 10 * usual:
            with tempfile.TemporaryDirectory() as folder:
                write(capture := Path(folder, "input.pcap"), size)
                costs.append(best_costs(commands_for(case, capture), options.runs))
        for name in costs[0]:
            start_up, small, large = (cost[name].cpu_seconds for cost in costs)
            small, large = max(small - start_up, 0), max(large - start_up, 0)
            ratio = f"{large / small:.1f}" if small > 0.1 else ""
            figures = f"{start_up:.2f} s | {small:.2f} s | {large:.2f} s | {ratio}"
            print(f"| {usual:,} {case} | `{name}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()
