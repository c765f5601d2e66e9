"""A scan of a web server's paths: request after request for what is not there."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.detection.habits.gains import (
    ANSWER_BYTES,
    ERRORS,
    HOT,
    REFUSED,
    REQUESTS,
    SENT_BYTES,
)
from wirewren.daemon.detection.profiles.phrases import lasting, many
from wirewren.daemon.detection.profiles.table import (
    Counting,
    ProfileTable,
    catch_up,
    enter,
    grow,
    look_up,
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
    whether,
)
from wirewren.feature_extraction.jit import kernel
from wirewren.feature_extraction.jit.hashing import NONE
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import NameSource, Records, Row
from wirewren.feature_extraction.schema.services import AppProtocol

SIGNATURE = 1990003
_GROUP = 2  # beside the two of other scans

_COUNTS = counts_of(
    "connections requests errors hot refused unseen unfinished sent answered sizes varied "
    "last_size size_before"
)


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        gains = sighting.gains
        is_web = record.app_protocol == AppProtocol.http and record.name_source != NameSource.proxy
        if not (is_web and (gains[REQUESTS] or gains[ERRORS])) or sighting.is_routine:
            continue
        is_unseen = record.dst_packets == 0 and not record.made_from
        if gains[ERRORS] or is_unseen:
            slot = enter(table, sighting.service, signed(0), batch, number)
        else:
            slot = look_up(table, sighting.service, batch, number)
        if slot == NONE:
            continue
        own: Row = counts[slot]
        own.connections += sighting.is_first
        own.requests += gains[REQUESTS]
        own.errors += gains[ERRORS]
        own.hot += gains[HOT]
        own.refused += gains[REFUSED]
        own.unseen += gains[REQUESTS] * is_unseen
        own.sent += gains[SENT_BYTES]
        own.answered += gains[ANSWER_BYTES]
        if gains[REQUESTS]:  # paths are not kept, but different ones differ in length
            size = np.float32(gains[SENT_BYTES] / gains[REQUESTS])
            own.varied += own.sizes > 0 and size != own.last_size and size != own.size_before
            own.sizes += 1
            own.last_size, own.size_before = size, own.last_size
        grow(table, slot, own.errors + own.unseen, batch, number)
    catch_up(table, batch.until)


def _measure(readings: Readings) -> Columns:
    counts = readings.counts
    requests = np.maximum(counts["requests"], counts["errors"])
    return {
        **{name: ratio(counts[name], requests) for name in ("errors", "hot", "refused", "unseen")},
        "requests": requests,
        "misses": counts["errors"] + counts["unseen"],
        "hourly": ratio(HOUR * requests, readings.seconds),
        "per_connection": ratio(requests, counts["connections"]),
        "varied": ratio(counts["varied"], counts["sizes"] - 1),
        "sent": ratio(counts["sent"], requests),
        "answered": ratio(counts["answered"], requests),
        "was_served": readings.sightings["service_first"] < readings.heads["since"] // 10**9 - HOUR,
        "connections": counts["connections"],
        "group": _GROUP,
    }


def _describe(seen: Columns) -> str:
    outcome = f"{seen['errors']:.0%} of them were answered with an error"
    if seen["unseen"] > seen["errors"]:
        outcome = "the replies were not captured"
    return (
        f"It made {many(seen['requests'], 'web request')} in {lasting(seen['seconds'])}, and "
        f"{outcome}; a browser follows links that exist."
    )


PATHS = View(
    "paths", [Topic("a client of a web server", may_be_a_habit=True)], _COUNTS, _count,
    (
        amount("requests", "requests"),
        amount("misses", "requests without a good reply"),
        amount("hourly", "requests an hour"),
        amount("per_connection", "requests in a connection"),
        amount("sent", "bytes in a request"),
        amount("answered", "bytes in a reply"),
        share("errors", "replies that report an error"),
        share("hot", "suspicious requests"),
        share("refused", "refused logins"),
        share("unseen", "requests whose reply was not captured"),
        share("varied", "requests of another size than those before"),
        whether("was_served", "the source had used this server before"),
    ),
    _measure, _describe, floor=10, idle=HOUR // 2, window=6 * HOUR, pace=MINUTE, limit=1 << 13,
    signature=SIGNATURE,
)  # fmt: skip
