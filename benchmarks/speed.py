"""Run wirewren beside the C sensors, and print ratios. docs/benchmarks.md reports the result.

Speed is packets per CPU second, the best of several runs. Start-up, measured on a capture of
a hundred packets, is taken off both sides and printed separately.
"""

from __future__ import annotations

import sys

from peers import Cost, detect, extract, installed_peers
from workloads import start_up_costs, workload_options, workloads

OURS = {"extract": extract(), "detect": detect("--json")}
RIVALS = ("softflowd", "suricata")


def print_speeds(packets: int, costs: dict[str, Cost], start_up: dict[str, Cost]) -> None:
    speeds = {job: packets / (costs[job].cpu_seconds - start_up[job].cpu_seconds) for job in costs}
    peers = [job for job in costs if job not in OURS]
    for job, speed in speeds.items():
        ratios = (f"{speed / speeds[peer]:.1f}x {peer}" for peer in peers if job in OURS)
        print(f"  {job:10}{speed:12,.0f} packets/s  {', '.join(ratios)}", flush=True)


def main() -> None:
    parser = workload_options(__doc__)
    parser.add_argument("--all-peers", action="store_true", help="also nfpcapd and argus")
    options = parser.parse_args()

    with installed_peers() as peers:
        for missing in set(RIVALS) - set(peers):
            print(f"{missing} is not installed, so there is no ratio to it", file=sys.stderr)
        jobs = OURS | {n: j for n, j in peers.items() if options.all_peers or n in RIVALS}
        start_up = start_up_costs(jobs, options.runs)
        print("start-up:", ", ".join(f"{n} {c.cpu_seconds:.2f} s" for n, c in start_up.items()))
        for workload in workloads(options):
            print(f"\n{workload.name}, {workload.packets:,} packets")
            print_speeds(workload.packets, workload.costs(jobs, options.runs), start_up)


if __name__ == "__main__":
    main()
