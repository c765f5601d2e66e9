"""Learning what is plainly normal.

A rule for the normal class names a few features, and a new attack may differ in any other. So
each rule is split by the feature with the most categories, the service, and each part becomes a
*pattern*: for every feature, the bins that the part's normal rows fill.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wirewren.models.apriori.counting import Counter, Counts, Query
from wirewren.models.apriori.items import Binning
from wirewren.models.arrays import NONE, Flags, Integers

_MIN_ROWS = 100  # fewer rows say too little about what else could fall among them


@dataclass(frozen=True)
class PatternSearch:
    count: Counter
    binning: Binning
    normal: int
    min_confidence: float
    trim: float  # bins with a smaller share of a part's rows are left out

    def patterns(self, rules: Integers, most: int) -> Flags:
        """Return (patterns, features, bins), for the heaviest parts of these normal rules."""
        counts = self.binning.bin_counts
        exists = np.arange(counts.max()) < counts[:, None]
        items = np.full(exists.shape, NONE)
        items[exists] = np.arange(counts.sum())  # single bins come first among the items
        widest = self.binning.cardinalities.argmax()
        splits = items[widest, : self.binning.cardinalities[widest]]

        parts = []
        for place, rule in enumerate(rules):
            # Rows that an earlier rule holds are left out, which keeps later patterns narrow.
            ways = splits if len(splits) else np.array([NONE])
            weights, rows = self._extend(rule, ways, rules[:place])
            sure = weights[:, self.normal] >= self.min_confidence * weights.sum(axis=1)
            for way in np.flatnonzero(sure & (rows[:, self.normal] >= _MIN_ROWS)):
                parts.append((weights[way, self.normal], place, ways[way]))

        heaviest = sorted(parts, reverse=True)[:most]
        filled = np.zeros((len(heaviest), *exists.shape))
        for shares, (weight, place, split) in zip(filled, heaviest, strict=True):
            held = self._extend(np.append(rules[place], split), items[exists], rules[:place])
            shares[exists] = held.weights[:, self.normal] / weight
        return filled > self.trim

    def _extend(self, itemset: Integers, items: Integers, covered: Integers) -> Counts:
        itemsets = np.column_stack([np.tile(itemset, (len(items), 1)), items])
        return self.count(Query(itemsets, self.normal, covered))
