"""Record attacks by real tools, and ordinary work that resembles them, as training data.

    sudo .venv/bin/python benchmarks/behaviours.py record FOLDER --seed 1 [--rounds 2] [--only nmap]
    uv run python benchmarks/behaviours.py pack FOLDER

`record` needs Linux, root and the packages that docs/lab.md lists. Each job runs in its own
namespaces, with no route out. It exits with 1 if a job fails. `pack` replaces
benchmarks/lab/records with the records of the folder's captures.
"""

from __future__ import annotations

import argparse
import os
import random
import re
import sys
from pathlib import Path

from lab.jobs import JOBS
from lab.recording import record
from lab.truth import read_truth

_ROUNDS_PER_SEED = 1000


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["record", "pack"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1, help="recordings of each job")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for a job's name")
    parser.add_argument("--jobs", type=int, default=12, help="jobs to record at once")
    options = parser.parse_args()
    known = {row["path"] for row in read_truth(options.folder)}
    if options.step == "pack":
        if not known:
            parser.error(f"no recording in {options.folder}/TRUTH.tsv: run `record` first")
        from lab.packing import pack  # slow to import

        pack(options.folder)
        return
    if sys.platform != "linux" or os.geteuid() != 0:
        parser.error("`record` makes namespaces, so it needs Linux and root")
    if not 1 <= options.rounds <= _ROUNDS_PER_SEED:
        parser.error(f"--rounds must be from 1 to {_ROUNDS_PER_SEED}")
    if not (names := [name for name in JOBS if options.only.search(name)]):
        parser.error(f"--only {options.only.pattern} matches no job's name")
    random.Random(0).shuffle(names)  # so that heavy jobs of one family do not run together
    first = options.seed * _ROUNDS_PER_SEED
    paths = [f"{name}-{first + n}.pcap" for n in range(options.rounds) for name in names]
    missing = [path for path in paths if path not in known]
    sys.exit(record("lab.job_worker", missing, options.folder, options.jobs, "recorded") > 0)


if __name__ == "__main__":
    main()
