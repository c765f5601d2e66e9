"""The traffic to learn from, which is read several times rather than kept in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from wirewren.daemon.reading import Reading
from wirewren.feature_extraction.capture.files import STANDARD_INPUT
from wirewren.feature_extraction.capture.merging import Captures
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.record_files.reader import read_records
from wirewren.feature_extraction.schema import Records


class Period:
    """Captures, as one stream, followed by record files."""

    def __init__(self, paths: Sequence[Path]) -> None:
        for path in paths:
            if path == STANDARD_INPUT or (path.exists() and not (path.is_file() or path.is_dir())):
                raise InputError(f"{path}: learning reads its input three times; save it to a file")
        self._captures = [path for path in paths if _is_capture(path)]
        self._record_files = [path for path in paths if path not in self._captures]
        self.complaints: list[str] = []

    def batches(self, advance: Callable[[float], None]) -> Iterator[Records]:
        """Yield the records that say something new."""
        if self._captures:
            reading = Reading(self._captures)
            for stream in reading.streams(lambda _, done: advance(done)):
                for records in stream.batches:
                    yield records.compress(records["unchanged"] == 0)
            self.complaints = reading.complaints()
        for number, path in enumerate(self._record_files):
            advance(number / len(self._record_files))
            for table in read_records(path):
                if not (table.has_identity and table.has_context):
                    raise InputError(
                        f"{path}: learning needs addresses, times and the context features, "
                        "as `wirewren extract` writes them"
                    )
                # Interim records may be missing, so each final one stands for its connection.
                records = table.records.compress(table.records["final"])
                records["revision"] = records["unchanged"] = 0
                yield records


def _is_capture(path: Path) -> bool:
    try:
        Captures([path])
    except InputError:
        return False
    return True
