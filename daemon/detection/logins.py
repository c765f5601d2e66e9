"""The logins refused to each source at each service.

Only a whole conversation makes an entry, so forged packets cannot fill the table. Sources inside
and outside have a half of it each.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wirewren.daemon.detection.credits import OWNER, fingerprint, row_of
from wirewren.daemon.detection.habits.gains import ACCEPTED, ATTEMPTS, REFUSED
from wirewren.feature_extraction.jit import hashing, kernel, step
from wirewren.feature_extraction.jit.hashing import NONE, Words
from wirewren.feature_extraction.jit.intrinsics import signed, zero
from wirewren.feature_extraction.schema import FIELDS, SECOND, Protocol, Records, Row
from wirewren.feature_extraction.schema.absence import lacks_any, mask_of
from wirewren.feature_extraction.schema.services import AppProtocol

MEMORY = 1800 * SECOND  # a pause after which refusals are forgotten
_CONNECTIONS = 1 << 12
_CANDIDATES = 8  # entries compared when one must be given up
_ANY_PORT = -1
_OUTCOME = mask_of([FIELDS["num_accepted_logins"]])
# A connection to one of these is a login, even where none can be seen in it.
_IS_FOR_LOGINS = np.isin(list(AppProtocol.__members__), ("ssh", "rdp", "vnc", "telnet"))
# What an entry is about. Numba would compile each step twice for a plain True and False.
SOURCE, SERVICE = np.True_, np.False_

ENTRY = np.dtype(
    [
        ("key", "5i8"),  # the source, the server and its port; or the source alone
        ("hash", "i8"),
        ("since", "i8"),  # when the first refused connection began
        ("latest", "i8"),  # in sensor time
        ("honest_login", "i8"),  # when the latest began
        ("guesses", "f4"),  # refusals, seen or supposed; 0 in an entry that is free
        ("services", "i4"),  # that refused a source
        ("port", "i4"),  # of the latest of those
        ("connections", "i4"),
        ("packets", "i4"),
        ("refusals", "i4"),
        ("longest_reply", "i4"),  # bytes from the server in any one connection
        ("shows_logins", "?"),  # a refused connection was not `logged_in`
    ],
    align=True,
)
_COUNTED = np.dtype(
    [*OWNER, ("guesses", "f4"), ("packets", "i4"), ("refusals", "i4"), ("won", "?")],
    align=True,
)


class Logins(NamedTuple):
    entries: Records
    counted: Records
    state: Row
    cells: Words
    secret: Words
    key: Words  # scratch space


def new_logins(limit: int) -> Logins:
    return Logins(
        np.zeros(2 * limit, ENTRY),
        np.zeros(2 * _CONNECTIONS, _COUNTED),
        np.zeros(1, [("hands", "2i8"), ("evicted", "i8")])[0],
        hashing.new_index(2 * limit),
        hashing.new_secret(),
        np.zeros(5, np.int64),
    )


@step(forceinline=True)
def shows_outcomes(record: Row) -> bool:
    return not lacks_any(record, _OUTCOME)


@step(forceinline=True)
def tries_in(record: Row, sighting: Row) -> tuple[float, float, float]:
    """Return the new logins that were refused, whose outcome is hidden, and that are supposed."""
    gains = sighting.gains
    refused = float(gains[REFUSED])
    hidden = max(float(gains[ATTEMPTS]) - refused - float(gains[ACCEPTED]), 0.0)
    if shows_outcomes(record):  # but for a login form, a try without one is only waiting for it
        return refused, hidden if record.app_protocol == AppProtocol.http else 0.0, 0.0
    is_blind = _IS_FOR_LOGINS[sighting.protocol] and record.protocol_type == Protocol.tcp
    is_blind = is_blind and not (record.failed or record.dst_bytes == 0 or refused + hidden)
    is_followed = sighting.protocol == AppProtocol.ssh and not record.made_from
    return refused, hidden, 1.0 if is_blind and sighting.is_first and not is_followed else 0.0


@step(forceinline=True)
def part_of(record: Row, logins: int, tries: float) -> float:
    """Return how many new tries are like so many of a connection's logins.

    A password may show in one record, and its refusal only in the next.
    """
    return float(tries * min(logins / max(record.num_login_attempts, 1), 1.0))


@step(forceinline=True)
def _has_lapsed(entry: Row, now: int) -> bool:
    return bool(entry.guesses == 0 or now - entry.latest >= MEMORY)


@step()
def forget(logins: Logins, slot: int) -> None:
    entry: Row = logins.entries[slot]
    if entry.guesses:
        hashing.remove(logins.cells, entry.hash, slot)
    zero(entry)


@step()
def find(logins: Logins, record: Row, any_service: np.bool_) -> int:
    """Return the slot for a record's source and service, or NONE. The key stays in `logins.key`."""
    key = logins.key
    key[0], key[1] = signed(record.src_ip[0]), signed(record.src_ip[1])
    key[2], key[3] = signed(record.dest_ip[0]), signed(record.dest_ip[1])
    key[4] = signed(record.dest_port)
    if any_service:
        key[2], key[3], key[4] = 0, 0, _ANY_PORT
    slot = hashing.find(logins.cells, logins.entries, key, hashing.keyed_hash(key, logins.secret))
    if slot != NONE and _has_lapsed(logins.entries[slot], record.sensor_time):
        forget(logins, slot)
        return NONE
    return slot


@step()
def _claim(logins: Logins, half: int, now: int) -> int:
    """Choose among the next few entries: a lapsed one, or else the one with the fewest guesses."""
    size, hand = len(logins.entries) // 2, signed(logins.state.hands[half])
    best = half * size + hand
    for offset in range(_CANDIDATES):
        slot = half * size + (hand + offset) % size
        if _has_lapsed(logins.entries[slot], now):
            best = slot
            break
        if logins.entries[slot]["guesses"] < logins.entries[best]["guesses"]:
            best = slot
    logins.state.evicted += not _has_lapsed(logins.entries[best], now)
    logins.state.hands[half] = (best + 1) % size
    forget(logins, best)
    return best


@step()
def _add_guesses(
    logins: Logins, record: Row, any_service: np.bool_, half: int, guesses: float
) -> int:
    slot = find(logins, record, any_service)
    if slot == NONE:
        slot = _claim(logins, half, record.sensor_time)
        hashing.copy_words(logins.key, logins.entries[slot]["key"])
        logins.entries[slot]["since"] = record.start_time
        hashing.file_entry(logins.cells, logins.entries, slot, logins.secret)
    logins.entries[slot]["guesses"] += guesses
    logins.entries[slot]["latest"] = record.sensor_time
    return slot


@step()
def forgive(logins: Logins, slot: int, guesses: float) -> None:
    if slot == NONE:
        return
    if logins.entries[slot]["guesses"] > guesses:
        logins.entries[slot]["guesses"] -= guesses
    else:
        forget(logins, slot)


@step()
def counted_of(logins: Logins, record: Row, is_local: bool) -> int:
    """Return the row of a record's connection."""
    connection = fingerprint(record)
    row = row_of(logins.counted, int(is_local), _CONNECTIONS, connection)
    counted: Row = logins.counted[row]
    if counted.connection != connection:
        zero(counted)
        counted.connection = connection
    counted.touched = record.sensor_time
    return row


@step()
def note_refusals(logins: Logins, record: Row, is_local: bool, guesses: float) -> None:
    """Add a record's new guesses, and what is new of its connection."""
    counted: Row = logins.counted[counted_of(logins, record, is_local)]
    if counted.won:
        return
    is_new = find(logins, record, SERVICE) == NONE
    for any_service in SOURCE, SERVICE:
        if guesses:
            slot = _add_guesses(logins, record, any_service, int(is_local), guesses)
        else:
            slot = find(logins, record, any_service)
        if slot == NONE:
            continue
        entry: Row = logins.entries[slot]
        entry.since, entry.latest = min(entry.since, record.start_time), record.sensor_time
        entry.services, entry.port = entry.services + is_new, record.dest_port
        entry.connections += counted.packets == 0
        entry.packets += signed(record.src_packets) - counted.packets
        entry.refusals += signed(record.num_failed_logins) - counted.refusals
        entry.longest_reply = max(entry.longest_reply, min(signed(record.dst_bytes), 1 << 30))
        entry.shows_logins |= record.num_failed_logins > 0 and not record.logged_in
    counted.guesses += guesses
    counted.packets, counted.refusals = record.src_packets & 0x7FFFFFFF, record.num_failed_logins


@kernel()
def reindex(logins: Logins) -> None:
    """File entries that were loaded."""
    for slot in range(len(logins.entries)):
        if logins.entries[slot]["guesses"]:
            hashing.file_entry(logins.cells, logins.entries, slot, logins.secret)


@kernel()
def add_refusals(logins: Logins, records: Records, is_local: bool, guesses: float) -> int:
    """Count the guesses of the first record; return their entry's slot."""
    note_refusals(logins, records[0], is_local, guesses)
    return find(logins, records[0], SERVICE)
