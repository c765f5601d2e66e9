"""A sample of an ensemble's training rows, kept so that it can be trained again at a site."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wirewren.models.numeric.arrays import Flags, Floats, Integers, Matrix

MAX_ROWS = 30_000  # from the first training


class Memory(NamedTuple):
    columns: Matrix  # (features, rows), which compresses far better than rows do
    classes: Integers
    weights: Floats
    groups: Integers
    from_site: Flags

    @classmethod
    def of(cls, rows: Matrix, classes: Integers, weights: Floats, groups: Integers) -> Memory:
        return cls(rows.T.copy(), classes, weights, groups, np.zeros(len(rows), bool))

    @property
    def rows(self) -> Matrix:
        return np.ascontiguousarray(self.columns.T)

    @property
    def known_attacks(self) -> Memory:
        """Those of the first training."""
        return self.subset((self.classes != 0) & ~self.from_site)

    def subset(self, chosen: Flags | Integers) -> Memory:
        return Memory._make(np.ascontiguousarray(part[..., chosen]) for part in self)

    def joined(self, other: Memory) -> Memory:
        return Memory(*(np.concatenate(parts, axis=-1) for parts in zip(self, other, strict=True)))

    def thinned(self, random: np.random.Generator, most: int = MAX_ROWS) -> Memory:
        """Keep about `most` rows, evenly from the groups, and weighted to stand for all."""
        share = (
            self.weights / np.maximum(np.bincount(self.groups, self.weights), 1e-300)[self.groups]
        )
        chance = np.minimum(share / share.sum() * most, 1.0)
        if len(chance) <= most:
            chance = np.sign(chance)
        kept = np.flatnonzero(random.random(len(chance)) < chance)
        kept = kept[np.argsort(self.groups[kept], kind="stable")]
        weights = self.weights[kept] / chance[kept]
        return self.subset(kept)._replace(weights=weights)
