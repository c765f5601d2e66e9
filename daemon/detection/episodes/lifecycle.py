"""When each episode is opened, reported, folded and closed. It all runs on traffic time.

Only what must be reported returns to Python, so a million attackers cost no more than their
records.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from wirewren.daemon.detection.ends import ends_of
from wirewren.daemon.detection.episodes import gathering
from wirewren.daemon.detection.episodes.digest import ALLOWANCE, DIGEST, HOUR, DigestKind, absorb
from wirewren.daemon.detection.episodes.subjects import (
    has_another_alert,
    joins_a_network,
    set_key_of_suspicion,
)
from wirewren.daemon.detection.episodes.table import (
    KIND,
    LATEST,
    SUCCESSES,
    EpisodeTable,
    Stage,
    class_of,
    find,
    give_back_bitmaps,
    least_valuable,
    pool_of,
    release,
    restart,
    set_key,
    set_key_of_success,
    start,
)
from wirewren.daemon.detection.findings import Observations
from wirewren.daemon.detection.profiler import Suspects
from wirewren.daemon.detection.profiles.view import About
from wirewren.daemon.detection.timers import earliest, new_timers, set_timer
from wirewren.feature_extraction.connections.table import HOLD
from wirewren.feature_extraction.jit import hashing, kernel, step
from wirewren.feature_extraction.jit.hashing import NONE, Words
from wirewren.feature_extraction.jit.intrinsics import aligned_zeros, signed, zero
from wirewren.feature_extraction.schema import SECOND, Records, Row
from wirewren.feature_extraction.schema.absence import only_answers

ENOUGH = 0.95  # evidence: 1, less what fades while the last pieces come in
_SHORTEST_MEMORY = 20 * SECOND
# A growing episode is reported again after each of these pauses, and then at its kind's pace,
# until a quarter of its age is longer than that.
_UPDATE_PAUSES = SECOND * np.array([10, 30, 90])
_LONGEST_PAUSE = 6 * HOUR
_GAPS = 64  # a slow attack is over only after this many of its longest, or as long as it has lasted
_SETTLED = 5 * SECOND  # of silence, beyond twice its longest gap: it seems to be over

_DIGESTS = len(DigestKind)  # their timers come before the episodes'
_LOGGED_WITHIN = 900 * SECOND  # of a flow's end
# When the latest episodes of a digest's kind reached their threshold, as a ring.
_ARRIVALS = np.dtype(
    [("allowance", "i8"), ("count", "i8"), ("times", "i8", max(ALLOWANCE.values()))]
)
_CLOCK = np.dtype(
    [
        ("now", "i8"),
        ("ahead", "i8"),  # of the packets' own clock, once that has been set back
        ("finding", "i8"),  # how far the present batch has been taken in
        ("is_resumed", "i8"),  # room has been made for that finding
        ("key", "6i8"),  # of its episode
    ]
)


class Event(IntEnum):
    none = 0
    update = 1  # of an episode that is open
    end = 2
    digest = 3


class Schedule(NamedTuple):
    timers: Records
    digests: Records
    arrivals: Records
    clock: Row


def new_schedule(table: EpisodeTable) -> Schedule:
    arrivals = np.array([(ALLOWANCE[kind], 0, 0) for kind in DigestKind], _ARRIVALS)
    timers, clock = new_timers(_DIGESTS + len(table.episodes)), np.zeros(1, _CLOCK)[0]
    return Schedule(timers, aligned_zeros(_DIGESTS, DIGEST), arrivals, clock)


@step(forceinline=True)
def _end_of(table: EpisodeTable, episode: Row) -> int:
    """Return when an episode closes, unless more comes."""
    kind: Row = table.kinds[episode.key[KIND]]
    if episode.stage != Stage.gathering:
        patience = min(_GAPS * episode.longest_gap, episode.latest - episode.opened, _LONGEST_PAUSE)
        return signed(episode.latest + max(kind.quiet, patience))
    if episode.deferred_until:
        return signed(episode.deferred_until)
    if not episode.findings:
        return signed(episode.latest + kind.reach + 1)
    # A stray record or two are forgotten sooner, lest they be taken for an attack's start.
    memory = kind.half_life * min(episode.findings, 5) // 5
    return signed(episode.latest + max(memory, _SHORTEST_MEMORY))


@step(forceinline=True)
def _update_of(table: EpisodeTable, episode: Row) -> int:
    """Return when the totals of an alert that has grown are to be reported."""
    by_age = min((episode.reported_at - episode.opened) // 4, _LONGEST_PAUSE)
    pause = max(table.kinds[episode.key[KIND]]["pace"], by_age)
    if episode.reports <= len(_UPDATE_PAUSES):
        pause = _UPDATE_PAUSES[episode.reports - 1]
    settled = max(episode.touched + 2 * episode.longest_gap, episode.reported_at) + _SETTLED
    return signed(min(episode.reported_at + pause, settled))


@step()
def _set_timer_of(table: EpisodeTable, schedule: Schedule, slot: int) -> None:
    """Findings mostly postpone what is due. The timer is then left, and set anew when it rings."""
    episode: Row = table.episodes[slot]
    episode.due = _end_of(table, episode)
    if episode.stage == Stage.alerted and episode.has_grown:
        episode.due = min(episode.due, max(_update_of(table, episode), schedule.clock.now + 1))
    set_timer(schedule.timers, _DIGESTS + slot, episode.due)


@step()
def _set_timer_of_digest(schedule: Schedule, digest: int, due: int) -> None:
    schedule.digests[digest]["due"] = due
    set_timer(schedule.timers, digest, due)


@step(forceinline=True)
def _digest_of(table: EpisodeTable, episode: Row) -> int:
    if episode.from_home:
        return DigestKind.inside_storm.value
    is_noise = table.kinds[episode.key[KIND]]["is_noise_from_outside"] and not episode.is_grave
    return DigestKind.outside_noise.value if is_noise else DigestKind.storm.value


@step(forceinline=True)
def _is_one_too_many(arrivals: Row, now: int) -> bool:
    place = arrivals.count % arrivals.allowance
    crowded = arrivals.count >= arrivals.allowance and now - arrivals.times[place] < HOUR
    arrivals.times[place] = now
    arrivals.count += 1
    return bool(crowded)


@step()
def _alert_or_fold(table: EpisodeTable, schedule: Schedule, slot: int) -> Event:
    """An episode goes into a digest if those like it have used up the hour's allowance."""
    episode: Row = table.episodes[slot]
    digest, now = _digest_of(table, episode), schedule.clock.now
    if episode.pool == SUCCESSES or not _is_one_too_many(schedule.arrivals[digest], now):
        episode.stage = Stage.alerted
        return Event.update
    episode.stage, episode.digest = Stage.folded, digest
    give_back_bitmaps(table, episode)
    if not schedule.digests[digest]["due"]:
        _set_timer_of_digest(schedule, digest, now + HOUR)
    return Event.none


@step()
def _absorb(table: EpisodeTable, schedule: Schedule, slot: int) -> None:
    episode: Row = table.episodes[slot]
    kdd_class = class_of(table, episode)
    absorb(schedule.digests[episode.digest], episode, kdd_class, table.samples[slot, 0])


@step()
def _forget(table: EpisodeTable, schedule: Schedule, slot: int) -> None:
    set_timer(schedule.timers, _DIGESTS + slot, signed(0))
    release(table, slot)


@step()
def _close(table: EpisodeTable, schedule: Schedule, slot: int) -> Event:
    stage = table.episodes[slot]["stage"]
    if stage == Stage.alerted:
        return Event.end
    if stage == Stage.folded:
        _absorb(table, schedule, slot)
    _forget(table, schedule, slot)
    return Event.none


@step()
def _stop_deferring(table: EpisodeTable, schedule: Schedule, slot: int) -> Event:
    episode: Row = table.episodes[slot]
    episode.deferred_until = 0
    if has_another_alert(table, episode, ends_of(table.samples[slot, LATEST], False)):
        _forget(table, schedule, slot)
        return Event.none
    event = _alert_or_fold(table, schedule, slot)
    _set_timer_of(table, schedule, slot)
    return event


@step(forceinline=True)
def _ring(table: EpisodeTable, schedule: Schedule, slot: int) -> Event:
    episode: Row = table.episodes[slot]
    now = schedule.clock.now
    if now >= _end_of(table, episode):
        if episode.deferred_until:
            return _stop_deferring(table, schedule, slot)
        return _close(table, schedule, slot)
    if episode.stage == Stage.alerted and episode.has_grown and now >= _update_of(table, episode):
        return Event.update
    _set_timer_of(table, schedule, slot)
    return Event.none


@step(forceinline=True)
def _set_key_of(table: EpisodeTable, finding: Row, record: Row) -> bool:
    """Return False if a record's finding needs no episode."""
    kind = signed(finding.kind)
    about_victim = table.kinds[kind]["about_victim"]
    ends = ends_of(record, about_victim)
    if finding.may_be_an_answer and gathering.answers_a_known_attack(table, ends):
        return False
    set_key(table, ends.victim if about_victim else ends.attacker, kind, signed(finding.group))
    if not finding.weight and table.state.networks >> kind & 1:
        own = find(table)
        if own == NONE or not table.episodes[own]["findings"]:
            joins_a_network(table, kind, ends)
    if finding.needs_an_alert:
        slot = find(table)
        if slot == NONE or not table.episodes[slot]["findings"]:
            return False
    if finding.is_success:
        set_key_of_success(table, record, kind, signed(finding.signature))
    return True


@step(forceinline=True)
def _take_in(
    table: EpisodeTable, schedule: Schedule, seen: Observations, suspects: Suspects, finding: Row
) -> tuple[bool, Event, int]:
    """Return whether that is done, and any event with its slot. If not, room was made for it."""
    kind, is_context, place = signed(finding.kind), not finding.weight, finding.suspicion - 1
    about_victim = table.kinds[kind]["about_victim"]
    record: Row = suspects.samples[place] if finding.suspicion else seen.records[finding.record]
    ends = ends_of(record, about_victim)
    if finding.suspicion:
        suspicion: Row = suspects.suspicions[place]
        now, from_home, to_home = suspicion.time, suspicion.from_home, suspicion.to_home
    else:
        sighting: Row = seen.sightings[finding.record]
        now, from_home, to_home = record.sensor_time, sighting.from_home, sighting.to_home
        if about_victim and only_answers(record):
            from_home, to_home = to_home, from_home
    pool = SUCCESSES if finding.is_success else pool_of(kind, from_home)
    is_full = table.pools[pool]["count"] >= table.state.limit
    if not finding.suspicion:
        if not _set_key_of(table, finding, record):
            return True, Event.none, NONE
    elif schedule.clock.is_resumed:  # its habit has been noted, and would now excuse it
        hashing.copy_words(schedule.clock.key, table.key)
    elif not set_key_of_suspicion(table, suspects.suspicions[place], kind, record):
        return True, Event.none, NONE

    slot = find(table)
    if (
        slot != NONE
        and finding.suspicion
        and gathering.is_a_stray(table, slot, suspects.suspicions[place], record)
    ):
        return True, Event.none, NONE
    if slot != NONE and not gathering.belongs_to(
        table, table.episodes[slot], finding, record, ends, now
    ):
        if table.episodes[slot]["findings"]:
            return True, Event.none, NONE
        restart(table, slot, record, now)
    if slot == NONE:
        if is_full and is_context:
            return True, Event.none, NONE
        if is_full:
            hashing.copy_words(table.key, schedule.clock.key)
            slot = least_valuable(table, pool)
            table.state.evicted += table.episodes[slot]["findings"] > 0
            return False, _close(table, schedule, slot), slot
        slot = start(table, pool, record, now)

    episode: Row = table.episodes[slot]
    had_findings, had_grown, did_harm = episode.findings > 0, episode.has_grown, episode.does_harm
    was_in_doubt = episode.is_in_doubt
    if not had_findings:
        episode.from_home, episode.to_home = from_home, to_home
        episode.about = About.victim if about_victim else About.attacker
    if finding.suspicion:
        gathering.add_suspicion(table, slot, finding, record, suspects.suspicions[place])
    else:
        gathering.add(table, slot, finding, record, seen.verdicts[finding.record])
        episode.peer = seen.sightings[finding.record]["peer"]
    if not episode.due or not (had_findings or is_context):
        _set_timer_of(table, schedule, slot)
    if episode.stage == Stage.gathering and episode.evidence >= ENOUGH:
        if not table.kinds[kind]["defers"]:
            return True, _alert_or_fold(table, schedule, slot), slot
        if not episode.deferred_until:
            episode.deferred_until = schedule.clock.now + table.kinds[kind]["defers"]
            _set_timer_of(table, schedule, slot)
    is_graver = episode.does_harm > did_harm or episode.is_in_doubt < was_in_doubt
    if episode.stage == Stage.alerted and is_graver:
        return True, Event.update, slot
    if episode.stage == Stage.alerted and episode.has_grown and not had_grown:
        _set_timer_of(table, schedule, slot)
    return True, Event.none, NONE


@step()
def _follow_clock(clock: Row, records: Records, end: int, before: int) -> None:
    """A connection's first record is written HOLD after its start, which shows both clocks."""
    for number in range(end - 1, -1, -1):
        record: Row = records[number]
        # Fragments are waited for. In a file of final records, an unchanged one stands in.
        is_late = record.revision or record.wrong_fragment or record.unchanged
        if record.sensor_time <= before and not is_late:
            ahead = record.sensor_time - HOLD - record.start_time
            if record.made_from and record.sensor_time - record.end_time < _LOGGED_WITHIN:
                ahead = 0  # a flow that is merely late shows no step of the clock
            clock.ahead = ahead if abs(ahead) > HOLD else 0
            return


@kernel()
def proceed(
    table: EpisodeTable,
    schedule: Schedule,
    seen: Observations,
    suspects: Suspects,
    findings: Records,
    until: int,
) -> tuple[int, int]:
    """Take in findings, then run timers up to `until`, but stop at an event.

    Return the event, and the slot or the digest that it is about. The next call goes on there.
    """
    clock, event, slot, records = schedule.clock, Event.none, signed(NONE), seen.records
    while event == Event.none:
        is_done = clock.finding == len(findings)
        end, time = len(records), until
        if not is_done:
            finding: Row = findings[clock.finding]
            end = finding.record + 1
            if finding.suspicion:
                time = suspects.suspicions[finding.suspicion - 1]["time"]
            else:
                time = records[finding.record]["sensor_time"]
        due, owner = earliest(schedule.timers)
        clock.now = max(clock.now, min(due, time))
        if due <= time:
            is_digest = owner < _DIGESTS
            slot = owner if is_digest else owner - _DIGESTS
            event = Event.digest if is_digest else _ring(table, schedule, slot)
            if event != Event.none:
                _follow_clock(clock, records, end, due - 1)
        elif is_done:
            _follow_clock(clock, records, end, time)
            clock.finding = 0
            break
        else:
            is_used, event, slot = _take_in(
                table, schedule, seen, suspects, findings[clock.finding]
            )
            clock.finding += is_used
            clock.is_resumed = not is_used
            if event != Event.none:
                _follow_clock(clock, records, end, time)
    return event.value, slot


@kernel()
def note_report(table: EpisodeTable, schedule: Schedule, event: int, slot: int, due: int) -> None:
    """Go on from an event, once it has been reported. `due` is for the following digest."""
    if event == Event.digest:
        zero(schedule.digests[slot])
        _set_timer_of_digest(schedule, slot, due)
    elif event == Event.end:
        _forget(table, schedule, slot)
    else:
        episode: Row = table.episodes[slot]
        episode.reports += 1
        episode.reported_at, episode.has_grown = schedule.clock.now, False
        _set_timer_of(table, schedule, slot)


@kernel()
def hurry(table: EpisodeTable, schedule: Schedule, slots: Words) -> None:
    """The traffic has ended, so those that defer have nothing to wait for."""
    for slot in slots:
        episode: Row = table.episodes[slot]
        if episode.deferred_until:
            episode.deferred_until = schedule.clock.now
            _set_timer_of(table, schedule, slot)


@kernel()
def fill_digests(table: EpisodeTable, schedule: Schedule, slots: Words, are_over: bool) -> None:
    """Bring the digests up to date with these episodes, none of which is alerted."""
    for slot in slots:
        if table.episodes[slot]["stage"] == Stage.folded:
            _absorb(table, schedule, slot)
        if are_over:
            _forget(table, schedule, slot)


@kernel()
def restart_timers(table: EpisodeTable, schedule: Schedule) -> None:
    for digest in range(_DIGESTS):
        set_timer(schedule.timers, digest, schedule.digests[digest]["due"])
    for slot in range(table.state.made):
        set_timer(schedule.timers, _DIGESTS + slot, table.episodes[slot]["due"])
