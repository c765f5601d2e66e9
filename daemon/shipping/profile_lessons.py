"""Readings of profiles to train on. Each is labelled by the scenario that its subject was in."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection.admission import admitted
from wirewren.daemon.detection.ends import ends_of_all
from wirewren.daemon.detection.episodes.correlator import Correlator
from wirewren.daemon.detection.kinds import VIEWS
from wirewren.daemon.detection.profiles.view import About, Columns, Readings, View
from wirewren.daemon.detection.site import within
from wirewren.daemon.shipping.exhibits import ORDINARY, UNKNOWN, Exhibit
from wirewren.daemon.shipping.recordings import Truth
from wirewren.feature_extraction.schema import Records
from wirewren.models.ensemble.scoring import VERDICT, Verdicts
from wirewren.models.numeric.arrays import Floats, Matrix
from wirewren.models.numeric.features import FeatureSet

FEATURES = {name: FeatureSet.declaring(view.features) for name, (_, view) in VIEWS.items()}
# Attacks of these kinds teach a view what it is not. Any other may well show in it too.
_MISTAKEN_FOR = {
    "scan": ("flood",),
    "paths": ("guessing", "flood"),
    "flood": ("scan", "guessing", "tunnel", "dga"),
    "beacon": ("guessing", "scan", "flood"),
    "icmp_tunnel": ("flood", "scan"),
    "dga": ("tunnel",),
}
# What a view cannot tell from the other class teaches it nothing. An old password that the sensor
# cannot compare looks like guessing, and one stream from inside looks like any video. Without
# its name, a beacon to a named peer looks like any polling.
_UNTELLABLE = {
    "guessing": re.compile(r"(stale|renewed)-(smb|ssh|mysql|postgres|pop3s|https).*|stale.* as .*"),
    "beacon": re.compile(r"(dns_beacon|beacon.*(name|named|proxy|addresses)) as logged"),
    "flood": re.compile(r"single_flow_flood.* inside"),
}
_ATTACK = 0


class ProfileLesson(NamedTuple):
    """One exhibit's readings of one view, all of an attack or all ordinary."""

    view: str
    is_attack: bool
    rows: Matrix
    sizes: Floats
    profiles: NDArray[np.int64]  # which rows are of the same subject
    publisher: str
    group: str


def profile_lessons(exhibit: Exhibit) -> Iterator[ProfileLesson]:
    for name, (rows, heads, samples, sightings) in _readings_in(exhibit).items():
        labels = _labels(name, exhibit, heads, samples)
        if exhibit.is_exposed and name != "flood":
            labels[(labels == ORDINARY) & ~sightings["from_home"]] = UNKNOWN
        circumstances = f"{exhibit.group}{' as logged' * bool(samples['made_from'].any())}"
        circumstances += " inside" * (name == "flood" and bool(sightings["from_home"].all()))
        if name in _UNTELLABLE and _UNTELLABLE[name].fullmatch(circumstances):
            continue
        for label in _ATTACK, ORDINARY:
            if (chosen := labels == label).any():
                own = rows[chosen], heads["size"][chosen].astype(float), heads["key"][chosen, 0]
                yield ProfileLesson(name, label == _ATTACK, *own, exhibit.publisher, exhibit.group)


def _readings_in(exhibit: Exhibit) -> dict[str, list[Records]]:
    taken = defaultdict(list)

    def note(view: View, readings: Readings, columns: Columns) -> Verdicts:
        copies = (part.copy() for part in (readings.heads, readings.samples, readings.sightings))
        taken[view.name].append((FEATURES[view.name].rows_of(columns), *copies))
        return np.zeros(len(readings.heads), VERDICT)

    correlator, records = Correlator(exhibit.site, note), admitted(exhibit.records, exhibit.site)
    list(correlator.feed(records, np.zeros(len(records), VERDICT)))
    list(correlator.finish())
    return {
        name: [np.concatenate(each, dtype=each[0].dtype) for each in zip(*parts, strict=True)]
        for name, parts in taken.items()
    }


def _labels(name: str, exhibit: Exhibit, heads: Records, samples: Records) -> NDArray[np.intp]:
    owners, profiles = exhibit.owners(samples), heads["key"][:, 0]
    labels = np.minimum(owners, ORDINARY)
    for place, truth in enumerate(exhibit.truths):
        is_its, shows = owners == place, _shows(name, truth, exhibit.group)
        if shows or set(truth.kinds).isdisjoint(_MISTAKEN_FOR.get(name, ())):
            # A profile of the attacker's or the victim's holds the attack, whatever its sample is.
            labels[np.isin(profiles, profiles[is_its]) | _is_involved(name, truth, samples)] = (
                UNKNOWN
            )
            labels[is_its] = _ATTACK if shows else UNKNOWN
    return np.asarray(labels)


def _shows(name: str, truth: Truth, group: str) -> bool:
    if VIEWS[name][0].name not in truth.kinds:
        return False
    is_of_paths = "exploit" in truth.kinds or "path" in group
    return name not in ("scan", "paths") or (name == "paths") == is_of_paths


def _is_involved(name: str, truth: Truth, samples: Records) -> NDArray[np.bool_]:
    kind, view = VIEWS[name]
    involved = np.zeros(len(samples), bool)
    if view.topics[0].about != About.pair:
        ends = ends_of_all(samples, kind.is_about_victim)
        hosts, networks = (
            (ends.victim, truth.victims)
            if kind.is_about_victim
            else (ends.attacker, truth.attackers)
        )
        for network in networks:
            involved |= within(hosts, network)
    return involved
