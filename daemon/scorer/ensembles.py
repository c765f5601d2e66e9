"""The ensembles that raising alerts needs, of which a model may have only some."""

from __future__ import annotations

import functools
from dataclasses import replace

from wirewren.daemon.detection.findings import Taught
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


def taught_in(model: Model) -> Taught:
    """A model that borrows every judge of profiles was trained on records, by its user."""
    if model.taught is not None:
        return Taught("sensor" in model.taught, "flows" in model.taught)
    if not _shipped.cache_info().currsize:  # nothing has been borrowed
        return Taught()
    shipped = _shipped()
    if any(judge is not (shipped.profiles or {})[n] for n, judge in (model.profiles or {}).items()):
        return Taught()
    return Taught(model.sensor is not shipped.sensor, model.flows is not shipped.flows)


def _fits(name: str, judge: Judge) -> bool:
    """Another release may have trained it, on features that this one does not measure."""
    measured = (
        {each.name: each.categories for each in VIEWS[name][1].features} if name in VIEWS else {}
    )
    return all(measured.get(each.name) == each.categories for each in judge.features.fields)


@functools.cache
def _shipped() -> Model:
    return load_model(SHIPPED_MODEL)
