"""An hour of episodes that would be too many to read one by one."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from wirewren.daemon.detection.episodes.distinct import LISTED
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.schema import RECORD, SECOND, Row
from wirewren.models.classes import CLASSES

HOUR = 3600 * SECOND
BUSIEST = 5


class DigestKind(IntEnum):
    """Episodes that share an allowance, and are folded once they pass it. No success is."""

    outside_noise = 0  # probing, and attempts that failed
    storm = 1  # all else from outside
    inside_storm = 2


# Alerts in any one hour.
ALLOWANCE = {DigestKind.outside_noise: 10, DigestKind.storm: 1000, DigestKind.inside_storm: 1000}

DIGEST = np.dtype(
    [
        ("due", "i8"),  # 0 while there is none
        ("episodes", "i8", (len(CLASSES),)),
        ("connections", "i8"),
        ("start_time", "i8"),
        ("end_time", "i8"),
        ("busiest", "i8", (BUSIEST,)),  # connections of each of `samples`
        ("classes", "u1", (BUSIEST,)),
        ("samples", RECORD, (BUSIEST,)),
        ("ports", "u4", (1 << 16,)),  # episodes that listed each
    ],
    align=True,
)


@step()
def absorb(digest: Row, episode: Row, kdd_class: int, sample: Row) -> None:
    """Add what an episode has gained since the last digest."""
    gained = episode.connections - episode.reported_connections
    if not gained:
        return
    episode.reported_connections = episode.connections
    since = max(episode.start_time, episode.end_time - HOUR)
    digest.start_time = min(digest.start_time, since) if digest.connections else since
    digest.end_time = max(digest.end_time, episode.end_time)
    digest.episodes[kdd_class] += 1
    digest.connections += gained
    for at in range(min(episode.ports.count, LISTED)):
        digest.ports[episode.ports.listed[at, 1]] += 1
    least = 0
    for at in range(BUSIEST):
        least = at if digest.busiest[at] < digest.busiest[least] else least
    if gained > digest.busiest[least]:
        digest.busiest[least], digest.classes[least] = gained, kdd_class
        digest.samples[least] = sample
