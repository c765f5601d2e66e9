"""A sample of bounded size, in which no subject can crowd out the others."""

from __future__ import annotations

from typing import Any

import numpy as np

from wirewren.daemon.learning.subjects import Keys
from wirewren.feature_extraction.schema import Records
from wirewren.models.numeric.arrays import Floats


class Reservoir:
    """It keeps the rows that drew the smallest lots."""

    def __init__(self, dtype: np.dtype[Any], size: int, each: int, seed: int) -> None:
        self.rows, self.subjects = np.zeros(0, dtype), np.zeros(0, np.uint64)
        self._lots, self._random = np.zeros(0), np.random.default_rng(seed)
        self._size, self._each = size, each

    def offer(self, rows: Records, subjects: Keys, lots: Floats | None = None) -> None:
        """Unless `lots` are given, they are drawn at random."""
        lots = self._random.random(len(rows)) if lots is None else lots
        chosen = lots < (self._lots[-1] if len(self._lots) == self._size else np.inf)
        if not chosen.any():
            return
        lots = np.concatenate([self._lots, lots[chosen]])
        subjects = np.concatenate([self.subjects, subjects[chosen]])
        order = np.lexsort((lots, subjects))
        ranks = np.arange(len(order)) - np.searchsorted(subjects[order], subjects[order])
        kept = order[ranks < self._each]
        kept = kept[np.argsort(lots[kept])[: self._size]]
        pooled = np.concatenate([self.rows, rows.compress(chosen)], dtype=self.rows.dtype)
        self.rows, self.subjects, self._lots = pooled.take(kept), subjects[kept], lots[kept]
