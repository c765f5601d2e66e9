"""Scaling numbers so that the training range becomes [0, 1]."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from wirewren.feature_extraction.jit import kernel
from wirewren.models.arrays import Flags, Floats, Integers, Matrix
from wirewren.models.examples import Columns

# log: counts by their logarithm, other numbers as `range`. range: from minimum to maximum.
# maximum: divided by the maximum (the BIRCH paper). equation10: the Apriori paper's logarithm.
Scaling: TypeAlias = Literal["log", "range", "maximum", "equation10"]

OVERSHOOT = 1.0  # how far outside [0, 1] a value beyond the training range may land
_IDE, _DIS = 2.0, 1.5  # the constants of equation 10


class Scale(NamedTuple):
    """scaled = (curve(value) - origin) / span, where curve is log(value + shift) or nothing."""

    cardinalities: Integers  # categories keep their code; an unknown one gets the next free code
    logarithmic: Flags
    shift: Floats
    origin: Floats
    span: Floats

    def apply(self, rows: Matrix) -> Matrix:
        scaled = np.empty_like(rows)
        _scale(self, rows, scaled)
        return scaled

    def invert(self, column: int, scaled: float) -> float:
        """Return the value in real units."""
        curved = scaled * self.span[column] + self.origin[column]
        return float(math.exp(curved) - self.shift[column] if self.logarithmic[column] else curved)


def fit_scale(columns: Columns, scaling: Scaling) -> Scale:
    lowest, highest = columns.lowest, columns.highest
    logarithmic = np.zeros(len(lowest), bool)
    shift = -np.minimum(lowest, 0.0)
    if scaling == "log":
        logarithmic, shift = columns.whole & (lowest >= 0) & (highest > 1), shift + 1
    elif scaling == "equation10":
        logarithmic, shift = ~logarithmic, shift + _DIS
    elif scaling == "maximum":
        lowest = np.minimum(lowest, 0.0)
    elif scaling != "range":
        raise ValueError(f"unknown scaling {scaling!r}")

    def curve(values: Floats) -> Floats:
        return np.where(logarithmic, np.log(np.maximum(values + shift, 1.0)), values)

    origin = curve(lowest) - (math.log(_IDE) if scaling == "equation10" else 0.0)
    span = curve(highest) - origin
    # A feature that never varied still gets a unit, so that its first change looks novel.
    return Scale(columns.cardinalities, logarithmic, shift, origin, np.where(span > 0, span, 1.0))


@kernel()
def _scale(scale: Scale, rows: Matrix, scaled: Matrix) -> None:
    for column in range(rows.shape[1]):
        categories, logarithmic = scale.cardinalities[column], scale.logarithmic[column]
        shift, origin, span = scale.shift[column], scale.origin[column], scale.span[column]
        for index in range(len(rows)):
            value = float(rows[index, column])
            if categories:
                scaled[index, column] = value if 0 <= value < categories else categories
                continue
            if logarithmic:
                value = math.log(max(value + shift, 1e-30))
            value = (value - origin) / span
            # Written so that NaN, which no reader lets through, would land in range too.
            scaled[index, column] = min(value, 1 + OVERSHOOT) if value > -OVERSHOOT else -OVERSHOOT
