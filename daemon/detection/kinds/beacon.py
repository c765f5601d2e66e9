"""A beacon: an inside host that keeps checking in with a peer that nobody knows."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.detection.habits.contacts import contact, mix, seconds_of, visit
from wirewren.daemon.detection.habits.gains import (
    ANSWER_BYTES,
    SENT_BYTES,
)
from wirewren.daemon.detection.habits.standing import Standing
from wirewren.daemon.detection.profiles.phrases import every, lasting, many
from wirewren.daemon.detection.profiles.rhythm import (
    RHYTHM,
    RHYTHM_COUNTS,
    RHYTHM_WORDS,
    beat,
    is_alike,
    rhythm_of,
)
from wirewren.daemon.detection.profiles.table import (
    Counting,
    ProfileTable,
    catch_up,
    enter,
    grow,
)
from wirewren.daemon.detection.profiles.view import (
    DAY,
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
from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import (
    SECOND,
    NameSource,
    Opening,
    Protocol,
    Records,
    Row,
)
from wirewren.feature_extraction.schema.services import AppProtocol

OUTSIDE, INSIDE = 1990061, 1990062
_FEWEST_TIMED = 4  # check-ins. With fewer, the beat is within one connection
_SAME_CHECK_IN = SECOND // 2
_FELLOWS, _NAMES_AT = 0xBEAC, 0xBEAD

_FAMILIES = {
    "unknown": "unknown",
    "HTTP": "http",
    "TLS": "tls quic",
    "DNS": "dns",
    "housekeeping": "ntp dhcp sip mqtt vxlan geneve gre gtp tzsp teredo ip_in_ip",
    "a service with logins": "",  # all others
}
_FAMILY_OF = np.full(len(AppProtocol), len(_FAMILIES) - 1)
for _place, _members in enumerate(_FAMILIES.values()):
    _FAMILY_OF[[AppProtocol[name] for name in _members.split()]] = _place

_COUNTS = counts_of(
    f"check_ins connections failed midstream logins alike sent answered heartbeats "
    f"last_sent last_answered fellows names {RHYTHM_COUNTS}",
    RHYTHM_WORDS,
)


@step(forceinline=True)
def _is_a_candidate(record: Row, sighting: Row) -> bool:
    """A question counts only if it goes straight to an outside server."""
    is_aimed = record.protocol_type < Protocol.icmp and record.opening != Opening.multicast
    is_obscure = sighting.standing < Standing.popular
    is_resolving = sighting.to_home and sighting.protocol == AppProtocol.dns
    is_resolving |= record.name_source == NameSource.question and not sighting.is_look_up
    return bool(sighting.is_local and is_aimed and is_obscure and not is_resolving)


@step(forceinline=True)
def _is_a_heartbeat(record: Row) -> bool:
    """Say whether a connection has long been open, and has carried little.

    On a common service's port, that is what every push service and idle browser does.
    """
    if record.known_port:
        return False
    packets = signed(record.src_packets)
    is_slight = packets <= 2 * signed(record.duration) and signed(record.src_bytes) < 600 * packets
    return bool(record.duration >= MINUTE and is_slight and record.opening == Opening.syn)


@step(forceinline=True)
def _count_connection(counts: Row, record: Row) -> None:
    """Other sensors log each keep-alive of a quiet connection as a flow. That is no check-in."""
    is_midstream = record.protocol_type == Protocol.tcp and record.opening > Opening.syn_ack
    counts.connections += 1
    counts.failed += record.failed
    counts.midstream += is_midstream
    counts.logins += record.num_login_attempts > 0
    if not is_midstream and abs(record.start_time - counts.previous_start) >= _SAME_CHECK_IN:
        sent, answered = float(record.src_bytes), float(record.dst_bytes)
        is_same = is_alike(sent, counts.last_sent) and is_alike(answered, counts.last_answered)
        counts.check_ins += 1
        counts.alike += is_same
        counts.last_sent, counts.last_answered = sent, answered
        beat(counts, record.start_time)


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    contacts = batch.habits.inside
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        now, names = seconds_of(record.sensor_time), 0
        if sighting.is_look_up and sighting.is_local and sighting.is_first:
            # A resolver is asked for many domains, and a controller for its own.
            of_server = mix(_NAMES_AT, sighting.destination)
            is_further = not sighting.to_home and not visit(
                contact(contacts, mix(of_server, sighting.peer), now), now
            )
            server = contact(contacts, of_server, now)
            visit(server, now)
            server.note += server.note < 1000 and is_further
            names = signed(server.note)
        if not _is_a_candidate(record, sighting):
            continue
        is_long = _is_a_heartbeat(record)
        if not (sighting.peer_last or is_long):
            continue
        key = mix(mix(sighting.source, sighting.peer), sighting.port)
        slot = enter(table, key, signed(0), batch, number)
        own: Row = counts[slot]
        if sighting.is_first:
            _count_connection(own, record)
        gains = sighting.gains
        own.sent += gains[SENT_BYTES]
        own.answered += gains[ANSWER_BYTES]
        own.names = names
        if is_long:
            own.heartbeats = max(
                own.heartbeats, min(record.src_packets // 2, record.duration // 15)
            )
        size = max(own.check_ins, own.heartbeats)
        if size >= table.settings.floor:  # a monitor polls many peers like this
            fellows = contact(contacts, mix(_FELLOWS, sighting.source), now)
            visit(fellows, now)
            fellows.note += not table.heads[slot]["lasting"] and fellows.note < 1000
            table.heads[slot]["lasting"], own.fellows = 1, fellows.note
        grow(table, slot, size, batch, number)
    catch_up(table, batch.until)


def _measure(readings: Readings) -> Columns:
    counts, samples, sightings = readings.counts, readings.samples, readings.sightings
    connections = counts["connections"]
    by_proxy = samples["name_source"] == NameSource.proxy
    is_inside = sightings["to_home"] & ~by_proxy
    seconds = (readings.heads["end_time"] - readings.heads["start_time"]) / SECOND
    rhythm = rhythm_of(counts)
    return {
        **rhythm,
        **{name: ratio(counts[name], connections) for name in ("failed", "midstream", "logins")},
        **{name: sightings[name] for name in ("standing", "users", "is_on_its_port")},
        **{name: sightings[name] for name in ("popular_uses", "nameless_peers")},
        **{name: counts[name] for name in ("check_ins", "fellows", "names")},
        "family": _FAMILY_OF[sightings["protocol"]],
        "over_udp": samples["protocol_type"] == Protocol.udp,
        "known_port": samples["known_port"],
        "alike": ratio(counts["alike"], counts["check_ins"] - 1),
        "bursts": 1 - ratio(np.maximum(counts["check_ins"], 1) + counts["midstream"], connections),
        "sent": ratio(counts["sent"], connections),
        "answered": ratio(counts["answered"], connections),
        "even": np.minimum(ratio(rhythm["interval"] * counts["intervals"], 1000 * seconds), 1),
        "is_inside": is_inside,
        "connections": connections,
        "is_in_doubt": counts["check_ins"] < _FEWEST_TIMED,  # remote support tools do that too
        "signature": np.where(is_inside, INSIDE, OUTSIDE),
    }


def _describe(seen: Columns) -> str:
    peer = {
        Standing.nameless: "an address for which no name was seen",
        Standing.dynamic: f"{seen['name']}, a name in dynamic DNS",
        Standing.local: seen["name"],
    }.get(
        Standing(int(seen["standing"])), f"{seen['name']}, which is on no list of popular domains"
    )
    pace = every(seen["interval"]) if seen["even"] > 0.6 else "at uneven intervals"
    what = f"connected {many(seen['connections'], 'time')}, {pace}, to"
    if seen["check_ins"] < _FEWEST_TIMED:
        what = "kept up a trickle of packets, in one open connection, with"
    users = "no other host here uses it"
    if seen["users"] > 1:
        users = f"{many(seen['users'], 'host')} here use it"
    return f"For {lasting(seen['duration'])} it {what} {peer}; {users}."


CHECK_INS = View(
    "beacon", [Topic("a host with one peer", About.pair, may_be_a_habit=True)], _COUNTS, _count,
    (
        one_of("standing", list(Standing.__members__), "the peer's name"),
        one_of("family", list(_FAMILIES), "protocol"),
        amount("check_ins", "check-ins"),
        *RHYTHM,
        share("even", "time that is spent at that interval"),
        share("alike", "check-ins of the same size as the one before"),
        share("bursts", "connections straight after another"),
        share("failed", "connections that failed"),
        share("midstream", "flows that continue an older connection"),
        share("logins", "connections with a login"),
        amount("sent", "bytes sent in a connection"),
        amount("answered", "bytes answered in a connection"),
        amount("users", "hosts here that use the peer"),
        amount("fellows", "peers that this host keeps returning to"),
        amount("names", "domains asked of this DNS server"),
        amount("popular_uses", "this host's uses of popular domains"),
        amount("nameless_peers", "this host's outside peers without a name"),
        whether("over_udp", "over UDP"),
        whether("known_port", "the port is a common service's"),
        whether("is_on_its_port", "the protocol is on its usual port"),
        whether("is_inside", "the peer is inside"),
    ),
    _measure, _describe, floor=8, sure=2.0, idle=DAY, window=7 * DAY, pace=HOUR, limit=1 << 18,
)  # fmt: skip
