"""A DNS tunnel: a host that sends data as questions about one domain."""

from __future__ import annotations

from wirewren.daemon.detection.habits.contacts import contact, mix, seconds_of, visit
from wirewren.daemon.detection.habits.standing import Standing, name_length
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
)
from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.jit.hashing import NONE
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import (
    DnsResult,
    NameSource,
    Records,
    Row,
)

SIGNATURE = 1990071
_STAR = ord("*")
_ORDINARY_TYPES = (0, 1, 2, 6, 12, 28, 33, 43, 48, 64, 65)  # A, NS, SOA, PTR, AAAA, SRV, DNSSEC...

_COUNTS = counts_of(
    "questions names masked length longest randomness odd_types answered missing unanswered "
    "visited flows",
    "last_name",
)


@step(forceinline=True)
def _name_of(record: Row) -> tuple[int, bool]:
    """Return a fingerprint of all that is known of a name, and whether a label was dropped."""
    name, is_masked = signed(record.subdomain_length), False
    for at in range(name_length(record)):
        name = name << 5 ^ name >> 59 & 31 ^ signed(record.name[at])
        is_masked |= record.name[at] == _STAR
    return mix(name, signed(record.subdomain_randomness * 100)), is_masked


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    contacts = batch.habits.inside
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        is_obscure = Standing.nameless < sighting.standing < Standing.popular
        if not (is_obscure and sighting.is_first and sighting.is_local):
            continue
        key, now = mix(sighting.source, sighting.peer), seconds_of(record.sensor_time)
        if record.name_source != NameSource.question:
            slot = look_up(table, key, batch, number)
            if slot != NONE:
                counts[slot]["visited"] += 1
            continue
        name, is_masked = _name_of(record)
        if not (sighting.is_look_up and record.subdomain_length):
            continue
        slot = enter(table, key, signed(0), batch, number)
        own: Row = counts[slot]
        if is_masked:  # but for the same question in another type
            is_new = name != own.last_name or record.dns_type != 28
        else:
            is_new = not visit(contact(contacts, mix(key, name), now), now)
        own.last_name = name
        own.questions += 1
        own.flows += not record.record_type
        own.names += is_new
        own.masked += is_masked
        own.length += record.subdomain_length
        own.longest = max(own.longest, record.subdomain_length)
        own.randomness += record.subdomain_randomness
        own.odd_types += record.dns_type not in _ORDINARY_TYPES
        own.answered += record.dns_answer_bytes
        own.missing += record.dns_result >= DnsResult.nxdomain
        own.unanswered += record.dns_result == DnsResult.unanswered
        grow(table, slot, own.names, batch, number)
    catch_up(table, batch.until)


_MEANS = (
    share("masked", "names with a long or random label"),
    share("randomness", "randomness of the names"),
    share("odd_types", "questions of a type that can carry data"),
    share("missing", "questions answered with an error"),
    share("unanswered", "questions without an answer"),
    amount("length", "characters before the domain"),
    amount("answered", "bytes in an answer"),
)


def _measure(readings: Readings) -> Columns:
    counts = readings.counts
    questions = counts["questions"]
    return {
        **{field.name: ratio(counts[field.name], questions) for field in _MEANS},
        **{name: counts[name] for name in ("questions", "names", "longest")},
        **{name: readings.sightings[name] for name in ("standing", "users")},
        "novel": ratio(counts["names"], questions),
        "visited": ratio(counts["visited"], counts["visited"] + counts["names"]),
        "hourly": ratio(HOUR * questions, readings.seconds),
        "carried": ratio(counts["length"] * counts["names"], questions),
        "connections": counts["flows"],
    }


def _describe(seen: Columns) -> str:
    return (
        f"It asked {many(seen['questions'], 'DNS question')} under {seen['domain']} in "
        f"{lasting(seen['seconds'])}, {seen['novel']:.0%} of them for a new name, with about "
        f"{many(seen['length'], 'character')} before the domain; a real service has a few names, "
        "which its clients ask for again."
    )


QUESTIONS = View(
    "dns_tunnel", [Topic("a host with one domain", About.pair, may_be_a_habit=True)],
    _COUNTS, _count,
    (
        one_of("standing", list(Standing.__members__), "the domain"),
        amount("questions", "questions"),
        amount("names", "different names"),
        amount("longest", "most characters before the domain"),
        amount("carried", "characters in all the different names"),
        amount("hourly", "questions an hour"),
        amount("users", "hosts here that ask for the domain"),
        share("novel", "questions for a new name"),
        share("visited", "names that were then connected to"),
        *_MEANS,
    ),
    _measure, _describe, floor=10, idle=3 * HOUR, window=DAY, pace=10 * MINUTE, limit=1 << 16,
    signature=SIGNATURE,
)  # fmt: skip
