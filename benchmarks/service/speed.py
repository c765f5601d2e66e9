"""Throughput, latency and idle cost, with sensor, broker and scorer on this machine."""

import argparse
import contextlib
import os
import socket
import time
from pathlib import Path

import pyarrow.parquet
from kafka import KafkaProducer

from benchmarks.service.rig import cpu_seconds, peak_megabytes, replaying, rig, workload
from support.archives import files_of
from support.broker import Broker
from support.daemons import Daemon, Deployment
from support.namespaces import Lab
from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.schema import RECORD

_WORKLOADS = [  # kind, packets, wire form
    ("synflood", 2_000_000, "arrow"),
    ("scan", 4_000_000, "arrow"),
    ("mixed", 6_000_000, "arrow"),
    ("scan", 100_000, "json"),
]


def throughput(folder: Path, broker: Broker, capture: Path, form: str, archive: bool) -> str:
    """Time from the sensor's READY=1 until the scorer has judged, and archived, every record."""
    finals = final_records(capture) if archive else 0
    with (
        Deployment(folder, broker.address, format=form) as deployment,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices,
    ):
        notices.bind(str(folder / "notify"))
        notices.settimeout(300)
        deployment.configure('archive = "archive"' if archive else "")
        scorer = deployment.scorer().await_ready()
        sensor = deployment.sensor(
            "s", capture, environment={"NOTIFY_SOCKET": notices.getsockname()}
        )
        notices.recv(100)
        notices.close()
        pids = {"sensor": sensor.process.pid, "broker": broker.pid, "scorer": scorer.process.pid}
        began, before = time.monotonic(), {name: cpu_seconds(pid) for name, pid in pids.items()}
        records = int(scorer.await_log(r"s ended: (\d+) records, 0 missing")[1])
        if archive:
            scorer.until(lambda: archived_rows(folder / "archive") == finals)
        wall = time.monotonic() - began
        spent = {name: cpu_seconds(pid) - before[name] for name, pid in pids.items()}
        sensor.finish()
        costs = f"; scorer alone {records / spent['scorer']:,.0f}"
        costs += f", with a peak of {peak_megabytes(scorer.process.pid):.0f} MB"
        if archive:
            size = sum(file.stat().st_size for file in files_of(folder / "archive"))
            costs += f"; {size / finals:.0f} bytes for each of {finals:,} final records"
    shares = ", ".join(f"{name} {seconds:.1f}" for name, seconds in spent.items())
    return (
        f"{records:,} records in {wall:.1f} s: {records / wall:,.0f} a second; "
        f"CPU seconds: {shares}; {records / sum(spent.values()):,.0f} a CPU second{costs}"
    )


def archived_rows(archive: Path) -> int:
    return sum(pyarrow.parquet.read_metadata(file).num_rows for file in files_of(archive))


def final_records(capture: Path) -> int:
    return sum(int(each["final"].sum()) for each in Extractor().run(CaptureFile(capture).blocks()))


def message_per_record(broker: Broker, count: int = 200_000) -> str:
    """The ceiling for that design: a bare producer, with nothing extracted or scored."""
    broker.create("single")
    value = bytes(RECORD.itemsize)
    with contextlib.closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
        began, before = time.monotonic(), time.process_time()
        for _ in range(count):
            producer.send("single", value, b"s")
        producer.flush()
        wall, cpu = time.monotonic() - began, time.process_time() - before
    return f"{count / wall:,.0f} a second; {count / cpu:,.0f} a CPU second"


def idle_cost(daemons: dict[str, Daemon], seconds: int = 30) -> str:
    time.sleep(3)
    before = {name: cpu_seconds(daemon.process.pid) for name, daemon in daemons.items()}
    time.sleep(seconds)
    spent = {name: cpu_seconds(each.process.pid) - before[name] for name, each in daemons.items()}
    return ", ".join(f"{name} {cpu / seconds:.2%}" for name, cpu in spent.items()) + " of a core"


def latency(lab: Lab, capture: Path, sensor: Daemon, scorer: Daemon, seconds: int = 40) -> str:
    with replaying(lab, capture, 10_000, seconds + 30):
        time.sleep(10)  # connections are held for some seconds before their first record
        began, before = time.monotonic(), scorer.metric("records_scored_total")
        time.sleep(seconds)
        rate = (scorer.metric("records_scored_total") - before) / (time.monotonic() - began)
    buckets = {
        each.labels["le"]: each.value
        for each in scorer.series()
        if "latency" in each.name and each.labels
    }
    shares = ", ".join(
        f"{buckets[le] / buckets['+Inf']:.1%} within {le} s" for le in ("0.1", "1.0")
    )
    dropped = sensor.metric("packets_dropped_total")
    batches = f"of {buckets['+Inf']:.0f} batches, {shares}"
    return f"{rate:,.0f} records a second; {batches}; {dropped:.0f} packets dropped"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["throughput", "live"])
    only = parser.parse_args().only
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before the start")
    with rig() as (folder, lab, broker):
        if only != "live":
            throughput(
                folder / "warm-up", broker, workload(folder, "scan", 4_000_000), "arrow", True
            )
            for kind, packets, form in _WORKLOADS:
                capture = workload(folder, kind, packets)
                for archive in [False, True] if form == "arrow" else [False]:
                    name = f"{kind}, {form}{', archived' * archive}"
                    result = throughput(folder / name, broker, capture, form, archive)
                    print(f"{name}: {result}", flush=True)
                capture.unlink()
            print(f"a message per record, producer alone: {message_per_record(broker)}", flush=True)
        if only != "throughput":
            with Deployment(folder / "live", broker.address, partitions=12) as deployment:
                daemons = {
                    "scorer": deployment.scorer().await_ready(),
                    "sensor": deployment.start("sensor", "--interface", "cable").await_ready(),
                    "run": deployment.start("run", "--interface", "cable").await_ready(),
                }
                print(f"idle: {idle_cost(daemons)}", flush=True)
                daemons["run"].stop()
                capture = workload(folder, "scan", 1_200_000)
                print(f"live: {latency(lab, capture, daemons['sensor'], daemons['scorer'])}")


if __name__ == "__main__":
    main()
