"""Fitting the combiner and the sensitivity to held-out rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from wirewren.models.arrays import Flags, Floats, Integers, Matrix
from wirewren.models.ensemble.combiner import SCORE_LIMIT, Combiner, Sensitivity
from wirewren.models.ensemble.evidence import SOURCES
from wirewren.models.ensemble.scoring import ALL, Weighing

_SILENCED = {ALL: (), **{source: (source,) for source in SOURCES}, "svm": ("svm", "novelty")}
_FITTED_ROWS = 20_000  # a dozen numbers are fitted, so a sample is plenty
_SHRINKAGE = 1e-4  # keeps the weights finite when the held-out rows are all judged rightly


class Trials(NamedTuple):
    """What detectors said of rows that they were not trained on."""

    support: Matrix  # (sources, classes, rows)
    plain: Flags
    classes: Integers
    weights: Floats


def fit_weighings(
    trials: Trials, costs: Floats, normal: int, predetection: bool, random: np.random.Generator
) -> dict[str, Weighing]:
    """Fit one weighing with all sources, and one without each."""
    chance = np.minimum(trials.weights / trials.weights.sum() * _FITTED_ROWS, 1.0)
    drawn = random.random(len(chance)) < chance
    weights = trials.weights[drawn] / chance[drawn]
    sample = Trials(trials.support[..., drawn], trials.plain[drawn], trials.classes[drawn], weights)
    is_normal = trials.classes == normal
    weighings = {}
    for name, silenced in _SILENCED.items():
        combiner = Combiner(*_fit_softmax(sample, normal, silenced), costs, normal)
        scores = combiner.judge(trials.support).scores
        scores[trials.plain & (predetection and name != "apriori")] = -SCORE_LIMIT
        sensitivity = Sensitivity.of(scores[is_normal], trials.weights[is_normal])
        weighings[name] = Weighing(combiner, sensitivity)
    return weighings


def plain_probabilities(trials: Trials, normal: int) -> Floats:
    """Return each class's share of the rows that pre-detection discarded. Normal has the most."""
    shares = np.bincount(trials.classes, trials.weights * trials.plain, trials.support.shape[1])
    shares[normal] = shares.max() + trials.weights.mean()
    return np.asarray(shares / shares.sum())


def _fit_softmax(trials: Trials, normal: int, silenced: tuple[str, ...]) -> tuple[Floats, Floats]:
    """Maximise the likelihood. Return the weights and the biases.

    A source has one weight for normal and one for all attack classes, and neither is negative.
    With few attack types to learn from, more freedom would only memorise them.
    """
    sources, classes, rows = trials.support.shape
    sides = np.array([np.arange(classes) == normal, np.arange(classes) != normal], float)
    support, shares = trials.support.astype(float), trials.weights / trials.weights.sum()
    truth = (trials.classes, np.arange(rows))

    def unpack(parameters: Floats) -> tuple[Floats, Floats]:
        return parameters[:-classes].reshape(sources, 2) @ sides, parameters[-classes:]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, biases = unpack(parameters)
        logits = np.einsum("sc,scr->cr", weights, support) + biases[:, None]
        logits -= logits.max(axis=0)
        errors = np.exp(logits)
        totals = errors.sum(axis=0)
        errors *= shares / totals
        errors[truth] -= shares  # the gradient by a logit is probability - truth
        by_weight = np.einsum("cr,scr->sc", errors, support) @ sides.T
        gradient = np.append(by_weight, errors.sum(axis=1)) + 2 * _SHRINKAGE * parameters
        value = shares @ (np.log(totals) - logits[truth]) + _SHRINKAGE * parameters @ parameters
        return float(value), gradient

    bounds = [(0, 0 if source in silenced else None) for source in SOURCES for _ in sides]
    start = np.zeros(len(bounds) + classes)
    return unpack(minimize(loss, start, jac=True, bounds=bounds + [(None, None)] * classes).x)
