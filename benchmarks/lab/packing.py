"""Turn a folder of captures into one small file of records."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lab.sandbox import LabError
from lab.truth import read_truth, write_truth
from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.record_files.columns import COMMUNITY_ID
from wirewren.feature_extraction.record_files.reader import read_records
from wirewren.feature_extraction.record_files.writer import write_records
from wirewren.feature_extraction.schema import Records

PACKED = Path(__file__).parent / "records"
_FILE = "records.parquet"


def pack(folder: Path, target: Path = PACKED) -> None:
    """The truth gains each recording's `file`, its `first_row` there, and its number of `rows`."""
    truth, batches, rows = read_truth(folder), list[Records](), 0
    for row in truth:
        extracted = list(Extractor().run(CaptureFile(folder / row["path"]).blocks()))
        if not (count := sum(map(len, extracted))):
            raise LabError(f"{row['path']} yields no record")
        row |= {"file": _FILE, "first_row": str(rows), "rows": str(count)}
        batches += extracted
        rows += count
    records = np.concatenate(batches)
    target.mkdir(exist_ok=True)
    _write_small(records, target / _FILE)
    stored = np.concatenate([table.records for table in read_records(target / _FILE)])
    if changed := [n for n in records.dtype.names if records[n].tobytes() != stored[n].tobytes()]:
        raise LabError(f"fields changed on their way through the file: {changed}")
    write_truth(target, truth)
    print(f"{len(truth)} recordings, {rows} records, {(target / _FILE).stat().st_size} bytes")


def _write_small(records: Records, path: Path) -> None:
    """The usual columns but the Community ID, which follows from others, and tighter encodings."""
    with tempfile.TemporaryDirectory() as scratch:
        with write_records(Path(scratch, _FILE)) as writer:
            writer.write(records)
        table = pq.read_table(Path(scratch, _FILE)).drop_columns(COMMUNITY_ID)
    encodings = {name: _best_encoding(table.select([name])) for name in table.column_names}
    _write(table, path, encodings, level=19)


def _best_encoding(column: pa.Table) -> str | None:
    """None stands for a dictionary."""
    (field,) = column.schema
    if not (pa.types.is_integer(field.type) or pa.types.is_timestamp(field.type)):
        return None

    def size(encoding: str | None) -> int:
        _write(column, sink := pa.BufferOutputStream(), {field.name: encoding}, level=9)
        return sink.tell()

    return min([None, "PLAIN", "DELTA_BINARY_PACKED"], key=size)


def _write(table: pa.Table, sink: object, encodings: dict[str, str | None], level: int) -> None:
    pq.write_table(
        table,
        sink,
        compression="zstd",
        compression_level=level,
        use_dictionary=[name for name, encoding in encodings.items() if not encoding],
        column_encoding={name: encoding for name, encoding in encodings.items() if encoding},
    )
