"""The second reading of a period: choosing what each judge is to be taught."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wirewren.daemon.alerts.store import Stored
from wirewren.daemon.detection.kinds import KINDS, VIEWS
from wirewren.daemon.detection.profiler import Judging
from wirewren.daemon.detection.profiles.suspicion import suspicions_of
from wirewren.daemon.detection.profiles.view import Columns, Readings, View
from wirewren.daemon.detection.site import within
from wirewren.daemon.learning.marks import Rulings
from wirewren.daemon.learning.period import JudgedStream
from wirewren.daemon.learning.reservoir import Reservoir
from wirewren.daemon.learning.subjects import Keys, Parties, cases_of, cases_of_records, have_signs
from wirewren.daemon.learning.survey import Survey, are_evidence, are_flagged, would_be_flagged
from wirewren.daemon.learning.trial import Episode, Observer
from wirewren.feature_extraction.schema import RECORD, Records
from wirewren.models.classes import TrafficClass
from wirewren.models.ensemble.scoring import Verdicts
from wirewren.models.numeric.arrays import Flags, Integers

ENSEMBLES = ("sensor", "flows")  # those that judge single connections
_MOST_READINGS, _READINGS_EACH = 1500, 16  # of one view and sort; of one subject or episode
_MOST_RECORDS, _RECORDS_EACH = 6000, 500
_OF_RECORDS = {kind.name for kind in KINDS if not kind.views}  # single connections raise these
_KDD_ATTACKS = [each for each in TrafficClass if each != TrafficClass.normal]
_ATTACK = 1  # the class, for a judge of profiles


class Lesson(NamedTuple):
    """What one judge is to be taught: readings' features by name, or records."""

    ordinary: Reservoir
    confirmed: Reservoir
    attacks: dict[int, Reservoir]  # by class
    # These are never taught. They show what training has changed.
    close_calls: Reservoir  # the readings that came nearest to an alert
    suspected: Reservoir  # the clearest of each unconfirmed episode

    @classmethod
    def of(cls, dtype: np.dtype[Any], classes: Iterable[int], *limits: int) -> Lesson:
        attacks = {each: Reservoir(dtype, *limits) for each in classes}
        ordinary, confirmed, close_calls, suspected = (Reservoir(dtype, *limits) for _ in range(4))
        return cls(ordinary, confirmed, attacks, close_calls, suspected)

    @property
    def has_marks(self) -> bool:
        return any(len(each.rows) for each in (self.confirmed, *self.attacks.values()))


class _Spans:
    """When some episodes were open, by a key that their readings or records have too."""

    def __init__(self, episodes: Iterable[Episode]) -> None:
        self._spans = defaultdict(list)
        for each in episodes:
            self._spans[each.stream, each.case].append((each.opened, each.latest))

    def cover(self, stream: JudgedStream, keys: Keys, times: Integers) -> Flags:
        covered = (
            any(first <= time <= last for first, last in self._spans.get((stream.number, key), ()))
            for key, time in zip(keys.tolist(), times.tolist(), strict=True)
        )
        return np.fromiter(covered, bool, len(keys))


class Sampler(Observer):
    """What was flagged is taught only as the analyst has ruled, and the rest only if clear."""

    def __init__(
        self, survey: Survey, rulings: Rulings, marks: Sequence[Stored], seed: int
    ) -> None:
        self._survey = survey
        self._confirmed, self._attacks = _Spans(rulings.confirmed), _Spans(rulings.attacks)
        self._suspects = _Spans(rulings.suspects)
        self.views = {
            name: Lesson.of(_dtype_of(view), [_ATTACK], _MOST_READINGS, _READINGS_EACH, seed)
            for name, (_, view) in VIEWS.items()
        }
        self.ensembles = {
            name: Lesson.of(RECORD, _KDD_ATTACKS, _MOST_RECORDS, _RECORDS_EACH, seed)
            for name in ENSEMBLES
        }
        for mark in marks:
            self._take_samples_of(mark)
        self._needs_records = any(have_signs(mark.alert.samples).any() for mark in marks) or any(
            not each.view for each in rulings.confirmed
        )

    def judging(self, stream: JudgedStream, judge: Judging) -> Judging:
        def sample(view: View, readings: Readings, columns: Columns) -> Verdicts:
            kind, verdicts = VIEWS[view.name][0], judge(view, readings, columns)
            described = suspicions_of(view, readings, columns, verdicts, kind.is_about_victim)
            lesson, cases = self.views[view.name], cases_of(kind, described, readings.samples)
            rows = np.zeros_like(lesson.ordinary.rows, shape=len(described))
            for feature in view.features:
                rows[feature.name] = columns[feature.name]
            parties = Parties.of_readings(kind, described, readings.samples)
            is_quiet = ~self._survey.suspects.have_a_part_in(parties) & described["from_home"]
            lesson.close_calls.offer(rows[is_quiet], cases[is_quiet], -verdicts["score"][is_quiet])
            is_clear = is_quiet & ~self._survey.has_doubts(kind, described)
            lesson.ordinary.offer(rows[is_clear], cases[is_clear])

            is_flagged = would_be_flagged(self._survey.model, view, verdicts)
            is_flagged &= ~self._survey.extremes.holds(cases)  # teaching these would only do harm
            rows, cases, times = rows[is_flagged], cases[is_flagged], described["time"][is_flagged]
            ruled = (self._confirmed, lesson.confirmed), (self._attacks, lesson.attacks[_ATTACK])
            for spans, reservoir in ruled:
                chosen = spans.cover(stream, cases, times)
                reservoir.offer(rows[chosen], cases[chosen])
            chosen, scores = (
                self._suspects.cover(stream, cases, times),
                verdicts["score"][is_flagged],
            )
            lesson.suspected.offer(rows[chosen], cases[chosen], -scores[chosen])
            return verdicts

        return sample

    def see(self, stream: JudgedStream, records: Records, verdicts: Verdicts) -> None:
        if not self._needs_records:
            return
        cases, times = cases_of_records(records), records["sensor_time"]
        is_clear = ~self._survey.suspects.have_a_part_in(Parties.of_records(records))
        is_clear &= np.any(
            [within(records["src_ip"], n) for n in stream.site.home_networks], axis=0
        )
        is_clear &= ~are_flagged(verdicts)
        is_confirmed = are_evidence(self._survey.model, records, verdicts)
        evidence = stream, cases[is_confirmed], times[is_confirmed]
        is_confirmed[is_confirmed] = self._confirmed.cover(*evidence) & ~self._suspects.cover(
            *evidence
        )
        for name, lesson in self.ensembles.items():
            for reservoir, chosen in (lesson.ordinary, is_clear), (lesson.confirmed, is_confirmed):
                own = chosen & verdicts[name]
                reservoir.offer(records[own], cases[own])

    def _take_samples_of(self, mark: Stored) -> None:
        """A stored alert has some of its records, so these are taught even from another period."""
        alert = mark.alert
        if alert.kind not in _OF_RECORDS or alert.kdd_class == TrafficClass.normal.name:
            return
        samples = alert.samples[have_signs(alert.samples)]
        verdicts = self._survey.model.score(samples)
        for name, lesson in self.ensembles.items():
            own, attacks = samples[verdicts[name]], lesson.attacks[TrafficClass[alert.kdd_class]]
            (attacks if mark.is_attack else lesson.confirmed).offer(own, cases_of_records(own))


def _dtype_of(view: View) -> np.dtype[Any]:
    return np.dtype([(feature.name, "f4") for feature in view.features])
