"""From records to the matrix that the detectors read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.schema import FIELDS, RECORD, Field, Kind, Records
from wirewren.models.numeric.arrays import Matrix
from wirewren.models.numeric.packing import OMITTED_IF_NONE

# Counts keep their five leading bits: exact up to 32, within 6 % beyond. No detector can tell the
# difference, and the rows of a flood, whose counters creep, become equal and are judged once.
_ALL_BITS = 0xFFFF_FFFF
_FIVE_LEADING_BITS = 0xFFF8_0000  # of a float32: sign, exponent and four bits of the fraction

_STORAGES = ("u1", "u2", "u4", "u8", "f4")
# One feature's way: its place in a record, seen as an array of its own storage, and its column.
_MOVE = np.dtype([("place", np.uint32), ("column", np.uint32), ("kept_bits", np.uint32)])


class Declared(NamedTuple):
    """A feature that is no field of a record."""

    kind: str  # the value of a `Kind`
    meaning: str


@dataclass(frozen=True)
class FeatureSet:
    """The columns of an ensemble. Categories go by name, so a model outlives the schema's codes."""

    names: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]
    declared: dict[str, Declared] | None = field(default=None, metadata=OMITTED_IF_NONE)

    @classmethod
    def declaring(cls, fields: Sequence[Field]) -> FeatureSet:
        return cls(
            tuple(each.name for each in fields),
            {each.name: each.categories for each in fields if each.categories},
            {each.name: Declared(each.kind.value, each.meaning) for each in fields},
        )

    @classmethod
    def named(cls, names: Sequence[str]) -> FeatureSet:
        categories = {name: FIELDS[name].categories for name in names if FIELDS[name].categories}
        return cls(tuple(names), categories)

    @cached_property
    def fields(self) -> list[Field]:
        if self.declared is None:
            return [FIELDS[name] for name in self.names]
        return [
            Field(name, Kind(kind), "f4", meaning, self.categories.get(name, ()))
            for name, (kind, meaning) in zip(self.names, self.declared.values(), strict=True)
        ]

    @property
    def cardinalities(self) -> tuple[int, ...]:
        """The number of categories in each column; 0 for a number."""
        return tuple(len(self.categories.get(name, ())) for name in self.names)

    def matrix(self, records: Records) -> Matrix:
        """Return one row of features for each record."""
        raw = np.ascontiguousarray(records, RECORD).view(np.uint8).reshape(-1, RECORD.itemsize)
        raw.flags.writeable = False  # one compiled form for all callers
        rows = np.empty((len(records), len(self.names)), np.float32)
        _gather(tuple(raw.view(kind) for kind in _STORAGES), self._moves, rows.view(np.uint32))
        for column, codes in self._recodings.items():
            rows[:, column] = codes[records[self.names[column]]]
        return rows

    def rows_of(self, columns: Mapping[str, Any] | Records) -> Matrix:
        """Return rows of declared features. Rates are in hundredths, and all else is whole."""
        values = np.array([columns[name] for name in self.names], np.float32, ndmin=2)
        steps, most = self._grid
        return np.ascontiguousarray((np.rint(values.clip(0, most) * steps) / steps).T)

    @cached_property
    def _grid(self) -> tuple[Matrix, Matrix]:
        is_rate = np.array([[each.kind is Kind.RATE] for each in self.fields])
        return np.where(is_rate, 100, 1).astype("f4"), np.where(is_rate, 1, 1e12).astype("f4")

    @cached_property
    def _moves(self) -> tuple[Records, ...]:
        moves: dict[str, list[tuple[int, int, int]]] = {storage: [] for storage in _STORAGES}
        for column, each in enumerate(self.fields):
            storage, offset, *_ = RECORD.fields[each.name]  # type: ignore[index]
            kept_bits = _FIVE_LEADING_BITS if each.kind is Kind.COUNT else _ALL_BITS
            moves[each.storage].append((offset // storage.itemsize, column, kept_bits))
        return tuple(np.array(moves[storage], _MOVE) for storage in _STORAGES)

    @cached_property
    def _recodings(self) -> dict[int, Matrix]:
        """Our code for each of the schema's, in columns where they differ. Unknown comes last."""
        return {
            self.names.index(name): np.array(
                [ours.index(c) if c in ours else len(ours) for c in FIELDS[name].categories],
                np.float32,
            )
            for name, ours in self.categories.items()
            if ours != FIELDS[name].categories
        }


@kernel(boundscheck=False)
def _gather(
    views: tuple[NDArray[Any], ...], moves: tuple[Records, ...], rows: NDArray[np.uint32]
) -> None:
    """NumPy's own cast goes field by field, and would be most of the cost of scoring a flood."""
    u1, u2, u4, u8, f4 = views
    for index in range(len(rows)):
        _move(u1[index], moves[0], rows[index])
        _move(u2[index], moves[1], rows[index])
        _move(u4[index], moves[2], rows[index])
        _move(u8[index], moves[3], rows[index])
        _move(f4[index], moves[4], rows[index])


@step(boundscheck=False, forceinline=True)
def _move(record: NDArray[Any], moves: Records, row: NDArray[np.uint32]) -> None:
    for number in range(len(moves)):
        move = moves[number]
        row[move["column"]] = np.float32(record[move["place"]]).view(np.uint32) & move["kept_bits"]
