"""An ICMP tunnel: pings that carry data. A real ping repeats itself, and its reply echoes it."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.detection.habits.contacts import mix
from wirewren.daemon.detection.profiles.phrases import lasting, many
from wirewren.daemon.detection.profiles.rhythm import (
    RHYTHM,
    RHYTHM_COUNTS,
    RHYTHM_WORDS,
    beat,
    rhythm_of,
)
from wirewren.daemon.detection.profiles.table import (
    Counting,
    ProfileTable,
    catch_up,
    enter,
    grow,
    look_up,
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
    ratio,
    share,
)
from wirewren.feature_extraction.jit import kernel
from wirewren.feature_extraction.jit.hashing import NONE
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import (
    Echo,
    Opening,
    Protocol,
    Records,
    Row,
)

SIGNATURE = 1990072
_REQUESTS, _REPLIES = (8, 128), (0, 129)

_COUNTS = counts_of(
    f"requests replies unanswered unasked changed resized payload largest last_size "
    f"{RHYTHM_COUNTS}",
    RHYTHM_WORDS,
)


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        if record.protocol_type != Protocol.icmp or not sighting.is_first:
            continue
        is_request = record.src_port in _REQUESTS and record.opening == Opening.request
        if is_request and sighting.service_last:
            slot = enter(
                table, mix(sighting.source, sighting.destination), signed(0), batch, number
            )
        elif record.src_port in _REPLIES:
            slot = look_up(table, mix(sighting.destination, sighting.source), batch, number)
        else:
            continue
        if slot == NONE:
            continue
        own: Row = counts[slot]
        if not is_request:
            own.changed += record.icmp_echo == Echo.changed
            own.replies += 1
            own.unasked += record.opening == Opening.unsolicited
            continue
        messages = max(signed(record.src_packets), 1)  # a log has one flow for many
        size = np.float32(record.src_bytes / messages)
        own.resized += own.requests > 0 and size != own.last_size
        own.requests += messages
        own.unanswered += messages * record.failed
        own.payload += record.src_bytes
        own.largest, own.last_size = max(own.largest, size), size
        beat(own, record.start_time)
        grow(table, slot, own.requests, batch, number)
    catch_up(table, batch.until)


def _measure(readings: Readings) -> Columns:
    counts = readings.counts
    requests = counts["requests"]
    return {
        **rhythm_of(counts),
        **{name: ratio(counts[name], requests) for name in ("unanswered", "resized", "payload")},
        **{name: counts[name] for name in ("requests", "largest")},
        "changed": ratio(counts["changed"], counts["replies"]),
        "unasked": ratio(counts["unasked"], counts["replies"]),
        "connections": requests,
    }


def _describe(seen: Columns) -> str:
    signs = [
        f"{seen[name]:.0%} of {what}"
        for name, what in {
            "resized": "them differed in size from the one before",
            "changed": "the replies held other data than was sent",
            "unasked": "the replies came unasked",
        }.items()
        if seen[name] >= 0.05
    ]
    return (
        f"It sent {many(seen['requests'], 'ping')} of about {many(seen['payload'], 'byte')} in "
        f"{lasting(seen['seconds'])}{''.join(f', and {sign}' for sign in signs[:2])}; "
        "a real ping is small, repeats itself and is echoed."
    )


PINGS = View(
    "icmp_tunnel", [Topic("a host with one peer", About.pair, may_be_a_habit=True)],
    _COUNTS, _count,
    (
        amount("requests", "pings"),
        amount("payload", "bytes in a ping"),
        amount("largest", "bytes in the largest ping"),
        share("resized", "pings of another size than the one before"),
        share("changed", "replies that do not echo their request"),
        share("unasked", "replies without a request"),
        share("unanswered", "pings without a reply"),
        *RHYTHM,
    ),
    _measure, _describe, floor=5, idle=HOUR, window=DAY, pace=10 * MINUTE, limit=1 << 14,
    signature=SIGNATURE,
)  # fmt: skip
