"""A fitted RBF support vector machine, scored without scikit-learn."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wirewren.feature_extraction.jit import kernel, step
from wirewren.models.arrays import NONE, Floats, Integers, Matrix
from wirewren.models.birch.distances import Landmarks, Workspace, measure, padded

MARGIN_LIMIT = 2.0  # beyond it a margin says nothing more
_LOG2_E = math.log2(math.e)
_TAYLOR = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in range(6, -1, -1))


class _Duels(NamedTuple):
    halvings: np.float32  # the kernel is 2 ** (-halvings x squared distance)
    coefficients: Matrix
    intercepts: Floats


@dataclass(frozen=True)
class Svm:
    """One duel for every two classes; the class that wins most is the answer, as in libsvm."""

    axes: Integers  # those that feature selection kept
    ceilings: Floats  # where the training range ends on each of them
    support_vectors: Matrix
    gamma: float
    rivals: Integers  # (duels, 2): the first wins if the decision is positive
    coefficients: Matrix  # (duels, support vectors)
    intercepts: Floats
    class_count: int

    def decisions(self, points: Matrix) -> Matrix:
        """Return (duels, points)."""
        decisions = np.empty((len(self.rivals), len(points)), np.float32)
        _decide(self._landmarks, self._duels, points, self._landmarks.workspace(), decisions)
        return decisions

    def vote(self, decisions: Matrix) -> Integers:
        """Return each point's class."""
        wins = np.zeros((self.class_count, decisions.shape[1]), np.int16)
        for (first, second), first_won in zip(self.rivals.tolist(), decisions > 0, strict=True):
            wins[first] += first_won
            wins[second] += ~first_won
        return np.asarray(wins.argmax(axis=0))

    def margins(self, decisions: Matrix, absent: int = NONE) -> Matrix:
        """Return (classes, points): each class's worst duel, but for those with class `absent`."""
        margins = np.full((self.class_count, decisions.shape[1]), -MARGIN_LIMIT, np.float32)
        margins[self.rivals] = MARGIN_LIMIT
        for (first, second), decision in zip(self.rivals.tolist(), decisions, strict=True):
            if absent not in (first, second):
                np.minimum(margins[first], decision, out=margins[first])
                np.minimum(margins[second], -decision, out=margins[second])
        return np.maximum(margins, -MARGIN_LIMIT, out=margins)

    @cached_property
    def _landmarks(self) -> Landmarks:
        # The kernel fades with distance, so a flood beyond the training range counts as at its end.
        return Landmarks.at(self.support_vectors, self.axes, self.ceilings)

    @cached_property
    def _duels(self) -> _Duels:
        halvings = np.float32(self.gamma * _LOG2_E)
        return _Duels(halvings, padded(self.coefficients), self.intercepts)


@kernel()
def _decide(
    vectors: Landmarks, duels: _Duels, points: Matrix, work: Workspace, decisions: Matrix
) -> None:
    for index in range(len(points)):
        measure(vectors, points[index], work)
        _apply_kernel(work.distances, duels.halvings)
        for duel in range(len(decisions)):
            total = _dot(work.distances, duels.coefficients[duel])
            decisions[duel, index] = total + duels.intercepts[duel]


@step(boundscheck=False, fastmath={"contract", "nnan", "nsz"})
def _apply_kernel(distances: Matrix, halvings: np.float32) -> None:
    """The library's exp takes one number at a time; this takes eight, to float32's precision."""
    for index in range(len(distances)):
        exponent = max(-halvings * distances[index], np.float32(-60))
        whole = np.rint(exponent)
        power = np.float32(0)
        for coefficient in _TAYLOR:
            power = power * (exponent - whole) + coefficient
        distances[index] = power * np.int32(np.int32(whole) + 127 << 23).view(np.float32)


@step(boundscheck=False, fastmath=True)
def _dot(one: Matrix, other: Matrix) -> float:
    total = np.float32(0)
    for index in range(min(len(one), len(other))):
        total += one[index] * other[index]
    return float(total)
