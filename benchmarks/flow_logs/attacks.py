"""Have Suricata log each public scan and flood, and compare `detect` on the log and the packets."""

import argparse
import gzip
import sys
import tempfile
from pathlib import Path

from benchmarks.netflow.attacks import findings, scans_and_floods
from support.daemons import detected
from support.logs import suricata_log
from wirewren.daemon.shipping.recordings import public_recordings

_WANTED_SHARE = 0.9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    captures = [
        each
        for each in public_recordings(parser.parse_args().data)
        if each.name.startswith("attacks/") and each.truth.kinds[0] in ("scan", "flood")
    ]
    agreed = others = 0
    for capture in captures:
        with tempfile.TemporaryDirectory() as folder:
            (plain := Path(folder, "capture")).write_bytes(
                gzip.decompress(capture.path.read_bytes())
            )
            expected = scans_and_floods(findings(detected(plain, "packets"), capture)[0])
            log = suricata_log(plain, Path(folder, "suricata"))
            found, other = findings(detected(log, "log"), capture)
        agreed, others = agreed + (found == expected), others + other
        if found != expected or other or not expected:
            print(f"{capture.name}: packets {sorted(expected)}, log {sorted(found)}, {other} more")
    print(f"The same in {agreed} of {len(captures)} captures; {others} alerts name other hosts.")
    sys.exit(agreed < _WANTED_SHARE * len(captures))


if __name__ == "__main__":
    main()
