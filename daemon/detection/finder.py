"""Asks every kind what it finds in a batch, and puts that in order with what the profiles show."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from wirewren.daemon.detection.findings import FINDING, MOST_PER_RECORD, Observations, new_findings
from wirewren.daemon.detection.kinds.declaration import AlertKind
from wirewren.daemon.detection.profiler import Suspects
from wirewren.daemon.detection.profiles.table import TIMED
from wirewren.feature_extraction.schema import Records


def find_all(kinds: Collection[AlertKind], seen: Observations) -> Records:
    """Return the findings in the order of their records."""
    finders = [(kind.number, kind.find) for kind in kinds if kind.find and len(seen.records)]
    findings = new_findings(MOST_PER_RECORD * len(seen.records) * len(finders))
    start = used = 0
    for number, find in finders:
        find(seen, findings)
        end = int(findings.cursor["count"])
        findings.rows["kind"][start:end] = number
        start, used = end, used + (end > start)
    rows = findings.rows[:start]
    return rows.take(np.argsort(rows["record"], kind="stable")) if used > 1 else rows


def with_suspects(findings: Records, suspects: Suspects, records: Records) -> Records:
    """A suspicion follows its record's findings or, if a timer read it, all earlier ones."""
    suspicions = suspects.suspicions
    if not len(suspicions):
        return findings
    order = np.lexsort((suspicions["place"], suspicions["time"]))
    times, places = suspicions["time"][order], suspicions["place"][order]
    added = np.zeros(len(order), FINDING)
    earlier = np.searchsorted(records["sensor_time"], times) - 1
    added["record"] = np.where(places == TIMED, earlier, places)
    added["suspicion"], added["kind"], added["weight"] = order + 1, suspects.kinds[order], 1.0
    added["signature"] = suspicions["signature"][order]
    merged = np.concatenate([findings, added], dtype=FINDING)
    return merged.take(np.argsort(merged["record"], kind="stable"))
