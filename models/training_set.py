"""From tables of labelled records to distinct, weighted and grouped rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wirewren.feature_extraction.schema import RecordTable
from wirewren.models.arrays import Floats, Integers, Matrix
from wirewren.models.classes import CLASSES, TrafficClass, classes_of, labels_of
from wirewren.models.examples import distinct_rows
from wirewren.models.features import FeatureSet

_NORMAL_STRETCHES = 12


class Part(NamedTuple):
    table: RecordTable
    weights: Floats | float | None = None
    origin: str = ""

    @property
    def row_weights(self) -> Floats:
        return np.broadcast_to(
            1.0 if self.weights is None else self.weights, len(self.table.records)
        )


class TrainingSet(NamedTuple):
    rows: Matrix
    classes: Integers
    weights: Floats
    groups: Integers  # one label from one origin
    label_counts: dict[str, int]  # of records, repeats included

    @classmethod
    def of(cls, parts: Sequence[Part], features: FeatureSet, repeat_power: float) -> TrainingSet:
        rows = np.concatenate([features.matrix(part.table.records) for part in parts])
        spelled = np.concatenate([labels_of(part.table) for part in parts])
        names, labels = np.unique(spelled, return_inverse=True)
        firsts, places = distinct_rows(rows, labels)
        weights: Floats = np.bincount(places, np.concatenate([part.row_weights for part in parts]))
        if all(part.weights is None for part in parts):
            weights **= repeat_power
        classes = classes_of(names)[labels[firsts]]
        groups = _origins(parts, firsts, classes) * len(names) + labels[firsts]
        label_counts = dict(zip(names.tolist(), np.bincount(labels).tolist(), strict=True))
        return cls(rows[firsts], classes, weights, groups, label_counts)


def shortfall(parts: Sequence[Part]) -> str | None:
    """Say why these records cannot train an ensemble, if so."""
    present: set[str] = set()
    for part in parts:
        classes = classes_of(labels_of(part.table))[part.row_weights > 0]
        present |= {CLASSES[kind] for kind in np.unique(classes)}
    if not present:
        return "there are no records to train on"
    if len(present) == 1:
        return (
            f"there is only one class, {present.pop()}: training needs normal records and attacks"
        )
    if "normal" not in present:
        return "no record is normal: training needs normal records and attacks"
    return None


def _origins(parts: Sequence[Part], firsts: Integers, classes: Integers) -> Integers:
    """Number each distinct row's origin. Normal rows that share one are cut into stretches."""
    codes = np.unique([part.origin for part in parts], return_inverse=True)[1]
    origins = np.repeat(codes, [len(part.table.records) for part in parts])[firsts]
    normal = np.flatnonzero(classes == TrafficClass.normal)
    if len(np.unique(origins[normal])) == 1:
        in_order = normal[np.argsort(firsts[normal])]
        origins[in_order] = np.arange(len(normal)) * _NORMAL_STRETCHES // len(normal)
    return origins
