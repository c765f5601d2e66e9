"""A finding: what one record says about one kind of attack. An episode alerts at a weight of 1.

A finding without weight is *context*: it looks like a part of an attack. It proves nothing, and
makes the totals true. A profile that is judged an attack becomes a finding with the full weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wirewren.daemon.detection.logins import Logins
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.intrinsics import signed, zero
from wirewren.feature_extraction.schema import Records, Row
from wirewren.models.classes import TrafficClass

MOST_PER_RECORD = 2  # findings of one kind
_NOVELTY_DISCOUNT = 0.25  # for a record that is only unlike normal traffic

FINDING = np.dtype(
    [
        ("record", "i8"),  # its place in the batch
        ("weight", "f4"),
        ("suspicion", "i4"),  # its place among the batch's, plus one, if it comes from a profile
        ("signature", "i4"),  # 0 for the first of the kind's
        ("kind", "u1"),  # its number; the correlator fills it in
        ("group", "u1"),  # a subject has an episode for each
        ("is_success", "?"),  # the attack worked
        ("is_grave", "?"),  # never mere noise, wherever it comes from
        ("may_be_an_answer", "?"),  # by the victim of another attack
        ("is_doubtful", "?"),  # context only if the episode has its attacker, victim and port
        ("needs_an_alert", "?"),  # a success only if its attacker has an episode of the kind
        # What led up to it, where the record alone does not tell that.
        ("since", "i8"),
        ("earlier_connections", "i4"),
        ("earlier_packets", "i4"),
        ("earlier_refusals", "i4"),
    ],
    align=True,
)


class Taught(NamedTuple):
    """Which ensembles of single connections are the user's own."""

    sensor: bool = False
    flows: bool = False


class Observations(NamedTuple):
    """What a kind is given to look at."""

    records: Records  # in the order of `sensor_time`; each says something new
    verdicts: Records
    sightings: Records
    logins: Logins
    taught: Taught = Taught()


class Findings(NamedTuple):
    rows: Records
    cursor: Row  # `count`


def new_findings(capacity: int) -> Findings:
    return Findings(np.empty(capacity, FINDING), np.zeros(1, [("count", "i8")])[0])


@step(forceinline=True)
def add_context(findings: Findings, record: int) -> Row:
    """Append a finding without weight, and return it to be filled in."""
    finding: Row = findings.rows[signed(findings.cursor.count)]
    findings.cursor.count += 1
    zero(finding)
    finding.record = record
    return finding


@step(forceinline=True)
def add_success(findings: Findings, record: int, signature: int) -> Row:
    """Append a fact that needs no detector, and that none can veto."""
    finding = add_context(findings, record)
    finding.signature, finding.is_success = signature, True
    finding.weight = 1.0
    return finding


@step(forceinline=True)
def share_of(verdict: Row) -> float:
    """Return how much of its weight a flagged record has."""
    return _NOVELTY_DISCOUNT if verdict.novelty_only else 1.0


@step(forceinline=True)
def is_flagged(verdict: Row) -> bool:
    return bool(verdict["class"] != TrafficClass.normal)
