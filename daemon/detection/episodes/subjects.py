"""Which episode a suspicion belongs to, and when it is no news."""

from __future__ import annotations

import math

from wirewren.daemon.detection.ends import Ends
from wirewren.daemon.detection.episodes import distinct
from wirewren.daemon.detection.episodes.table import GROUP, EpisodeTable, find, set_key
from wirewren.daemon.detection.habits.contacts import DAY, MEMORY, contact, mix, seconds_of, visit
from wirewren.daemon.detection.habits.home import network_of
from wirewren.daemon.detection.profiles.view import About
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.hashing import NONE
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import Row

PEERS_A_DAY = 3  # with an alert each, for one host and kind. Any more share one
GROWTH = 4  # of a profile, beyond which it is no longer the habit that it was
_NETWORK, _OTHER_PEERS = -1, -2  # groups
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
def _is_part_of_another(table: EpisodeTable, suspicion: Row, kind: int, ends: Ends) -> bool:
    if suspicion.about == About.victim and table.kinds[kind]["about_victim"]:
        _set_key_of_network(table, ends.victim, kind, True)
        return _alerted_slot(table) != NONE
    explaining = signed(table.kinds[kind]["explained_by"])
    if suspicion.about == About.victim or suspicion.about == About.attackers:
        explaining |= 1 << kind  # the many sources may be one that has its own alert
    for other in range(len(table.kinds)):
        for group in (signed(0), signed(suspicion.peer)):
            if explaining >> other & 1:
                about_victim = table.kinds[other]["about_victim"]
                set_key(table, ends.victim if about_victim else ends.attacker, other, group)
                slot = _alerted_slot(table)
                if slot != NONE:
                    victims = table.episodes[slot]["victims"]
                    high, low = signed(ends.victim[0]), signed(ends.victim[1])
                    if group or distinct.has(victims, table.bitmaps, high, low):
                        return True
    return False


@step(forceinline=True)
def _is_a_habit(table: EpisodeTable, suspicion: Row, has_alert: bool) -> bool:
    """What was reported in the last 30 days is a habit, until it has grown."""
    if not (suspicion.may_be_a_habit and suspicion.from_home):
        return False
    now, size = seconds_of(suspicion.time), signed(_STEPS * math.log2(1 + suspicion.size))
    known = contact(table.habits, suspicion.profile, now)
    is_known = known.visits and now - signed(known.last) < MEMORY
    if is_known and not has_alert and size <= known.note + _STEPS * math.log2(GROWTH):
        return True
    visit(known, now)
    known.note = max(signed(known.note), size)
    return False


@step()
def set_key_of_suspicion(table: EpisodeTable, suspicion: Row, kind: int, ends: Ends) -> bool:
    """Put the episode's key in `table.key`. Return False if the suspicion needs none."""
    is_covered = _is_part_of_another(table, suspicion, kind, ends)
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
    is_one_more = suspicion.about == About.pair and not has_alert
    if is_one_more and _peers_of(table, suspicion, kind).note >= PEERS_A_DAY:
        table.key[GROUP], is_one_more = _OTHER_PEERS, False
        has_alert = _alerted_slot(table) != NONE
    if _is_a_habit(table, suspicion, has_alert):
        table.state.habitual += 1
        return False
    if is_one_more:
        _peers_of(table, suspicion, kind).note += 1
    return True
