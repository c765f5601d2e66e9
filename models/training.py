"""From labelled records to a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import RecordTable
from wirewren.models.apriori.classifier import AprioriClassifier
from wirewren.models.arrays import Floats
from wirewren.models.birch.classifier import BirchSvmClassifier
from wirewren.models.classes import COSTS, TrafficClass
from wirewren.models.concepts import concept_groups
from wirewren.models.ensemble.classifier import EnsembleClassifier, Progress
from wirewren.models.ensemble.scoring import Ensemble
from wirewren.models.features import FeatureSet
from wirewren.models.fuzzy.classifier import FuzzyClassifier
from wirewren.models.memory import Memory
from wirewren.models.model import Judge, Model
from wirewren.models.settings import PRESETS, Recipe, Settings
from wirewren.models.training_set import Part, TrainingSet, shortfall

# These follow from the data or the caller, and are no settings to record.
_UNRECORDED = (
    "fuzzy svm apriori cardinalities normal_class random_state concepts costs progress".split()
)


def train_model(
    tables: Sequence[RecordTable],
    settings: Settings = PRESETS["default"],
    seed: int = 0,
    *,
    weights: Sequence[Floats | float] | None = None,
    origins: Sequence[str] | None = None,
    sources: Sequence[str] = (),
    progress: Progress | None = None,
) -> Model:
    """Train the `kdd` ensemble on all tables, and `sensor` on those that have context.

    `weights` has, for each table, one weight for all its records or one for each; repeated
    records add up. `origins` names where each table comes from: to calibrate, one label of one
    origin is held out at a time. Without origins, normal records are held out in stretches.
    `sources` is only recorded.
    """
    parts = []
    for place, table in enumerate(tables):
        weight = None if weights is None else weights[place]
        parts.append(Part(table, weight, origins[place] if origins else ""))
    with_context = [part for part in parts if part.table.has_context]
    jobs = {"kdd": (settings.kdd, parts)}
    # A site's normal records may come with attacks from KDD alone: then there is one ensemble.
    if settings.kdd is None or shortfall(with_context) is None:
        jobs["sensor"] = (settings.sensor, with_context)
    wanted = {name: (recipe, used) for name, (recipe, used) in jobs.items() if recipe}

    judges = {}
    for place, (name, (recipe, used)) in enumerate(wanted.items()):

        def report(work: str, done: float, name: str = name, place: int = place) -> None:
            if progress:
                progress(f"{name} ensemble: {work}", (place + done) / len(wanted))

        with threadpool_limits(1):  # sums over several threads would depend on their number
            judges[name] = _train_judge(used, recipe, seed, report, name == "sensor")
    return Model(judges.get("kdd"), judges.get("sensor"), tuple(sources), seed)


def make_estimator(features: FeatureSet, parameters: Mapping[str, Any]) -> EnsembleClassifier:
    """Return the estimator that a recipe, or a model's record of its parameters, describes."""
    estimator = EnsembleClassifier(
        fuzzy=FuzzyClassifier(),
        svm=BirchSvmClassifier(),
        apriori=AprioriClassifier(concepts=concept_groups(features)),
        cardinalities=features.cardinalities,
        normal_class=int(TrafficClass.normal),
    )
    estimator.set_params(**parameters)
    return estimator


def fit_ensemble(
    features: FeatureSet,
    parameters: Mapping[str, Any],
    taught: TrainingSet | Memory,
    seed: int,
    progress: Progress,
) -> tuple[Ensemble, dict[str, Any]]:
    """Return the ensemble, and all its settings."""
    present = np.unique(taught.classes[taught.weights > 0])
    estimator = make_estimator(features, parameters)
    costs = np.array(COSTS)[np.ix_(present, present)]
    estimator.set_params(costs=costs, random_state=seed, progress=progress)
    estimator.fit(taught.rows, taught.classes, taught.weights, taught.groups)
    settings = {
        name: value
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] not in _UNRECORDED
    }
    return replace(estimator.compiled_, labels=present), settings


def _train_judge(
    parts: Sequence[Part], recipe: Recipe, seed: int, progress: Progress, remembers: bool
) -> Judge:
    if cause := shortfall(parts):
        raise InputError(cause)
    features = FeatureSet.named(recipe.features)
    lesson = TrainingSet.of(parts, features, recipe.repeat_power)
    ensemble, parameters = fit_ensemble(features, recipe.parameters, lesson, seed, progress)
    memory = Memory.of(*lesson[:4]).thinned(np.random.default_rng(seed)) if remembers else None
    return Judge(features, ensemble, parameters, lesson.label_counts, memory)
