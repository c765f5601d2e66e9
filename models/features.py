"""From records to the matrix that the detectors read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.schema import FIELDS, Field, Kind, Records
from wirewren.models.arrays import Matrix

# Counts keep their five leading bits: exact up to 32, within 6 % beyond. No detector can tell the
# difference, and the rows of a flood, whose counters creep, become equal and are judged once.
_ALL_BITS = 0xFFFF_FFFF
_FIVE_LEADING_BITS = 0xFFF8_0000  # of a float32: sign, exponent and four bits of the fraction


@dataclass(frozen=True)
class FeatureSet:
    """The columns of an ensemble. Categories go by name, so a model outlives the schema's codes."""

    names: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]

    @classmethod
    def named(cls, names: Sequence[str]) -> FeatureSet:
        categories = {name: FIELDS[name].categories for name in names if FIELDS[name].categories}
        return cls(tuple(names), categories)

    @property
    def fields(self) -> list[Field]:
        return [FIELDS[name] for name in self.names]

    @property
    def cardinalities(self) -> tuple[int, ...]:
        """The number of categories in each column; 0 for a number."""
        return tuple(len(self.categories.get(name, ())) for name in self.names)

    def matrix(self, records: Records) -> Matrix:
        """Return one row of features for each record."""
        packed = records[list(self.names)].astype(self._packed)
        rows = packed.view(np.float32).reshape(len(records), len(self.names))
        bits = rows.view(np.uint32)
        bits &= self._kept_bits
        for column, codes in self._recodings.items():
            rows[:, column] = codes[records[self.names[column]]]
        return rows

    @cached_property
    def _packed(self) -> np.dtype[np.void]:
        return np.dtype([(name, np.float32) for name in self.names])

    @cached_property
    def _kept_bits(self) -> NDArray[np.uint32]:
        masks = [_FIVE_LEADING_BITS if f.kind is Kind.COUNT else _ALL_BITS for f in self.fields]
        return np.array(masks, np.uint32)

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
