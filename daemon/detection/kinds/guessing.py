"""Password guessing: at one service, across hosts, or by many sources at once."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.detection import logins
from wirewren.daemon.detection.findings import Findings, Observations, add_context
from wirewren.daemon.detection.habits.contacts import mix, seconds_of
from wirewren.daemon.detection.habits.gains import (
    ACCEPTED,
    ANSWER_BYTES,
    ATTEMPTS,
    SENT_BYTES,
)
from wirewren.daemon.detection.kinds import break_in
from wirewren.daemon.detection.profiles.phrases import lasting, many
from wirewren.daemon.detection.profiles.rhythm import is_alike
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
    one_of,
    ratio,
    share,
    whether,
)
from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.jit.hashing import NONE
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import NameSource, Records, Row
from wirewren.feature_extraction.schema.services import AppProtocol

TOPICS = (
    Topic("one source at one service", may_be_a_habit=True),
    Topic("one source at any host"),
    Topic("one service", About.victim),
)
_PAIR, _SOURCE, _SERVICE = range(len(TOPICS))
_FEWEST_PEERS = 3  # with fewer, the profiles of the pairs say it all
_PASSWORD_BYTES = 32  # by which two tries may differ in size
_BEYOND_DOUBT = 200  # refusals of different passwords or accounts, with hardly a login

_COUNTS = counts_of(
    "tries refused hidden blind accepted connections peers strangers near new_accounts "
    "old_accounts new_secrets old_secrets alike sent answered lasted last_size resized last_sent",
    "last_peer",
)


@step(forceinline=True)
def _tries_in(record: Row, sighting: Row) -> tuple[float, float, float]:
    """Nothing in HTTPS says which request is a login. A lone one at a server of ours may be."""
    refused, hidden, blind = logins.tries_in(record, sighting)
    is_lone = record.app_protocol == AppProtocol.tls and 1 <= record.requests <= 2
    is_lone = is_lone and record.final and not (record.revision or record.num_login_attempts)
    is_ours = sighting.to_home and not (record.name_source == NameSource.proxy or record.made_from)
    return refused, hidden, 1.0 if is_lone and is_ours else blind


@step()
def _add(
    batch: Counting, table: ProfileTable, counts: Records, number: int, slot: int, is_new: bool
) -> None:
    record: Row = batch.records[number]
    sighting: Row = batch.sightings[number]
    own: Row = counts[slot]
    gains, topic = sighting.gains, table.heads[slot]["subject"]
    refused, hidden, blind = _tries_in(record, sighting)
    own.accepted += gains[ACCEPTED]
    if not refused + hidden + blind:
        return
    own.tries += refused + hidden + blind
    own.refused += refused
    own.hidden += hidden
    own.blind += blind
    own.new_accounts += logins.part_of(record, record.new_accounts, refused + hidden)
    own.old_accounts += logins.part_of(record, record.repeated_accounts, refused + hidden)
    own.new_secrets += logins.part_of(record, record.new_secrets, refused + hidden)
    own.old_secrets += logins.part_of(record, record.repeated_secrets, refused + hidden)
    own.sent += min(gains[SENT_BYTES], 1 << 16)
    own.answered += min(gains[ANSWER_BYTES], 1 << 16)
    # A connection counts with its first try, which need not be in its first record.
    if blind or max(record.num_login_attempts, record.num_failed_logins) <= max(
        gains[ATTEMPTS], refused
    ):
        own.connections += 1
        own.alike += is_alike(float(record.dst_bytes), own.last_size)
        own.resized += 0 < abs(float(record.src_bytes) - own.last_sent) <= _PASSWORD_BYTES
        own.last_sent = record.src_bytes
        own.lasted += min(record.duration, 600)
        own.last_size = record.dst_bytes
    if is_new:
        peer = record.src_ip if topic == _SERVICE else record.dest_ip
        address = signed(peer[0] ^ peer[1])
        own.peers += 1
        own.strangers += not sighting.had_login and (
            signed(sighting.service_first) >= seconds_of(table.heads[slot]["since"]) - MINUTE
        )
        own.near += (address ^ own.last_peer) >> 8 == 0
        own.last_peer = address
    is_judged = topic == _PAIR or own.peers >= _FEWEST_PEERS
    grow(table, slot, own.tries if is_judged else 0, batch, number)


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        refused, hidden, blind = _tries_in(record, sighting)
        is_try, is_new = refused + hidden + blind > 0, False
        if not (is_try or sighting.gains[ACCEPTED]):
            continue
        keys = (
            sighting.service,
            mix(sighting.source, signed(sighting.protocol)),
            mix(sighting.destination, sighting.port),
        )
        # If many of our hosts fail at one outside service, that is its fault or theirs.
        topics = _SERVICE if sighting.from_home and not sighting.to_home else len(keys)
        for topic in range(1 if blind and sighting.protocol == AppProtocol.tls else topics):
            if is_try:
                slot = enter(table, keys[topic], topic, batch, number)
                is_new |= topic == _PAIR and counts[slot]["tries"] == 0
            else:
                slot = look_up(table, keys[topic], batch, number)
            if slot != NONE:
                _add(batch, table, counts, number, slot, is_new)
    catch_up(table, batch.until)


_SHARES = (
    share("hidden", "tries whose outcome cannot be seen"),
    share("blind", "connections whose logins cannot be seen"),
    share("new_accounts", "tries at a further account"),
    share("old_accounts", "tries at an account tried lately"),
    share("new_secrets", "tries with a further password"),
    share("old_secrets", "tries with a password tried lately"),
)


def _measure(readings: Readings) -> Columns:
    counts, topics = readings.counts, readings.heads["subject"]
    tries, peers, connections = counts["tries"], counts["peers"], counts["connections"]
    # Sizes say something only where neither outcomes nor passwords can be seen.
    is_opaque = counts["refused"] + counts["new_secrets"] + counts["old_secrets"] == 0
    varied = np.maximum(counts["new_secrets"], counts["new_accounts"])
    is_relentless = np.minimum(counts["refused"], varied) >= _BEYOND_DOUBT
    return {
        **{field.name: ratio(counts[field.name], tries) for field in _SHARES},
        "tries": tries,
        "refusals": counts["refused"],
        "accepted": ratio(counts["accepted"], counts["accepted"] + tries),
        "peers": peers,
        "per_peer": ratio(tries, peers),
        "strangers": ratio(counts["strangers"], peers),
        "near": ratio(counts["near"], peers - 1),
        "daily": ratio(DAY * tries, readings.seconds),
        "stale": ratio(np.minimum(counts["old_secrets"], counts["old_accounts"]), tries),
        "varied": ratio(varied, tries),
        "alike": is_opaque * ratio(counts["alike"], connections - 1),
        "resized": is_opaque * ratio(counts["resized"], connections - 1),
        **{
            name: is_opaque * ratio(counts[name], connections)
            for name in ("sent", "answered", "lasted")
        },
        "in_tls": readings.sightings["protocol"] == AppProtocol.tls,
        "from_inside": readings.sightings["from_home"],
        "connections": connections,
        "refused_logins": counts["refused"],
        "attackers": np.where(topics == _SERVICE, peers, 0),
        "victims": np.where(topics == _SOURCE, peers, 0),
        "group": topics == _SERVICE,
        "is_extreme": is_relentless & (topics == _PAIR) & (20 * counts["accepted"] < tries),
        "is_in_doubt": 2 * counts["blind"] > tries,  # a script's short sessions look the same
    }


def _describe(seen: Columns) -> str:
    refused = max(seen["refused_logins"], seen["refusals"])
    what = f"{many(refused, 'login')} were refused"
    if refused < seen["tries"] / 2:
        noun = "short session" if seen["blind"] > seen["hidden"] else "login"
        what = f"{many(seen['tries'], noun)}, whose outcome cannot be seen, were tried"
    where = f" at {many(seen['victims'], 'host')}" if seen["victims"] > 1 else ""
    who = f" from {many(seen['attackers'], 'source')}" if seen["attackers"] > 1 else ""
    how = ""
    if seen["new_secrets"] > 0.5 and not who:
        how = ", most with a password not tried just before"
    elif seen["new_accounts"] > 0.5 and not who:
        how = ", most at an account not tried just before"
    return (
        f"{what}{who}{where} in {lasting(seen['duration'])}{how}; "
        "someone who knows a password needs a try or two."
    )


TRIES = View(
    "guessing", TOPICS, _COUNTS, _count,
    (
        one_of("topic", [topic.name for topic in TOPICS], "what was counted"),
        amount("tries", "tries that were not seen to succeed"),
        amount("refusals", "refused logins"),
        amount("peers", "hosts at the other end"),
        amount("per_peer", "tries for each of those"),
        amount("daily", "tries a day"),
        amount("sent", "bytes sent in an unreadable connection"),
        amount("answered", "bytes answered in an unreadable connection"),
        amount("lasted", "seconds that an unreadable connection lasted"),
        share("stale", "tries that repeat an account and its password"),
        share("varied", "tries with a further account or password"),
        share("accepted", "logins that were accepted"),
        share("strangers", "peers that had never met before"),
        share("near", "peers in the subnet of the one before"),
        share("alike", "unreadable replies of the same size as the one before"),
        share("resized", "unreadable requests a few bytes longer or shorter than the one before"),
        whether("in_tls", "inside TLS"),
        whether("from_inside", "the source is inside"),
        *_SHARES,
    ),
    _measure, _describe, floor=7, sure=1.5, idle=HOUR, window=DAY, pace=MINUTE, limit=1 << 14,
)  # fmt: skip


@kernel()
def find(seen: Observations, findings: Findings) -> None:
    for number in range(len(seen.records)):
        record: Row = seen.records[number]
        sighting: Row = seen.sightings[number]
        refused, hidden, blind = logins.tries_in(record, sighting)
        is_try = refused + hidden + blind > 0
        if is_try or record.num_failed_logins:
            add_context(findings, number).is_doubtful = not record.num_failed_logins
        if is_try or record.logged_in or record.num_accepted_logins or record.num_failed_logins:
            break_in.follow(seen, findings, number)
