"""Replay workloads at tcpreplay's top speed to `wirewren run`, between two private namespaces.

It needs root, iproute2, tcpreplay and a quiet machine. It exits with 1 unless every packet is read.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import WIREWREN
from workloads import Workload, workload_options, workloads

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.namespaces import Lab, new_lab

_RUN = [WIREWREN, "run", "-i", "cable", "--alerts=eve.json", "--state-dir=.", "--metrics=off"]
_REPLAY = ["tcpreplay", "--topspeed", "--preload-pcap", "--no-flow-stats", "--intf1=cable"]


def figure(pattern: str, text: str) -> int:
    if not (found := re.search(pattern.replace("#", r"([\d,.]+)"), text)):
        raise SystemExit(f"expected {pattern!r} in:\n{text}")
    return round(float(found[1].replace(",", "")))


def replay(workload: Workload, lab: Lab, folder: str) -> bool:
    """Print a row; return whether all that was sent was read."""
    with subprocess.Popen(_RUN, cwd=folder, stderr=subprocess.PIPE, text=True) as sensor:
        assert sensor.stderr
        try:
            if not any("capturing on" in line for line in sensor.stderr):
                raise SystemExit("wirewren run did not start")
            with lab.sender.entered():
                report = subprocess.check_output([*_REPLAY, workload.capture], text=True)
        finally:
            sensor.terminate()
        log, usage = sensor.stderr.read(), os.wait4(sensor.pid, 0)[2]
    sent, read = figure(r"Successful packets:\s+#", report), figure("# packets read", log)
    cells = figure("# pps", report), sent, read, figure("# dropped", log)
    seconds = usage.ru_utime + usage.ru_stime
    print(f"| `{workload.name}` |", *(f"{n:,} |" for n in cells), f"{seconds:.1f} s |", flush=True)
    return sent == read


def main() -> None:
    options, kept_up = workload_options(__doc__).parse_args(), True
    print("| Workload | Packets a second | Sent | Read | Dropped | CPU time |\n" + "|---" * 6 + "|")
    for workload in workloads(options):
        with new_lab() as lab, tempfile.TemporaryDirectory() as folder:
            for end in lab.sender, lab.sensor:  # real captures hold segments yet to be split
                end.ip("link set cable mtu 65535")
            kept_up &= replay(workload, lab, folder)
    sys.exit(not kept_up)


if __name__ == "__main__":
    main()
