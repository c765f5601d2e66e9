"""Which of a correlator's tables a snapshot holds, under what names, and which of their rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection import logins
from wirewren.daemon.detection.episodes import table as episodes
from wirewren.daemon.detection.episodes.correlator import Correlator
from wirewren.daemon.detection.profiles import table as profiles
from wirewren.daemon.scorer.rows import Rows, filled_rows

_REBUILT = {"cells", "secret", "key", "kinds", "timers", "arrivals", "habits"}
_REBUILT_OF_PROFILES = {"cells", "secret", "key", "settings", "copies", "words"}


class StoredPart(NamedTuple):
    """Tables that are loaded together or not at all.

    They make sense only to a release that has the same `layout`, and none but these `counts`.
    """

    name: str
    tables: dict[str, NDArray[Any]]
    layout: tuple[object, ...] = ()
    counts: tuple[str, ...] = ()


def parts_of(correlator: Correlator) -> Iterator[StoredPart]:
    for name in "table", "logins", "schedule":
        yield StoredPart(name, dict(_members(getattr(correlator, name), f"{name}.", _REBUILT)))
    habits = dict(_members(correlator.profiler.habits, "habits.", set()))
    for name, table in {**habits, "table.habits": correlator.table.habits}.items():
        yield StoredPart(
            name, {name: table}, (len(table),)
        )  # a row's place depends on their number
    for view in (view for kind in correlator.kinds.values() for view in kind.views):
        name, own = f"profiles.{view.name}", correlator.profiler.tables[view.name]
        tables = dict(_members(own, f"{name}.", _REBUILT_OF_PROFILES))
        tables[f"{name}.counts"] = correlator.profiler.counts[view.name]
        layout = (len(own.heads), len(own.waiting), *(topic.name for topic in view.topics))
        yield StoredPart(name, tables, layout, view.counts.names or ())


def rows_in_use(correlator: Correlator) -> dict[str, Rows]:
    """Of the tables that are not listed, every row is in use that is not all zero."""
    table, slots = correlator.table, correlator.slots
    with_findings = slots[table.episodes["findings"][slots] > 0]
    rows = {
        "table.episodes": slots,
        "table.samples": with_findings,
        "table.suspicions": with_findings,
        "table.spare": np.arange(table.state["spare"]),
        "table.bitmaps.words": np.flatnonzero(table.bitmaps.taken),
    }
    for name, own in correlator.profiler.tables.items():
        heads = filled_rows(own.heads)
        is_running = np.ones(own.state["timers_made"], bool)
        is_running[own.spare[: own.state["spare"]]] = False
        running, spare = np.flatnonzero(is_running), np.arange(own.state["spare"])
        members = dict.fromkeys(("waiting", "samples", "sightings"), running)
        members |= {"heads": heads, "counts": heads, "spare": spare}
        rows |= {f"profiles.{name}.{member}": each for member, each in members.items()}
    return rows


def reindex(correlator: Correlator) -> None:
    """Rebuild what is not stored."""
    episodes.reindex(correlator.table, True)
    logins.reindex(correlator.logins)
    for table in correlator.profiler.tables.values():
        profiles.reindex(table)


def _members(group: Any, prefix: str, left_out: set[str]) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, member in group._asdict().items():
        if name in left_out:
            continue
        if isinstance(member, tuple):
            yield from _members(member, f"{prefix}{name}.", left_out)
        else:
            is_row = isinstance(member, np.void)  # a view of an array's only element
            yield prefix + name, member.base if is_row else member
