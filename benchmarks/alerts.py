"""Measure alerts on traffic that the model never saw. docs/model-card.md reports the result.

Publishers are dealt into four groups. Each group's captures are judged by a model trained, with
the shipped model's recipe, on generated traffic and the other three groups.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from alert_trials import staged
from alert_trials.baseline import baseline_notices
from alert_trials.busy_link import try_busy_link
from alert_trials.folds import Fold, make_folds
from alert_trials.judging import Notice, batches_of, notices, outcome
from make_workload import KINDS, write_workload

from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.shipping.public import public_captures
from wirewren.daemon.shipping.training_data import records_of
from wirewren.feature_extraction.schema import Records
from wirewren.models.ensemble.evidence import DETECTORS
from wirewren.models.model import Model
from wirewren.models.model_file import load_model

PARTS = ("captures", "busy", "staged")
Detector = Callable[[Model, Records], list[Notice]]


def errors_of(detect: Detector, folds: list[Fold], records: dict[str, Records]) -> str:
    missed = false = 0
    for held_out, model in folds:
        for capture in held_out:
            if capture.truth is None:
                false += len(detect(model, records[capture.name]))
            elif capture.truth.is_core:
                missed += not outcome(detect(model, records[capture.name]), capture.truth).episodes
    return f"{missed} missed + {false} false = {missed + false} errors"


def ours(model: Model, records: Records) -> list[Notice]:
    flagged = model.score(records)["class"].any()
    return notices(model, [records]) if flagged else []


def report_attacks(folds: list[Fold], records: dict[str, Records]) -> None:
    core, agreed = [], Counter[str]()
    for held_out, model in folds:
        for capture in (capture for capture in held_out if capture.truth):
            result = outcome(ours(model, records[capture.name]), capture.truth)
            if capture.truth.is_core:
                core.append(result)
                verdicts = model.score(records[capture.name])
                verdicts = verdicts[verdicts["class"] > 0]
                for name in DETECTORS if len(verdicts) else ():
                    agreed[name] += (verdicts[name] == verdicts["class"]).mean()
            if not capture.truth.is_core or result != (1, True):
                print(f"  {'core' if capture.truth.is_core else 'hard'} {capture.name}: {result}")
    found = [result for result in core if result.episodes]
    print(
        f"core attacks: {len(found)} of {len(core)} found, "
        f"{sum(result.right_class for result in core)} with the right class; "
        f"median {statistics.median(result.episodes for result in found):g} episodes each"
    )
    shares = ", ".join(f"{name} {agreed[name] / len(core):.0%}" for name in DETECTORS)
    print(f"flagged records on which each detector agreed, mean over captures: {shares}")


def report_false_episodes(folds: list[Fold], records: dict[str, Records]) -> None:
    connections, false = Counter[str](), Counter[str]()
    for held_out, model in folds:
        for capture in (capture for capture in held_out if capture.truth is None):
            raised, source = ours(model, records[capture.name]), capture.name.split("/")[1]
            connections[source] += int((records[capture.name]["revision"] == 0).sum())
            false[source] += len(raised)
            for notice in raised:
                print(f"  false in {capture.name}: {notice}")
    for source in sorted(connections):
        print(f"benign/{source}: {false[source]} false in {connections[source]:,} connections")
    print(f"all benign: {1e4 * false.total() / connections.total():.2f} false per 10,000")


def report_comparisons(folds: list[Fold], records: dict[str, Records]) -> None:
    print("ensemble:", errors_of(ours, folds, records))
    for name in DETECTORS:
        ablated = [Fold(held_out, model.without(name)) for held_out, model in folds]
        print(f"without {name}:", errors_of(ours, ablated, records))
    print("thresholds:", errors_of(lambda _, own: baseline_notices(own), folds, records))


def report_busy_links(folds: list[Fold], records: dict[str, Records], seed: int, at: Path) -> None:
    total = Counter[str]()
    for fold in folds:
        benign = (records[capture.name] for capture in fold.held_out if capture.truth is None)
        connections = sum(int((own["revision"] == 0).sum()) for own in benign)
        total.update(try_busy_link(fold, connections, seed, at))
    print("busy links:", dict(total))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--seed", type=int, default=7001, help="of all generated test traffic")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--keep-models", type=Path, help="a folder, to train them only once")
    arguments = parser.parse_args()
    parts, seed = arguments.only or PARTS, arguments.seed
    with tempfile.TemporaryDirectory() as name:
        folder, shipped = Path(name), load_model(SHIPPED_MODEL)
        if {"captures", "busy"} & set(parts):
            captures = public_captures(arguments.data)
            records = {capture.name: records_of(capture.path) for capture in captures}
            folds = make_folds(captures, 0, arguments.keep_models or folder)
        if "captures" in parts:
            report_attacks(folds, records)
            report_false_episodes(folds, records)
            report_comparisons(folds, records)
        if "busy" in parts:
            report_busy_links(folds, records, seed, folder)
        if "staged" in parts:
            for kind in KINDS:
                write_workload(kind, 2_000_000, folder / "load.pcap", seed)
                print(f"{kind} workload:", notices(shipped, batches_of(folder / "load.pcap")))
            print("among outside scanners:", staged.among_scanners(shipped, seed))
            print("seconds to alert:", staged.seconds_to_alert(shipped, seed))


if __name__ == "__main__":
    main()
