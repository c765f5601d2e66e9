"""What the speed and soak trials share: captures, a replay, and readings from /proc."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.make_workload import write_workload
from support.broker import Broker
from support.namespaces import Lab, new_lab
from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor


@contextlib.contextmanager
def rig() -> Iterator[tuple[Path, Lab, Broker]]:
    """A scratch folder, and a broker on the loopback of the sensor's namespace."""
    with (
        tempfile.TemporaryDirectory(prefix="wirewren-service-") as name,
        new_lab() as lab,
        Broker(Path(name, "broker")) as broker,
    ):
        yield Path(name), lab, broker


def workload(folder: Path, kind: str, packets: int) -> Path:
    write_workload(kind, packets, folder / f"{kind}.pcap", 0)
    return folder / f"{kind}.pcap"


def packets_per_connection(capture: Path) -> float:
    extractor = Extractor()
    for _records in extractor.run(CaptureFile(capture).blocks()):
        pass
    return float(extractor.counters["frames"] / extractor.counters["connections"])


@contextlib.contextmanager
def replaying(lab: Lab, capture: Path, connections_a_second: float, seconds: int) -> Iterator[None]:
    """Loop a capture on the lab's cable, with other addresses each time round."""
    rate = connections_a_second * packets_per_connection(capture)
    command = ["tcpreplay", "--quiet", "--intf1=cable", "--loop=0", "--unique-ip", "--preload-pcap"]
    command += ["--timer=nano", f"--pps={rate:.0f}", "--pps-multi=100", f"--duration={seconds}"]
    with lab.sender.entered():
        replay = subprocess.Popen([*command, capture], stdout=subprocess.DEVNULL)
    try:
        yield
    finally:
        replay.kill()
        replay.wait()


def cpu_seconds(pid: int) -> float:
    """Also of a process that has ended, until it is waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> float:
    (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1000
