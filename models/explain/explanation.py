"""Why a record got its verdict: the rules that fired, and what is furthest from normal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wirewren.feature_extraction.schema import Field, Kind, Row
from wirewren.models.birch.detector import BirchSvm
from wirewren.models.ensemble.evidence import DETECTORS
from wirewren.models.ensemble.scoring import Ensemble
from wirewren.models.explain.wording import (
    Condition,
    Rule,
    RuleBook,
    category_text,
    rough_text,
    value_text,
)
from wirewren.models.numeric.arrays import NONE, Matrix
from wirewren.models.numeric.features import FeatureSet

MOST_DEPARTURES = 3
_NOTHING = ("0", "0%", "no")
_SLIGHT = 0.01  # a squared, scaled distance that is not worth a mention


@dataclass(frozen=True)
class FiredRule:
    rule: Rule
    observed: tuple[str, ...]  # the record's value for each condition

    def __str__(self) -> str:
        return "; ".join(map(Condition.beside, self.rule.conditions, self.observed))

    def mentions(self, fields: Sequence[Field]) -> bool:
        return any(condition.field in fields for condition in self.rule.conditions)

    def worded_around(self, fields: Sequence[Field]) -> str:
        """Put the conditions on these fields first, and those that found nothing last."""
        pairs = sorted(
            zip(self.rule.conditions, self.observed, strict=True),
            key=lambda pair: (pair[1] in _NOTHING, pair[0].field not in fields),
        )
        return "; ".join(condition.beside(seen) for condition, seen in pairs)


@dataclass(frozen=True)
class Departure:
    """A feature in which the record differs from the most similar normal traffic."""

    field: Field
    observed: str
    usual: str

    def __str__(self) -> str:
        return f"{self.field.meaning}: {self.observed}, normally {self.usual}"


@dataclass(frozen=True)
class Explanation:
    traffic_class: str
    agreeing: tuple[str, ...]  # the detectors whose class is the verdict's
    rules: tuple[FiredRule, ...]  # those of the verdict's class first
    departures: tuple[Departure, ...]  # the furthest first

    @property
    def own_rules(self) -> list[FiredRule]:
        """Those that name the verdict's class."""
        return [fired for fired in self.rules if fired.rule.traffic_class == self.traffic_class]

    @property
    def shortest_rule(self) -> FiredRule | None:
        return min(self.own_rules, key=lambda fired: len(fired.observed), default=None)

    @property
    def reason(self) -> str:
        """One line: the most telling rule of the class or, if there is none, what is unusual."""
        if own := self.own_rules:
            unusual = [departure.field for departure in self.departures]
            return max(own, key=lambda fired: fired.mentions(unusual)).worded_around(unusual)
        if self.traffic_class == "normal":
            return "like normal traffic"
        if self.departures:
            return "unlike normal traffic: " + "; ".join(map(str, self.departures))
        return f"close to known {self.traffic_class} traffic"


def explain(
    features: FeatureSet, ensemble: Ensemble, book: RuleBook, record: Row, row: Matrix, verdict: Row
) -> Explanation:
    """`record` has the values by name, and `row` as the detectors read them."""
    traffic_class, apriori_rule = book.classes[verdict["class"]], verdict["apriori_rule"]
    if apriori_rule != NONE:
        apriori_rule = ensemble.detectors.apriori.shortest_like(apriori_rule, row)
    numbered = (book.apriori, apriori_rule), (book.fuzzy, verdict["fuzzy_rule"])
    rules = [rules[number] for rules, number in numbered if number != NONE]
    rules.sort(key=lambda rule: rule.traffic_class != traffic_class)
    return Explanation(
        traffic_class,
        tuple(name for name in DETECTORS if verdict[name] == verdict["class"]),
        tuple(
            FiredRule(rule, tuple(_observed(record, part.field) for part in rule.conditions))
            for rule in rules
        ),
        _departures(features, ensemble.detectors.svm, record, row),
    )


def _observed(record: Row, field: Field) -> str:
    return value_text(field, record[field.name].item())


def _departures(
    features: FeatureSet, detector: BirchSvm, record: Row, row: Matrix
) -> tuple[Departure, ...]:
    distances, usual = detector.departures(row)
    departures = []
    for column in np.argsort(-distances, kind="stable")[: np.count_nonzero(distances > _SLIGHT)]:
        field = features.fields[column]
        if field.kind is Kind.CATEGORY:
            text = category_text(features, field.name, round(usual[column]))
        else:
            text = rough_text(field, usual[column])
        if text != _observed(record, field):
            departures.append(Departure(field, _observed(record, field), text))
    return tuple(departures[:MOST_DEPARTURES])
