"""The commands that apply and inspect a model: score, evaluate and rules."""

from __future__ import annotations

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wirewren.daemon.cli.error_context import naming_files
from wirewren.daemon.cli.output_check import FileType, check_output
from wirewren.daemon.cli.record_options import (
    LabelTable,
    RecordPaths,
    UtcOffset,
    record_files,
    report_unmatched,
)
from wirewren.daemon.cli.terminal import progress, remark
from wirewren.daemon.service.formatting import printable
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.feature_extraction.files.output import open_output

if TYPE_CHECKING:
    from wirewren.feature_extraction.record_files.reader import Unparsed
    from wirewren.feature_extraction.schema.table import RecordTable
    from wirewren.models.model import Model
    from wirewren.models.numeric.arrays import Integers


def _checked_rate(rate: float | None) -> float | None:
    if rate is not None and not 0 < rate < 1:
        raise typer.BadParameter("give a share between 0 and 1, such as 0.005 for 0.5 %")
    return rate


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


def score(
    records: RecordPaths,
    model: ModelOption = SHIPPED_MODEL,
    false_alarm_rate: RateOption = None,
) -> None:
    """Print each record's class, its confidence and each detector's class, as CSV."""
    import numpy as np

    from wirewren.daemon.cli.model_output import VERDICT_COLUMNS, verdict_lines
    from wirewren.feature_extraction.record_files.folders import read_in_order
    from wirewren.feature_extraction.record_files.from_arrow import Needs
    from wirewren.models.classes import CLASSES
    from wirewren.models.parallel.workers import Workers

    def scored(unparsed: Unparsed) -> tuple[bytes, Integers]:
        table = _suited(loaded, unparsed.name, unparsed.table())
        verdicts = loaded.score(table.records, every_detector=True)
        return verdict_lines(verdicts), np.bincount(verdicts["class"], minlength=len(CLASSES))

    files, loaded = record_files(records).files, _load(model, false_alarm_rate)
    header = (",".join(VERDICT_COLUMNS) + "\n").encode()
    totals = np.zeros(len(CLASSES), int)
    with progress(shown=not sys.stdout.isatty()) as advance:
        pieces = read_in_order(files, Needs(identity=False), advance)
        for lines, counts in Workers().map(scored, pieces):
            sys.stdout.buffer.writelines([header, lines])
            header = b""  # it waits for the first rows, so that a bad file prints nothing
            totals += counts
    sys.stdout.buffer.write(header)
    sys.stdout.buffer.flush()
    by_class = ", ".join(f"{count:,} {name}" for name, count in zip(CLASSES, totals, strict=True))
    remark(f"{totals.sum():,} records: {by_class}")


def evaluate(
    records: RecordPaths,
    model: ModelOption = SHIPPED_MODEL,
    as_json: JsonOption = False,
    html: Annotated[Path | None, typer.Option(help="Also write a self-contained page.")] = None,
    false_alarm_rate: RateOption = None,
    labels: LabelTable = None,
    utc_offset: UtcOffset = None,
) -> None:
    """Measure each detector and the ensemble on labelled records."""
    from wirewren.daemon.cli.evaluation.tables import evaluation_tables
    from wirewren.daemon.cli.labelled_input import LabelledInput
    from wirewren.daemon.cli.model_output import print_tables
    from wirewren.feature_extraction.record_files.folders import read_in_order
    from wirewren.models.evaluation import Evaluation

    def read(unparsed: Unparsed) -> RecordTable:
        return _suited(loaded, unparsed.name, labelled.table(unparsed))

    files, labelled = record_files(records).files, LabelledInput(labels, utc_offset)
    if html:
        check_output(html, FileType.page, [*(file.path for file in files), model, labels])
    loaded = _load(model, false_alarm_rate)
    with progress() as advance:
        pieces = read_in_order(files, labelled.needs, advance)
        evaluation = Evaluation(loaded).add(partial(read, unparsed) for unparsed in pieces)
    with naming_files(*records):
        figures = evaluation.figures()
    report_unmatched(labelled.labeller, labels)
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        print_tables(evaluation_tables(figures))
    if html:
        from wirewren.daemon.cli.evaluation.page import evaluation_page

        names = printable(", ".join(path.absolute().name for path in records))
        page = evaluation_page(names, figures, loaded.judge(evaluation.fields))
        with open_output(html) as file:
            file.write(page.encode())


def rules(model: ModelOption = SHIPPED_MODEL, as_json: JsonOption = False) -> None:
    """Print the fuzzy and Apriori rules in words."""
    from wirewren.daemon.cli.model_output import rule_line, rule_object

    loaded = _load(model)
    books = {name: judge.rules for name, judge in (loaded.judges | (loaded.profiles or {})).items()}
    if as_json:
        lists: dict[str, list[object]] = {"fuzzy": [], "apriori": []}
        for name, book in books.items():
            for rule in book.fuzzy + book.apriori:
                lists[rule.detector].append({"ensemble": name, **rule_object(rule)})
        print(json.dumps(lists, indent=2))
        return
    for name, book in books.items():
        for title, listed in (("Fuzzy", book.fuzzy), ("Apriori", book.apriori)):
            owner = f"the {name} ensemble" if name in loaded.judges else f"the {name} profiles"
            print(printable(f"{title} rules of {owner}"))
            print(*(printable(rule_line(rule)) for rule in listed), sep="\n", end="\n\n")


def _load(path: Path, false_alarm_rate: float | None = None) -> Model:
    from wirewren.models.model_file import load_model

    model = load_model(path)
    return model if false_alarm_rate is None else model.with_false_alarm_rate(false_alarm_rate)


def _suited(model: Model, name: str, table: RecordTable) -> RecordTable:
    with naming_files(name):
        model.judge(table.judged_fields)
    return table
