"""Teaching a trained model more normal traffic, without its training records."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wirewren.feature_extraction.schema import Records
from wirewren.models.birch.classifier import grow
from wirewren.models.examples import distinct_rows
from wirewren.models.model import Model
from wirewren.models.training import make_estimator


def with_more_normal(
    model: Model, records: Records, has_context: bool, share: float = 0.5
) -> Model:
    """Continue the normal CF tree on these records, and refit the SVM to all the clusters.

    The records make up `share` of the normal weight afterwards. The rules and the threshold stay
    as they are; `Model.with_threshold` moves the latter.
    """
    if not 0 < share < 1:
        raise ValueError(f"the share lies between 0 and 1, not {share}")
    if not len(records):
        return model
    judge = model.judge(has_context)
    old = judge.ensemble.detectors.svm
    _, learner, _ = make_estimator(judge.features, judge.parameters).learners()
    rows = judge.features.matrix(records)
    firsts, _ = distinct_rows(rows, np.zeros(len(rows), int))
    rows = rows[np.random.default_rng(model.seed).permutation(firsts)]

    # The old clusters shrink to make way, so that the attack classes keep their weight.
    normal = old.summaries[old.normal]
    tree = learner.new_tree(old.space, normal=True)
    tree.merge(normal._replace(clusters=normal.clusters.scaled(1 - share)))
    weights = np.full(len(rows), share * float(normal.clusters.sizes.sum()) / len(rows))
    summaries = list(old.summaries)
    summaries[old.normal] = grow(tree, old.space, rows, weights)

    svm = learner.from_summaries(old.space, summaries, old.normal)
    ensemble = replace(judge.ensemble, detectors=judge.ensemble.detectors._replace(svm=svm))
    adapted = replace(judge, ensemble=ensemble)
    return replace(model, sensor=adapted) if judge is model.sensor else replace(model, kdd=adapted)
