"""Read a record file of any supported kind, a piece at a time. The content decides the kind."""

from __future__ import annotations

import contextlib
import csv
import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import pyarrow as pa

from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.record_files.from_arrow import (
    BadCellError,
    check_schema,
    from_arrow,
)
from wirewren.feature_extraction.record_files.text_tables import Piece, text_pieces
from wirewren.feature_extraction.schema import RecordTable

PARQUET_ROWS = 1 << 15  # read at a time

_CAPTURE = "a packet capture, not records: run `wirewren extract` on it first"
_WORKBOOK = "a workbook or zip archive: save or unpack it as CSV"
_FOREIGN = {
    (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d"): _CAPTURE,
    (b"\n\r\r\n",): _CAPTURE,
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): _WORKBOOK,
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text: save it as UTF-8",
}


def read_records(path: str | Path) -> Iterator[RecordTable]:
    """Yield a file's records in order; `-` is standard input. Any fault is an InputError.

    No piece is empty, so a file with a header and no rows yields nothing.
    """
    name = "standard input" if str(path) == "-" else str(path)
    try:
        with _opened(path) as stream:
            for piece in _pieces(stream):
                try:
                    table = from_arrow(piece.batch, piece.decimal_mark)
                except BadCellError as error:
                    raise ValueError(f"{piece.place_of(error.row)}, {error}") from None
                if len(table.records):
                    yield table
    except EOFError:
        raise InputError(f"{name}: the compressed file is cut off") from None
    except (OSError, ValueError, csv.Error, zlib.error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{name}: {cause}") from None


@contextlib.contextmanager
def _opened(path: str | Path) -> Iterator[io.BufferedReader]:
    source = sys.stdin.fileno() if str(path) == "-" else path
    with open(source, "rb", closefd=source is path) as stream:
        if stream.peek().startswith(b"\x1f\x8b"):
            yield io.BufferedReader(cast(io.RawIOBase, gzip.GzipFile(fileobj=stream)))
        else:
            yield stream


def _pieces(stream: io.BufferedReader) -> Iterator[Piece]:
    start = stream.peek()
    for signatures, what in _FOREIGN.items():
        if start.startswith(signatures):
            raise ValueError(f"this is {what}")
    if start.startswith(b"PAR1"):
        return _binary_pieces("Parquet", _parquet_batches(stream))
    if start.startswith(b"ARROW1"):
        return _binary_pieces("Arrow", _arrow_batches(stream))
    return text_pieces(io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace"))


def _binary_pieces(kind: str, batches: Iterable[pa.RecordBatch]) -> Iterator[Piece]:
    def piece(batch: pa.RecordBatch, first_row: int) -> Piece:
        return Piece(batch, lambda row: f"row {first_row + row}")

    rows = 0
    try:
        for batch in batches:
            yield piece(batch, rows + 1)
            rows += batch.num_rows
    except (pa.ArrowException, OSError):
        raise ValueError(f"the {kind} file is cut off or damaged") from None


def _parquet_batches(stream: io.BufferedReader) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(_seekable(stream))
    check_schema(file.schema_arrow)
    yield from file.iter_batches(PARQUET_ROWS, use_threads=False)


def _arrow_batches(stream: io.BufferedReader) -> Iterator[pa.RecordBatch]:
    file = pa.ipc.open_file(_seekable(stream))
    check_schema(file.schema)
    yield from map(file.get_batch, range(file.num_record_batches))


def _seekable(stream: io.BufferedReader) -> io.BufferedIOBase:
    """Both binary formats keep their index at the end, so a pipe has to be read whole."""
    is_file = isinstance(stream.raw, io.FileIO) and stream.seekable()
    return stream if is_file else io.BytesIO(stream.read())
