"""The three passes of `learn`: find the episodes, teach the rest as normal, set the threshold."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.alerts.store import Stored
from wirewren.daemon.learning.period import Period, Sighting
from wirewren.daemon.learning.sampling import Samples, Subject, sample_normal
from wirewren.daemon.learning.trial import Trial, TrialResults, run_trials
from wirewren.daemon.scorer.ensembles import with_shipped_ensembles
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import RECORD
from wirewren.feature_extraction.schema.absence import fields_of
from wirewren.models.classes import TrafficClass
from wirewren.models.model import Model
from wirewren.models.relearning import Addition, attack_recall, relearn, strictest_threshold

FEWEST_CONNECTIONS = 100
_THRESHOLDS = 5  # tried, from the model's own to the strictest that is safe
_NOT_ADAPTABLE = (
    "this model was not trained on the extractor's own records, so it cannot be adapted; "
    "leave out --model to start from the shipped one"
)

# Weights, as shares of all that the model has learned from.
_SITE_SHARE, _CONFIRMED_SHARE, _MARKED_TRUE_SHARE = 0.2, 0.1, 0.01


@dataclass(frozen=True)
class Request:
    alerts_per_day: float
    marks: Sequence[Stored] = ()
    normal_ids: Collection[str] = ()  # episodes that the user confirms as normal
    all_normal: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Adaptation:
    model: Model
    ensemble: str  # the one that judges most of the period; the others stay as they were
    before: TrialResults
    after: Trial
    suspects: list[Alert]  # left out
    confirmed: list[Alert]
    recall_before: float  # on the attacks that the model was trained on
    recall_after: float


def adapt(
    model: Model, period: Period, request: Request, progress: Callable[[str, float], None]
) -> Adaptation:
    def read(judging: Model, work: str, start: float) -> Iterator[Sighting]:
        return period.judged(judging, lambda done: progress(work, start + done / 4))

    if not (model.sensor or model.flows):
        raise InputError(_NOT_ADAPTABLE)
    model = with_shipped_ensembles(model)
    before = run_trials(model, [-math.inf], read(model, "judging", 0.0))
    name = "flows" if before.judged["flows"] > before.judged["sensor"] else "sensor"
    judge = model.judges[name]
    before.by_threshold[0].threshold = judge.ensemble.threshold
    if (memory := judge.memory) is None:
        raise InputError(_NOT_ADAPTABLE)
    connections = period.source.connections
    if connections < FEWEST_CONNECTIONS:
        raise InputError(
            f"only {connections} connections to learn from; "
            f"give at least {FEWEST_CONNECTIONS}, and better a day's traffic"
        )
    suspects, confirmed = _sort_out(before.by_threshold[0].alerts, request)
    samples = sample_normal(suspects, confirmed, read(model, "sampling", 0.25), request.seed, name)

    additions = list(_additions(samples, _usable(request.marks, judge.features.names)))
    adapted = relearn(
        judge, memory, additions, request.seed, lambda work, done: progress(work, 0.5 + done / 4)
    )
    lowest, highest = adapted.ensemble.threshold, strictest_threshold(adapted, memory)
    thresholds = np.linspace(lowest, highest, _THRESHOLDS).tolist()
    learned = model.with_judges({name: adapted})
    trials = run_trials(learned, thresholds, read(learned, "checking", 0.75), name)
    after = _within_budget(trials, request.alerts_per_day)

    adapted = replace(adapted, ensemble=replace(adapted.ensemble, threshold=after.threshold))
    note = f"learned from {connections:,} connections of one site"
    learned = replace(model.with_judges({name: adapted}), sources=(*model.sources, note))
    recalls = attack_recall(judge, memory), attack_recall(adapted, memory)
    return Adaptation(learned, name, before, after, suspects, confirmed, *recalls)


def _sort_out(alerts: list[Alert], request: Request) -> tuple[list[Alert], list[Alert]]:
    """Split episodes into suspects and confirmed. A mark also covers later ones like it."""
    if unknown := set(request.normal_ids) - {alert.id for alert in alerts}:
        raise InputError(f"--normal {min(unknown)}: this traffic has no such episode")

    def likeness(alert: Alert) -> tuple[Subject, int]:
        return Subject.of(alert), alert.signature_id

    marks = {likeness(stored.alert): stored.is_attack for stored in request.marks}
    own_marks = {stored.alert.id: stored.is_attack for stored in request.marks}
    suspects: list[Alert] = []
    confirmed: list[Alert] = []
    for alert in alerts:
        is_attack = own_marks.get(alert.id, marks.get(likeness(alert), not request.all_normal))
        (suspects if is_attack and alert.id not in request.normal_ids else confirmed).append(alert)
    return suspects, confirmed


def _usable(marks: Sequence[Stored], features: Sequence[str]) -> list[Stored]:
    """An alert's samples may lack what this model reads, if another model raised it."""
    return [mark for mark in marks if fields_of(mark.alert.samples).issuperset(features)]


def _additions(samples: Samples, marks: Sequence[Stored]) -> Iterator[Addition]:
    false_alarms = [stored.alert.samples for stored in marks if not stored.is_attack]
    confirmed = np.concatenate([samples.confirmed, *false_alarms], dtype=RECORD)
    yield Addition(samples.ordinary, TrafficClass.normal, _SITE_SHARE)
    yield Addition(confirmed, TrafficClass.normal, _CONFIRMED_SHARE)
    for kind in TrafficClass:
        attacks = [
            stored.alert.samples
            for stored in marks
            if stored.is_attack and stored.alert.kdd_class == kind.name
        ]
        if attacks:
            yield Addition(np.concatenate(attacks, dtype=RECORD), kind, _MARKED_TRUE_SHARE)


def _within_budget(trials: TrialResults, alerts_per_day: float) -> Trial:
    """Take the lowest threshold that meets the budget.

    Episodes that even the strictest threshold lets through are taken for attacks, and don't count:
    otherwise a scan in the period would blunt the model for nothing.
    """
    allowed = trials.by_threshold[-1].episodes + alerts_per_day * trials.days
    return next(trial for trial in trials.by_threshold if trial.episodes <= allowed)
