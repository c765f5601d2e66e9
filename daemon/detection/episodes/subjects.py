"""Which episode a finding belongs to, and when it is no news."""

from __future__ import annotations

import math

from wirewren.daemon.detection.ends import Ends, ends_of
from wirewren.daemon.detection.episodes import distinct
from wirewren.daemon.detection.episodes.gathering import answers_a_known_attack
from wirewren.daemon.detection.episodes.table import GROUP, KIND, EpisodeTable, Stage, find, set_key
from wirewren.daemon.detection.habits.contacts import (
    DAY,
    MEMORY,
    MOST_VISITS,
    contact,
    mix,
    seconds_of,
    visit,
)
from wirewren.daemon.detection.habits.home import network_of
from wirewren.daemon.detection.habits.sightings import is_answer, port_of
from wirewren.daemon.detection.profiles.view import About
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.hashing import NONE
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import Row

PEERS_A_DAY = 3  # with an alert each, for one host and kind. Any more share one
GROWTH = 4  # of what a profile counts in a day, beyond which it is no longer the habit that it was
CUSTOMARY = 2  # alerts in doubt for one port or peer, after which the rest are no news
_NETWORK, _OTHER_PEERS = -1, -2  # groups
_GROUPS = 3  # that one source may have of a kind, apart from those of its peers
_FEW_SOURCES = 8  # of a flood, which may then be one host and the clients that it shuts out
_STEPS = 16  # of a stored size, for each doubling


@step(forceinline=True)
def _set_key_of_network(table: EpisodeTable, address: Row, kind: int, is_wide: bool) -> None:
    set_key(table, address, kind, _NETWORK)
    table.key[0], table.key[1] = network_of(address, is_wide)


@step(forceinline=True)
def _alerted_slot(table: EpisodeTable) -> int:
    slot = find(table)
    return slot if slot != NONE and table.episodes[slot]["findings"] else signed(NONE)


@step(forceinline=True)
def _peers_of(table: EpisodeTable, suspicion: Row, kind: int) -> Row:
    now, host = seconds_of(suspicion.time), signed(suspicion.address[0] ^ suspicion.address[1])
    peers = contact(table.habits, mix(mix(host, kind), now // DAY), now)
    visit(peers, now)
    return peers


@step(forceinline=True)
def _lists(table: EpisodeTable, hosts: Row, address: Row) -> bool:
    return distinct.has(hosts, table.bitmaps, signed(address[0]), signed(address[1]))


@step()
def _network_slot(table: EpisodeTable, kind: int, ends: Ends) -> int:
    """Return the episode about a whole network that takes in what these ends do, or NONE.

    The hosts of one subnet have only the same scan in common if they try the same ports, or host.
    """
    if not table.state.networks >> kind & 1:
        return signed(NONE)
    about_victim = table.kinds[kind]["about_victim"]
    _set_key_of_network(table, ends.victim if about_victim else ends.attacker, kind, about_victim)
    slot = _alerted_slot(table)
    if slot == NONE or about_victim:
        return slot
    episode: Row = table.episodes[slot]
    is_alike = distinct.has(episode.ports, table.bitmaps, 0, signed(ends.port))
    is_alike |= episode.victims.count == 1 and _lists(table, episode.victims, ends.victim)
    return slot if is_alike else signed(NONE)


@step()
def joins_a_network(table: EpisodeTable, kind: int, ends: Ends) -> bool:
    """If a network's episode takes in what one host's would, put its key in place of the host's."""
    key = table.key
    high, low, group = key[0], key[1], key[GROUP]
    if not group and _network_slot(table, kind, ends) != NONE:
        return True
    key[0], key[1], key[GROUP] = high, low, group
    return False


@step(forceinline=True)
def _explains(table: EpisodeTable, slot: int, suspicion: Row, ends: Ends) -> bool:
    """A flood explains what its own sources do. One from a single source may be that very thing."""
    episode: Row = table.episodes[slot]
    if episode.about != About.victim and episode.about != About.victims:
        return _lists(table, episode.victims, ends.victim)
    if suspicion.about == About.pair:
        return _lists(table, episode.attackers, ends.attacker)
    is_of_many = episode.attackers.count > max(_FEW_SOURCES, 2 * suspicion.attackers)
    is_on_its_side = episode.from_home == suspicion.from_home or suspicion.about == About.attackers
    return bool(is_of_many and is_on_its_side)


@step(forceinline=True)
def _is_part_of_another(table: EpisodeTable, suspicion: Row, kind: int, ends: Ends) -> bool:
    explaining = signed(table.kinds[kind]["explained_by"])
    is_of_many = suspicion.about == About.victim or suspicion.about == About.attackers
    if is_of_many and not table.kinds[kind]["about_victim"]:
        explaining |= 1 << kind  # the many sources may be one that has its own alert
    for other in range(len(table.kinds)):
        for group in (signed(0), signed(suspicion.peer)):
            about_victim = table.kinds[other]["about_victim"]
            if explaining >> other & 1 and not (about_victim and group):
                set_key(table, ends.victim if about_victim else ends.attacker, other, group)
                slot = _alerted_slot(table)
                if slot == NONE and about_victim:
                    slot = _network_slot(table, other, ends)
                if slot != NONE and (group or _explains(table, slot, suspicion, ends)):
                    return True
    return False


@step()
def has_another_alert(table: EpisodeTable, episode: Row, ends: Ends) -> bool:
    """Say whether an alert of another kind is about this attacker, or its victim's flood."""
    for kind in range(1, len(table.kinds)):
        if kind == episode.key[KIND]:
            continue
        if _network_slot(table, kind, ends) != NONE:
            return True
        subject = ends.victim if table.kinds[kind]["about_victim"] else ends.attacker
        for group in range(_OTHER_PEERS, _GROUPS + 1):
            set_key(table, subject, kind, episode.peer if group == _GROUPS else group)
            slot = find(table)
            if slot != NONE and table.episodes[slot]["stage"] != Stage.gathering:
                return True
    return False


@step(forceinline=True)
def _is_a_habit(table: EpisodeTable, suspicion: Row, has_alert: bool) -> bool:
    """What was reported in the last 30 days is a habit, until it has grown."""
    if not (suspicion.may_be_a_habit and suspicion.from_home):
        return False
    now = seconds_of(suspicion.time)
    daily = suspicion.size * DAY / max(now - seconds_of(suspicion.since), DAY)
    size = signed(_STEPS * math.log2(1 + daily))
    known = contact(table.habits, mix(suspicion.profile, suspicion.subnet), now)
    is_known = known.visits and now - signed(known.last) < MEMORY
    if is_known and not has_alert and size <= known.note + _STEPS * math.log2(GROWTH):
        return True
    if is_known and not has_alert:  # the quiet days before would hide how far it has grown
        size = signed(_STEPS * math.log2(1 + suspicion.size))
    visit(known, now)
    known.note = max(signed(known.note), size)
    return False


@step(forceinline=True)
def _is_a_custom(table: EpisodeTable, suspicion: Row, sample: Row) -> bool:
    """What the models doubt, and other hosts here have been reported for, is the site's way.

    A clear attack is never excused like this, or an outbreak would hide behind its first hosts.
    """
    if not (suspicion.is_in_doubt and suspicion.from_home):
        return False
    now, size = seconds_of(suspicion.time), min(signed(suspicion.size), MOST_VISITS)
    what = suspicion.peer if suspicion.about == About.pair else port_of(sample)
    custom = contact(table.habits, mix(signed(suspicion.layout), what), now)
    if custom.visits >= CUSTOMARY and size <= GROWTH * signed(custom.note):
        return True
    visit(custom, now)
    custom.note = max(signed(custom.note), size)
    return False


@step()
def set_key_of_suspicion(table: EpisodeTable, suspicion: Row, kind: int, sample: Row) -> bool:
    """Put the episode's key in `table.key`. Return False if the suspicion needs none."""
    about_victim = table.kinds[kind]["about_victim"]
    ends = ends_of(sample, about_victim)
    is_provoked = about_victim and is_answer(sample) and answers_a_known_attack(table, ends)
    is_covered = is_provoked or _is_part_of_another(table, suspicion, kind, ends)
    if suspicion.about == About.attackers:
        _set_key_of_network(table, ends.attacker, kind, False)
    elif suspicion.about == About.victims:
        _set_key_of_network(table, ends.victim, kind, True)
    elif suspicion.about == About.victim:
        set_key(table, ends.victim, kind, signed(suspicion.group))
    else:
        group = suspicion.peer if suspicion.about == About.pair else suspicion.group
        set_key(table, suspicion.address, kind, signed(group))
    has_alert = _alerted_slot(table) != NONE
    if is_covered and not has_alert:
        return False
    if not has_alert and joins_a_network(table, kind, ends):
        return True
    is_one_more = suspicion.about == About.pair and not has_alert
    if is_one_more and _peers_of(table, suspicion, kind).note >= PEERS_A_DAY:
        table.key[GROUP], is_one_more = _OTHER_PEERS, False
        has_alert = _alerted_slot(table) != NONE
    is_usual = _is_a_habit(table, suspicion, has_alert)
    if is_usual or (not has_alert and _is_a_custom(table, suspicion, sample)):
        table.state.habitual += 1
        return False
    if suspicion.about == About.attackers or suspicion.about == About.victims:
        table.state.networks |= 1 << kind
    if is_one_more:
        _peers_of(table, suspicion, kind).note += 1
    return True
