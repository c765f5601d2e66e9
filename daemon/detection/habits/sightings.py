"""A sighting: what the site's habits say of one record, at the moment when it came."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wirewren.daemon.detection.habits import home
from wirewren.daemon.detection.habits.contacts import (
    MOST_VISITS,
    contact,
    fetch,
    mix,
    new_contacts,
    seconds_of,
    visit,
)
from wirewren.daemon.detection.habits.gains import ACCEPTED, GAINS, OPEN_CONNECTION, find_gains
from wirewren.daemon.detection.habits.standing import Standing, known_domains, standing_of
from wirewren.daemon.detection.site import Ranges, Site, lies_in
from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.jit.hashing import Words
from wirewren.feature_extraction.jit.intrinsics import aligned_zeros, signed, zero
from wirewren.feature_extraction.schema import NameSource, Opening, Protocol, Records, Row
from wirewren.feature_extraction.schema.services import PORTS, AppProtocol

CONTACTS = 1 << 21  # of inside sources; those outside have a quarter as many
_VIEWS_SHARE = 16  # each view has a sixteenth as many of its own
_AHEAD = 4  # records whose contacts are fetched early
_PEER, _USERS = 3, 4
_SERVED, _LOGGED_IN = 1, 2  # in the note of a source's contact with a service
_IS_POPULAR = 0x8000  # in the note of a peer, beside its users
_FULL = 0xFF
_NEIGHBOURLY = (137, 5353, 5355)  # NetBIOS, mDNS and LLMNR ask for names too

_PRESUMED = np.zeros(1 << 16, np.uint8)
_PRESUMED[list(PORTS)] = [port.protocol for port in PORTS.values()]

# Times are as `seconds_of` gives them, and 0 for never. A *peer* is the registered domain that a
# connection was for, or else its destination.
SIGHTING = np.dtype(
    [
        ("source", "i8"),  # fingerprints
        ("destination", "i8"),
        ("port", "i8"),  # with its protocol
        ("service", "i8"),  # of the three together
        ("peer", "i8"),
        ("gains", "f4", GAINS),
        ("source_first", "u4"),
        ("source_last", "u4"),
        ("host_last", "u4"),  # of this source at this destination
        ("service_first", "u4"),  # likewise at this service
        ("service_last", "u4"),
        ("peer_first", "u4"),  # likewise with this peer
        ("peer_last", "u4"),
        ("users", "u2"),  # inside hosts that use the peer
        ("popular_uses", "u1"),  # by this source, up to 255
        ("nameless_peers", "u1"),  # likewise
        ("standing", "u1"),
        ("protocol", "u1"),  # an AppProtocol: by content, or else by port
        ("is_on_its_port", "?"),
        ("is_look_up", "?"),  # a question to a DNS server
        ("is_first", "?"),  # of its connection's records
        ("is_attempt", "?"),  # the first record of what a source began with one host
        ("from_home", "?"),
        ("to_home", "?"),
        ("is_local", "?"),  # the source is at home, or neither end is known to be
        ("is_routine", "?"),  # a conversation with a popular domain, which nothing remembers
        ("was_served", "?"),  # the service has conversed with this source before
        ("had_login", "?"),
    ],
    align=True,
)
_STATE = np.dtype([("conversations", "i8"), ("homeless", "i8")])


class Habits(NamedTuple):
    inside: Records
    outside: Records
    homes: Records
    open_connections: Records
    state: Row
    of_views: Records

    def of_view(self, place: int) -> Habits:
        """Views take a batch in turn. In shared contacts, its end would decide who gives way."""
        size = len(self.inside) // _VIEWS_SHARE
        own = self.of_views[place * (size + size // 4) :]
        return self._replace(inside=own[:size], outside=own[size : size + size // 4])


def new_habits(contacts: int = CONTACTS, views: int = 0) -> Habits:
    return Habits(
        new_contacts(contacts),
        new_contacts(contacts // 4),
        new_contacts(contacts // 32),
        aligned_zeros(max(contacts // 16, 8), OPEN_CONNECTION),
        np.zeros(1, _STATE)[0],
        new_contacts(views * (contacts + contacts // 4) // _VIEWS_SHARE),
    )


def sight(habits: Habits, site: Site, records: Records) -> Records:
    """Return a SIGHTING for each record, and learn from them."""
    sightings = np.empty(len(records), SIGHTING)
    _sight(habits, site.home_ranges, site.learns_home, known_domains(), records, sightings)
    return sightings


@step(forceinline=True)
def port_of(record: Row) -> int:
    """What stands for a port: ICMP has its type, and a protocol without ports has its number."""
    port = record.src_port if record.protocol_type == Protocol.icmp else record.dest_port
    return signed(record.ip_proto) << 16 | signed(port)


@step(forceinline=True)
def is_answer(record: Row) -> bool:
    """A victim's replies are no attack, even where the probes themselves were not captured."""
    opening = record.opening
    answers = opening == Opening.rst or opening == Opening.unsolicited or opening == Opening.reply
    return bool(answers or (record.src_packets == 0 and record.dst_packets != 0))


@step(forceinline=True)
def _place(habits: Habits, ranges: Ranges, learns: bool, record: Row, sighting: Row) -> None:
    from_home, to_home = lies_in(ranges, record.src_ip), lies_in(ranges, record.dest_ip)
    if record.protocol_type == Protocol.arp:  # it does not cross a router
        from_home = to_home = True
    elif learns and habits.state.homeless:
        from_home = from_home or home.is_learned(habits.homes, record.src_ip)
        to_home = to_home or home.is_learned(habits.homes, record.dest_ip)
    sighting.from_home, sighting.to_home = from_home, to_home
    sighting.is_local = from_home or not to_home
    if to_home and record.name_source != NameSource.question:  # anyone can claim such a name
        sighting.is_routine &= record.name_source == NameSource.proxy
    is_unicast = record.opening == Opening.syn or record.opening == Opening.datagram
    if is_unicast and not (record.failed or record.revision or record.record_type):
        habits.state.conversations += 1
        if not (from_home or to_home):
            habits.state.homeless += 1
            if learns:
                home.learn(habits.homes, habits.outside, record, seconds_of(record.sensor_time))


@step(forceinline=True)
def _identify(domains: Words, record: Row, sighting: Row) -> None:
    sighting.source = mix(signed(record.src_ip[0]), signed(record.src_ip[1]))
    sighting.destination = sighting.peer = mix(signed(record.dest_ip[0]), signed(record.dest_ip[1]))
    sighting.port = port_of(record)
    sighting.service = mix(mix(sighting.source, sighting.destination), sighting.port)
    if record.domain_length:
        sighting.standing, sighting.peer = standing_of(domains, record)
    presumed = _PRESUMED[record.dest_port] if record.protocol_type < Protocol.icmp else 0
    is_mute = record.made_from or record.src_bytes == 0 or record.opening != Opening.syn
    sighting.protocol = record.app_protocol or (presumed if is_mute else 0)
    is_web = sighting.protocol == AppProtocol.quic and presumed == AppProtocol.tls
    sighting.is_on_its_port = presumed != 0 and (sighting.protocol == presumed or is_web)
    is_for_neighbours = record.opening == Opening.multicast or record.dest_port in _NEIGHBOURLY
    sighting.is_look_up = record.name_source == NameSource.question and not is_for_neighbours
    sighting.is_first = record.revision == 0
    is_aimed = record.opening != Opening.multicast and not is_answer(record)
    sighting.is_attempt = sighting.is_first and is_aimed and not record.record_type
    sighting.is_routine = sighting.standing == Standing.popular and not record.failed


@step(forceinline=True)
def _recall_peer(habits: Habits, record: Row, sighting: Row, now: int) -> None:
    """A question is remembered apart from a connection, so that each can be new."""
    is_question = record.name_source == NameSource.question
    own = contact(habits.inside, mix(sighting.source ^ _PEER + is_question, sighting.peer), now)
    sighting.peer_first = own.first
    sighting.peer_last = visit(own, now) if sighting.is_first else own.last
    shared = contact(habits.inside, mix(_USERS + is_question, sighting.peer), now)
    visit(shared, now)
    shared.note += not sighting.peer_last and shared.note & ~_IS_POPULAR < _IS_POPULAR - 1
    sighting.users = shared.note & ~_IS_POPULAR
    if shared.note & _IS_POPULAR:  # an address that served such a name when one was seen
        sighting.standing = Standing.popular


@step(forceinline=True)
def _recall(habits: Habits, record: Row, sighting: Row) -> None:
    now = seconds_of(record.sensor_time)
    contacts = habits.inside if sighting.is_local else habits.outside
    is_remembered = not sighting.is_routine and record.opening != Opening.multicast
    if is_remembered and not record.record_type:
        used = contact(contacts, sighting.service, now)
        sighting.service_first = used.first
        sighting.service_last = visit(used, now) if sighting.is_first else used.last
        sighting.was_served, sighting.had_login = used.note & _SERVED, used.note & _LOGGED_IN > 0
        used.note |= _SERVED * (not record.failed and record.dst_bytes > 0)
        used.note |= _LOGGED_IN * (sighting.gains[ACCEPTED] > 0)
        if sighting.is_first:
            host = contact(contacts, mix(sighting.source, sighting.destination), now)
            sighting.host_last = visit(host, now)
    # A first attempt that fails is most often a probe's, and would only crowd the memory.
    is_worth_it = sighting.service_last or sighting.standing or not record.failed
    if is_remembered and sighting.is_local and is_worth_it:
        _recall_peer(habits, record, sighting, now)
    elif sighting.is_routine and record.name_source != NameSource.question and not sighting.to_home:
        server = contact(habits.inside, mix(_USERS, sighting.destination), now)
        visit(server, now)
        server.note |= _IS_POPULAR

    source = contact(contacts, sighting.source, now)
    sighting.source_first, sighting.source_last = source.first, visit(source, now)
    popular, nameless = signed(source.note) & _FULL, signed(source.note) >> 8
    is_new_outside = sighting.is_attempt and not (sighting.host_last or sighting.to_home)
    popular += popular < _FULL and sighting.is_routine and sighting.is_first
    nameless += nameless < _FULL and is_new_outside and not (sighting.standing or record.failed)
    source.note = (nameless << 8 | popular) & MOST_VISITS
    sighting.popular_uses, sighting.nameless_peers = popular, nameless


@kernel(boundscheck=False)
def _sight(
    habits: Habits, ranges: Ranges, learns: bool, domains: Words, records: Records, out: Records
) -> None:
    for number in range(len(records) + _AHEAD):
        if number < len(records):
            coming: Row = out[number]
            zero(coming)
            _identify(domains, records[number], coming)
            if not coming.is_routine:
                is_inside = lies_in(ranges, records[number]["src_ip"])
                contacts = habits.inside if is_inside else habits.outside
                fetch(contacts, coming.service)
                fetch(contacts, mix(coming.source, coming.destination))
                fetch(contacts, coming.source)
        if number >= _AHEAD:
            record: Row = records[number - _AHEAD]
            sighting: Row = out[number - _AHEAD]
            _place(habits, ranges, learns, record, sighting)
            find_gains(habits.open_connections, record, sighting.is_local, sighting.gains)
            _recall(habits, record, sighting)
