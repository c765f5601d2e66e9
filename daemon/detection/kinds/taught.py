"""What a user has taught an ensemble of their own, from labelled records of single connections."""

from __future__ import annotations

from wirewren.daemon.detection.findings import Findings, Observations, add_context, is_flagged
from wirewren.feature_extraction.jit import kernel
from wirewren.feature_extraction.schema import Row

CONNECTIONS = 10  # of one source and class, which make an alert


@kernel()
def find(seen: Observations, findings: Findings) -> None:
    for number in range(len(seen.records) * (seen.taught.sensor or seen.taught.flows)):
        record: Row = seen.records[number]
        verdict: Row = seen.verdicts[number]
        is_own = (verdict.sensor and seen.taught.sensor) or (verdict.flows and seen.taught.flows)
        has_a_kind = record.hot or record.root_shell
        if is_own and is_flagged(verdict) and not (verdict.novelty_only or has_a_kind):
            finding = add_context(findings, number)
            finding.group, finding.weight = verdict["class"], 1 / CONNECTIONS
