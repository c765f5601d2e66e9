"""Measure the three detectors and the ensemble on KDD'99 and NSL-KDD, on one core.

    uv run python benchmarks/detectors.py DATA [--seeds 5] [--only accuracy speed ...]

DATA holds the folders kdd/ and nsl-kdd/. Each figure is printed as the median over the seeds, with
the range. Only `holdout` and `speed` may guide a choice of settings: they read no test labels.
"""

from __future__ import annotations

import argparse
import statistics
from collections import defaultdict
from pathlib import Path

from detector_trials import accuracy, holdout, papers, speed
from detector_trials.data_sets import DataSets
from threadpoolctl import threadpool_limits

PARTS = {
    "accuracy": accuracy.measure,
    "swarm": accuracy.measure_swarm,
    "birch": accuracy.measure_birch,
    "papers": papers.measure,
    "speed": speed.measure,
    "holdout": holdout.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    data = DataSets(arguments.data)
    for part in arguments.only:
        figures = defaultdict(list)
        for seed in range(arguments.seeds):
            with threadpool_limits(1):
                for name, value in PARTS[part](data, seed):
                    figures[name].append(value)
        print(f"\n{part}")
        for name, values in figures.items():
            middle = f"{statistics.median(values):.4g}"
            print(f"  {name:<72}{middle:>9}  ({min(values):.4g} to {max(values):.4g})", flush=True)


if __name__ == "__main__":
    main()
