"""The commands that make, apply and inspect a model: train, score, evaluate and rules."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wirewren.daemon.cli.terminal import printable, progress, remark
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.feature_extraction.errors import InputError

if TYPE_CHECKING:
    from wirewren.feature_extraction.schema import RecordTable
    from wirewren.models.model import Model


class Preset(StrEnum):
    default = "default"
    paper = "paper"


def _checked_rate(rate: float | None) -> float | None:
    if rate is not None and not 0 < rate < 1:
        raise typer.BadParameter("give a share between 0 and 1, such as 0.005 for 0.5 %")
    return rate


RecordsArgument = Annotated[
    Path, typer.Argument(metavar="RECORDS", help="KDD, NSL-KDD or `extract` records, or -.")
]
ModelOption = Annotated[
    Path, typer.Option("--model", help="A model file.", show_default="the shipped model")
]
RateOption = Annotated[
    float | None,
    typer.Option(
        "--false-alarm-rate",
        help="Sensitivity: the share of held-out normal training records to flag, such as 0.005.",
        callback=_checked_rate,
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def train(
    records: Annotated[list[Path], typer.Argument(metavar="RECORDS...", help="Labelled records.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The model file to write.")],
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")
    ] = 0,
    preset: Annotated[
        Preset, typer.Option(help="`paper` follows each method's paper.")
    ] = Preset.default,
    false_alarm_rate: RateOption = None,
) -> None:
    """Train a model on labelled records."""
    from wirewren.models.model_file import save_model
    from wirewren.models.settings import PRESETS
    from wirewren.models.training import train_model

    check_output(output, records)
    with progress() as advance:
        tables: list[RecordTable] = []
        for path in records:
            advance(f"reading {path.name}", 0.0)
            tables += _labelled_tables(path)
        with _blaming(*records):
            sources = [path.name for path in records]
            model = train_model(tables, PRESETS[preset], seed, sources=sources, progress=advance)
    if false_alarm_rate is not None:
        model = model.with_false_alarm_rate(false_alarm_rate)
    save_model(model, output)
    for name, judge in model.judges.items():
        clusters = sum(len(s.clusters.sizes) for s in judge.ensemble.detectors.svm.summaries)
        remark(
            f"{name} ensemble: {sum(judge.label_counts.values()):,} records, "
            f"{len(judge.rules.fuzzy)} fuzzy rules, {clusters:,} clusters, "
            f"{len(judge.rules.apriori)} Apriori rules"
        )
    remark(f"wrote model {model.version} to {output}")


def score(
    records: RecordsArgument,
    model: ModelOption = SHIPPED_MODEL,
    false_alarm_rate: RateOption = None,
) -> None:
    """Print each record's class, its confidence and each detector's class, as CSV."""
    import numpy as np

    from wirewren.daemon.cli.model_output import VERDICT_COLUMNS, verdict_lines
    from wirewren.feature_extraction.record_files.reader import read_records
    from wirewren.models.classes import CLASSES

    loaded = _load(model, false_alarm_rate)
    header = (",".join(VERDICT_COLUMNS) + "\n").encode()
    totals = np.zeros(len(CLASSES), int)
    for table in read_records(records):
        with _blaming(records):
            verdicts = loaded.score(table.records, table.has_context, every_detector=True)
        sys.stdout.buffer.writelines([header, verdict_lines(verdicts)])
        header = b""  # it waits for the first rows, so that a bad file prints nothing
        totals += np.bincount(verdicts["class"], minlength=len(CLASSES))
    sys.stdout.buffer.write(header)
    sys.stdout.buffer.flush()
    by_class = ", ".join(f"{count:,} {name}" for name, count in zip(CLASSES, totals, strict=True))
    remark(f"{totals.sum():,} records: {by_class}")


def evaluate(
    records: RecordsArgument,
    model: ModelOption = SHIPPED_MODEL,
    as_json: JsonOption = False,
    html: Annotated[Path | None, typer.Option(help="Also write a self-contained page.")] = None,
    false_alarm_rate: RateOption = None,
) -> None:
    """Measure each detector and the ensemble on labelled records."""
    from wirewren.daemon.cli.model_output import print_tables
    from wirewren.daemon.reports.evaluation_tables import evaluation_tables
    from wirewren.feature_extraction.output import open_output
    from wirewren.models.evaluation import Evaluation

    if html:
        check_output(html, [records, model])
    loaded = _load(model, false_alarm_rate)
    evaluation = Evaluation(loaded)
    for table in _labelled_tables(records):
        with _blaming(records):
            evaluation.add(table)
    figures = evaluation.figures()
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        print_tables(evaluation_tables(figures))
    if html:
        from wirewren.daemon.reports.evaluation_page import evaluation_page

        page = evaluation_page(printable(records.name), figures, loaded.judge(table.has_context))
        with open_output(html) as file:
            file.write(page.encode())


def rules(model: ModelOption = SHIPPED_MODEL, as_json: JsonOption = False) -> None:
    """Print the fuzzy and Apriori rules in words."""
    from wirewren.daemon.cli.model_output import rule_line, rule_object

    books = {name: judge.rules for name, judge in _load(model).judges.items()}
    if as_json:
        lists: dict[str, list[object]] = {"fuzzy": [], "apriori": []}
        for name, book in books.items():
            for rule in book.fuzzy + book.apriori:
                lists[rule.detector].append({"ensemble": name, **rule_object(rule)})
        print(json.dumps(lists, indent=2))
        return
    for name, book in books.items():
        for title, listed in (("Fuzzy", book.fuzzy), ("Apriori", book.apriori)):
            print(f"{title} rules of the {name} ensemble")
            print(*(printable(rule_line(rule)) for rule in listed), sep="\n", end="\n\n")


def _load(path: Path, false_alarm_rate: float | None = None) -> Model:
    from wirewren.models.model_file import load_model

    model = load_model(path)
    return model if false_alarm_rate is None else model.with_false_alarm_rate(false_alarm_rate)


def _labelled_tables(path: Path) -> Iterator[RecordTable]:
    """Read a file, and stop at once if it is empty or its labels are missing or unknown."""
    from wirewren.feature_extraction.record_files.reader import read_records
    from wirewren.models.classes import classes_of, labels_of

    done = 0
    for table in read_records(path):
        with _blaming(path):
            classes_of(labels_of(table), first_record=done + 1)
        done += len(table.records)
        yield table
    if not done:
        raise InputError(f"{path}: the file holds no records")


def check_output(output: Path, inputs: list[Path]) -> None:
    """Fail before the work, not after it."""
    if not output.resolve().parent.is_dir():
        raise InputError(f"{output}: its folder does not exist")
    if output.is_dir():
        raise InputError(f"{output}: is a folder")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output}: is also an input, and would be overwritten")


@contextlib.contextmanager
def _blaming(*paths: Path) -> Iterator[None]:
    """Name the files in an error from code that knows only their records."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{', '.join(map(str, paths))}: {error}") from error
