"""One view's profiles, and when each is read. It all runs on traffic time.

A view's kernel calls `catch_up` before each record. For each profile that the record belongs to,
it calls `enter` or `look_up`, adds to the counts in that slot, and calls `grow`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wirewren.daemon.detection.habits.sightings import SIGHTING, Habits
from wirewren.daemon.detection.timers import earliest, new_timers, set_timer
from wirewren.feature_extraction.jit import hashing, kernel, step
from wirewren.feature_extraction.jit.hashing import NONE, Words
from wirewren.feature_extraction.jit.intrinsics import aligned_zeros, signed, zero
from wirewren.feature_extraction.schema import RECORD, SECOND, Records, Row

MOST_RECORDS = 4096  # in one call of a view's kernel
_READINGS_PER_RECORD = 8  # four profiles, each at the end of its window and when it has grown
_CANDIDATES = 8  # profiles compared when one must be given up
_PROFILES_PER_TIMER = 8
_SHORTEST_WAIT = 5 * SECOND
_WINDOWS_AVERAGED = 64
TIMED = -1  # the place of a reading that no record set off

HEAD = np.dtype(
    [
        ("key", "i8", (1,)),  # the subject's fingerprint
        ("since", "i8"),  # when its present window began, in sensor time
        ("latest", "i8"),
        ("read_at", "i8"),
        ("start_time", "i8"),
        ("end_time", "i8"),
        ("lasting", "i8"),  # the view's own, which outlives a window
        ("size", "f4"),  # how much there is to judge
        ("read_size", "f4"),
        ("usual", "f4"),  # the mean size of earlier windows
        ("hash", "i4"),
        ("timer", "i4"),  # its number, plus one
        ("windows", "u2"),
        ("subject", "u1"),  # its place among the view's
        ("is_fresh", "?"),  # the window has just begun
    ],
    align=True,
)
_SETTINGS = np.dtype([(name, "i8") for name in ("floor", "idle", "window", "pace")])
_STATE = np.dtype([("hands", "2i8"), ("spare", "i8"), ("timers_made", "i8"), ("evicted", "i8")])
_WHEN = np.dtype([("time", "i8"), ("place", "i8")])


class Counting(NamedTuple):
    """What a view is given to count."""

    records: Records
    sightings: Records
    habits: Habits
    until: int  # no record before this time is still to come


class Copies(NamedTuple):
    """Room for readings."""

    when: Records
    heads: Records
    words: Words
    samples: Records
    sightings: Records
    cursor: Row


class ProfileTable(NamedTuple):
    """Subjects inside and outside have a half each, so forged sources displace no inside host."""

    heads: Records
    words: Words  # each profile's counts, which the view sees under their names
    waiting: Words  # for each timer, the profile
    samples: Records  # and the latest record that made it grow
    sightings: Records
    spare: Words
    state: Row
    settings: Row
    timers: Records
    cells: Words
    secret: Words
    key: Words  # scratch space
    copies: Copies


def new_profiles(counts: np.dtype[Any], limit: int, settings: tuple[int, ...]) -> ProfileTable:
    """`settings` are a size, then three times in nanoseconds, as a view declares them."""
    words, timers = counts.itemsize // 8, max(limit // _PROFILES_PER_TIMER, 8)
    room = timers + _READINGS_PER_RECORD * MOST_RECORDS
    copies = Copies(
        aligned_zeros(room, _WHEN),
        aligned_zeros(room, HEAD),
        aligned_zeros((room, words), np.int64),
        aligned_zeros(room, RECORD),
        aligned_zeros(room, SIGHTING),
        np.zeros(1, [("count", "i8")])[0],
    )
    return ProfileTable(
        aligned_zeros(2 * limit, HEAD, sparse=True),
        aligned_zeros((2 * limit, words), np.int64, sparse=True),
        aligned_zeros(timers, np.int64),
        aligned_zeros(timers, RECORD),
        aligned_zeros(timers, SIGHTING),
        aligned_zeros(timers, np.int64),
        np.zeros(1, _STATE)[0],
        np.array([settings], _SETTINGS)[0],
        new_timers(timers),
        hashing.new_index(2 * limit, sparse=True),
        hashing.new_secret(),
        np.zeros(1, np.int64),
        copies,
    )


@step()
def _stop_timer(table: ProfileTable, head: Row) -> None:
    if head.timer:
        set_timer(table.timers, signed(head.timer) - 1, signed(0))
        table.spare[table.state.spare] = head.timer - 1
        table.state.spare += 1
        head.timer = 0


@step()
def _read(
    table: ProfileTable, slot: int, record: Row, sighting: Row, time: int, place: int
) -> None:
    head: Row = table.heads[slot]
    copies, at = table.copies, signed(table.copies.cursor.count)
    copies.cursor.count += 1
    copies.when[at]["time"], copies.when[at]["place"] = time, place
    copies.heads[at], copies.samples[at], copies.sightings[at] = head, record, sighting
    hashing.copy_words(table.words[slot], copies.words[at])
    head.read_at, head.read_size = time, head.size
    _stop_timer(table, head)


@step()
def _read_by_timer(table: ProfileTable, timer: int, time: int, place: int) -> None:
    _read(table, table.waiting[timer], table.samples[timer], table.sightings[timer], time, place)


@step(forceinline=True)
def catch_up(table: ProfileTable, time: int) -> None:
    """Read the profiles whose timers have run out."""
    while earliest(table.timers)[0] <= time:
        due, timer = earliest(table.timers)
        _read_by_timer(table, timer, due, signed(TIMED))


@step(forceinline=True)
def _begin_window(table: ProfileTable, slot: int, record: Row) -> None:
    head: Row = table.heads[slot]
    for word in range(table.words.shape[1]):
        table.words[slot, word] = 0
    head.since = head.read_at = record.sensor_time
    head.start_time, head.end_time = record.start_time, record.end_time
    head.size = head.read_size = 0
    head.is_fresh = True


@step()
def start_over(table: ProfileTable, slot: int, batch: Counting, number: int) -> None:
    """End a profile's window, and begin the next with this record."""
    head: Row = table.heads[slot]
    record: Row = batch.records[number]
    if head.timer:
        _read_by_timer(table, signed(head.timer) - 1, record.sensor_time, number)
    head.windows = min(head.windows + 1, _WINDOWS_AVERAGED)
    head.usual += (head.size - head.usual) / head.windows
    _begin_window(table, slot, record)


@step()
def look_up(table: ProfileTable, fingerprint: int, batch: Counting, number: int) -> int:
    """Return the slot of a profile that a record adds to, or NONE."""
    table.key[0] = fingerprint
    hashed = hashing.keyed_hash(table.key, table.secret)
    slot = hashing.find(table.cells, table.heads, table.key, hashed)
    if slot == NONE:
        return slot
    head: Row = table.heads[slot]
    record: Row = batch.records[number]
    now, settings = record.sensor_time, table.settings
    head.is_fresh = False
    if now - head.latest > settings.idle or now - head.since >= settings.window:
        start_over(table, slot, batch, number)
    head.latest, head.end_time = now, max(head.end_time, record.end_time)
    return slot


@step()
def _claim(table: ProfileTable, half: int, now: int) -> int:
    """Choose among a few profiles: one that is idle or has barely begun, or else the smallest.

    They lie far apart, since neighbours began together and tend to be in use together.
    """
    size, hand = len(table.heads) // 2, signed(table.state.hands[half])
    best, is_in_use = hand, True
    for offset in range(_CANDIDATES):
        at = hand + offset * max(size // _CANDIDATES, 1)
        at = at % size if at >= size else at
        head: Row = table.heads[half * size + at]
        if head.size <= 1 or now - head.latest > table.settings.idle:
            best, is_in_use = at, False
            break
        best = at if head.size < table.heads[half * size + best]["size"] else best
    table.state.hands[half] = 0 if hand + 1 == size else hand + 1
    table.state.evicted += is_in_use
    slot = half * size + best
    if table.heads[slot]["key"][0]:
        hashing.remove(table.cells, signed(table.heads[slot]["hash"]), slot)
        _stop_timer(table, table.heads[slot])
    return slot


@step()
def enter(table: ProfileTable, fingerprint: int, subject: int, batch: Counting, number: int) -> int:
    """Like `look_up`, but begin the profile if there is none."""
    slot = look_up(table, fingerprint, batch, number)
    if slot == NONE:
        record: Row = batch.records[number]
        slot = _claim(table, int(batch.sightings[number]["is_local"]), record.sensor_time)
        head: Row = table.heads[slot]
        zero(head)
        head.key[0], head.subject, head.latest = fingerprint, subject, record.sensor_time
        _begin_window(table, slot, record)
        hashing.file_entry(table.cells, table.heads, slot, table.secret)
    return slot


@step(forceinline=True)
def _due(table: ProfileTable, head: Row, now: int) -> int:
    """A profile that has lasted longer is read less often."""
    return now + max(min((now - head.since) // 4, table.settings.pace), _SHORTEST_WAIT)


@step()
def _read_or_wait(table: ProfileTable, slot: int, batch: Counting, number: int) -> None:
    head: Row = table.heads[slot]
    record: Row = batch.records[number]
    state, now = table.state, record.sensor_time
    has_timer = state.spare or state.timers_made < len(table.waiting)
    is_overdue = not has_timer and now >= _due(table, head, head.read_at)
    if head.size >= 2 * head.read_size or is_overdue:
        _read(table, slot, record, batch.sightings[number], now, number)
    elif has_timer:
        timer = table.spare[state.spare - 1] if state.spare else signed(state.timers_made)
        state.timers_made += state.spare == 0
        state.spare -= state.spare > 0
        head.timer, table.waiting[timer] = timer + 1, slot
        set_timer(table.timers, timer, _due(table, head, now))


@step(forceinline=True)
def grow(table: ProfileTable, slot: int, size: float, batch: Counting, number: int) -> None:
    """Say how large a profile is, now that a record has been counted."""
    head: Row = table.heads[slot]
    has_grown, head.size = np.float32(size) > head.size, size
    if not has_grown or size < table.settings.floor:
        return
    if size >= 2 * head.read_size or not head.timer:
        _read_or_wait(table, slot, batch, number)
    if head.timer:
        table.samples[head.timer - 1] = batch.records[number]
        table.sightings[head.timer - 1] = batch.sightings[number]


@kernel()
def read_waiting(table: ProfileTable, now: int) -> None:
    """The traffic has ended, so nothing is worth waiting for."""
    while table.state.timers_made > table.state.spare:
        _read_by_timer(table, earliest(table.timers)[1], now, signed(TIMED))


@kernel()
def reindex(table: ProfileTable) -> None:
    """File profiles that were loaded."""
    for slot in range(len(table.heads)):
        if table.heads[slot]["key"][0]:
            hashing.file_entry(table.cells, table.heads, slot, table.secret)
