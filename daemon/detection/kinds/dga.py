"""Generated domain names: a host that asks for one unheard-of domain after another."""

from __future__ import annotations

from wirewren.daemon.detection.habits.contacts import mix
from wirewren.daemon.detection.habits.standing import Standing, name_length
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
from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.names.description import percent_random
from wirewren.feature_extraction.names.suffixes import DOT
from wirewren.feature_extraction.schema import (
    DnsResult,
    NameSource,
    Records,
    Row,
)

_MX = 15
_STAR, _ZERO, _NINE = b"*09"
_COUNTS = counts_of(
    "domains missing unanswered bare mail randomness length same_length same_suffix digits run "
    "longest_run visited last_length",
    "last_suffix",
)


@step(forceinline=True)
def _is_dropped(record: Row) -> bool:
    """A domain that is long and random is stored as `*`, so that all such look the same."""
    return bool(record.name[max(name_length(record) - signed(record.domain_length), 0)] == _STAR)


@step(forceinline=True)
def _count_domain(counts: Row, record: Row) -> None:
    end = name_length(record)
    start = dot = max(end - signed(record.domain_length), 0)
    has_digits, suffix = False, signed(0)
    while dot < end and record.name[dot] != DOT:
        has_digits |= _ZERO <= record.name[dot] <= _NINE
        dot += 1
    for at in range(dot, end):
        suffix = mix(suffix, signed(record.name[at]))
    is_missing = record.dns_result >= DnsResult.nxdomain
    is_dropped = _is_dropped(record)
    counts.domains += 1
    counts.missing += is_missing
    counts.unanswered += record.dns_result == DnsResult.unanswered
    counts.bare += record.subdomain_length == 0
    counts.mail += record.dns_type == _MX
    counts.randomness += 0.6 if is_dropped else percent_random(record.name[start:dot]) / 100
    counts.length += 32 if is_dropped else dot - start
    counts.digits += has_digits
    counts.same_length += dot - start == counts.last_length
    counts.same_suffix += suffix == counts.last_suffix
    counts.run = counts.run + 1 if is_missing else 0
    counts.longest_run = max(counts.longest_run, counts.run)
    counts.last_length, counts.last_suffix = dot - start, suffix


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        is_obscure = sighting.standing == Standing.rare or sighting.standing == Standing.dynamic
        if not (is_obscure and sighting.is_first and sighting.is_local):
            continue
        is_question = record.name_source == NameSource.question
        if (is_question and not sighting.is_look_up) or (
            sighting.peer_last and not _is_dropped(record)
        ):
            continue
        slot = enter(table, sighting.source, signed(0), batch, number)
        own: Row = counts[slot]
        if is_question:
            _count_domain(own, record)
            grow(table, slot, own.missing + own.unanswered + own.domains // 8, batch, number)
        else:
            own.visited += 1
    catch_up(table, batch.until)


_MEANS = (
    share("missing", "domains that do not exist"),
    share("unanswered", "questions without an answer"),
    share("visited", "domains that were then connected to"),
    share("bare", "names with nothing before the domain"),
    share("mail", "questions for a mail server"),
    share("randomness", "randomness of the domains"),
    share("digits", "domains with a digit"),
    share("same_length", "domains as long as the one before"),
    share("same_suffix", "domains under the same suffix as the one before"),
    amount("length", "characters in a domain"),
)


def _measure(readings: Readings) -> Columns:
    counts = readings.counts
    return {
        **{field.name: ratio(counts[field.name], counts["domains"]) for field in _MEANS},
        **{name: counts[name] for name in ("domains", "longest_run")},
        "failures": counts["missing"],
        "hourly": ratio(HOUR * counts["domains"], readings.seconds),
        "connections": counts["domains"],
    }


def _describe(seen: Columns) -> str:
    outcome = f"{seen['missing']:.0%} of them do not exist"
    if seen["unanswered"] > seen["missing"]:
        outcome = f"{seen['unanswered']:.0%} of the questions got no answer"
    return (
        f"It asked for {many(seen['domains'], 'little-known domain')} that it had never used, such "
        f"as {seen['domain']}, in {lasting(seen['seconds'])}, and {outcome}; people and programs "
        "ask for names that they were given."
    )


DOMAINS = View(
    "dga", [Topic("a host")], _COUNTS, _count,
    (
        amount("domains", "new domains"),
        amount("failures", "new domains that do not exist"),
        amount("longest_run", "such domains in a row"),
        amount("hourly", "new domains an hour"),
        *_MEANS,
    ),
    _measure, _describe, floor=8, idle=HOUR, window=6 * HOUR, pace=5 * MINUTE, limit=1 << 14,
)  # fmt: skip
