"""Run each fault at many seeded moments, and count the trials whose alerts equal `detect`'s."""

import argparse
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

from support.broker import Broker
from support.trials import FAULTS, Trial, make_sites


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault", action="append", choices=FAULTS, help="default: all")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    folder, failures = Path(tempfile.mkdtemp(prefix="wirewren-faults-")), 0
    sites = make_sites(folder)
    records = sum(site.records for site in sites.values())
    print(
        f"{records:,} records and {sum(len(s.alerts) for s in sites.values())} alert lines a trial"
    )
    with Broker(folder / "broker") as broker:
        for name in options.fault or FAULTS:
            began, repeats = time.monotonic(), []
            for seed in range(options.first_seed, options.first_seed + options.trials):
                try:
                    trial = Trial(broker, sites, folder / f"{name}-{seed}", seed)
                    repeats.append(trial.run(FAULTS[name]))
                except Exception:
                    failures += 1
                    print(f"{name}, seed {seed}: {traceback.format_exc()}", flush=True)
            print(
                f"{name}: {len(repeats)} of {options.trials} right; {sum(repeats)} lines repeated; "
                f"{time.monotonic() - began:.0f} s",
                flush=True,
            )
    if failures:
        sys.exit(f"the logs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
