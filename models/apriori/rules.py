"""The compiled Apriori detector: attack rules, normal patterns, and their matcher.

For every feature and bin, a bitmask says which rules allow it. A row's rules are the AND of its
bins' masks, so matching costs the same however the rules look.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.jit.intrinsics import count_ones
from wirewren.models.apriori.items import MAX_BINS, Binning, Items
from wirewren.models.numeric.arrays import NONE, Bits, Flags, Floats, Integers, Matrix, pack_bits


class AprioriEvidence(NamedTuple):
    classes: Integers
    rules: Integers  # the first that matches, or NONE
    confidences: Matrix  # (classes, rows): of each class's first matching rule, or 0


@dataclass(frozen=True)
class AprioriRules:
    """Attack rules, the most confident first. A row that matches none is normal."""

    binning: Binning
    items: Items
    conditions: Integers  # (rules, most items): indices of items, padded with NONE
    classes: Integers
    supports: Floats  # the share of its class that a rule holds for
    confidences: Floats
    lifts: Floats
    patterns: Flags  # (patterns, features, bins) of plainly normal rows
    class_count: int
    normal: int

    def is_plainly_normal(self, bins: Integers) -> Flags:
        """Pre-detection, on the result of `binning.bins`. It spares what an attack rule claims."""
        clear, contested = self._pattern_masks
        plain = np.asarray(_match(clear, bins).any(axis=0))
        if len(contested) and len(rest := np.flatnonzero(~plain)):
            rest = rest[_match(contested, bins.take(rest, axis=1)).any(axis=0)]
            plain[rest] = ~_match(self._rule_masks, bins.take(rest, axis=1)).any(axis=0)
        return plain

    def evidence(self, bins: Integers) -> AprioriEvidence:
        matches = _match(self._rule_masks, bins)
        winners = np.full(bins.shape[1], NONE, np.intp)
        confidences = np.zeros((self.class_count, bins.shape[1]), np.float32)
        _read_matches(matches, self.classes, self.confidences, winners, confidences)
        return AprioriEvidence(np.append(self.classes, self.normal)[winners], winners, confidences)

    def predict(self, rows: Matrix) -> Integers:
        return self.evidence(self.binning.bins(rows)).classes

    def shortest_like(self, rule: int, row: Matrix) -> int:
        """Of the rules of this one's class that a row matches, return one with fewest features."""
        bins = self.binning.bins(row[None])[:, 0]
        allowed = self._rule_bins[:, np.arange(len(bins)), bins]
        rivals = np.flatnonzero(allowed.all(axis=1) & (self.classes == self.classes[rule]))
        lengths = (~self._rule_bins[rivals].all(axis=2)).sum(axis=1)
        return int(rivals[lengths.argmin()]) if len(rivals) else rule

    def allowed_bins(self, rule: int) -> Flags:
        """Return (features, bins): the rule's items, with those of one feature intersected."""
        allowed = np.ones(self.patterns.shape[1:], bool)
        for item in self.conditions[rule][self.conditions[rule] != NONE]:
            allowed[self.items.columns[item]] &= self.items.covers[item]
        return allowed

    @cached_property
    def _rule_bins(self) -> Flags:
        allowed = [self.allowed_bins(rule) for rule in range(len(self.classes))]
        return np.array(allowed, bool).reshape(-1, *self.patterns.shape[1:])

    @cached_property
    def _rule_masks(self) -> Bits:
        return _masks(self._rule_bins)

    @cached_property
    def _pattern_masks(self) -> tuple[Bits, Bits]:
        """Of the patterns that no attack rule overlaps, and of the others."""
        is_contested = np.zeros(len(self.patterns), bool)
        for rule in self._rule_bins:
            is_contested |= (self.patterns & rule).any(axis=2).all(axis=1)
        return _masks(self.patterns[~is_contested]), _masks(self.patterns[is_contested])


def _masks(allowed: Flags) -> Bits:
    """Turn (rules, features, bins) into (words, features, MAX_BINS), with a bit for each rule."""
    rules, features, bins = allowed.shape
    by_bin = np.zeros((features, bins, rules + -rules % 64), bool)
    by_bin[:, :, :rules] = allowed.transpose(1, 2, 0)
    masks = np.zeros((by_bin.shape[2] // 64, features, MAX_BINS), np.uint64)
    masks[:, :, :bins] = pack_bits(by_bin).transpose(2, 0, 1)
    return masks


def _match(masks: Bits, bins: Integers) -> Bits:
    """Return (words, rows)."""
    matches = np.full((len(masks), bins.shape[1]), ~np.uint64(0))
    _narrow(masks, np.ascontiguousarray(bins), matches)
    return matches


@kernel()
def _narrow(masks: Bits, bins: Integers, matches: Bits) -> None:
    for word in range(len(masks)):
        for column in range(len(bins)):
            _keep_allowed(masks[word, column], bins[column], matches[word])


@step(boundscheck=False)
def _keep_allowed(masks: Bits, bins: Integers, matches: Bits) -> None:
    for index in range(len(matches)):
        matches[index] &= masks[bins[index]]  # a bin is one byte, and there are 256 masks


@kernel()
def _read_matches(
    matches: Bits, classes: Integers, confidences: Floats, winners: Integers, by_class: Matrix
) -> None:
    for word in range(len(matches)):
        for index, left in enumerate(matches[word]):
            while left:
                rule = word * 64 + count_ones(~left & left - np.uint64(1))
                left &= left - np.uint64(1)
                if winners[index] == NONE:
                    winners[index] = rule
                kind = classes[rule]
                by_class[kind, index] = max(by_class[kind, index], confidences[rule])
