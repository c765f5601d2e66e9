"""Learning what is plainly normal.

A rule for the normal class names a few features, and a new attack may differ in any other. So a
*pattern* is such a rule together with, for every feature, the bins that its normal rows fill.
"""

from __future__ import annotations

import numpy as np

from wirewren.models.apriori.counting import Counter, Query
from wirewren.models.apriori.items import Binning
from wirewren.models.arrays import Flags, Integers


def normal_patterns(
    count: Counter, binning: Binning, rules: Integers, normal: int, trim: float
) -> Flags:
    """Return (patterns, features, bins). Bins with under `trim` of a rule's rows are left out."""
    counts = binning.bin_counts
    exists = np.arange(counts.max()) < counts[:, None]
    single_bins = np.arange(counts.sum())  # they come first among the items
    patterns = np.zeros((len(rules), *exists.shape), bool)
    for place, rule in enumerate(rules):
        itemsets = np.column_stack([np.tile(rule, (len(single_bins), 1)), single_bins])
        weights = np.zeros(exists.shape)
        # Rows that an earlier rule holds are left out, which keeps the later patterns narrow.
        weights[exists] = count(Query(itemsets, normal, rules[:place]))[:, normal]
        patterns[place] = weights > trim * weights.sum(axis=1, keepdims=True)
    return patterns
