"""ARP spoofing: a machine that keeps claiming an address which is another's."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.detection.habits.contacts import contact, mix, seconds_of, visit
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
)
from wirewren.daemon.detection.profiles.view import (
    DAY,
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
    IPV4_MAPPED,
    SECOND,
    Opening,
    Protocol,
    Records,
    Row,
)

_OWNER = 0xA59
_ABANDONED = HOUR  # of its owner's silence, after which an address is anyone's

_COUNTS = counts_of(
    f"claims taken contested borrowed unasked announced addresses silence {RHYTHM_COUNTS}",
    f"{RHYTHM_WORDS} last_address",
)


@kernel()
def _count(batch: Counting, table: ProfileTable, counts: Records) -> None:
    for number in range(len(batch.records)):
        record: Row = batch.records[number]
        sighting: Row = batch.sightings[number]
        catch_up(table, record.sensor_time)
        address = signed(record.src_ip[1])
        if record.protocol_type != Protocol.arp or address == IPV4_MAPPED or not record.src_mac:
            continue
        now, machine = seconds_of(record.sensor_time), mix(_OWNER, signed(record.src_mac))
        slot = enter(table, machine, signed(0), batch, number)
        own: Row = counts[slot]
        head: Row = table.heads[slot]
        owner = contact(batch.habits.inside, mix(_OWNER, sighting.source), now)
        silence, mark = now - signed(owner.last), machine >> 8 & 0xFFFF
        is_taken = owner.note != mark and silence < _ABANDONED and owner.last > 0
        # An address is a machine's own if it is the first that it used, and not unasked.
        is_unasked = record.opening == Opening.unsolicited
        is_claimable = not is_taken and not (is_unasked and owner.note != mark)
        if is_claimable and (head.is_fresh or not head.lasting):
            head.lasting = address
        is_borrowed = head.lasting != 0 and address != head.lasting
        if is_claimable and not is_borrowed:
            owner.note = mark
            visit(owner, now)
        if not (is_taken or is_unasked or is_borrowed):
            continue
        own.contested += is_taken and own.taken > 0 and owner.last > seconds_of(head.since)
        own.silence = silence if is_taken and not own.taken else own.silence
        own.claims += 1
        own.taken += is_taken
        own.borrowed += is_borrowed
        own.unasked += is_unasked
        own.announced += sighting.source == sighting.destination
        own.addresses += own.last_address != 0 and address != own.last_address
        own.last_address = address
        if abs(record.start_time - own.previous_start) > SECOND // 10:
            beat(own, record.start_time)
        if own.taken + own.borrowed + own.addresses:  # else the requests were only not captured
            grow(table, slot, own.claims, batch, number)
    catch_up(table, batch.until)


_SHARES = (
    share("taken", "claims to an address that another machine has"),
    share("contested", "claims made after the owner spoke again"),
    share("borrowed", "claims to another address than its own"),
    share("unasked", "claims in a reply that nobody asked for"),
    share("announced", "claims announced to all"),
    share("addresses", "claims to another address than the one before"),
)


def _measure(readings: Readings) -> Columns:
    counts, own = readings.counts, readings.heads["lasting"].astype(np.uint64)
    addresses = readings.samples["src_ip"].copy()
    addresses[:, 1] = np.where(own > 0, own, addresses[:, 1])
    return {
        **rhythm_of(counts),
        **{field.name: ratio(counts[field.name], counts["claims"]) for field in _SHARES},
        **{name: counts[name] for name in ("claims", "silence")},
        "connections": counts["claims"],
        "address": addresses,
    }


def _describe(seen: Columns) -> str:
    why = "nobody had asked"
    if seen["taken"]:
        why = f"{seen['taken']:.0%} of its claims were to an address that another machine was using"
    return (
        f"The machine {seen['mac']} claimed by ARP to be {seen['source']}, and made "
        f"{many(seen['claims'], 'such claim')} in {lasting(seen['seconds'])}; {why}."
    )


CLAIMS = View(
    "spoofing", [Topic("a hardware address", may_be_a_habit=True)], _COUNTS, _count,
    (
        amount("claims", "claims"),
        amount("silence", "seconds since the owner had spoken"),
        *_SHARES,
        *RHYTHM,
    ),
    _measure, _describe, floor=3, idle=10 * MINUTE, window=DAY, pace=MINUTE, limit=1 << 14,
)  # fmt: skip
