"""Episode state as bytes that later releases can read.

A snapshot is a NumPy `.npz` archive in a zstd frame: a JSON outline, and named arrays. Fields and
categories are matched by name; a record's field that the snapshot lacks is absent.
"""

from __future__ import annotations

import functools
import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection import logins
from wirewren.daemon.detection.episodes.correlator import Correlator
from wirewren.daemon.detection.episodes.table import reindex
from wirewren.daemon.scorer import version_1
from wirewren.feature_extraction.capture.decompression import zstd  # type: ignore[attr-defined]
from wirewren.feature_extraction.record_files import cells
from wirewren.feature_extraction.schema import FIELDS, RECORD
from wirewren.feature_extraction.schema.absence import conform

Outline = dict[str, Any]

VERSION = 3
_REBUILT = ("cells", "secret", "key", "kinds", "timers", "arrivals")
_PART_OF_VERSION_1 = {"digests": "schedule.digests"}  # the others are the table's
_CATEGORIES = {name: list(field.categories) for name, field in FIELDS.items() if field.categories}


class SnapshotError(ValueError):
    """It is damaged."""


class NewerSnapshotError(Exception):
    """A later release wrote it."""


class SnapshotWriter:
    def __init__(self) -> None:
        self._arrays: dict[str, Any] = {}
        self._correlators = 0

    def add(self, correlator: Correlator) -> Outline:
        """Take a correlator's rows in use. Return what `SnapshotReader.restore` needs."""
        number, table = self._correlators, correlator.table
        self._correlators += 1
        slots = correlator.slots
        in_use = {
            "table.episodes": slots,
            "table.samples": slots[table.episodes["findings"][slots] > 0],
            "table.spare": np.arange(table.state["spare"]),
            "table.bitmaps.words": np.flatnonzero(table.bitmaps.taken),
        }
        for name, array in _arrays_of(correlator).items():
            rows = in_use[name] if name in in_use else _filled_rows(array)
            self._arrays[f"{number}.{name}"] = array.take(rows, axis=0)
            self._arrays[f"{number}.{name}.rows"] = rows
        capacity = int(table.state["limit"])
        return {"number": number, "capacity": capacity, "arrivals": correlator.arrivals}

    def add_arrays(self, arrays: Mapping[str, Any]) -> str:
        """Return the prefix under which `SnapshotReader.arrays` gives them back."""
        prefix = f"arrays-{len(self._arrays)}."
        self._arrays |= {prefix + name: array for name, array in arrays.items()}
        return prefix

    def finish(self, outline: Outline) -> bytes:
        text = json.dumps({"version": VERSION, "categories": _CATEGORIES, **outline}).encode()
        archive = io.BytesIO()
        np.savez(archive, outline=np.frombuffer(text, np.uint8), **self._arrays)
        return bytes(zstd.compress(archive.getbuffer(), 1))


class SnapshotReader:
    def __init__(self, snapshot: bytes) -> None:
        try:
            archive = np.load(io.BytesIO(zstd.decompress(snapshot)), allow_pickle=False)
            self.outline: Outline = json.loads(archive["outline"].tobytes())
            if self.outline["version"] > VERSION:
                raise NewerSnapshotError
            self._arrays: Mapping[str, NDArray[Any]] = dict(archive)
        except (ValueError, LookupError, EOFError, zstd.ZstdError, zipfile.BadZipFile) as error:
            raise SnapshotError(str(error)) from None

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {k.removeprefix(prefix): v for k, v in self._arrays.items() if k.startswith(prefix)}

    def restore(self, correlator: Correlator, outline: Outline) -> None:
        """Fill a new correlator of the outline's capacity. Episodes keep their slots."""
        stored, arrays = self.arrays(f"{outline['number']}."), _arrays_of(correlator)
        is_version_1 = self.outline["version"] == 1
        for key, values in stored.items():
            name = _PART_OF_VERSION_1.get(key, f"table.{key}") if is_version_1 else key
            if name in arrays:
                array, rows = arrays[name], stored[f"{key}.rows"]
                converted = array[rows]
                self._copy(values, converted)
                array[rows] = converted
        if is_version_1:
            samples = conform(stored["samples"], self._codes)
            version_1.upgrade(correlator, stored, samples, outline["now"])
        else:
            reindex(correlator.table, True)
            logins.reindex(correlator.logins)
        correlator.resume(outline["arrivals"])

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


def _arrays_of(correlator: Correlator) -> dict[str, NDArray[Any]]:
    parts = ("table", "logins", "schedule")
    return dict(pair for part in parts for pair in _members(getattr(correlator, part), f"{part}."))


def _members(group: Any, prefix: str) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, member in group._asdict().items():
        if isinstance(member, tuple):
            yield from _members(member, f"{prefix}{name}.")
        elif name not in _REBUILT:
            is_row = isinstance(member, np.void)  # a view of an array's only element
            yield prefix + name, member.base if is_row else member


def _filled_rows(array: NDArray[Any]) -> NDArray[np.intp]:
    return np.flatnonzero(array.view(np.uint8).reshape(len(array), -1).any(axis=1))
