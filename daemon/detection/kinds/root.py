"""A root shell."""

from __future__ import annotations

from wirewren.daemon.detection import facts
from wirewren.daemon.detection.findings import Findings, Observations, add_success, is_flagged
from wirewren.feature_extraction.jit import kernel
from wirewren.feature_extraction.schema import Row

SHELL, BARE_SHELL = 1990031, 1990032
_BY_SU = 2  # who gave `su` the password has not broken in


@kernel()
def find(seen: Observations, findings: Findings) -> None:
    for number in range(len(seen.records)):
        record: Row = seen.records[number]
        verdict: Row = seen.verdicts[number]
        is_known_attack = is_flagged(verdict) and not verdict.novelty_only
        is_unearned = record.root_shell and is_known_attack and record.su_attempted != _BY_SU
        if is_unearned or facts.shows_a_root_shell(record):
            add_success(findings, number, SHELL)
        elif facts.shows_a_bare_shell(record):
            add_success(findings, number, BARE_SHELL)
