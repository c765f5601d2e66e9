"""The field cases of `make_cases.py`, each held against the first words of its docstring."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import make_cases

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.detection.kinds.break_in import LOGIN
from wirewren.daemon.shipping.recordings import Recording

_WANTED = re.compile(r"No alert|No break-in alert|One (\w+) alert|A severity-1 alert for ([\d.]+):")


def written_cases(seed: int, folder: Path) -> Iterator[tuple[Recording, re.Match[str]]]:
    """Yield those that are about alerts. Each file replaces the one before."""
    for name, make in make_cases.CASES.items():
        if wanted := _WANTED.match(make.__doc__):
            capture = make_cases.Capture(f"{name} {seed}")
            suffix, content = make(capture) or (".pcap", capture.pcap())
            (path := folder / f"case{suffix}").write_bytes(content)
            yield Recording(f"{name} {seed}", path, "cases", None), wanted


def is_as_wanted(alerts: Sequence[Alert], wanted: re.Match[str]) -> bool:
    kind, victim = wanted.groups()
    if kind:
        return [alert.kind for alert in alerts] == [kind]
    if victim:
        return any(a.severity == 1 and a.connection.victim == victim for a in alerts)
    if "break-in" in wanted[0]:
        return all(alert.signature_id != LOGIN for alert in alerts)
    return [alert.severity for alert in alerts] in ([], [3])
