"""Learning the Apriori detector."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wirewren.models.apriori.counting import Counter, Query, local_counter, make_partition
from wirewren.models.apriori.items import Binning, Concepts, Items, fit_binning, list_items
from wirewren.models.apriori.mining import Limits, mine_class
from wirewren.models.apriori.predetection import PatternSearch
from wirewren.models.apriori.rules import AprioriRules
from wirewren.models.arrays import NONE
from wirewren.models.estimator import Classifier
from wirewren.models.examples import Examples
from wirewren.models.scaling import Scaling, fit_scale

_MOST_ITEMS = 6  # the subsets of an itemset are looked up by a 64-bit key


@dataclass(repr=False, eq=False, kw_only=True)
class AprioriClassifier(Classifier[AprioriRules]):
    """Class association rules, mined by Apriori.

    Parameters
    ----------
    min_support : the share of its own class that a rule must newly cover.
    min_rows : how many distinct rows that must be, unless it is over half of the class.
    min_confidence : the share of the rows that a rule holds for that must have its class.
    max_rules, max_items : the most attack rules, shared evenly by the classes, and items in one.
    level_width : the most itemsets of one size that are extended to the next.
    bins, scaling : into how many parts a number's range is cut, and on which `Scaling`.
    concept_levels, concepts : whether items may span several bins, and named groups of categories.
    max_patterns, pattern_confidence, pattern_trim : pre-detection; see `PatternSearch`.
    partition_rows : the size of the partitions that are counted apart. It changes no rule.

    Examples
    --------
    >>> AprioriClassifier().fit([[0], [1], [90], [99]], list("aabb")).predict([[95]])
    array(['b'], dtype='<U1')
    """

    min_support: float = 0.002
    min_rows: int = 3
    min_confidence: float = 0.9
    max_rules: int = 200
    max_items: int = 4
    level_width: int = 500
    bins: int = 20
    scaling: Scaling = "log"
    concept_levels: bool = True
    concepts: Concepts | None = None
    max_patterns: int = 64
    pattern_confidence: float = 0.999
    pattern_trim: float = 0.0005
    partition_rows: int = 1_000_000

    def learn(self, examples: Examples, random: np.random.Generator) -> AprioriRules:
        binning = fit_binning(
            examples.columns, fit_scale(examples.columns, self.scaling), self.bins
        )
        items = list_items(binning, (self.concepts or {}) if self.concept_levels else None)
        parts = (
            examples[np.arange(start, min(start + self.partition_rows, len(examples)))]
            for start in range(0, len(examples), self.partition_rows)
        )
        count = local_counter(
            make_partition(items, binning.bins(p.rows), p.classes, p.weights, p.class_count)
            for p in parts
        )
        return self.from_counts(count, binning, items, examples.normal)

    def from_counts(
        self, count: Counter, binning: Binning, items: Items, normal: int
    ) -> AprioriRules:
        """Mine with any `Counter`: this is all that runs on a cluster's driver."""
        for name in ("min_support", "min_confidence", "pattern_confidence"):
            self._require(name, 0 < getattr(self, name) <= 1, "above 0 and at most 1")
        self._require("max_items", 1 <= self.max_items <= _MOST_ITEMS, f"1 to {_MOST_ITEMS}")
        totals = count(Query(np.full((1, 1), NONE, np.intp))).weights[0]
        attacks = [kind for kind in range(len(totals)) if kind != normal]
        # Sure rules take what they can first, so that looser ones are needed only for the rest.
        stages = (1 - (1 - self.min_confidence) / 10, self.min_confidence)
        limits = self._limits(stages, self.max_rules // len(attacks))
        found = [mine_class(count, items, kind, limits) for kind in attacks]
        rules = np.concatenate(found)
        classes = np.repeat(attacks, [len(part) for part in found])
        counts = count(Query(rules)).weights
        right = counts[np.arange(len(rules)), classes]
        supports, confidences = right / totals[classes], right / counts.sum(axis=1)
        order = np.lexsort((-supports, -confidences))
        used = np.unique(rules[rules != NONE])

        limits = self._limits((self.pattern_confidence,), self.max_patterns)
        normal_rules = mine_class(count, items, normal, limits)
        search = PatternSearch(count, binning, normal, self.pattern_confidence, self.pattern_trim)
        return AprioriRules(
            binning,
            items.take(used),
            np.where(rules == NONE, NONE, np.searchsorted(used, rules))[order],
            classes[order],
            supports[order],
            confidences[order],
            (confidences * totals.sum() / totals[classes])[order],
            search.patterns(normal_rules, self.max_patterns),
            len(totals),
            normal,
        )

    def _limits(self, confidences: tuple[float, ...], most_rules: int) -> Limits:
        return Limits(
            self.min_support,
            self.min_rows,
            confidences,
            most_rules,
            self.max_items,
            self.level_width,
        )
