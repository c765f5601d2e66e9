"""The steps of `learn`: survey the period, sample it, teach the judges, and check the result."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.alerts.store import Stored
from wirewren.daemon.learning.budget import stricter_models, within_budget
from wirewren.daemon.learning.changes import missing_from
from wirewren.daemon.learning.marks import sensor_of, sort_out
from wirewren.daemon.learning.period import Period
from wirewren.daemon.learning.sampling import Lesson, Sampler
from wirewren.daemon.learning.survey import Survey
from wirewren.daemon.learning.teaching import is_for_ensemble, is_for_view, taught
from wirewren.daemon.learning.trial import Episode, Observer, Trial, run_trials
from wirewren.daemon.scorer.ensembles import taught_in, with_shipped_ensembles
from wirewren.feature_extraction.errors import InputError
from wirewren.models.ensemble.classifier import Progress
from wirewren.models.model import Judge, Model

FEWEST_CONNECTIONS = 100
_STEPS = ("judging", "sampling", "training", "checking", "setting thresholds")
_NOTE = "learned from"
_MOST_NOTES = 10  # in a model's sources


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
    days: float
    before: Trial
    after: Trial
    lessons: dict[str, Lesson]  # of the judges that had something to learn, by name
    refused: list[str]  # those of them that it would have harmed, and that stay as they were
    suspects: list[Alert]  # left out
    confirmed: list[Alert]
    gained: list[Alert]
    lost: list[Alert]
    still_raised: list[Alert]  # of the confirmed


def adapt(model: Model, period: Period, request: Request, progress: Progress) -> Adaptation:
    def advancing(step: str) -> Callable[[float], None]:
        return lambda done: progress(step, (_STEPS.index(step) + done) / len(_STEPS))

    def run(step: str, *models: Model, observer: Observer | None = None) -> list[Trial]:
        return run_trials(models, period.judged(models[0], advancing(step)), observer)

    model = with_shipped_ensembles(model)
    (before,) = run("judging", model, observer=(survey := Survey(model)))
    if (connections := period.source.connections) < FEWEST_CONNECTIONS:
        raise InputError(
            f"only {connections} connections to learn from; "
            f"give at least {FEWEST_CONNECTIONS}, and better a day's traffic"
        )
    marks = [mark for mark in request.marks if sensor_of(mark.alert) in survey.sensors]
    rulings = sort_out(before.episodes, marks, request.normal_ids, request.all_normal)
    survey.accuse(_alerts(before.episodes) + [mark.alert for mark in marks if mark.is_attack])
    survey.accuse((each.alert for each in before.episodes if each.is_break_in), with_victims=True)

    run("sampling", model, observer=(sampler := Sampler(survey, rulings, marks, request.seed)))
    lessons, trained = _lessons(model, sampler), {}
    for done, (name, lesson) in enumerate(lessons.items()):
        advancing("training")(done / len(lessons))
        if judge := taught(judges_of(model)[name], lesson, request.seed):
            trained[name] = judge

    (after,) = run("checking", _learned(model, trained, connections))
    budget = math.ceil(request.alerts_per_day * survey.days)
    if after.count > budget and (stricter := stricter_models(after)):
        trials = [after, *run("setting thresholds", *stricter)]
        after = within_budget(trials, budget, rulings.attacks)

    quieted = set(map(id, missing_from(after.episodes, rulings.confirmed)))
    return Adaptation(
        after.model, survey.days, before, after, lessons,
        refused=[name for name in lessons if name not in trained],
        suspects=_alerts(rulings.suspects),
        confirmed=_alerts(rulings.confirmed),
        gained=_alerts(missing_from(before.episodes, after.episodes)),
        lost=_alerts(missing_from(after.episodes, before.episodes)),
        still_raised=[each.alert for each in rulings.confirmed if id(each) not in quieted],
    )  # fmt: skip


def judges_of(model: Model) -> dict[str, Judge]:
    """Return those that can learn, of connections and of profiles."""
    judges = model.judges | (model.profiles or {})
    return {name: judge for name, judge in judges.items() if judge.memory}


def _lessons(model: Model, sampler: Sampler) -> dict[str, Lesson]:
    judges = judges_of(model)
    views = {n: each for n, each in sampler.views.items() if n in judges and is_for_view(each)}
    return views | {
        name: lesson
        for name, lesson in sampler.ensembles.items()
        if name in judges and is_for_ensemble(judges[name], lesson)
    }


def _learned(model: Model, trained: dict[str, Judge], connections: int) -> Model:
    profiles = {name: trained.get(name, judge) for name, judge in (model.profiles or {}).items()}
    ensembles = {name: judge for name, judge in trained.items() if name not in profiles}
    notes = [each for each in model.sources if each.startswith(_NOTE)]
    notes.append(f"{_NOTE} {connections:,} connections of one site")
    sources = (*(each for each in model.sources if each not in notes), *notes[-_MOST_NOTES:])
    own = tuple(name for name, is_own in taught_in(model)._asdict().items() if is_own)
    return replace(model.with_judges(ensembles), profiles=profiles, sources=sources, taught=own)


def _alerts(episodes: Sequence[Episode]) -> list[Alert]:
    return [each.alert for each in episodes]
