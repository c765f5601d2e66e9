"""Training an ensemble again, on what it remembers and on a site's own records or readings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from wirewren.feature_extraction.schema import Records
from wirewren.models.corpus.memory import Memory
from wirewren.models.ensemble.classifier import Progress
from wirewren.models.model import Judge
from wirewren.models.numeric.arrays import Matrix
from wirewren.models.recall import baseline_of
from wirewren.models.training import fit_ensemble

_EARLIER_VISITS = 0.5  # what an earlier period's rows weigh, each time a new one is learned
_FULL_WEIGHT_FROM = 50  # records; an addition of fewer weighs less
_SITE_ROWS = 4000  # that are kept, or as many as the first training left


class Addition(NamedTuple):
    records: Records  # or, for declared features, an array with a field for each
    traffic_class: int  # a `TrafficClass`, or a place in the judge's own `classes`
    share: float  # its weight, as a share of the first training's


def rows_for(judge: Judge, records: Records) -> Matrix:
    features = judge.features
    return features.rows_of(records) if features.declared else features.matrix(records)


def relearn(
    judge: Judge, memory: Memory, additions: Sequence[Addition], seed: int, progress: Progress
) -> Judge:
    """The first training's rows are kept whole, so learning again and again cannot erode them."""
    random = np.random.default_rng(seed)
    first, site = memory.subset(~memory.from_site), memory.subset(memory.from_site)
    site = site._replace(weights=site.weights * _EARLIER_VISITS)
    for records, traffic_class, share in additions:
        # Spread over the known groups, these are in every fold, and so count as known traffic.
        groups = first.groups[first.classes == traffic_class]
        if len(records) and len(groups):
            weight = share * first.weights.sum() / max(len(records), _FULL_WEIGHT_FROM)
            added = Memory.of(
                rows_for(judge, records),
                np.full(len(records), traffic_class, np.intp),
                np.full(len(records), weight),
                random.choice(groups, len(records)),
            )
            site = site.joined(added._replace(from_site=np.ones(len(records), bool)))
    baseline = baseline_of(replace(judge, memory=memory))
    most = max(len(first.classes), _SITE_ROWS)
    memory = first.joined(site.thinned(random, most)) if len(site.classes) else first
    with threadpool_limits(1):
        ensemble, _ = fit_ensemble(judge.features, judge.parameters, memory, seed, progress)
    return replace(judge, ensemble=ensemble, memory=memory, baseline=baseline)
