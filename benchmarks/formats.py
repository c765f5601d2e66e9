"""The speed of `extract` through each input and output format, in CPU time less start-up.

Each is held against plain pcap to Arrow and, where there is one, against the bare decompressor or
writer doing the same bytes. It needs Wireshark's editcap.
"""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from isal import igzip
from peers import Job, extract
from pyarrow import csv, parquet
from workloads import Workload, start_up_costs, workload_options, workloads

PLAIN = "pcap to Arrow"
OUTPUTS = {"CSV": "records.csv", "Parquet": "records.parquet", "JSON": "records.jsonl"}
_CHUNK = 1 << 20


def through_a_pipe(capture: Path, packets: int) -> list[str | Path]:
    """The sender's time counts too."""
    return ["sh", "-c", 'cat "$0" | "$@"', capture, *extract()(Path("-"), packets)]


def reading(other: Path) -> Job:
    return lambda _, packets: extract()(other, packets)


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def inflate(packed: Path) -> None:
    with igzip.open(packed) as file:
        while file.read(_CHUNK):
            pass


def copy(source: Path, target: Path) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:
        shutil.copyfileobj(reader, writer, _CHUNK)


def bare_costs(workload: Workload, packed: Path, folder: Path) -> dict[str, float]:
    """ISA-L's inflate, and Arrow's own writers. It has none for JSON, whose bytes are copied."""
    for name in "records.arrow", OUTPUTS["JSON"]:
        command = extract(name)(workload.capture, workload.packets)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    with pa.ipc.open_file(folder / "records.arrow") as file:
        table = file.read_all()
    return {
        "gzip": cpu_seconds(lambda: inflate(packed)),
        "CSV": cpu_seconds(lambda: csv.write_csv(table, folder / "bare.csv")),
        "Parquet": cpu_seconds(lambda: parquet.write_table(table, folder / "bare.parquet")),
        "JSON": cpu_seconds(lambda: copy(folder / OUTPUTS["JSON"], folder / "bare.jsonl")),
    }


def report(workload: Workload, jobs: dict[str, Job], start_up: dict[str, float], runs: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        newer, packed = Path(name, "capture.pcapng"), Path(name, "capture.gz")
        subprocess.run(["editcap", "-F", "pcapng", workload.capture, newer], check=True)
        with workload.capture.open("rb") as plain, igzip.open(packed, "wb") as file:
            shutil.copyfileobj(plain, file, _CHUNK)
        costs = workload.costs(jobs | {"pcapng": reading(newer), "gzip": reading(packed)}, runs)
        bare = bare_costs(workload, packed, Path(name))
    seconds = {n: cost.cpu_seconds - start_up.get(n, start_up[PLAIN]) for n, cost in costs.items()}
    for name, taken in seconds.items():
        shares = f"{seconds[PLAIN] / taken:.2f} | " + (
            f"{bare[name] / taken:.2f}" if name in bare else ""
        )
        print(
            f"| `{workload.name}` | {name} | {workload.packets / taken:,.0f} | {shares} |",
            flush=True,
        )


def main() -> None:
    options = workload_options(__doc__).parse_args()
    jobs: dict[str, Job] = {PLAIN: extract(), **{n: extract(file) for n, file in OUTPUTS.items()}}
    jobs["pipe"] = through_a_pipe
    start_up = {name: cost.cpu_seconds for name, cost in start_up_costs(jobs, options.runs).items()}
    print("| Workload | Format | Packets a second | Of plain | Of bare |\n" + "|---" * 5 + "|")
    for workload in workloads(options):
        report(workload, jobs, start_up, options.runs)


if __name__ == "__main__":
    main()
