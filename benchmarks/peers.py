"""The programs that wirewren is measured against, and how one run of any program is timed."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]
Job = Callable[[Path, int], Command]  # given a capture and its number of packets

WIREWREN = Path(sys.executable).with_name("wirewren")


class Cost(NamedTuple):
    cpu_seconds: float
    clock_seconds: float
    peak_megabytes: float


def extract(output: str = "records.arrow") -> Job:
    return lambda capture, _: [WIREWREN, "extract", capture, "-o", output]


def detect(*options: str) -> Job:
    return lambda capture, _: [WIREWREN, "detect", capture, "--state-dir", ".", *options]


def measure(command: Command) -> Cost:
    """Run a command in an empty folder, which is removed afterwards."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read()}")
    return Cost(usage.ru_utime + usage.ru_stime, seconds, usage.ru_maxrss / 1024)


def best_costs(commands: Mapping[str, Command], runs: int) -> dict[str, Cost]:
    """Take turns, so that a noisy spell falls on all alike; keep the least of each figure."""
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(runs)]
    return {
        name: Cost(*map(min, zip(*(costs[name] for costs in rounds), strict=True)))
        for name in commands
    }


@contextlib.contextmanager
def installed_peers() -> Iterator[dict[str, Job]]:
    """Yield the job of each peer that is on the PATH."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", 0))  # softflowd insists on exporting to somebody
        address = "{}:{}".format(*collector.getsockname())
        settings = Path(__file__).resolve().with_name("suricata-flow.yaml")
        jobs: dict[str, Job] = {
            "softflowd": lambda capture, packets: [
                "softflowd", "-d", "-6", "-v", "10", "-b", "-m", str(packets), "-n", address,
                "-p", "pid", "-c", "ctl", "-r", capture,
            ],
            "suricata": lambda capture, _: [
                "suricata", "-c", settings, "--runmode", "single", "--disable-detection",
                "-k", "none", "-l", ".", "-r", capture,
            ],
            "nfpcapd": lambda capture, _: ["nfpcapd", "-r", capture, "-w", "."],
            "argus": lambda capture, _: ["argus", "-X", "-S", "3600", "-r", capture, "-w", "out"],
        }  # fmt: skip
        yield {name: job for name, job in jobs.items() if shutil.which(name)}
