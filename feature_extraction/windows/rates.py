"""Rates as KDD'99 rounds them."""

from __future__ import annotations

import numpy as np

from wirewren.feature_extraction.jit import step


@step(forceinline=True)
def rate(part: int, whole: int) -> np.float32:
    """Divide in single precision, then round to hundredths as `%.2f` does."""
    share = np.float64(np.float32(part) / np.float32(whole))
    return np.float32(np.rint(share * 100) * 0.01)


@step(forceinline=True)
def variety(distinct: int, whole: int) -> np.float32:
    """KDD's "different" rates count distinct values, but a single one as none."""
    return rate(distinct if distinct > 1 else 0, whole)
