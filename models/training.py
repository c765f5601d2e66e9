"""From labelled records to a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import RecordTable
from wirewren.models.apriori.classifier import AprioriClassifier
from wirewren.models.arrays import Floats, Integers
from wirewren.models.birch.classifier import BirchSvmClassifier
from wirewren.models.classes import CLASSES, COSTS, TrafficClass, classes_of, labels_of
from wirewren.models.concepts import concept_groups
from wirewren.models.ensemble.classifier import EnsembleClassifier, Progress
from wirewren.models.examples import distinct_rows
from wirewren.models.features import FeatureSet
from wirewren.models.fuzzy.classifier import FuzzyClassifier
from wirewren.models.model import Judge, Model
from wirewren.models.settings import FALSE_ALARM_RATE, PRESETS, Recipe, Settings

_NORMAL_STRETCHES = 12
# These follow from the data or the caller, and are no settings to record.
_UNRECORDED = (
    "fuzzy svm apriori cardinalities normal_class random_state concepts costs progress".split()
)


class _Part(NamedTuple):
    table: RecordTable
    labels: NDArray[np.str_]
    weights: Floats | float | None
    origin: str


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
        parts.append(_Part(table, labels_of(table), weight, origins[place] if origins else ""))
    with_context = [part for part in parts if part.table.has_context]
    jobs = {"kdd": (settings.kdd, parts)}
    # A site's normal records may come with attacks from KDD alone: then there is one ensemble.
    if settings.kdd is None or _shortfall(with_context) is None:
        jobs["sensor"] = (settings.sensor, with_context)
    wanted = {name: (recipe, used) for name, (recipe, used) in jobs.items() if recipe}

    judges = {}
    for place, (name, (recipe, used)) in enumerate(wanted.items()):

        def report(work: str, done: float, name: str = name, place: int = place) -> None:
            if progress:
                progress(f"{name} ensemble: {work}", (place + done) / len(wanted))

        with threadpool_limits(1):  # sums over several threads would depend on their number
            judges[name] = _train_judge(used, recipe, seed, report)
    return Model(judges.get("kdd"), judges.get("sensor"), tuple(sources), seed)


def make_estimator(features: FeatureSet, parameters: Mapping[str, Any]) -> EnsembleClassifier:
    """Return the estimator that a recipe, or a model's record of its parameters, describes."""
    estimator = EnsembleClassifier(
        fuzzy=FuzzyClassifier(),
        svm=BirchSvmClassifier(),
        apriori=AprioriClassifier(concepts=concept_groups(features)),
        cardinalities=features.cardinalities,
        normal_class=int(TrafficClass.normal),
        false_alarm_rate=FALSE_ALARM_RATE,
    )
    estimator.set_params(**parameters)
    return estimator


def _shortfall(parts: Sequence[_Part]) -> str | None:
    """Say why these records cannot train an ensemble, if so."""
    present = {CLASSES[kind] for part in parts for kind in np.unique(classes_of(part.labels))}
    if not present:
        return "there are no records to train on"
    if len(present) == 1:
        return f"every record is {present.pop()}: training needs normal records and attacks"
    if "normal" not in present:
        return "no record is normal: training needs normal records and attacks"
    return None


def _train_judge(parts: Sequence[_Part], recipe: Recipe, seed: int, progress: Progress) -> Judge:
    if cause := _shortfall(parts):
        raise InputError(cause)
    features = FeatureSet.named(recipe.features)
    rows = np.concatenate([features.matrix(part.table.records) for part in parts])
    names, labels = np.unique(np.concatenate([part.labels for part in parts]), return_inverse=True)
    firsts, places = distinct_rows(rows, labels)
    weights: Floats
    if parts[0].weights is None:
        weights = np.bincount(places) ** float(recipe.repeat_power)
    else:
        given = [np.broadcast_to(np.asarray(part.weights), len(part.labels)) for part in parts]
        weights = np.bincount(places, np.concatenate(given))
    classes = classes_of(names)[labels[firsts]]
    groups = _origins(parts, firsts, classes) * len(names) + labels[firsts]

    present = np.unique(classes[weights > 0])
    estimator = make_estimator(features, recipe.parameters)
    costs = np.array(COSTS)[np.ix_(present, present)]
    estimator.set_params(costs=costs, random_state=seed, progress=progress)
    estimator.fit(rows[firsts], classes, weights, groups)
    parameters = {
        name: value
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] not in _UNRECORDED
    }
    label_counts = dict(zip(names.tolist(), np.bincount(labels).tolist(), strict=True))
    return Judge(features, replace(estimator.compiled_, labels=present), parameters, label_counts)


def _origins(parts: Sequence[_Part], firsts: Integers, classes: Integers) -> Integers:
    """Number each distinct row's origin. Normal rows that share one are cut into stretches."""
    codes = np.unique([part.origin for part in parts], return_inverse=True)[1]
    origins = np.repeat(codes, [len(part.labels) for part in parts])[firsts]
    normal = np.flatnonzero(classes == TrafficClass.normal)
    if len(np.unique(origins[normal])) == 1:
        in_order = normal[np.argsort(firsts[normal])]
        origins[in_order] = np.arange(len(normal)) * _NORMAL_STRETCHES // len(normal)
    return origins
