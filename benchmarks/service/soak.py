"""Replay ordinary traffic and attacks for a long time; watch memory, open files and series."""

import argparse
import time
from contextlib import ExitStack

from benchmarks.service.rig import replaying, rig, workload
from support.daemons import Daemon, Deployment

_MIX = {"mixed": (400_000, 300), "scan": (40_000, 100), "synflood": (20_000, 100)}  # packets, rate
_READINGS = 10


def reading(daemon: Daemon) -> str:
    memory, files = (daemon.metric(f"process_{n}") for n in ("resident_memory_bytes", "open_fds"))
    return f"{memory / 1e6:6.1f} MB {files:3.0f} files {len(daemon.series()):3} series"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    seconds = int(parser.parse_args().minutes * 60)
    with rig() as (folder, lab, broker), ExitStack() as stack:
        deployment = stack.enter_context(Deployment(folder / "soak", broker.address))
        daemons = {
            "sensor": deployment.start("sensor", "--interface", "cable"),
            "scorer": deployment.scorer(),
            "run": deployment.start("run", "--interface", "cable", "--alerts", folder / "run.json"),
        }
        for daemon in daemons.values():
            daemon.await_ready()
        for kind, (packets, rate) in _MIX.items():
            stack.enter_context(replaying(lab, workload(folder, kind, packets), rate, seconds + 60))
        began = time.monotonic()
        for number in range(1, _READINGS + 1):
            time.sleep(max(began + seconds * number / _READINGS - time.monotonic(), 0))
            readings = " | ".join(f"{name} {reading(each)}" for name, each in daemons.items())
            print(f"{(time.monotonic() - began) / 60:4.1f} min | {readings}", flush=True)
        for name in ("records_scored_total", "records_missing_total", "alerts_total"):
            print(f"{name}: {daemons['scorer'].metric(name):,.0f}")
        for daemon in daemons.values():
            print(daemon.stop())


if __name__ == "__main__":
    main()
