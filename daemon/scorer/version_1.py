"""Episodes from a checkpoint of version 1, which knew only the model's classes and no kinds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection import facts, logins
from wirewren.daemon.detection.ends import ends_of_all
from wirewren.daemon.detection.episodes import table as layout
from wirewren.daemon.detection.episodes.correlator import Correlator, episode_id
from wirewren.daemon.detection.episodes.table import CREDITS, GROUP, KIND, LATEST, SAMPLES, Stage
from wirewren.daemon.detection.finder import find_all
from wirewren.daemon.detection.findings import Observations
from wirewren.daemon.detection.habits.sightings import SIGHTING
from wirewren.daemon.detection.kinds import KINDS, break_in, flood
from wirewren.daemon.detection.profiles.view import About
from wirewren.feature_extraction.schema import RECORD, Opening, Records, Row
from wirewren.models.classes import TrafficClass
from wirewren.models.ensemble.scoring import VERDICT

_FIRST_SAMPLES, _WON = 3, 5  # the surest sample follows the first ones; `_WON` logged in


def upgrade(
    correlator: Correlator, stored: Mapping[str, NDArray[Any]], samples: Records, now: int
) -> None:
    """Fill in what is new, once the fields that both versions have are loaded.

    `stored` has the old arrays, and `samples` each old episode's, as today's records.
    """
    table, slots, old = correlator.table, stored["episodes.rows"], stored["episodes"]
    correlator.schedule.clock["now"] = now
    made = table.state["made"] = slots.max(initial=-1) + 1
    spare = np.setdiff1d(np.arange(made), slots)
    table.spare[: len(spare)], table.state["spare"] = spare, len(spare)

    strongest = _strongest_findings(old, samples)
    for slot, was, own, finding in zip(slots, old, samples, strongest, strict=True):
        episode = table.episodes[slot]
        episode["id"] = episode_id(was["key"], own[0]) if was["reports"] else 0
        episode["findings"], episode["due"] = was["verdicts"], now + 1
        episode["has_grown"] = was["connections"] > was["reported_connections"]
        _assign_kind(episode, was, own, finding)
        _add_subject(correlator, episode, own)
        episode["pool"] = layout.pool_of(episode["key"][KIND], bool(episode["from_home"]))
        if was["won"]:
            _make_a_success(episode, break_in.LOGIN, own[_WON])
            table.samples[slot, 0] = own[_WON]
        elif finding is not None and finding["is_success"] and was["stage"] == Stage.alerted:
            _make_a_success(episode, finding["signature"], own[finding["record"] % SAMPLES])
        elif was["stage"] == Stage.gathering and correlator.kinds[episode["key"][KIND]].views:
            _make_context(episode)
        if not was["won"] and (was["refused_logins"] or was["longest_refusal"]):
            _remember_refusals(correlator, was, own[LATEST], bool(episode["from_home"]))

    credits = stored["credits"]
    table.credits[stored["credits.rows"]] = 0
    pools, rows = table.credits.reshape(-1, CREDITS), (credits["connection"] >> 8) % CREDITS
    for name in credits.dtype.names or ():
        pools[name][:, rows] = credits[name]
    pools["touched"][:, rows] = now
    layout.reindex(table, False)


def add_subjects(correlator: Correlator) -> None:
    """That is all that the episodes of version 2 lack."""
    table = correlator.table
    for slot in correlator.slots:
        _add_subject(correlator, table.episodes[slot], table.samples[slot])


def _strongest_findings(old: Records, samples: Records) -> list[Row]:
    """Ask the kinds that single records show what is in the samples of each intrusion."""
    records = np.ascontiguousarray(samples[:, :SAMPLES]).ravel()
    verdicts = np.zeros(len(records), VERDICT)
    verdicts["class"] = np.repeat(old["key"][:, KIND], SAMPLES) * (records["sensor_time"] > 0)
    seen = Observations(records, verdicts, np.zeros(len(records), SIGHTING), logins.new_logins(8))
    findings = find_all([kind for kind in KINDS if not kind.views], seen)
    findings = findings[findings["weight"] > 0]
    is_intrusion = np.isin(old["key"][:, KIND], (TrafficClass.r2l, TrafficClass.u2r))
    may_be_one = is_intrusion & (old["won"] == 0) & (old["refused_logins"] <= 2)
    strongest: list[Row] = [None] * len(old)
    for finding in findings[np.lexsort((findings["weight"], findings["is_success"]))]:
        if may_be_one[number := finding["record"] // SAMPLES]:
            strongest[number] = finding
    return strongest


def _assign_kind(episode: Row, was: Row, samples: Records, finding: Row) -> None:
    """Each class became the kind of the same number, but r2l and u2r may also be others."""
    episode["majority"] = was["evidence"]
    if finding is not None:
        episode["key"][KIND], episode["signature"] = finding["kind"], finding["signature"]
    elif was["key"][KIND] == TrafficClass.dos:
        latest = samples[LATEST]
        is_connected = latest["opening"] == Opening.syn and not latest["failed"]
        usual = flood.EXHAUSTION if is_connected else flood.FLOOD
        episode["signature"] = flood.CRAFTED if facts.is_crafted(latest) else usual


def _add_subject(correlator: Correlator, episode: Row, samples: Records) -> None:
    kind, site = correlator.kinds[episode["key"][KIND]], correlator.site
    ends = ends_of_all(samples[:1], kind.is_about_victim)
    episode["from_home"], episode["to_home"] = map(site.is_home, (*ends.attacker, *ends.victim))
    episode["about"] = About.victim if kind.is_about_victim else About.attacker
    episode["touched"], findings = episode["latest"], episode["findings"]
    episode["sample_count"] = findings if findings < _FIRST_SAMPLES else LATEST


def _make_a_success(episode: Row, signature: int, record: Row) -> None:
    episode["pool"], episode["signature"] = layout.SUCCESSES, signature
    episode["key"][GROUP] = int(signature) << 16 | int(record["dest_port"])
    episode["key"][GROUP + 1 :] = record["dest_ip"].view(np.int64)


def _make_context(episode: Row) -> None:
    """Profiles now decide on its kind, so only its totals carry on."""
    for name in "evidence findings verdicts agreed only_novel signature majority".split():
        episode[name] = 0
    episode["sample_count"] = 0


def _remember_refusals(correlator: Correlator, was: Row, latest: Row, is_local: bool) -> None:
    """They were counted by source alone. The latest service is given an even share of them."""
    services = max(int(was["victims"]["count"]) * int(was["ports"]["count"]), 1)
    guesses = was["refused_logins"] or was["connections"]  # SSH's were not seen
    record = np.array([latest], RECORD)
    slot = logins.add_refusals(correlator.logins, record, is_local, float(guesses / services))
    entry = correlator.logins.entries[slot]
    entry["since"], entry["longest_reply"] = was["start_time"], min(was["longest_refusal"], 1 << 30)
    entry["connections"] = was["connections"] // services
    entry["refusals"] = was["refused_logins"] // services
