"""A scorer's state as bytes that later releases can read.

A snapshot is a NumPy `.npz` archive in a zstd frame: a JSON outline, and named arrays. Fields and
categories are matched by name; a record's field that the snapshot lacks is absent.
"""

from __future__ import annotations

import functools
import io
import json
import logging
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection.episodes.correlator import Correlator
from wirewren.daemon.detection.severity import Charge
from wirewren.daemon.scorer import stored_tables, version_1
from wirewren.daemon.scorer.rows import Rows, filled_rows, put_rows, take_rows
from wirewren.daemon.scorer.stored_tables import StoredPart
from wirewren.feature_extraction.capture.decompression import zstd  # type: ignore[attr-defined]
from wirewren.feature_extraction.record_files import cells
from wirewren.feature_extraction.schema import FIELDS, RECORD
from wirewren.feature_extraction.schema.absence import conform

Outline = dict[str, Any]

VERSION = 3
_PART_OF_VERSION_1 = {"digests": "schedule.digests"}  # the others are the table's
_CATEGORIES = {name: list(field.categories) for name, field in FIELDS.items() if field.categories}
_LONGEST_HEADER = 1 << 20  # of an array; it names every field
_DAMAGE = (ValueError, LookupError, EOFError, zstd.ZstdError, zipfile.BadZipFile)

_log = logging.getLogger(__name__)


class SnapshotError(ValueError):
    """It is damaged."""


class NewerSnapshotError(Exception):
    """A later release wrote it."""


class SnapshotWriter:
    """All but `pack` only copy, and are quick. Another thread may pack while scoring goes on."""

    def __init__(self) -> None:
        self._arrays: dict[str, NDArray[Any]] = {}
        self._rows: dict[str, Rows] = {}
        self._correlators = 0

    def add(self, correlator: Correlator) -> Outline:
        """Take a correlator's rows in use. Return what `SnapshotReader.restore` needs."""
        number, in_use = self._correlators, stored_tables.rows_in_use(correlator)
        self._correlators += 1
        parts = list(stored_tables.parts_of(correlator))
        for name, table in (each for part in parts for each in part.tables.items()):
            rows = in_use[name] if name in in_use else filled_rows(table)
            if len(rows):
                self._arrays[f"{number}.{name}"] = take_rows(table, rows)
                self._rows[f"{number}.{name}"] = rows
        return {
            "number": number,
            "capacity": int(correlator.table.state["limit"]),
            "arrivals": correlator.arrivals,
            "dossiers": correlator.dossiers.hosts,
            "parts": {part.name: {"layout": part.layout, "counts": part.counts} for part in parts},
        }

    def add_arrays(self, arrays: Mapping[str, Any]) -> str:
        """Return the prefix under which `SnapshotReader.arrays` gives them back."""
        prefix = f"arrays-{len(self._arrays)}."
        self._arrays |= {prefix + name: np.array(array) for name, array in arrays.items()}
        return prefix

    def add_outline(self, outline: Outline) -> None:
        text = json.dumps({"version": VERSION, "categories": _CATEGORIES, **outline}).encode()
        self._arrays["outline"] = np.frombuffer(text, np.uint8)

    def pack(self) -> bytes:
        """Each copy is let go as soon as it is compressed, so this works only once."""
        packed = io.BytesIO()
        frame: Any = zstd.ZstdFile(packed, "w", level=1)
        with frame, zipfile.ZipFile(frame, "w") as archive:
            while self._arrays:
                name, array = self._arrays.popitem()
                if (rows := self._rows.pop(name, None)) is not None:
                    _write(
                        archive, f"{name}.gaps", np.diff(rows.astype(np.int32), prepend=np.int32(0))
                    )
                    if "hash" in (array.dtype.names or ()):
                        array["hash"] = 0  # it is random, and made anew
                _write(archive, name, array)
        return packed.getvalue()


def _write(archive: zipfile.ZipFile, name: str, array: NDArray[Any]) -> None:
    """`np.save` would copy the array again, and hold up the other threads meanwhile."""
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        header = {"descr": _described(array.dtype), "fortran_order": False, "shape": array.shape}
        np.lib.format.write_array_header_2_0(member, header)
        member.write(array.reshape(-1).view(np.uint8).data)


_described = functools.cache(np.lib.format.dtype_to_descr)


class SnapshotReader:
    """It unpacks an array only when that is needed."""

    def __init__(self, snapshot: bytes) -> None:
        try:
            content = io.BytesIO(zstd.decompress(snapshot))
            self._archive = np.load(content, allow_pickle=False, max_header_size=_LONGEST_HEADER)
            self._names = set(self._archive.files)
            self.outline: Outline = json.loads(self._archive["outline"].tobytes())
            if self.outline["version"] > VERSION:
                raise NewerSnapshotError
        except _DAMAGE as error:
            raise SnapshotError(str(error)) from None

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        names = (name for name in self._names if name.startswith(prefix))
        return {name.removeprefix(prefix): self._array(name) for name in names}

    def restore(self, correlator: Correlator, outline: Outline) -> None:
        """Fill a new correlator of the outline's capacity. Episodes keep their slots."""
        prefix, version = f"{outline['number']}.", self.outline["version"]
        parts = list(stored_tables.parts_of(correlator))
        if version == 1:
            stored = self.arrays(prefix)
            tables = {name: table for part in parts for name, table in part.tables.items()}
            for old in stored:
                if (name := _PART_OF_VERSION_1.get(old, f"table.{old}")) in tables:
                    self._load(prefix + old, tables[name])
            samples = conform(stored["samples"], self._codes)
            version_1.upgrade(correlator, stored, samples, outline["now"])
        else:
            for part in parts:
                if version == 2 or _fits(part, outline["parts"].get(part.name)):
                    for name, table in part.tables.items():
                        self._load(prefix + name, table)
            if version == 2:
                version_1.add_subjects(correlator)
            stored_tables.reindex(correlator)
        for host, charges in outline.get("dossiers", {}).items():
            correlator.dossiers.hosts[host] = {kind: Charge(*own) for kind, own in charges.items()}
        correlator.resume(outline["arrivals"])

    def _array(self, name: str) -> NDArray[Any]:
        try:
            return np.asarray(self._archive[name])
        except _DAMAGE as error:
            raise SnapshotError(str(error)) from None

    def _load(self, name: str, table: NDArray[Any]) -> None:
        if name not in self._names:
            return
        values = self._array(name)
        if f"{name}.gaps" in self._names:
            rows = np.cumsum(self._array(f"{name}.gaps"), dtype=np.intp)
        else:
            rows = self._array(f"{name}.rows")
        if values.dtype != table.dtype or values.shape[1:] != table.shape[1:] or self._codes:
            stored, values = values, take_rows(table, rows)
            self._copy(stored, values)
        put_rows(table, rows, values)

    def _copy(self, stored: NDArray[Any], target: NDArray[Any]) -> None:
        if target.dtype == RECORD:
            stored = conform(stored, self._codes)
        elif target.dtype.names:
            for field in set(target.dtype.names) & set(stored.dtype.names or ()):
                self._copy(stored[field], target[field])
            return
        shared = tuple(map(slice, map(min, stored.shape, target.shape)))
        target[shared] = stored[shared]

    @functools.cached_property
    def _codes(self) -> dict[str, list[int]]:
        return {
            name: [cells.category(each, FIELDS[name]) for each in names]
            for name, names in self.outline["categories"].items()
            if name in _CATEGORIES and names != _CATEGORIES[name]
        }


def _fits(part: StoredPart, stored: Outline | None) -> bool:
    """A count that began at zero beside older ones would make every share wrong."""
    if stored and tuple(stored["layout"]) == part.layout and {*part.counts} <= {*stored["counts"]}:
        return True
    _log.info("%s starts afresh, since another release wrote the checkpoint", part.name)
    return False
