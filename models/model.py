"""A trained model: what scores records, explains verdicts and is kept in a model file."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import (
    CONTEXT_FEATURES,
    FIELDS,
    RECORD,
    MadeFrom,
    Records,
    Row,
)
from wirewren.feature_extraction.schema.absence import (
    absent_in,
    are_in_kdd,
    lacks,
    listed,
    names_of,
)
from wirewren.models.classes import CLASSES
from wirewren.models.corpus.memory import Memory
from wirewren.models.ensemble.scoring import VERDICT, Ensemble, Verdicts
from wirewren.models.explain.explanation import Explanation, explain
from wirewren.models.explain.wording import RuleBook
from wirewren.models.numeric.arrays import Floats
from wirewren.models.numeric.features import FeatureSet
from wirewren.models.numeric.packing import OMITTED_IF_NONE, pack

_BATCH = 8192  # records that are searched for repeats together


class Baseline(NamedTuple):
    """How an ensemble did when it was first trained. All later learning is measured against it."""

    threshold: float
    recalls: Floats  # of each group of attacks in its memory


@dataclass(frozen=True)
class Judge:
    """An ensemble, with the features that it reads and a note of how it was made."""

    features: FeatureSet
    ensemble: Ensemble
    parameters: dict[str, Any]  # of its `EnsembleClassifier`
    label_counts: dict[str, int]  # its training records
    memory: Memory | None = None  # what `learn` starts from; a `kdd` ensemble has none
    classes: tuple[str, ...] | None = field(default=None, metadata=OMITTED_IF_NONE)  # or KDD's
    baseline: Baseline | None = field(default=None, metadata=OMITTED_IF_NONE)  # once it has learned

    @cached_property
    def rules(self) -> RuleBook:
        return RuleBook.of(self.features, self.ensemble, self.classes or CLASSES)


@dataclass(frozen=True)
class Model:
    """Up to three ensembles, for records with different fields.

    `kdd` reads KDD's features, `sensor` the context features too, and `flows` only what every log
    of flows has. `profiles` has one more for each view of behaviour over time, by its name.
    """

    kdd: Judge | None
    sensor: Judge | None
    sources: tuple[str, ...]  # what it was trained on
    seed: int
    flows: Judge | None = field(default=None, metadata=OMITTED_IF_NONE)
    profiles: dict[str, Judge] | None = field(default=None, metadata=OMITTED_IF_NONE)
    # The ensembles that its user trained. `learn` notes them, since it adds shipped ones.
    taught: tuple[str, ...] | None = field(default=None, metadata=OMITTED_IF_NONE)

    @cached_property
    def version(self) -> str:
        """A short digest of everything in the model."""
        return hashlib.sha256(pack(self)).hexdigest()[:12]

    @property
    def judges(self) -> dict[str, Judge]:
        """The ensembles that it has, by name."""
        known = {"sensor": self.sensor, "flows": self.flows, "kdd": self.kdd}
        return {name: judge for name, judge in known.items() if judge}

    def judge(self, fields: Collection[str]) -> Judge:
        """Return the first ensemble that reads nothing but these fields."""
        for judge in self.judges.values():
            missing = [name for name in judge.features.names if name not in fields]
            if not missing:
                return judge
        raise InputError(f"this model reads {listed(missing)}, which these records lack")

    def score(
        self, records: Records, has_context: bool = True, every_detector: bool = False
    ) -> Verdicts:
        """Return a VERDICT for each record, from the ensemble that suits its fields.

        Without `has_context` the context features are taken for absent. See `Ensemble.score`.
        No ensemble judges ARP, other IP protocols, a DNS question or a flow without sizes: their
        verdict is all zero.
        """
        if not (is_judged := are_in_kdd(records)).all():
            verdicts = np.zeros(len(records), VERDICT)
            verdicts[is_judged] = self.score(records[is_judged], has_context, every_detector)
            return verdicts
        ignored = frozenset(() if has_context else names_of(CONTEXT_FEATURES))
        absent = absent_in(records) | ignored
        for name, judge in self.judges.items():
            features = judge.features.names
            if absent.isdisjoint(features):
                return self._verdicts(name, records, every_detector)
            if ignored.isdisjoint(features) and (is_whole := ~lacks(records, features)).any():
                verdicts = np.empty(len(records), VERDICT)
                for part in (is_whole, ~is_whole):
                    verdicts[part] = self.score(records.compress(part), has_context, every_detector)
                return verdicts
        if not self.flows or (records["made_from"] == MadeFrom.packets).any():
            self.judge(FIELDS.keys() - absent)  # which says what is missing
        return np.zeros(len(records), VERDICT)

    def _verdicts(self, name: str, records: Records, every_detector: bool) -> Verdicts:
        judge = self.judges[name]
        verdicts = np.empty(len(records), VERDICT)
        as_bytes = f"V{VERDICT.itemsize}"  # NumPy would copy field by field
        for start in range(0, len(records), _BATCH):
            rows = judge.features.matrix(records[start : start + _BATCH])
            batch = judge.ensemble.score(rows, every_detector)
            verdicts.view(as_bytes)[start : start + _BATCH] = batch.view(as_bytes)
        verdicts["sensor"], verdicts["flows"] = name == "sensor", name == "flows"
        return verdicts

    def explain(self, record: Row, verdict: Row) -> Explanation:
        """Say in words why one record got its verdict."""
        judge = self.judges[next((name for name in ("sensor", "flows") if verdict[name]), "kdd")]
        row = judge.features.matrix(np.array([record], RECORD))[0]
        return explain(judge.features, judge.ensemble, judge.rules, record, row, verdict)

    def with_judges(self, judges: Mapping[str, Any]) -> Model:
        """Replace or add ensembles, by name."""
        return replace(self, **judges)

    def borrowing_from(self, other: Model) -> Model:
        """Add what the other has for raising alerts, if this lacks it. The version stays."""
        model = replace(
            self,
            sensor=self.sensor or other.sensor,
            flows=self.flows or other.flows,
            profiles=(other.profiles or {}) | (self.profiles or {}),
        )
        vars(model)["version"] = self.version
        return model

    def without(self, source: str) -> Model:
        """Leave out "fuzzy", "svm", "apriori" or "novelty". See `Ensemble.without`."""
        judges = (self.profiles or {}).items()
        profiles = {name: replace(j, ensemble=j.ensemble.without(source)) for name, j in judges}
        return replace(self._changed(lambda each: each.without(source)), profiles=profiles or None)

    def with_false_alarm_rate(self, rate: float) -> Model:
        """Set the sensitivity: the share of held-out normal training records that is flagged."""
        return self._changed(lambda ensemble: ensemble.with_false_alarm_rate(rate))

    def with_threshold(self, threshold: float) -> Model:
        """Set the attack score above which a record is an attack."""
        return self._changed(lambda ensemble: replace(ensemble, threshold=float(threshold)))

    def without_predetection(self) -> Model:
        return self._changed(lambda ensemble: replace(ensemble, predetection=False))

    def _changed(self, change: Callable[[Ensemble], Ensemble]) -> Model:
        judges = self.judges.items()
        return self.with_judges({n: replace(j, ensemble=change(j.ensemble)) for n, j in judges})
