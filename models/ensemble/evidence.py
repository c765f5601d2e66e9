"""What the three detectors say of a batch of rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wirewren.models.apriori.rules import AprioriEvidence, AprioriRules
from wirewren.models.arrays import Flags, Integers, Matrix
from wirewren.models.birch.detector import BirchSvm, SvmEvidence
from wirewren.models.fuzzy.rules import FuzzyEvidence, FuzzyRules

DETECTORS = ("fuzzy", "svm", "apriori")
SOURCES = (*DETECTORS, "novelty")
BLOCK = 1024  # rows that are judged at a time, so that their working arrays stay in the cache
_NOVELTY_UNIT = 0.25


class Evidence(NamedTuple):
    fuzzy: FuzzyEvidence
    svm: SvmEvidence
    apriori: AprioriEvidence

    def support(self, normal: int) -> Matrix:
        """Return (SOURCES, classes, rows): how strongly each source speaks for each class."""
        familiarity = np.zeros_like(self.svm.margins)
        familiarity[normal] = -np.sqrt(self.svm.novelty / np.float32(_NOVELTY_UNIT))
        return np.stack(
            [self.fuzzy.strengths, self.svm.margins, self.apriori.confidences, familiarity]
        )


class Detectors(NamedTuple):
    fuzzy: FuzzyRules
    svm: BirchSvm
    apriori: AprioriRules

    def evidence(self, rows: Matrix, bins: Integers) -> Evidence:
        return Evidence(
            self.fuzzy.evidence(rows), self.svm.evidence(rows), self.apriori.evidence(bins)
        )

    def survey(self, rows: Matrix) -> tuple[Matrix, Flags]:
        """Return the support for every row, and whether pre-detection would discard it."""
        support, plain = [], []
        for block in np.split(rows, range(BLOCK, len(rows), BLOCK)):
            bins = self.apriori.binning.bins(block)
            support.append(self.evidence(block, bins).support(self.apriori.normal))
            plain.append(self.apriori.is_plainly_normal(bins))
        return np.concatenate(support, axis=2), np.concatenate(plain)
