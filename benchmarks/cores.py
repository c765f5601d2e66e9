"""Time `detect` and `extract` by the clock on one core and on two. It needs a quiet machine.

It exits with 1 if the alerts differ.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile

from peers import Job, detect, extract
from workloads import Workload, start_up_costs, workload_options, workloads

COMMANDS = {"detect": detect("--json"), "extract": extract()}


def on_cores(count: int, job: Job) -> Job:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
    return lambda capture, packets: ["taskset", "-c", cores, *job(capture, packets)]


def alerts_of(job: Job, workload: Workload) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        command = job(workload.capture, workload.packets)
        return subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL)


def main() -> None:
    options = workload_options(__doc__).parse_args()
    jobs = {f"{name} {n}": on_cores(n, job) for name, job in COMMANDS.items() for n in (1, 2)}
    start_up, all_alike = start_up_costs(jobs, options.runs), True
    print("| Workload | Command | One core | Two | Ratio | With start-up |\n" + "|---" * 6 + "|")
    for workload in workloads(options):
        costs = workload.costs(jobs, options.runs)
        for name in COMMANDS:
            whole = [costs[f"{name} {n}"].clock_seconds for n in (1, 2)]
            one, two = (whole[n - 1] - start_up[f"{name} {n}"].clock_seconds for n in (1, 2))
            figures = f"{one:.2f} s | {two:.2f} s | {one / two:.2f} | {whole[0] / whole[1]:.2f}"
            print(f"| `{workload.name}` | `{name}` | {figures} |", flush=True)
        all_alike &= alerts_of(jobs["detect 1"], workload) == alerts_of(jobs["detect 2"], workload)
    print("the alerts are the same" if all_alike else "THE ALERTS DIFFER")
    sys.exit(not all_alike)


if __name__ == "__main__":
    main()
