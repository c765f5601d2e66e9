"""The first reading of a period: how long it is, and what in it must not be taught as ordinary."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.detection.kinds import VIEWS
from wirewren.daemon.detection.kinds.declaration import AlertKind
from wirewren.daemon.detection.profiler import Judging
from wirewren.daemon.detection.profiles.suspicion import suspicions_of
from wirewren.daemon.detection.profiles.view import About, Columns, Readings, View
from wirewren.daemon.learning.coverage import Coverage
from wirewren.daemon.learning.period import JudgedStream
from wirewren.daemon.learning.subjects import (
    KeySet,
    Parties,
    SuspectSubjects,
    cases_of,
    have_signs,
    keys_of,
)
from wirewren.daemon.learning.trial import Observer
from wirewren.daemon.scorer.ensembles import taught_in
from wirewren.feature_extraction.schema import SECOND, Records, address_halves
from wirewren.models.classes import TrafficClass
from wirewren.models.ensemble.evidence import DETECTORS
from wirewren.models.ensemble.scoring import Verdicts
from wirewren.models.model import Model
from wirewren.models.numeric.arrays import Flags

_DAY = 86_400 * SECOND


def are_flagged(verdicts: Verdicts) -> Flags:
    return np.asarray(verdicts["class"] != TrafficClass.normal)


def are_evidence(model: Model, records: Records, verdicts: Verdicts) -> Flags:
    """Say which records weigh towards an alert by their own verdicts."""
    taught = taught_in(model)
    is_own = (verdicts["sensor"] & taught.sensor) | (verdicts["flows"] & taught.flows)
    return np.asarray((have_signs(records) | is_own) & are_flagged(verdicts))


def would_be_flagged(model: Model, view: View, verdicts: Verdicts) -> Flags:
    """A threshold that an earlier `learn` raised keeps readings quiet, but does not clear them."""
    judge = (model.profiles or {}).get(view.name)
    threshold = judge.baseline.threshold if judge and judge.baseline else np.inf
    return np.asarray(are_flagged(verdicts) | (verdicts["score"] > threshold))


class Survey(Observer):
    """It goes by readings, since many a flagged one has no alert of its own.

    Its episode may be folded into a digest, be a habit by now, or be covered by another alert.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.sensors: set[str] = set()
        self.suspects, self._doubted = SuspectSubjects(), KeySet()
        self.extremes = KeySet()  # cases with a count that no model can overrule
        self._covered = Coverage()

    @property
    def days(self) -> float:
        return max(self._covered.length, SECOND) / _DAY

    def see(self, stream: JudgedStream, records: Records, verdicts: Verdicts) -> None:
        self.sensors.add(stream.sensor)
        self._covered.add(records["start_time"], records["end_time"])
        # What the allow list covers may well be an attack in form, such as the site's own scanner.
        allowed, _ = stream.site.allowed_classes(records)
        self.suspects.accuse(
            Parties.of_records(records[are_evidence(self.model, records, verdicts) | (allowed > 0)])
        )

    def judging(self, stream: JudgedStream, judge: Judging) -> Judging:
        def survey(view: View, readings: Readings, columns: Columns) -> Verdicts:
            kind, verdicts = VIEWS[view.name][0], judge(view, readings, columns)
            described = suspicions_of(view, readings, columns, verdicts, kind.is_about_victim)
            is_flagged = would_be_flagged(self.model, view, verdicts) | described["is_extreme"]
            parties = Parties.of_readings(kind, described, readings.samples)
            self.suspects.accuse(parties.subset(is_flagged))
            self.extremes.add(cases_of(kind, described, readings.samples)[described["is_extreme"]])
            # Probing from outside never ends, and nobody can vouch for the part that is not found.
            is_doubted = ~described["from_home"] | are_flagged(self.model.score(readings.samples))
            for detector in DETECTORS:
                is_doubted |= verdicts[detector] > 0
            self._doubted.add(keys_of(kind.number, described["profile"][is_doubted]))
            return verdicts

        return survey

    def accuse(self, alerts: Iterable[Alert], with_victims: bool = False) -> None:
        """`with_victims` is for break-ins, after which the victim may act for the attacker."""
        for alert in alerts:
            ends = np.array([[address_halves(end)] for end in alert.connection[:2]], np.uint64)
            about = About.victim if alert.is_about_victim else About.attacker
            self.suspects.accuse(Parties.of(ends[0], ends[1], about))
            if with_victims:
                self.suspects.accuse(Parties.of(ends[1], ends[0]))

    def has_doubts(self, kind: AlertKind, described: Records) -> Flags:
        """Say which readings are of a profile that is no suspect, but in doubt."""
        return self._doubted.holds(keys_of(kind.number, described["profile"]))
