"""The space in which clusters lie: scaled numbers, and an axis for every category."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wirewren.feature_extraction.jit import kernel
from wirewren.models.arrays import Integers, Matrix
from wirewren.models.scaling import Scale

_ONE_HOT = math.sqrt(0.5)  # two categories lie 1 apart, like the two ends of a number's range


@dataclass(frozen=True)
class Space:
    scale: Scale

    @cached_property
    def columns(self) -> Integers:
        """The feature that each axis belongs to."""
        counts = self.scale.cardinalities + 1  # a category that the model never met has one too
        return np.repeat(np.arange(len(counts)), counts)

    def points(self, rows: Matrix) -> Matrix:
        """Return (rows, axes)."""
        points = np.zeros((len(rows), len(self.columns)), np.float32)
        _spread(self.scale.apply(rows), self.scale.cardinalities, points)
        return points


@kernel()
def _spread(scaled: Matrix, cardinalities: Integers, points: Matrix) -> None:
    for index in range(len(scaled)):
        axis = 0
        for column, categories in enumerate(cardinalities):
            if categories:
                points[index, axis + int(scaled[index, column])] = _ONE_HOT
            else:
                points[index, axis] = scaled[index, column]
            axis += categories + 1
