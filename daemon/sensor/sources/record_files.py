"""Records from record files and archives."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from wirewren.daemon.kafka.wire.batch import UnreadableError, check_records
from wirewren.daemon.sensor.sources.source import Advance, FileFormat, SourceOptions, Stream
from wirewren.daemon.sensor.sources.time_order import RecordCursor, StoredClock, by_time, merged
from wirewren.daemon.service.formatting import counted
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.record_files.folders import RecordFile, RecordFiles, holds_records
from wirewren.feature_extraction.record_files.from_arrow import Needs
from wirewren.feature_extraction.record_files.reader import Unparsed
from wirewren.feature_extraction.schema import Records, are_complete
from wirewren.models.parallel.workers import Workers

_NEEDS = Needs(sound_identity=True)


class RecordFileSource(FileFormat):
    """A stream for each sensor of an archive, and one for all other files. It parses on all cores.

    Among several files, one that cannot be read does not stop the others.
    """

    recognises = staticmethod(holds_records)

    def __init__(self, paths: Sequence[Path], options: SourceOptions) -> None:
        found = RecordFiles(paths)
        self._files = list({file.path.resolve(): file for file in found.files}.values())
        self._passed_over, self._separate = found.passed_over, options.separate
        self._size = max(sum(file.size for file in self._files), 1)
        self._first_times: dict[RecordFile, int] = {}
        self.paths, self.file_count = [file.path for file in self._files], len(self._files)
        self.names_sensors = any(file.sensor for file in self._files)
        self._rewind()

    def streams(self, advance: Advance) -> Iterator[Stream]:
        self._rewind()
        groups: dict[tuple[str | None, str | None], list[RecordFile]] = {}
        for file in self._files:
            name = str(file.path) if self._separate else None
            groups.setdefault((name, file.sensor), []).append(file)
        for (name, sensor), files in groups.items():
            yield Stream(self._batches(files, advance), name, sensor)

    @property
    def connections(self) -> int:
        return self._connections

    @property
    def failures(self) -> list[str]:
        return [self._failures[file] for file in self._files if file in self._failures]

    @property
    def warnings(self) -> list[str]:
        return self._passed_over

    def summary(self, *results: str) -> list[str]:
        lines = [", ".join([f"{counted(self.file_count, 'record file')} read", *results])]
        if steps := self._clock.steps_back:
            lines.append(f"note: {counted(steps, 'step')} back in the records' sensor_time")
        return lines

    def _rewind(self) -> None:
        self._connections = 0
        self._clock = StoredClock()
        self._failures: dict[RecordFile, str] = {}
        self._bytes_read = dict.fromkeys(self._files, 0)

    def _batches(self, files: list[RecordFile], advance: Advance) -> Iterator[Records]:
        name = str(files[0].path) if len(files) == 1 else f"{len(files)} record files"
        if len(files) > 1:
            unknown = [file for file in files if file not in self._first_times]
            for file, time in zip(unknown, Workers().map(_first_time, unknown), strict=True):
                self._first_times[file] = time
                advance(name, self._share_read)
            files = sorted(files, key=self._first_times.__getitem__)
        cursors = filter(None, Workers().map(self._open, files))
        for records in self._clock.steadied(merged(cursors)):
            self._connections += int(np.count_nonzero(records["final"]))
            advance(name, self._share_read)
            yield records

    @property
    def _share_read(self) -> float:
        return sum(self._bytes_read.values()) / self._size

    def _open(self, file: RecordFile) -> RecordCursor | None:
        batches = self._read(file)
        first = next(batches, None)
        return None if first is None else RecordCursor(first, batches)

    def _read(self, file: RecordFile) -> Iterator[Records]:
        """Only a file with several pieces gets threads of its own."""
        has_interim = False
        try:
            pieces = iter(file.read(_NEEDS))
            first = map(_parse, itertools.islice(pieces, 1))
            for records, position in itertools.chain(first, Workers().map(_parse, pieces)):
                self._bytes_read[file] = position
                has_interim = has_interim or _stand_in_for_interim(records)
                if len(records):
                    yield records
        except InputError as error:
            self._failures[file] = str(error)
        self._bytes_read[file] = file.size


def _first_time(file: RecordFile) -> int:
    with contextlib.suppress(InputError):  # it is reported when the file is read
        for records, _ in map(_parse, file.read(_NEEDS)):
            if len(records):
                return int(records[0]["sensor_time"])
    return 0


def _parse(piece: Unparsed) -> tuple[Records, int]:
    """Return a piece's records in time order, and how many of the file's bytes have been read."""
    table = piece.table()
    if len(table.records) and not (table.has_identity and table.has_context_where_due):
        raise InputError(
            f"{piece.name}: this command needs addresses, times and the context features in every "
            "row, as `wirewren extract` writes them; `wirewren score` does without"
        )
    try:
        check_records(table.records)
    except UnreadableError as error:
        raise InputError(f"{piece.name}: {error}") from None
    return by_time(table.records), piece.bytes_read


def _stand_in_for_interim(records: Records) -> bool:
    """Make each record its connection's first, until an interim one; return whether that has come.

    Profiles count a connection by its first record, which a file of final records may not hold.
    No true first record is `unchanged`, so that marks the stand-ins.
    """
    interim = np.flatnonzero(~are_complete(records))
    finals = records[: interim[0] if len(interim) else None]
    finals["unchanged"] |= finals["revision"] > 0
    finals["revision"] = 0
    return bool(len(interim))
