"""The login that guessing leads to."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.detection import logins
from wirewren.daemon.detection.findings import Findings, Observations, add_success
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.hashing import NONE
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import SECOND, Row
from wirewren.feature_extraction.schema.services import SERVICES, AppProtocol

LOGIN = 1990022
GUESSES = 8  # before a login that is a break-in
MISTYPED = 4  # refusals that may come before an honest login
SPRAYED = 5  # services that refused a source, after which any new one may be its prize
POLLING = 240 * SECOND
_SSH_SESSION_BYTES = 1000  # more from the server than in any refused attempt

# On HTTP and SMTP, `logged_in` follows KDD and says nothing about a password.
_SHOWS_LOGINS = np.isin(SERVICES, ("ftp", "telnet", "login", "shell", "pop_3", "imap4"))


@step(forceinline=True)
def _is_a_login(record: Row, sighting: Row, refused: Row) -> bool:
    if record.start_time < refused.since:  # a session from before the guessing
        return False
    if logins.shows_outcomes(record):
        return bool(record.num_accepted_logins)
    if sighting.protocol == AppProtocol.ssh:  # one that got in is longer than any that was refused
        is_longer = signed(record.dst_bytes) > 2 * refused.longest_reply + _SSH_SESSION_BYTES
        return bool(is_longer and refused.longest_reply)
    return bool(record.logged_in and (_SHOWS_LOGINS[record.service] or refused.shows_logins))


@step(forceinline=True)
def _guesses_in(seen: Observations, record: Row, sighting: Row, refused: float) -> float:
    """A client with an old password guesses only once, however often it asks."""
    slot = logins.find(seen.logins, record, logins.SERVICE)
    if slot == NONE:
        return refused
    stale = logins.part_of(record, min(record.repeated_secrets, record.repeated_accounts), refused)
    # Where its password cannot be compared, it shows by having worked, and by its slow pace.
    is_polling = record.sensor_time - seen.logins.entries[slot]["latest"] > POLLING
    return refused - max(stale, min(refused, 1.0) * (is_polling and sighting.had_login))


@step()
def _look_for_a_login(seen: Observations, findings: Findings, number: int) -> None:
    """A login is a success if the refusals before it were too many for slips of the finger.

    An honest one accounts for its own connection's refusals and one more, but not for all: several
    people may share an address, and a guesser may have an account.
    """
    record: Row = seen.records[number]
    sighting: Row = seen.sightings[number]
    source = logins.find(seen.logins, record, logins.SOURCE)
    slot = logins.find(seen.logins, record, logins.SERVICE)
    is_sprayed = source != NONE and seen.logins.entries[source]["services"] >= SPRAYED
    is_prize = is_sprayed and not sighting.had_login and logins.shows_outcomes(record)
    is_prize = is_prize and seen.logins.entries[source]["port"] == record.dest_port
    led_up = source if is_prize else slot
    if led_up == NONE or not _is_a_login(record, sighting, seen.logins.entries[led_up]):
        return
    refused: Row = seen.logins.entries[led_up]
    counted: Row = seen.logins.counted[logins.counted_of(seen.logins, record, sighting.is_local)]
    is_earlier_session = record.revision and record.start_time <= refused.honest_login
    if counted.won or (is_earlier_session and not counted.guesses):
        return
    is_inferred = sighting.protocol == AppProtocol.ssh and not logins.shows_outcomes(record)
    anywhere = seen.logins.entries[source]["guesses"] if source != NONE else 0.0
    if refused.guesses > MISTYPED and max(refused.guesses, anywhere) >= GUESSES:
        finding = add_success(findings, number, LOGIN)
        finding.since, finding.needs_an_alert = refused.since, is_inferred
        finding.earlier_connections = refused.connections - (counted.packets > 0)
        finding.earlier_packets = refused.packets - counted.packets
        finding.earlier_refusals = refused.refusals - counted.refusals
        counted.won = True
        if slot != NONE:
            logins.forget(seen.logins, slot)
    elif not is_inferred:  # there, it is too soon to know what a refusal looks like
        counted.won, refused.honest_login = True, max(refused.honest_login, record.start_time)
        logins.forgive(seen.logins, source, counted.guesses + 1.0)
        logins.forgive(seen.logins, slot, counted.guesses + 1.0)


@step()
def follow(seen: Observations, findings: Findings, number: int) -> None:
    """Note a record's refusals, and see whether it is the login that they led to."""
    record: Row = seen.records[number]
    sighting: Row = seen.sightings[number]
    refused, _, blind = logins.tries_in(record, sighting)
    blind *= sighting.protocol == AppProtocol.ssh
    if blind:  # before its own size is taken for a refusal's
        _look_for_a_login(seen, findings, number)
    if blind or record.num_failed_logins:
        guesses = blind + _guesses_in(seen, record, sighting, refused)
        logins.note_refusals(seen.logins, record, sighting.is_local, guesses)
    if not blind and (record.logged_in or record.num_accepted_logins):
        _look_for_a_login(seen, findings, number)
