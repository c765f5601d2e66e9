"""How long short commands take by the clock, and how long the first run after installing takes."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from make_workload import write_workload
from peers import WIREWREN, Command, best_costs, detect, extract, measure

# What `wirewren run` does before it captures.
_REHEARSAL = """
from wirewren.daemon.cli.compiling_aside import compiling_aside
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.settings import load_settings
from wirewren.feature_extraction.live_sensor import rehearse
with compiling_aside("sensor"):
    Policy(load_settings()).rehearse()
    rehearse()
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--warm-only", action="store_true", help="leave out the first runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_workload("mixed", 1000, capture := Path(folder, "small.pcap"))
        commands: dict[str, Command] = {
            "`--help`": [WIREWREN, "--help"],
            "`detect`, 1,000 packets": detect()(capture, 0),
            "`extract`, 1,000 packets": extract()(capture, 0),
            "`demo`": ["env", "XDG_STATE_HOME=.", WIREWREN, "demo"],
            "`compile`": [WIREWREN, "compile"],
            "`run`, until it captures": [sys.executable, "-c", _REHEARSAL],
        }
        print("| Command | First run | Later runs |\n|---|---|---|")
        for name, cost in best_costs(commands, options.runs).items():
            cold = ["env", "NUMBA_CACHE_DIR=.", *commands[name]]
            first = "" if options.warm_only else f"{measure(cold).clock_seconds:.1f} s"
            print(f"| {name} | {first} | {cost.clock_seconds:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
