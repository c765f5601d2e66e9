"""How training grows with its input, on one machine and on Spark. See docs/scaling.md."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from detector_trials.data_sets import DataSets
from scale_trials import commands, mining
from scale_trials.rows import VariedRows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds kdd/")
    parser.add_argument("rows", type=Path, help="where generated rows are kept, and working files")
    parser.add_argument("part", choices=["train", "spark", "judge", "fpgrowth", "workers"])
    parser.add_argument("millions", type=int, nargs="+", help="of rows")
    parser.add_argument("--support", type=float, default=0.4)
    parser.add_argument("--runs", type=int, default=2, help="of mining; the fastest counts")
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    data = DataSets(given.data)
    rows = VariedRows(data.kdd_train, given.rows.absolute())
    rows.files(max(given.millions))

    if given.part == "train":
        commands.train(rows, given.millions, data.kdd_test.path)
    elif given.part == "spark":
        commands.train(
            rows, given.millions, data.kdd_test.path, "--spark", "local-cluster[2,1,1024]"
        )
    elif given.part == "judge":
        commands.judge(rows, given.millions)
    else:
        trial = (
            mining.beside_fpgrowth if given.part == "fpgrowth" else mining.two_workers_beside_one
        )
        for millions in given.millions:
            trial(rows, millions, given.support, given.runs)


if __name__ == "__main__":
    main()
