"""`wirewren extract`: captures to a record file."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from wirewren.daemon.cli.capture_options import CapturePaths, PatternFiles, Separate, conclude
from wirewren.daemon.cli.terminal import progress


def extract(
    captures: CapturePaths,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .csv, .jsonl, .parquet or .arrow file."
        ),
    ] = None,
    kdd: Annotated[
        bool, typer.Option("--kdd", help="Write the bare 41 columns, as KDD'99 does.")
    ] = False,
    interim: Annotated[
        bool, typer.Option("--interim", help="Also write the records of open connections.")
    ] = False,
    separate: Separate = False,
    patterns: PatternFiles = None,
) -> None:
    """Turn captures into connection records, as CSV on standard output by default."""
    from wirewren.daemon.reading import Reading, counted
    from wirewren.feature_extraction.record_files.writer import write_records

    reading = Reading(captures, separate, patterns or ())
    text_columns = ["pcap_filename"] if separate else []
    written = 0
    with write_records(output, kdd=kdd, text_columns=text_columns) as writer, progress() as advance:
        for stream in reading.streams(advance):
            texts = {"pcap_filename": stream.name} if stream.name else {}
            for records in stream.batches:
                if not interim and not records["final"].all():
                    records = records.compress(records["final"])
                writer.write(records, **texts)
                written += len(records)
    conclude(reading, counted(written, "record"))
