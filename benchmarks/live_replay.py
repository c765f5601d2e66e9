#!/usr/bin/env python3
"""Replay a workload between two private network namespaces, and compare with reading the file.

It needs root, iproute2 and tcpreplay. It exits with 1 on any drop or difference, and if the
machine is too busy to send at the rate.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from make_workload import KINDS

from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.live_sensor import LiveSensor
from wirewren.feature_extraction.schema import Records

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.namespaces import new_lab

COMPARED = ("src_port", "dest_port", "ip_proto", "conn_state", "flag", "src_bytes", "dst_bytes")


def connections(batches: Iterable[Records]) -> Counter[tuple[int, ...]]:
    found: Counter[tuple[int, ...]] = Counter()
    for records in batches:
        final = records[records["final"] == 1]
        columns = [*final["src_ip"].T, *final["dest_ip"].T, *(final[name] for name in COMPARED)]
        found.update(zip(*(column.tolist() for column in columns), strict=True))
    return found


def replay(capture: Path, rate: int) -> tuple[list[Records], bool]:
    """Return the records, and whether all was captured at the full rate."""
    pace = [f"--pps={rate}", "--pps-multi=100"]  # in bursts, which costs the sender less
    command = ["tcpreplay", "--preload-pcap", "--no-flow-stats", *pace, "--intf1=cable", capture]
    with new_lab() as lab, LiveSensor(["cable"]) as sensor:
        with lab.sender.entered():
            sender = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        batches, started = [], time.process_time()
        while sender.poll() is None:
            batches += sensor.poll(0.25).batches
        batches += sensor.finish().batches
    reached = re.search(r"([\d.]+) pps", sender.communicate()[0])
    if sender.returncode or not reached:
        raise SystemExit("tcpreplay failed")
    statistics = sensor.interfaces["cable"]
    print(
        f"sent at {float(reached[1]):,.0f} packets a second; {statistics.frames:,} captured, "
        f"{statistics.dropped:,} dropped, in {time.process_time() - started:.1f} CPU seconds"
    )
    return batches, not statistics.dropped and float(reached[1]) >= 0.99 * rate


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=KINDS, default="mixed")
    parser.add_argument("--packets", type=int, default=2_000_000)
    parser.add_argument("--rate", type=int, default=300_000, help="packets a second")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        capture, maker = Path(folder, "replay.pcap"), Path(__file__).with_name("make_workload.py")
        subprocess.check_output([sys.executable, maker, args.kind, str(args.packets), capture])
        batches, kept_up = replay(capture, args.rate)
        expected = connections(Extractor().run(CaptureFile(capture).blocks()))
    live = connections(batches)
    same = (live & expected).total()
    print(
        f"connections: {expected.total():,} in the file, {live.total():,} live, {same:,} the same"
    )
    sys.exit(not kept_up or live != expected)


if __name__ == "__main__":
    main()
