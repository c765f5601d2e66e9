"""The ensembles that raising alerts needs, of which a model may have only some."""

from __future__ import annotations

import functools
from dataclasses import replace

from wirewren.daemon.detection.kinds import VIEWS
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.models.model import Judge, Model
from wirewren.models.model_file import load_model


def with_shipped_ensembles(model: Model) -> Model:
    """The shipped model judges the packets, flows or profiles that this one cannot."""
    usable = {name: judge for name, judge in (model.profiles or {}).items() if _fits(name, judge)}
    if model.sensor and model.flows and usable.keys() == VIEWS.keys():
        return model
    own = replace(model, profiles=usable)
    vars(own)["version"] = model.version
    return own.borrowing_from(_shipped())


def _fits(name: str, judge: Judge) -> bool:
    """Another release may have trained it, on features that this one does not measure."""
    measured = (
        {each.name: each.categories for each in VIEWS[name][1].features} if name in VIEWS else {}
    )
    return all(measured.get(each.name) == each.categories for each in judge.features.fields)


@functools.cache
def _shipped() -> Model:
    return load_model(SHIPPED_MODEL)
