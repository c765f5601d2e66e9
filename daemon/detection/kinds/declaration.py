"""What a row in the table of kinds says."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from wirewren.daemon.detection.findings import Findings, Observations
from wirewren.daemon.detection.profiles.view import View
from wirewren.models.classes import TrafficClass


class Technique(NamedTuple):
    """From MITRE ATT&CK."""

    technique_id: str
    technique_name: str
    tactic_id: str
    tactic_name: str


class Signature(NamedTuple):
    """The fixed text of an alert, by which a SOC's own rules know it."""

    id: int
    title: str
    category: str
    severity_from_inside: int  # 1 is the worst
    severity_from_outside: int
    technique: Technique | None = None
    fact: str = ""  # the reason, where no detector is needed
    outside_form: int = 0  # the signature that stands in for it if the attacker is outside


@dataclass(frozen=True)
class AlertKind:
    """Times are in seconds of traffic time."""

    name: str  # EVE's `metadata.kind`
    number: int  # from 1. It is a part of checkpoints and of alerts' ids, so it never changes
    kdd_class: TrafficClass  # the nearest; `normal` if each finding's group is its class
    signatures: tuple[Signature, ...]
    views: tuple[View, ...] = ()  # the profiles that show it
    find: Callable[[Observations, Findings], None] | None = None  # what single records show
    is_about_victim: bool = False  # else its attacker; a success is about both, and the port
    half_life: int = 600  # of evidence that does not yet suffice
    quiet: int = 1800  # the silence that closes an episode
    reach: int = 1800  # how far from the rest of an episode context may lie, to count in the totals
    pace: int = 300  # between the updates of an episode that goes on
    explained_by: tuple[str, ...] = ()  # kinds whose alert for the same two hosts stands for it
    defers: int = 0  # how long it waits for any other alert to cover its source
    is_noise_from_outside: bool = True  # so it folds into a digest early
    provokes_answers: bool = False  # which may then look like an attack themselves

    def signature(self, wanted: int, is_inside: bool) -> Signature:
        """Return the one with this id, or else the first."""
        found = next((each for each in self.signatures if each.id == wanted), self.signatures[0])
        return (
            self.signature(found.outside_form, True)
            if found.outside_form and not is_inside
            else found
        )
