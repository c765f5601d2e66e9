"""Episodes from a checkpoint of version 1, which knew only the model's classes and no kinds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection import logins
from wirewren.daemon.detection.episodes import table as layout
from wirewren.daemon.detection.episodes.correlator import Correlator, episode_id
from wirewren.daemon.detection.episodes.table import CREDITS, GROUP, KIND, LATEST, SAMPLES, Stage
from wirewren.daemon.detection.finder import find_all
from wirewren.daemon.detection.kinds import guessing
from wirewren.feature_extraction.schema import RECORD, Records, Row
from wirewren.models.classes import TrafficClass

_WON = 5  # the place of the sample that logged in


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
        _assign_kind(correlator, episode, was, own, finding)
        if was["won"]:
            table.samples[slot, 0] = own[_WON]
        elif was["refused_logins"] or was["longest_refusal"]:
            _remember_refusals(correlator, was, own[LATEST])

    credits = stored["credits"]
    table.credits.fill(0)
    pools, rows = table.credits.reshape(-1, CREDITS), (credits["connection"] >> 8) % CREDITS
    for name in credits.dtype.names or ():
        pools[name][:, rows] = credits[name]
    pools["touched"][:, rows] = now
    layout.reindex(table, False)


def _strongest_findings(old: Records, samples: Records) -> list[Row]:
    """Ask today's kinds what each episode's samples show, given the class that they had."""
    records = np.ascontiguousarray(samples[:, :SAMPLES]).ravel()
    is_used = records["sensor_time"] > 0
    findings = evidence_if(records, np.repeat(old["key"][:, KIND], SAMPLES) * is_used)
    findings = findings[findings["signature"] != guessing.LOGIN]  # `won` tells that
    strongest: list[Row] = [None] * len(old)
    for finding in findings[np.lexsort((findings["weight"], findings["is_success"]))]:
        strongest[finding["record"] // SAMPLES] = finding
    return strongest


def _assign_kind(
    correlator: Correlator, episode: Row, was: Row, samples: Records, finding: Row
) -> None:
    """Each class became the kind of the same number, but r2l and u2r may also be others."""
    key, attacker = episode["key"], samples[0]["src_ip"]
    is_guessing = was["won"] or was["refused_logins"] > 2
    is_intrusion = key[KIND] in (TrafficClass.r2l, TrafficClass.u2r)
    if is_intrusion and finding is not None and not is_guessing:
        key[KIND] = finding["kind"]
    if finding is not None and finding["kind"] == key[KIND]:
        episode["signature"], episode["majority"] = finding["signature"], was["evidence"]
    episode["pool"] = 2 * key[KIND] - correlator.site.is_home(attacker)
    if was["won"]:
        _make_a_success(episode, guessing.LOGIN, samples[_WON])
    elif episode["signature"] and finding["is_success"] and was["stage"] == Stage.alerted:
        _make_a_success(episode, finding["signature"], samples[finding["record"] % SAMPLES])


def _make_a_success(episode: Row, signature: int, record: Row) -> None:
    episode["pool"], episode["signature"] = layout.SUCCESSES, signature
    episode["key"][GROUP] = int(signature) << 16 | int(record["dest_port"])
    episode["key"][GROUP + 1 :] = record["dest_ip"].view(np.int64)


def _remember_refusals(correlator: Correlator, was: Row, latest: Row) -> None:
    """They were counted by source alone. The latest service is given an even share of them."""
    services = max(int(was["victims"]["count"]) * int(was["ports"]["count"]), 1)
    guesses = was["refused_logins"] or guessing.GUESSES_PER_SSH_CONNECTION * was["connections"]
    record, home = np.array([latest], RECORD), correlator.site.home_ranges
    slot = logins.add_refusals(correlator.logins, record, home, float(guesses / services))
    entry = correlator.logins.entries[slot]
    entry["since"], entry["longest_reply"] = was["start_time"], min(was["longest_refusal"], 1 << 30)
    entry["connections"] = was["connections"] // services
    entry["refusals"] = was["refused_logins"] // services
