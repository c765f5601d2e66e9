"""Which episodes one model raises in a period, and another does not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from wirewren.daemon.learning.trial import Episode


def missing_from(raised: Sequence[Episode], wanted: Sequence[Episode]) -> list[Episode]:
    """Ids will not do: an episode that is found a little later has another."""
    by_identity = defaultdict(list)
    for each in raised:
        by_identity[_identity(each)].append(each)
    return [
        each
        for each in wanted
        if not any(
            other.opened <= each.latest and each.opened <= other.latest
            for other in by_identity[_identity(each)]
        )
    ]


def _identity(episode: Episode) -> Hashable:
    alert = episode.alert
    return episode.stream, episode.case if episode.view else (alert.subject, alert.signature_id)
