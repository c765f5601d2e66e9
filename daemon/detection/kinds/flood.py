"""A flood: traffic that a host cannot want, or that stops it from serving its own clients."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.detection import facts
from wirewren.daemon.detection.findings import Findings, Observations, add_context
from wirewren.daemon.detection.habits.contacts import mix, seconds_of
from wirewren.daemon.detection.habits.gains import (
    ANSWER_BYTES,
    ANSWER_PACKETS,
    ERRORS,
    SENT_BYTES,
    SENT_PACKETS,
)
from wirewren.daemon.detection.habits.home import network_of
from wirewren.daemon.detection.habits.sightings import is_answer
from wirewren.daemon.detection.profiles.phrases import lasting, many
from wirewren.daemon.detection.profiles.table import Counting, ProfileTable, catch_up, enter, grow
from wirewren.daemon.detection.profiles.view import (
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
from wirewren.feature_extraction.schema import SECOND, ConnState, Opening, Protocol, Records, Row
from wirewren.feature_extraction.schema.absence import only_answers
from wirewren.feature_extraction.schema.services import AppProtocol

FLOOD, EXHAUSTION, CRAFTED = 1990011, 1990012, 1990013
TOPICS = (Topic("one host", About.victim), Topic("a network", About.victims))
_HOST, _NETWORK = range(len(TOPICS))
_WINDOW = 20  # seconds
_NETWORK_KEY = 0xF100D
_PACKETS_PER_CONNECTION = 128  # unanswered ones weigh as much as one
_FEWEST_VICTIMS = 8  # of a flood that is spread over a network
_FEWEST_LET_DOWN = 5  # connections of earlier clients, to show harm
_BEYOND_DOUBT = 50_000  # unanswered connections in a window, from many sources

_COUNTS = counts_of(
    "connections unanswered refused half_open odd reflected stalled open errors spoken known_ports "
    "logins sources strangers same_port same_source_port alike regulars let_down victims packets "
    "lost_packets lost_bytes answered in_second peak last_size busiest near",
    "second last_ports last_subnet",
)


@step(forceinline=True)
def _is_unanswered(record: Row, sighting: Row) -> bool:
    """From outside, an address that ends in .255 may be a host's as well as a subnet's."""
    is_inbound = sighting.to_home and not sighting.from_home
    return bool(record.failed or (record.opening == Opening.multicast and is_inbound))


@step(forceinline=True)
def _count_connection(counts: Row, record: Row, sighting: Row, since: int) -> None:
    unanswered, backwards = _is_unanswered(record, sighting), only_answers(record)
    is_tcp, is_silent = record.protocol_type == Protocol.tcp, record.dst_packets == 0
    is_lasting = is_tcp and not is_silent and (not record.final or record.duration >= 3)
    is_stalled = is_lasting and record.src_packets > 1 and record.dst_bytes == 0 and not backwards
    is_refused = record.conn_state == ConnState.REJ
    port, source_port = signed(record.dest_port), signed(record.src_port)
    port, source_port = (source_port, port) if backwards else (port, source_port)
    size = np.float32(record.dst_bytes if backwards else record.src_bytes)
    counts.connections += 1
    counts.unanswered += unanswered
    counts.refused += is_refused
    is_accepted = is_tcp and record.opening == Opening.syn and not (is_silent or is_refused)
    counts.half_open += unanswered and is_accepted
    counts.odd += unanswered and is_tcp and record.opening > Opening.syn_ack
    counts.reflected += unanswered and (backwards or record.opening == Opening.unsolicited)
    counts.stalled += is_stalled and not unanswered
    counts.open += is_lasting and not unanswered
    counts.spoken += record.app_protocol != AppProtocol.unknown
    counts.known_ports += record.known_port and not backwards
    counts.logins += record.num_login_attempts > 0
    counts.sources += sighting.host_last < since
    peer = record.dest_ip if backwards else record.src_ip
    source = signed(peer[0]) if peer[0] else signed(peer[1]) >> 8
    counts.near += source == counts.last_subnet
    counts.last_subnet = source
    counts.strangers += unanswered and not sighting.host_last
    counts.same_port += port == counts.last_ports >> 16
    counts.same_source_port += source_port == counts.last_ports & 0xFFFF
    counts.alike += size == counts.last_size
    counts.regulars += sighting.was_served
    counts.let_down += sighting.was_served and (unanswered or is_stalled)
    second = record.sensor_time // SECOND
    counts.in_second = counts.in_second + 1 if second == counts.second else 1
    counts.peak = max(counts.peak, counts.in_second)
    counts.second, counts.last_ports, counts.last_size = second, port << 16 | source_port, size


@step()
def _add(
    batch: Counting, table: ProfileTable, counts: Records, number: int, slot: int, is_new: bool
) -> None:
    record: Row = batch.records[number]
    sighting: Row = batch.sightings[number]
    own: Row = counts[slot]
    gains, backwards = sighting.gains, only_answers(record)
    if sighting.is_first:
        _count_connection(own, record, sighting, seconds_of(table.heads[slot]["since"]))
    packets = gains[ANSWER_PACKETS] if backwards else gains[SENT_PACKETS]
    packets = max(packets, sighting.is_first)  # a log may not count them
    own.packets += packets
    own.errors += gains[ERRORS] > 0
    own.victims += is_new
    if _is_unanswered(record, sighting):
        own.lost_packets += packets
        own.lost_bytes += gains[ANSWER_BYTES] if backwards else gains[SENT_BYTES]
    elif not backwards:
        own.answered += min(gains[ANSWER_BYTES], 1 << 16)
    # A log gives all of a long flow's packets at once.
    at_once = max(signed(record.duration) / _WINDOW, 1) if record.made_from else 1
    size = own.connections + own.lost_packets / at_once // _PACKETS_PER_CONNECTION
    if table.heads[slot]["subject"] == _NETWORK:
        is_judged = own.victims >= _FEWEST_VICTIMS and 4 * own.busiest <= own.connections
    else:  # the sample will name an attacker, so it must not be a client among the flood
        is_served = record.dst_bytes and not _is_unanswered(record, sighting)
        is_judged = not is_served or 8 * (own.unanswered + own.stalled) < own.connections
    if is_judged:
        grow(table, slot, size, batch, number)


@step(forceinline=True)
def _may_be_part(record: Row, sighting: Row) -> bool:
    is_solicited = record.opening == Opening.reply or record.protocol_type == Protocol.arp
    is_for_all = record.opening == Opening.multicast and not _is_unanswered(record, sighting)
    return not (is_solicited or is_for_all or record.record_type or sighting.is_routine)


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        unanswered = _is_unanswered(record, sighting)
        if not (_may_be_part(record, sighting) and (sighting.is_first or unanswered)):
            continue
        backwards, protocol = only_answers(record), signed(record.protocol_type)
        key = mix(sighting.source if backwards else sighting.destination, protocol)
        slot = enter(table, key, signed(_HOST), batch, number)
        is_new = counts[slot]["unanswered"] == 0
        _add(batch, table, counts, number, slot, False)
        if unanswered:
            high, low = network_of(record.src_ip if backwards else record.dest_ip, True)
            key = mix(mix(_NETWORK_KEY, high ^ low), protocol)
            here = counts[slot]["unanswered"]
            slot = enter(table, key, signed(_NETWORK), batch, number)
            counts[slot]["busiest"] = max(counts[slot]["busiest"], here)
            _add(batch, table, counts, number, slot, is_new)
    catch_up(table, batch.until)


_SHARES = (
    share("unanswered", "connections that led to no conversation"),
    share("refused", "connections that were refused"),
    share("half_open", "connections that were accepted and left unused"),
    share("odd", "TCP that began without a SYN"),
    share("reflected", "answers to what was never sent"),
    share("stalled", "connections held open without a reply"),
    share("open", "connections held open"),
    share("errors", "connections answered with an error"),
    share("spoken", "connections in a known protocol"),
    share("known_ports", "connections to a common service's port"),
    share("logins", "connections with a login"),
    share("same_port", "connections to the same port as the one before"),
    share("same_source_port", "connections from the same port as the one before"),
    share("near", "connections from the same subnet as the one before"),
    share("alike", "connections of the same size as the one before"),
    share("regulars", "connections from clients that were served before"),
    share("let_down", "connections of such clients that now failed"),
)


def _measure(readings: Readings) -> Columns:
    counts, heads = readings.counts, readings.heads
    connections, lost = counts["connections"], counts["lost_packets"]
    seconds = np.maximum(heads["end_time"] - heads["start_time"], 0) / SECOND
    is_lost = (counts["unanswered"] > counts["open"]) | (connections == 0)
    is_lost &= 2 * np.maximum(counts["unanswered"], lost) > connections
    let_down = counts["let_down"]
    return {
        **{field.name: ratio(counts[field.name], connections) for field in _SHARES},
        "protocol": readings.samples["protocol_type"],
        "count": connections,
        "failures": counts["unanswered"],
        "held": counts["stalled"],
        "peak": counts["peak"],
        "lost_rate": ratio(
            lost,
            np.where(
                readings.samples["made_from"], seconds, np.minimum(seconds, readings.seconds + 60)
            ),
        ),
        "lost_size": ratio(counts["lost_bytes"], lost),
        "lost_each": ratio(lost, counts["unanswered"]),
        "reply_size": ratio(counts["answered"], connections - counts["unanswered"]),
        "sources": counts["sources"],
        "strangers": counts["strangers"],
        "per_source": ratio(connections, counts["sources"]),
        "hosts": counts["victims"],
        "usual": heads["usual"],
        "from_inside": readings.sightings["from_home"],
        "connections": np.where(is_lost, counts["unanswered"], connections),
        "packets": np.where(is_lost, lost, counts["packets"]),
        "attackers": np.where(
            is_lost, np.minimum(counts["strangers"], counts["sources"]), counts["sources"]
        )
        * (heads["subject"] == _HOST),
        "victims": counts["victims"],
        "signature": np.where(is_lost, FLOOD, EXHAUSTION),
        "does_harm": (let_down >= _FEWEST_LET_DOWN) & (2 * let_down >= counts["regulars"]),
        "is_extreme": counts["strangers"] >= _BEYOND_DOUBT,
    }


def _describe(seen: Columns) -> str:
    packets = f"{many(seen['packets'], 'packet')} in " * (seen["packets"] > seen["connections"])
    what = (
        f"{packets}{many(seen['connections'], 'connection')} came from "
        f"{many(seen['attackers'], 'source')} in {lasting(seen['duration'])}"
    )
    signs = {
        "were held open without a reply": seen["stalled"],
        "were answers to what was never sent": seen["reflected"],
        "led to no conversation": seen["unanswered"],
        "were answered with an error": seen["errors"],
        "were held open": seen["open"],
    }
    sign = max(signs, key=lambda each: round(signs[each], 1))
    why = f"at the peak {signs[sign]:.0%} {sign}"
    if signs[sign] < 0.2:
        why = f"at the peak {many(seen['lost_rate'], 'packet')} a second went unanswered"
        why = (
            why if seen["lost_rate"] > seen["peak"] else f"{round(seen['peak']):,} came in a second"
        )
    harm = ", and clients that had been served got no answer" if seen["does_harm"] else ""
    return f"{what}; {why}{harm}."


LOAD = View(
    "flood", TOPICS, _COUNTS, _count,
    (
        one_of("topic", [topic.name for topic in TOPICS], "the target"),
        one_of("protocol", list(Protocol.__members__), "protocol"),
        amount("count", "connections in 20 s"),
        amount("failures", "connections in 20 s that led to no conversation"),
        amount("held", "connections in 20 s held open without a reply"),
        amount("peak", "most connections in a second"),
        amount("lost_rate", "unanswered packets a second"),
        amount("lost_size", "bytes in an unanswered packet"),
        amount("lost_each", "packets in an unanswered connection"),
        amount("reply_size", "bytes in a reply"),
        amount("sources", "sources"),
        amount("strangers", "sources never seen before that failed"),
        amount("per_source", "connections from each source"),
        amount("hosts", "hosts of the network that were hit"),
        amount("usual", "the target's usual connections in 20 s"),
        whether("from_inside", "the source is inside"),
        *_SHARES,
    ),
    _measure, _describe, floor=32, sure=1.5, idle=_WINDOW, window=_WINDOW, pace=5, limit=1 << 15,
)  # fmt: skip


@kernel()
def find(seen: Observations, findings: Findings) -> None:
    for number in range(len(seen.records)):
        record: Row = seen.records[number]
        sighting: Row = seen.sightings[number]
        if facts.is_crafted(record):
            finding = add_context(findings, number)
            finding.signature, finding.weight = CRAFTED, 1.0
        elif _is_unanswered(record, sighting) and _may_be_part(record, sighting):
            add_context(findings, number).may_be_an_answer = is_answer(record)
