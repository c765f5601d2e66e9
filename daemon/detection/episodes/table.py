"""The table of episodes.

Episodes compete for room only within their *pool*. Each kind has one for attackers inside and one
for those outside, and successes have their own. So no amount of noise displaces anything else.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from wirewren.daemon.detection.credits import OWNER
from wirewren.daemon.detection.episodes import distinct
from wirewren.daemon.detection.episodes.distinct import DISTINCT, Bitmaps
from wirewren.daemon.detection.habits.contacts import new_contacts
from wirewren.daemon.detection.kinds.declaration import AlertKind
from wirewren.daemon.detection.profiles.suspicion import SUSPICION
from wirewren.feature_extraction.jit import hashing, kernel, step
from wirewren.feature_extraction.jit.hashing import Words
from wirewren.feature_extraction.jit.intrinsics import aligned_zeros, signed, zero
from wirewren.feature_extraction.schema import RECORD, SECOND, Records, Row

MAX_EPISODES = 1 << 13  # in each pool
CREDITS = 1 << 13  # likewise
_EPISODES_PER_BITMAP = 4
_HABITS = 1 << 16
_CANDIDATES = 8  # episodes compared when one must be given up

SUCCESSES = 0  # their pool
# An episode's samples are its first record with weight, the next few, the latest with weight, and
# one between the two hosts that most of its records are between.
LATEST, TYPICAL, SAMPLES = 4, 5, 6
# The words of a key. Only a success has the last two, which are its victim's address.
KIND, GROUP = 2, 3


class Stage(IntEnum):
    """In the order in which a full pool gives them up."""

    free = 0
    gathering = 1
    folded = 2
    alerted = 3


EPISODE = np.dtype(
    [
        ("key", "6i8"),
        ("hash", "i8"),
        ("id", "i8"),  # of its alert, once it has one
        ("evidence", "f8"),
        ("opened", "i8"),  # sensor times of its first and latest finding
        ("latest", "i8"),
        ("touched", "i8"),  # the latest, context included
        ("longest_gap", "i8"),
        ("start_time", "i8"),
        ("end_time", "i8"),
        ("connections", "i8"),
        ("packets", "i8"),
        ("refused_logins", "i8"),
        ("findings", "i8"),  # those with weight
        ("observed", "i8"),  # records whose ends it has counted. A profile may know of more
        ("typical_lead", "i8"),  # in the vote for the typical sample
        ("verdicts", "i8"),  # those of them that the ensemble flagged
        ("agreed", "3i8"),  # verdicts that each detector flagged too
        ("only_novel", "i8"),
        # The profile whose windows add up to its totals: those that are over, and the present one.
        ("profile", "i8"),
        ("window", "i8"),
        ("earlier_totals", "3i8"),
        ("window_totals", "3i8"),
        ("signature", "i8"),  # the one with the most weight behind it
        ("majority", "f8"),  # by how much
        ("reports", "i8"),
        ("reported_at", "i8"),
        ("reported_connections", "i8"),  # in a digest
        ("due", "i8"),
        ("deferred_until", "i8"),  # 0 unless its evidence suffices, and its kind defers
        ("peer", "i8"),  # of its latest record
        ("previous", "i4"),  # in its pool's ring
        ("next", "i4"),
        ("pool", "i2"),
        ("stage", "u1"),
        ("digest", "u1"),  # which one it is folded into
        ("sample_count", "u1"),
        ("about", "u1"),
        ("from_home", "?"),
        ("to_home", "?"),
        ("is_grave", "?"),
        ("does_harm", "?"),
        ("is_in_doubt", "?"),  # so was each of its suspicions
        ("is_diffuse", "?"),  # so that context need have nothing in common with the rest
        ("is_shared", "?"),  # by several peers of one host
        ("has_grown", "?"),  # since it was last reported
        ("attackers", DISTINCT),
        ("victims", DISTINCT),
        ("ports", DISTINCT),
    ],
    align=True,
)

CREDIT = np.dtype([*OWNER, ("weight", "f8"), ("packets", "i8"), ("refused", "i8")])
_POOL = np.dtype([("count", "i8"), ("oldest", "i8")])
# `networks` has a bit for each kind that has had an episode about a whole network.
_STATE = np.dtype(
    [(name, "i8") for name in ("limit", "made", "spare", "evicted", "habitual", "networks")]
)
_KIND = np.dtype(
    [
        ("half_life", "i8"),
        ("quiet", "i8"),
        ("reach", "i8"),
        ("pace", "i8"),
        ("defers", "i8"),
        ("explained_by", "i8"),  # a bit for each kind
        ("kdd_class", "u1"),
        ("about_victim", "?"),
        ("is_noise_from_outside", "?"),
        ("provokes_answers", "?"),
    ],
    align=True,
)


class EpisodeTable(NamedTuple):
    episodes: Records
    samples: Records
    suspicions: Records  # each episode's most telling
    habits: Records  # contacts, of what has been reported
    spare: Words  # a stack of free slots, so that memory follows what is in use
    pools: Records
    credits: Records
    bitmaps: Bitmaps
    state: Row
    kinds: Records  # by number
    cells: Words
    secret: Words
    key: Words  # scratch space


def new_table(kinds: Sequence[AlertKind], limit: int) -> EpisodeTable:
    rows = np.zeros(max(kind.number for kind in kinds) + 1, _KIND)
    for kind in kinds:
        seconds = kind.half_life, kind.quiet, kind.reach, kind.pace, kind.defers
        times = (SECOND * each for each in seconds)
        explained_by = sum(1 << other.number for other in kinds if other.name in kind.explained_by)
        traits = kind.is_about_victim, kind.is_noise_from_outside, kind.provokes_answers
        rows[kind.number] = (*times, explained_by, kind.kdd_class, *traits)
    pools = 2 * len(rows) - 1
    return EpisodeTable(
        aligned_zeros(pools * limit, EPISODE),
        aligned_zeros((pools * limit, SAMPLES), RECORD),
        aligned_zeros(pools * limit, SUSPICION),
        new_contacts(_HABITS),
        aligned_zeros(pools * limit, np.int64),
        np.zeros(pools, _POOL),
        aligned_zeros(pools * CREDITS, CREDIT),
        distinct.new_bitmaps(max(limit // _EPISODES_PER_BITMAP, 3)),
        np.array([(limit, 0, 0, 0, 0, 0)], _STATE)[0],
        rows,
        hashing.new_index(pools * limit, sparse=True),
        hashing.new_secret(),
        np.zeros(6, np.int64),
    )


@step(forceinline=True)
def pool_of(kind: int, is_inside: bool) -> int:
    return 2 * kind - int(is_inside)


@step(forceinline=True)
def class_of(table: EpisodeTable, episode: Row) -> int:
    declared = signed(table.kinds[episode["key"][KIND]]["kdd_class"])
    return declared or signed(episode["key"][GROUP])


@step(forceinline=True)
def set_key(table: EpisodeTable, subject: Row, kind: int, group: int) -> None:
    key = table.key
    key[0], key[1], key[KIND], key[GROUP] = signed(subject[0]), signed(subject[1]), kind, group
    key[4] = key[5] = 0


@step(forceinline=True)
def set_key_of_success(table: EpisodeTable, record: Row, kind: int, signature: int) -> None:
    set_key(table, record.src_ip, kind, signature << 16 | signed(record.dest_port))
    table.key[4], table.key[5] = signed(record.dest_ip[0]), signed(record.dest_ip[1])


@step(forceinline=True)
def find(table: EpisodeTable) -> int:
    """Return the slot of the episode with `table.key`, or NONE."""
    hashed = hashing.keyed_hash(table.key, table.secret)
    return hashing.find(table.cells, table.episodes, table.key, hashed)


@step()
def least_valuable(table: EpisodeTable, pool: int) -> int:
    """Choose the weakest of a pool's oldest few. Those that are spared go to its end."""
    slot = best = signed(table.pools[pool]["oldest"])
    for _ in range(_CANDIDATES):
        this, chosen = table.episodes[slot], table.episodes[best]
        if (this.stage, this.evidence) < (chosen.stage, chosen.evidence):
            best = slot
        slot = signed(this.next)
    table.pools[pool]["oldest"] = best
    return best


@step()
def give_back_bitmaps(table: EpisodeTable, episode: Row) -> None:
    distinct.give_back(episode.attackers, table.bitmaps)
    distinct.give_back(episode.victims, table.bitmaps)
    distinct.give_back(episode.ports, table.bitmaps)


@step()
def release(table: EpisodeTable, slot: int) -> None:
    episode: Row = table.episodes[slot]
    pool: Row = table.pools[episode.pool]
    hashing.remove(table.cells, episode.hash, slot)
    give_back_bitmaps(table, episode)
    table.episodes[episode.previous]["next"] = episode.next
    table.episodes[episode.next]["previous"] = episode.previous
    pool.oldest = episode.next if pool.oldest == slot else pool.oldest
    pool.count -= 1
    episode.stage, episode.due = Stage.free, 0
    table.spare[table.state.spare] = slot
    table.state.spare += 1


@step()
def _join_pool(table: EpisodeTable, slot: int) -> None:
    episode: Row = table.episodes[slot]
    pool: Row = table.pools[episode.pool]
    if not pool.count:
        pool.oldest = episode.previous = slot
    episode.next, episode.previous = pool.oldest, table.episodes[pool.oldest]["previous"]
    table.episodes[episode.previous]["next"] = table.episodes[episode.next]["previous"] = slot
    pool.count += 1


@step(forceinline=True)
def _begin_at(episode: Row, record: Row, now: int) -> None:
    episode.opened = episode.latest = episode.touched = now
    episode.start_time, episode.end_time = record.start_time, record.end_time


@step()
def start(table: EpisodeTable, pool: int, record: Row, now: int) -> int:
    """Begin the episode of `table.key` in a pool that has room; return its slot."""
    if table.state.spare:
        table.state.spare -= 1
        slot = signed(table.spare[table.state.spare])
    else:
        slot = signed(table.state.made)
        table.state.made += 1
    episode: Row = table.episodes[slot]
    zero(episode)
    hashing.copy_words(table.key, episode.key)
    episode.pool, episode.stage = pool, Stage.gathering
    _begin_at(episode, record, now)
    hashing.file_entry(table.cells, table.episodes, slot, table.secret)
    _join_pool(table, slot)
    return slot


@step(forceinline=True)
def restart(table: EpisodeTable, slot: int, record: Row, now: int) -> None:
    """Drop the context of an episode that has nothing else."""
    episode: Row = table.episodes[slot]
    distinct.clear(episode.attackers, table.bitmaps)
    distinct.clear(episode.victims, table.bitmaps)
    distinct.clear(episode.ports, table.bitmaps)
    episode.connections = episode.packets = episode.refused_logins = episode.observed = 0
    _begin_at(episode, record, now)


@kernel()
def reindex(table: EpisodeTable, are_pooled: bool) -> None:
    """File episodes that were loaded."""
    for slot in range(table.state.made):
        if table.episodes[slot]["stage"] != Stage.free:
            hashing.file_entry(table.cells, table.episodes, slot, table.secret)
            if not are_pooled:
                _join_pool(table, slot)
