"""Labelled rows, as the three detectors learn from them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from wirewren.models.arrays import Flags, Floats, Integers, Matrix


@dataclass(frozen=True)
class Columns:
    """What the learners know of each feature. It is the same for every subset of the rows."""

    cardinalities: Integers  # the number of categories; 0 for a number
    lowest: Floats
    highest: Floats
    whole: Flags  # every value is a whole number

    @classmethod
    def of(cls, rows: Matrix, cardinalities: Integers) -> Columns:
        lowest, highest = rows.min(axis=0).astype(float), rows.max(axis=0).astype(float)
        return cls(cardinalities, lowest, highest, (rows == np.rint(rows)).all(axis=0))


@dataclass(frozen=True)
class Examples:
    """Distinct rows with positive weights. A subset may lack some of the classes."""

    rows: Matrix
    classes: Integers
    weights: Floats
    groups: Integers  # rows that belong together, such as an attack type; each has one class
    columns: Columns
    class_count: int
    normal: int  # the class that is no attack

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Flags | Integers) -> Examples:
        return replace(
            self,
            rows=self.rows[chosen],
            classes=self.classes[chosen],
            weights=self.weights[chosen],
            groups=self.groups[chosen],
        )

    @property
    def class_weights(self) -> Floats:
        return np.bincount(self.classes, self.weights, self.class_count)

    def balanced(self, strength: float) -> Examples:
        """Even out the attack groups: not at all at 0, to equal weights at 1. Their sum stays."""
        attacks = self.classes != self.normal
        weights = self.weights / np.bincount(self.groups, self.weights)[self.groups] ** strength
        weights *= self.weights[attacks].sum() / weights[attacks].sum()
        return replace(self, weights=np.where(attacks, weights, self.weights))

    def sample(self, size: int, random: np.random.Generator) -> Examples:
        """Draw about `size` rows, sorted by class, and weighted to stand for all of them."""
        # Part of the chance goes by weight and part evenly by class, so that rare classes stay.
        share = self.weights / self.weights.sum()
        share += self.weights / self.class_weights[self.classes] / self.class_count / 2
        chance = np.minimum(share / share.sum() * size if len(self) > size else np.inf, 1.0)
        drawn = np.flatnonzero(random.random(len(self)) < chance)
        drawn = drawn[np.argsort(self.classes[drawn], kind="stable")]
        return replace(self, weights=self.weights / chance)[drawn]


def distinct_rows(rows: Matrix, tags: Integers) -> tuple[Integers, Integers]:
    """Return one index for each distinct (row, tag), and every row's place among those.

    Their order depends on the values alone, so the order of the input cannot change a model.
    """
    table = np.empty((len(rows), rows.shape[1] + 1), np.float32)
    table[:, :-1], table[:, -1] = rows, tags
    keys = table.view(f"V{table.strides[0]}").ravel()
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, places
