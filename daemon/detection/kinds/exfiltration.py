"""Exfiltration: an inside host that uploads far more to one peer than it ever has."""

from __future__ import annotations

import math

import numpy as np

from wirewren.daemon.detection.habits.contacts import contact, mix, seconds_of, visit
from wirewren.daemon.detection.habits.gains import (
    ANSWER_BYTES,
    SENT_BYTES,
)
from wirewren.daemon.detection.habits.standing import Standing
from wirewren.daemon.detection.profiles.phrases import lasting, volume
from wirewren.daemon.detection.profiles.table import (
    Counting,
    ProfileTable,
    catch_up,
    enter,
    grow,
)
from wirewren.daemon.detection.profiles.view import (
    HOUR,
    MINUTE,
    About,
    Columns,
    Readings,
    Topic,
    View,
    amount,
    counts_of,
    one_of,
    ratio,
    share,
    whether,
)
from wirewren.feature_extraction.jit import kernel
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import (
    SECOND,
    NameSource,
    Opening,
    Protocol,
    Records,
    Row,
)

BEYOND_HABIT, LARGE = 1990091, 1990092
_MEGABYTE = 1_000_000
_SMALLEST = 4000  # bytes in a record that counts as an upload
_HABIT = 0xE8F
_STEPS = 16  # of a stored size, for each doubling

_COUNTS = counts_of("sent answered connections habit")


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        sent, answered = sighting.gains[SENT_BYTES], sighting.gains[ANSWER_BYTES]
        leaves = not sighting.to_home or record.name_source == NameSource.proxy
        if not (sighting.is_local and leaves and sent >= max(answered, _SMALLEST)):
            continue
        if record.opening == Opening.multicast or record.failed:
            continue
        now = seconds_of(record.sensor_time)
        slot = enter(table, mix(sighting.source, sighting.peer), signed(0), batch, number)
        own: Row = counts[slot]
        most = contact(batch.habits.inside, mix(_HABIT, sighting.source), now)
        visit(most, now)
        if not own.sent:
            own.habit = 2 ** (most.note / _STEPS)
        own.connections += sighting.is_first or not own.sent
        own.sent += sent
        own.answered += answered
        most.note = max(signed(most.note), signed(_STEPS * math.log2(own.sent)))
        grow(table, slot, own.sent / _MEGABYTE, batch, number)
    catch_up(table, batch.until)


def _measure(readings: Readings) -> Columns:
    counts, sightings = readings.counts, readings.sightings
    known_for = readings.heads["since"] // SECOND - sightings["peer_first"].astype(np.int64)
    return {
        **{name: sightings[name] for name in ("standing", "users")},
        "megabytes": counts["sent"] / _MEGABYTE,
        "habit": counts["habit"] / 1000,
        "times_habit": ratio(counts["sent"], np.maximum(counts["habit"], 1000)),
        "history": readings.history / HOUR,
        "known_for": np.maximum(known_for, 0) * (sightings["peer_first"] > 0) / HOUR,
        "answered": ratio(counts["answered"], counts["sent"]),
        "count": counts["connections"],
        "over_udp": readings.samples["protocol_type"] != Protocol.tcp,
        "connections": counts["connections"],
        "signature": np.where(readings.history >= HOUR, BEYOND_HABIT, LARGE),
    }


def _describe(seen: Columns) -> str:
    habit = "nothing is known yet of what it usually sends"
    if seen["history"] >= 1:
        habit = (
            f"in the {lasting(seen['history'] * HOUR)} before, it had sent no peer more than "
            f"{volume(max(1000 * seen['habit'], _SMALLEST))} at a time"
        )
    peer = seen["name"] or "an address for which no name was seen"
    sent = volume(seen["megabytes"] * _MEGABYTE)
    return f"It uploaded {sent} to {peer} in {lasting(seen['seconds'])}; {habit}."


UPLOADS = View(
    "exfiltration", [Topic("a host with one peer", About.pair, may_be_a_habit=True)],
    _COUNTS, _count,
    (
        one_of("standing", list(Standing.__members__), "the peer's name"),
        amount("megabytes", "megabytes uploaded"),
        amount("habit", "kilobytes in its largest upload before"),
        amount("times_habit", "times as much as that"),
        amount("history", "hours that the host has been watched"),
        amount("known_for", "hours since it first used the peer"),
        amount("users", "hosts here that use the peer"),
        amount("count", "connections"),
        share("answered", "bytes answered for those sent"),
        whether("over_udp", "not over TCP"),
    ),
    _measure, _describe, floor=8, sure=0.5, idle=HOUR, window=12 * HOUR, pace=5 * MINUTE,
)  # fmt: skip
