"""Lateral movement: an inside host that newly reaches many others' administration services."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.detection.habits.contacts import contact, mix, seconds_of, visit
from wirewren.daemon.detection.habits.gains import (
    REFUSED,
    SENT_BYTES,
)
from wirewren.daemon.detection.profiles.phrases import lasting, many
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
    Columns,
    Readings,
    Topic,
    View,
    amount,
    counts_of,
    ratio,
    share,
)
from wirewren.feature_extraction.jit import kernel
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import (
    Protocol,
    Records,
    Row,
)
from wirewren.feature_extraction.schema.services import AppProtocol

_IS_ADMINISTRATION = np.isin(
    list(AppProtocol.__members__), ("ssh", "smb", "rdp", "vnc", "telnet", "rlogin", "rsh")
)
_MANAGEMENT_PORTS = (135, 5985, 5986)  # Windows RPC and WinRM, which no parser names
_HABIT, _REACHED, _USERS = 0x1A7, 0x1A8, 0x1A9
_MANY = 8  # users of one host's administration services

_COUNTS = counts_of("hosts connections refused sent habit")


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    contacts = batch.habits.inside
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        is_admin = _IS_ADMINISTRATION[sighting.protocol] or record.dest_port in _MANAGEMENT_PORTS
        is_session = record.protocol_type == Protocol.tcp and record.dst_bytes and not record.failed
        if not (is_admin and is_session and sighting.from_home and sighting.to_home):
            continue
        now = seconds_of(record.sensor_time)
        pair = mix(mix(_REACHED, sighting.source), sighting.destination)
        is_new = not visit(contact(contacts, pair, now), now)
        server = contact(contacts, mix(_USERS, sighting.destination), now)
        visit(server, now)
        if server.note >= _MANY:  # such as a file server, which any host may turn to
            continue
        server.note += is_new
        slot = enter(table, sighting.source, signed(0), batch, number)
        own: Row = counts[slot]
        reached = contact(contacts, mix(_HABIT, sighting.source), now)
        visit(reached, now)
        if table.heads[slot]["is_fresh"]:
            own.habit = reached.note
        reached.note += is_new and reached.note < 10_000
        own.hosts += is_new
        own.connections += sighting.is_first
        own.refused += sighting.gains[REFUSED] > 0
        own.sent += min(sighting.gains[SENT_BYTES], 1 << 20)
        grow(table, slot, own.hosts, batch, number)
    catch_up(table, batch.until)


def _measure(readings: Readings) -> Columns:
    counts = readings.counts
    return {
        **{name: counts[name] for name in ("hosts", "habit", "connections")},
        "times_habit": ratio(counts["hosts"], counts["habit"]),
        "history": readings.history / HOUR,
        "hourly": ratio(HOUR * counts["hosts"], readings.seconds),
        "refused": ratio(counts["refused"], counts["connections"]),
        "sent": ratio(counts["sent"], counts["connections"]),
        "victims": counts["hosts"],
    }


def _describe(seen: Columns) -> str:
    before = f"those of {many(seen['habit'], 'host')}" if seen["habit"] else "none"
    return (
        f"In {lasting(seen['seconds'])} it opened sessions with the administration services of "
        f"{many(seen['hosts'], 'inside host')} that were new to it; in the "
        f"{lasting(seen['history'] * HOUR)} before, it had used {before}."
    )


SESSIONS = View(
    "lateral", [Topic("a host")], _COUNTS, _count,
    (
        amount("hosts", "hosts newly reached"),
        amount("habit", "hosts that it had reached before"),
        amount("times_habit", "times as many as before"),
        amount("history", "hours that the host has been watched"),
        amount("hourly", "new hosts an hour"),
        amount("sent", "bytes sent in a session"),
        share("refused", "sessions with a refused login"),
    ),
    _measure, _describe, floor=6, idle=2 * HOUR, window=12 * HOUR, pace=5 * MINUTE, limit=1 << 14,
)  # fmt: skip
