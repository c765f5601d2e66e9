"""A root shell."""

from __future__ import annotations

from wirewren.daemon.detection import facts
from wirewren.daemon.detection.findings import Findings, Observations, add_success
from wirewren.feature_extraction.jit import kernel
from wirewren.feature_extraction.schema import Row

SHELL, BARE_SHELL = 1990031, 1990032


@kernel()
def find(seen: Observations, findings: Findings) -> None:
    for number in range(len(seen.records)):
        record: Row = seen.records[number]
        if facts.shows_a_root_shell(record):
            add_success(findings, number, SHELL)
        elif facts.shows_a_bare_shell(record):
            add_success(findings, number, BARE_SHELL)
