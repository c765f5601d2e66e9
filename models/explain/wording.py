"""Rules in words and real units."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wirewren.feature_extraction.schema import Field, Kind
from wirewren.models.apriori.rules import AprioriRules
from wirewren.models.ensemble.scoring import Ensemble
from wirewren.models.fuzzy.rules import SETS, STEPS, FuzzyRules
from wirewren.models.numeric.arrays import NONE, Integers
from wirewren.models.numeric.features import FeatureSet


@dataclass(frozen=True)
class Condition:
    field: Field
    claim: str  # "is large (about 120)", or for a yes-or-no feature "yes" or "no"

    def __str__(self) -> str:
        return f"{self.field.name} {'is ' if self.field.kind is Kind.BOOLEAN else ''}{self.claim}"

    def beside(self, observed: str) -> str:
        """The feature's meaning, a record's value, and the claim unless that says the same."""
        claim = self.claim.removeprefix("is ")
        return f"{self.field.meaning}: {observed}" + ("" if claim == observed else f" [{claim}]")


@dataclass(frozen=True)
class Rule:
    name: str  # F1, F2... and A1, A2...
    detector: str
    traffic_class: str
    conditions: tuple[Condition, ...]
    measures: dict[str, float]  # certainty; or support, confidence and lift

    def __str__(self) -> str:
        return f"if {' and '.join(map(str, self.conditions))} then {self.traffic_class}"


@dataclass(frozen=True)
class RuleBook:
    """An ensemble's rules, in the order that verdicts number them."""

    fuzzy: tuple[Rule, ...]
    apriori: tuple[Rule, ...]
    classes: Sequence[str]

    @classmethod
    def of(cls, features: FeatureSet, ensemble: Ensemble, classes: Sequence[str]) -> RuleBook:
        names = [classes[label] for label in ensemble.labels]
        fuzzy, _, apriori = ensemble.detectors
        return cls(
            tuple(_fuzzy_rule(features, fuzzy, n, names) for n in range(len(fuzzy.classes))),
            tuple(_apriori_rule(features, apriori, n, names) for n in range(len(apriori.classes))),
            classes,
        )


def value_text(field: Field, value: float) -> str:
    """Spell a value as people read it: 1,024 or 35% or yes or http."""
    if field.kind is Kind.CATEGORY:
        return field.categories[int(value)]
    if field.kind is Kind.BOOLEAN:
        return "yes" if value >= 0.5 else "no"
    return f"{value:.0%}" if field.kind is Kind.RATE else f"{round(value):,}"


def rough_text(field: Field, value: float) -> str:
    """Spell a value to two digits."""
    if field.kind is Kind.COUNT and value < 3:
        return f"{round(value, 1) + 0:g}"
    return value_text(field, float(f"{value:.2g}"))


def category_text(features: FeatureSet, name: str, code: int) -> str:
    return (*features.categories[name], "unknown")[code]


def _fuzzy_rule(features: FeatureSet, rules: FuzzyRules, rule: int, classes: list[str]) -> Rule:
    conditions = []
    for term in np.sort(rules.conditions[rule][rules.conditions[rule] != NONE]):
        column, value = int(rules.terms.columns[term]), int(rules.terms.values[term])
        field = features.fields[column]
        peak = rules.scale.invert(column, value / STEPS)
        if field.kind is Kind.CATEGORY:
            claim = f"is {category_text(features, field.name, value)}"
        elif field.kind is Kind.BOOLEAN:
            claim = value_text(field, peak)
        else:
            claim = f"is {SETS[value]} (about {rough_text(field, peak)})"
        conditions.append(Condition(field, claim))
    measures = {"certainty": float(rules.certainties[rule])}
    return Rule(f"F{rule + 1}", "fuzzy", classes[rules.classes[rule]], tuple(conditions), measures)


def _apriori_rule(features: FeatureSet, rules: AprioriRules, rule: int, classes: list[str]) -> Rule:
    items = rules.conditions[rule][rules.conditions[rule] != NONE]
    allowed = rules.allowed_bins(rule)
    conditions = []
    for column in np.unique(rules.items.columns[items]):
        field = features.fields[column]
        bins = np.flatnonzero(allowed[column])
        if field.kind is Kind.CATEGORY:
            names = ", ".join(category_text(features, field.name, code) for code in bins.tolist())
            groups = [rules.items.names[i] for i in items if rules.items.columns[i] == column]
            claim = f"is {' and '.join(groups)} ({names})" if len(bins) > 1 else f"is {names}"
        else:
            claim = _range_claim(field, [0, *rules.binning.cuts[column].tolist(), np.inf], bins)
        conditions.append(Condition(field, claim))
    measures = {
        "support": float(rules.supports[rule]),
        "confidence": float(rules.confidences[rule]),
        "lift": float(rules.lifts[rule]),
    }
    return Rule(
        f"A{rule + 1}", "apriori", classes[rules.classes[rule]], tuple(conditions), measures
    )


def _range_claim(field: Field, edges: list[float], bins: Integers) -> str:
    """Name the first and last value in the bins, which end just before the next one's edge."""
    lowest, beyond = edges[bins[0]], edges[bins[-1] + 1]
    if field.kind is Kind.RATE:
        lowest = math.ceil(round(lowest * 100, 3)) / 100
        highest, top = (math.ceil(round(min(beyond, 1.01) * 100, 3)) - 1) / 100, 1.0
    else:
        highest, top = beyond - 1, math.inf
    start = value_text(field, lowest)
    if field.kind is Kind.BOOLEAN:
        return start
    if lowest == highest:
        return f"is {start}"
    if highest == top:
        return f"is at least {start}"
    end = value_text(field, highest)
    return f"is {start} to {end}" if lowest else f"is at most {end}"
