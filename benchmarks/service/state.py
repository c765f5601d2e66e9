"""What a large site, or many quiet sensors, cost a scorer in memory and in checkpoints.

`run`'s scoring takes a week of the site and then forged sources. A real `scorer` then takes that
state over through a broker, goes on, is killed and is replaced. Each step has its own process.
"""

import argparse
import os
import tempfile
import time
import types
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.service.large_site import PERIODS, LargeSite
from benchmarks.service.rig import peak_megabytes
from support.broker import Broker
from support.daemons import Deployment
from wirewren.daemon.detection.habits.sightings import sight
from wirewren.daemon.kafka.checkpoints import Checkpoint, Checkpoints
from wirewren.daemon.kafka.positions import Position
from wirewren.daemon.kafka.topics import ensure_topics, scorer_topics
from wirewren.daemon.kafka.wire import arrow_form
from wirewren.daemon.kafka.wire.batch import MAX_MESSAGE_BYTES
from wirewren.daemon.scorer.local_scoring import LocalScoring
from wirewren.daemon.scorer.partition_state import PartitionState
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.sensor.numbering import Numbering
from wirewren.daemon.service.loop import Service
from wirewren.daemon.service.metrics import Metric, Sample
from wirewren.daemon.settings import load_settings

_DAY, _HOUR = 86_400, 3600
_BATCH = 4096


def batches_of(traffic: Iterable[Any], numbering: Numbering) -> Iterable[Any]:
    for records in traffic:
        for first in range(0, len(records), _BATCH):
            yield from numbering.batches(records[first : first + _BATCH])


def scoring_in(folder: Path) -> LocalScoring:
    flags: Any = {"state_dir": folder, "alerts": [folder / "alerts.json"], "interfaces": ["a"]}
    requests: Any = types.SimpleNamespace(stop=False, reload=False)
    return LocalScoring(Service("run", lambda: load_settings(**flags), requests))


def show(samples: list[Sample], *metrics: Metric) -> None:
    for metric in metrics:
        found = [
            f"{'/'.join(labels[1:])} {value:,.6g}"
            for own, value, labels in samples
            if own is metric and value
        ]
        print(f"  {metric.name}:", ", ".join(each.strip() for each in found) or 0)


def through_run(folder: Path, hosts: int, days: int, forged: int) -> None:
    site, scoring, numbering = LargeSite(hosts), scoring_in(folder), Numbering("s", "first", "a")
    traffic = chain(site.ordinary(0, days * _DAY), site.forged(days * _DAY, forged))
    turns = []
    for batch in batches_of(traffic, numbering):
        began = time.monotonic()
        scoring.take([batch])
        turns.append(time.monotonic() - began)
    (scorer,) = scoring._partition.state.sensors["s"]._streams.values()
    known, everyone = [], np.arange(hosts)
    for peer in range(len(PERIODS)):
        check_ins = site.check_ins(everyone, peer, np.full(hosts, days * _DAY + 100.0))
        known += [sight(scorer.correlator.profiler.habits, scorer.site, check_ins)["service_first"]]
    first_day = np.min(known, where=np.array(known) > 0, initial=1 << 31) + _DAY
    time.sleep(0.5)
    scoring.take([])
    print(f"run: {numbering.count:,} records, {numbering.count / sum(turns):,.0f} a second")
    print(f"  a turn: {np.median(turns):.3f} s, and {max(turns):.3f} s at most")
    print(f"  periodic peers still known from the first day: {np.mean(known < first_day):.1%}")
    show(
        scoring.samples, Metric.checkpoints_total, Metric.checkpoint_pause_seconds,
        Metric.profiles_evicted_total, Metric.episodes_evicted_total,
        Metric.contact_table_use_ratio, Metric.readings_total, Metric.alerts_by_kind_total,
    )  # fmt: skip
    scoring.await_checkpoint()
    began = time.monotonic()
    scoring.close()
    (path,) = folder.rglob("checkpoint")
    print(
        f"  the stop: {time.monotonic() - began:.1f} s, {path.stat().st_size / 1e6:.1f} MB stored"
    )
    print(f"  peak memory: {peak_megabytes(os.getpid()):.0f} MB", flush=True)


def restart(folder: Path) -> None:
    began = time.monotonic()
    scoring_in(folder)
    seconds, peak = time.monotonic() - began, peak_megabytes(os.getpid())
    print(f"run again: {seconds:.1f} s to start, {peak:.0f} MB at the peak", flush=True)


def through_kafka(folder: Path, hosts: int, days: int, forged: int) -> None:
    (stored,), site, start = folder.rglob("checkpoint"), LargeSite(hosts), days * _DAY + _HOUR
    with (
        Broker(folder / "broker") as broker,
        Deployment(folder / "kafka", broker.address, partitions=1) as deployment,
    ):
        connection, topics = deployment.connection(), deployment.kafka
        ensure_topics(connection, scorer_topics(connection.settings))
        checkpoint = Checkpoint(Position(0), stored.read_bytes())
        pieces = Checkpoints(connection).replacement(0, checkpoint).split(MAX_MESSAGE_BYTES)
        broker.produce(topics["state_topic"], [(each.key, each.value) for each in pieces])
        numbering = Numbering("s", "second", "a")
        traffic = chain(site.ordinary(start, start + _HOUR), site.forged(start + _HOUR, forged))
        messages = ((b"s", arrow_form.encode(each)) for each in batches_of(traffic, numbering))
        broker.produce(topics["records_topic"], messages)

        began, scorer = time.monotonic(), deployment.scorer()
        scorer.await_log("scoring partitions")
        print(f"scorer: {time.monotonic() - began:.1f} s to start and take the state over")
        scorer.await_metric("checkpoints_total", 1)
        scorer.await_metric("records_scored_total", numbering.count)
        for name in "checkpoint_bytes", "checkpoint_pause_seconds":
            print(f"  {name}: {scorer.metric(name):,.6g}")
        print(f"  peak memory: {peak_megabytes(scorer.process.pid):.0f} MB")
        scorer.kill()
        began, scorer = time.monotonic(), deployment.scorer()
        scorer.await_log("scoring partitions")
        scorer.until(lambda: scorer.metric("assigned_partitions"))
        scorer.until(lambda: not scorer.metric("consumer_lag_messages"))
        lost, peak = scorer.metric("checkpoints_lost_total"), peak_megabytes(scorer.process.pid)
        seconds, began = time.monotonic() - began, time.monotonic()
        is_saved = "no last checkpoint" not in scorer.stop()
        print(
            f"its successor: {seconds:.1f} s to catch up, {peak:.0f} MB, checkpoints lost: {lost:g}"
        )
        print(f"  the stop: {time.monotonic() - began:.1f} s, with a checkpoint: {is_saved}")


def quiet_sensors(sensors: int, hosts: int) -> None:
    policy, traffic = Policy(load_settings()), list(LargeSite(hosts).ordinary(0, _DAY))
    policy.rehearse()
    state, before = PartitionState(policy), peak_megabytes(os.getpid())
    for number in range(sensors):
        for batch in batches_of(
            [np.concatenate(traffic, dtype=traffic[0].dtype)], Numbering(f"s{number}", "r", "a")
        ):
            state.take(batch)
    memory, pauses = peak_megabytes(os.getpid()) - before, []
    for _ in range(3):
        began, copy = time.monotonic(), state.copy()
        pauses.append(time.monotonic() - began)
    began, size = time.monotonic(), len(copy.pack())
    print(
        f"each of {sensors} sensors, after a day of {hosts} hosts: {memory / sensors:.1f} MB, "
        f"a pause of {1e3 * min(pauses) / sensors:.1f} ms, {size / sensors / 1e3:.0f} kB packed in "
        f"{1e3 * (time.monotonic() - began) / sensors:.1f} ms",
        flush=True,
    )


def apart(step: Callable[..., None], *arguments: Any) -> None:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        process.submit(step, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--forged", type=int, default=1_000_000)
    parser.add_argument("--only", choices=("run", "quiet"), help="these need no broker")
    options = parser.parse_args()
    size = options.hosts, options.days, options.forged
    if options.only != "run":
        for hosts in 2, 20:
            apart(quiet_sensors, 32, hosts)
    if options.only != "quiet":
        with tempfile.TemporaryDirectory(prefix="wirewren-state-") as name:
            apart(through_run, Path(name), *size)
            apart(restart, Path(name))
            if not options.only:
                through_kafka(Path(name), *size)


if __name__ == "__main__":
    main()
