"""A scan: attempts that say little, each at a host or port that the source has not used before."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.detection.findings import Findings, Observations, add_context
from wirewren.daemon.detection.habits.contacts import contact, mix, seconds_of, visit
from wirewren.daemon.detection.habits.home import EVERYDAY_PORTS, network_of
from wirewren.daemon.detection.habits.sightings import is_answer
from wirewren.daemon.detection.profiles.phrases import lasting, many
from wirewren.daemon.detection.profiles.table import (
    TIMED,
    Counting,
    ProfileTable,
    catch_up,
    enter,
    grow,
    look_up,
    start_over,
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
from wirewren.feature_extraction.jit.hashing import NONE
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import (
    SECOND,
    ConnState,
    NameSource,
    Opening,
    Protocol,
    Records,
    Row,
)
from wirewren.feature_extraction.schema.services import AppProtocol

TOPICS = (
    Topic("ports of one host"),
    Topic("hosts on one port", may_be_a_habit=True),
    Topic("any targets", may_be_a_habit=True),
    Topic("targets of a subnet", About.attackers),
)
_PORTS, _HOSTS, _ANY, _SHARED = range(len(TOPICS))
_BREAK = 30 * SECOND
_SHARED_KEY = 0x5CA9
_FEWEST_SOURCES = 4  # of a shared scan
_BEYOND_DOUBT = 2000  # targets, of which nine in ten failed

_COUNTS = counts_of(
    "targets unnamed failed silent opened odd empty outside known_ports everyday spoken near steps "
    "alike same_source_port retried hosts sources revisits run longest_run sent answered last_size",
    "last_address last_ports last_time",
)


@step(forceinline=True)
def _count_target(counts: Row, record: Row, sighting: Row) -> None:
    address, port = signed(record.dest_ip[0] ^ record.dest_ip[1]), sighting.port
    last_port, last_source_port = counts.last_ports >> 16, counts.last_ports & 0xFFFF
    failed, is_tcp = record.failed, record.protocol_type == Protocol.tcp
    is_silent = record.dst_packets == 0 or record.conn_state == ConnState.S0
    is_refused = record.conn_state == ConnState.REJ or record.opening != Opening.syn
    counts.targets += 1
    counts.unnamed += not sighting.standing or record.name_source == NameSource.question
    counts.failed += failed
    counts.silent += failed and is_silent
    counts.opened += failed and is_tcp and not (is_silent or is_refused)
    counts.odd += failed and is_tcp and record.opening != Opening.syn
    counts.empty += record.src_bytes == 0 or (failed and is_tcp)
    counts.outside += not sighting.to_home
    counts.known_ports += record.known_port
    counts.everyday += record.dest_port in EVERYDAY_PORTS
    counts.spoken += record.app_protocol != AppProtocol.unknown or (
        sighting.is_on_its_port and not is_tcp
    )
    counts.retried += failed and is_silent and record.src_packets > 1
    counts.hosts += not sighting.host_last
    counts.near += (address ^ counts.last_address) >> 8 == 0
    counts.steps += abs(address - counts.last_address) + abs(port - last_port) <= 2
    counts.alike += np.float32(record.src_bytes) == counts.last_size
    counts.same_source_port += record.src_port == last_source_port
    counts.sent += min(record.src_bytes, 1 << 16)
    counts.answered += min(record.dst_bytes, 1 << 16)
    counts.run = counts.run + 1 if failed else 0
    counts.longest_run = max(counts.longest_run, counts.run)
    counts.last_address, counts.last_size = address, record.src_bytes
    counts.last_ports = port << 16 | signed(record.src_port)


@step()
def _add(
    batch: Counting, table: ProfileTable, counts: Records, number: int, key: int, topic: int
) -> None:
    sighting: Row = batch.sightings[number]
    slot = enter(table, key, topic, batch, number)
    own: Row = counts[slot]
    # What a source did some time ago, and that mostly worked, would only dilute a scan.
    now = batch.records[number]["sensor_time"]
    if 2 * own.failed < own.targets and now - own.last_time > _BREAK:
        start_over(table, slot, batch, number)
    own.last_time = now
    _count_target(own, batch.records[number], sighting)
    size = own.unnamed
    if topic == _SHARED:
        own.sources += sighting.source_last < seconds_of(table.heads[slot]["since"])
        size = size if 16 * own.sources >= size and own.sources >= _FEWEST_SOURCES else 0
    if (
        batch.records[number]["failed"] or 2 * own.failed < own.unnamed
    ):  # the sample must be typical
        grow(table, slot, size, batch, number)


@step(forceinline=True)
def _key_of_subnet(batch: Counting, record: Row, sighting: Row) -> int:
    """Return 0 unless this is a new target for a subnet that has failed in that network before."""
    contacts = batch.habits.inside if sighting.is_local else batch.habits.outside
    now = seconds_of(record.sensor_time)
    high, low = network_of(record.src_ip, False)
    far_high, far_low = network_of(record.dest_ip, True)
    key = mix(mix(_SHARED_KEY, high ^ low), far_high ^ far_low)
    if not visit(contact(contacts, key, now), now):
        return 0
    target = mix(mix(key, sighting.destination), sighting.port)
    return 0 if visit(contact(contacts, target, now), now) else key


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        if not sighting.is_attempt or sighting.is_routine:
            continue
        of_host = mix(sighting.source, sighting.destination)
        of_port = mix(sighting.source, sighting.port)
        # To use a target again is a habit. Outsiders have none.
        pause = seconds_of(record.sensor_time) - signed(sighting.service_last)
        if sighting.service_last and (sighting.is_local or pause < DAY):
            slot = look_up(table, of_port, batch, number)
            if slot != NONE:
                counts[slot]["revisits"] += 1
            continue
        # A source that is seen only once, as forged ones are, takes no profile.
        has_ports = record.protocol_type != Protocol.icmp and record.protocol_type != Protocol.arp
        if sighting.source_last:
            _add(batch, table, counts, number, of_port, signed(_HOSTS))
            if has_ports:
                _add(batch, table, counts, number, sighting.source, signed(_ANY))
            if has_ports and sighting.host_last:
                _add(batch, table, counts, number, of_host, signed(_PORTS))
        if record.failed and record.protocol_type != Protocol.arp:
            key = _key_of_subnet(batch, record, sighting)
            if key:
                _add(batch, table, counts, number, key, signed(_SHARED))
    catch_up(table, batch.until)


_SHARES = (
    share("failed", "targets where no conversation followed"),
    share("silent", "targets that never answered"),
    share("opened", "ports that accepted, and were then left unused"),
    share("odd", "attempts that no TCP stack begins with"),
    share("empty", "attempts that carried no data"),
    share("outside", "targets outside the site"),
    share("known_ports", "ports of common services"),
    share("everyday", "ports of the web, DNS or NTP"),
    share("spoken", "attempts in a known protocol"),
    share("near", "targets in the subnet of the one before"),
    share("steps", "targets next in order to the one before"),
    share("alike", "attempts of the same size as the one before"),
    share("same_source_port", "attempts from the same port as the one before"),
    share("retried", "attempts that were sent again"),
    share("hosts", "targets on a host new to the source"),
    share("sources", "attempts from a further source"),
)


def _measure(readings: Readings) -> Columns:
    counts, topics = readings.counts, readings.heads["subject"]
    targets, protocols = counts["targets"], readings.samples["protocol_type"]
    is_of_hosts = (protocols == Protocol.icmp) | (protocols == Protocol.arp)
    high, low = readings.samples["dest_ip"].T
    is_sweeping = (topics <= _HOSTS) & (counts["unnamed"] >= _BEYOND_DOUBT)
    return {
        **{field.name: ratio(counts[field.name], targets) for field in _SHARES},
        "protocol": protocols,
        "targets": targets,
        "failures": counts["failed"],
        "longest_run": counts["longest_run"],
        "named": 1 - ratio(counts["unnamed"], targets),
        "revisits": ratio(counts["revisits"], counts["revisits"] + targets),
        "hourly": ratio(HOUR * targets, readings.seconds),
        "sent": ratio(counts["sent"], targets),
        "answered": ratio(counts["answered"], targets),
        "has_paused": readings.when["place"] == TIMED,
        "from_inside": readings.sightings["from_home"],
        "connections": np.where(topics == _ANY, counts["failed"], counts["unnamed"]),
        "attackers": counts["sources"],
        "victims": np.where(topics == _HOSTS, counts["unnamed"], 0),
        "ports": np.where(topics == _PORTS, targets, 0),
        # Looking for hosts and looking for services are different steps, often minutes apart.
        "group": is_of_hosts,
        "subnet": (high ^ low >> 8).view(np.int64),
        "is_extreme": is_sweeping & (counts["failed"] >= 0.9 * targets),
    }


def _describe(seen: Columns) -> str:
    who = f"{many(seen['attackers'], 'host')} of one subnet" if seen["topic"] == _SHARED else "It"
    what, seconds = many(seen["victims"], "host"), seen["duration"]
    if max(seen["ports"], 1) * seen["victims"] < seen["failures"]:  # too slow for exact totals
        what, seconds = many(seen["targets"], "new target"), seen["seconds"]
    elif seen["ports"]:
        what = f"{many(seen['ports'], 'port')} on {what}"
    outcome = f"{seen['failed']:.0%} of those tries led to no conversation"
    if seen["failed"] < 0.3:
        outcome = (
            "most answered" if seen["sent"] < 1 else f"sent each about {many(seen['sent'], 'byte')}"
        )
    return (
        f"{who} tried {what} in {lasting(seconds)}, and {outcome}; "
        "a client goes to the few services that it needs."
    )


TARGETS = View(
    "scan", TOPICS, _COUNTS, _count,
    (
        one_of("topic", [topic.name for topic in TOPICS], "what was counted"),
        one_of("protocol", list(Protocol.__members__), "protocol"),
        amount("targets", "new targets"),
        amount("failures", "new targets that failed"),
        amount("longest_run", "failures in a row"),
        amount("hourly", "new targets an hour"),
        amount("sent", "bytes sent to each"),
        amount("answered", "bytes that each answered"),
        share("named", "targets that had a name"),
        share("revisits", "attempts at targets used before"),
        whether("has_paused", "it was given time to come back"),
        whether("from_inside", "the source is inside"),
        *_SHARES,
    ),
    _measure, _describe, floor=6, sure=1.8, idle=2 * HOUR, window=DAY, pace=MINUTE, limit=1 << 16,
)  # fmt: skip


@kernel()
def find(seen: Observations, findings: Findings) -> None:
    for number in range(len(seen.records)):
        record: Row = seen.records[number]
        is_of_hosts = record.protocol_type == Protocol.icmp or record.protocol_type == Protocol.arp
        is_probe = record.failed or (is_of_hosts and record.opening == Opening.request)
        if is_probe and not (is_answer(record) or record.record_type):
            add_context(findings, number).group = is_of_hosts
