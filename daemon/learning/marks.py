"""What the analyst has said of a period's episodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.alerts.store import Stored
from wirewren.daemon.detection.kinds import VIEWS
from wirewren.daemon.detection.profiles.view import About
from wirewren.daemon.learning.trial import Episode
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import name_text

_MORE_PORTS = 4  # times as many, and an episode is no longer like the one that was marked
_OF_PAIRS = {
    kind.name
    for kind, view in VIEWS.values()
    if any(topic.about == About.pair for topic in view.topics)
}


class Rulings(NamedTuple):
    suspects: list[Episode]  # all that are not confirmed
    confirmed: list[Episode]  # as normal
    attacks: list[Episode]  # those suspects that are marked true


def sensor_of(alert: Alert) -> str:
    return alert.origin.get("host", "")


def likeness(alert: Alert) -> tuple[str, str, int, str]:
    """A host's check-ins with its vendor say nothing about those with another peer."""
    peer = ""
    if alert.kind in _OF_PAIRS:
        first = alert.samples[:1]
        domains = [name_text(r["name"])[-int(r["domain_length"]) :] for r in first]
        peer = "".join(domains) or alert.connection.victim
    return sensor_of(alert), alert.subject, alert.signature_id, peer


def sort_out(
    episodes: Sequence[Episode],
    marks: Sequence[Stored],
    normal_ids: Collection[str],
    all_normal: bool,
) -> Rulings:
    """A mark also covers the same sensor's episodes that are like it.

    While a break-in is unconfirmed, the episodes of its two hosts can be confirmed only by id.
    """
    if unknown := set(normal_ids) - {each.alert.id for each in episodes}:
        raise InputError(f"--normal {min(unknown)}: this traffic has no such episode")
    by_id = {(sensor_of(mark.alert), mark.alert.id): mark.is_attack for mark in marks}
    by_likeness = defaultdict(list)
    for mark in marks:
        by_likeness[likeness(mark.alert)].append(mark)

    def own_mark(alert: Alert) -> bool | None:
        return False if alert.id in normal_ids else by_id.get((sensor_of(alert), alert.id))

    broken_into = {
        (sensor_of(each.alert), host)
        for each in episodes
        if each.is_break_in and own_mark(each.alert) is not False
        for host in each.alert.connection[:2]
    }

    def is_attack(alert: Alert) -> bool | None:
        if (own := own_mark(alert)) is not None:
            return own
        alike = by_likeness[likeness(alert)]
        if any(mark.is_attack for mark in alike):
            return True
        if {(sensor_of(alert), alert.subject), (sensor_of(alert), alert.connection.attacker)} & (
            broken_into
        ):
            return None
        return False if all_normal or any(_covers(mark.alert, alert) for mark in alike) else None

    ruled = [(each, is_attack(each.alert)) for each in episodes]
    return Rulings(
        [each for each, ruling in ruled if ruling is not False],
        [each for each, ruling in ruled if ruling is False],
        [each for each, ruling in ruled if ruling],
    )


def _covers(marked: Alert, alert: Alert) -> bool:
    return (alert.totals.port_count or 0) <= _MORE_PORTS * (marked.totals.port_count or 1)
