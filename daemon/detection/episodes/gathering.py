"""Adds a finding to its episode."""

from __future__ import annotations

from wirewren.daemon.detection.credits import fingerprint, row_of
from wirewren.daemon.detection.ends import Ends, ends_of
from wirewren.daemon.detection.episodes import distinct
from wirewren.daemon.detection.episodes.distinct import Bitmaps
from wirewren.daemon.detection.episodes.table import (
    CREDITS,
    KIND,
    LATEST,
    SAMPLES,
    TYPICAL,
    EpisodeTable,
    Stage,
    find,
    set_key,
)
from wirewren.daemon.detection.findings import is_flagged
from wirewren.daemon.detection.habits.contacts import mix
from wirewren.daemon.detection.profiles.view import About
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.hashing import NONE
from wirewren.feature_extraction.jit.intrinsics import signed, zero
from wirewren.feature_extraction.schema import Protocol, Row

_LONGEST_LEAD = 1024  # connections of context before any finding with weight
_UNCONFIRMED = 10  # context counts for a tenth of `quiet` after the latest finding with weight


@step(forceinline=True)
def answers_a_known_attack(table: EpisodeTable, ends: Ends) -> bool:
    """Where probes were lost or not captured, the victim's answers seem to come unasked."""
    for number in range(len(table.kinds)):
        kind: Row = table.kinds[number]
        if kind.provokes_answers:
            set_key(table, ends.attacker if kind.about_victim else ends.victim, number, 0)
            slot = find(table)
            if slot != NONE and table.episodes[slot]["findings"]:
                return True
    return False


@step(forceinline=True)
def _is_related(bitmaps: Bitmaps, episode: Row, record: Row, ends: Ends, doubted: bool) -> bool:
    """Of attacker, victim and port, at most the one that varies most in the episode may be new."""
    attacker, victim = ends.attacker, ends.victim
    attackers, victims, ports = episode.attackers, episode.victims, episode.ports
    is_portless = record.protocol_type >= Protocol.icmp
    known = (
        distinct.has(attackers, bitmaps, signed(attacker[0]), signed(attacker[1])),
        distinct.has(victims, bitmaps, signed(victim[0]), signed(victim[1])),
        bool(
            not ports.count if is_portless else distinct.has(ports, bitmaps, 0, signed(ends.port))
        ),
    )
    counts, new = (attackers.count, victims.count, ports.count), 0
    for at in range(len(known)):
        if not known[at]:
            new += 1 if counts[at] == max(counts) and not doubted else 2
    return new <= 1


@step(forceinline=True)
def belongs_to(
    table: EpisodeTable, episode: Row, finding: Row, record: Row, ends: Ends, now: int
) -> bool:
    """Context must lie near the attack, and the attack near the context that came before it."""
    kind: Row = table.kinds[episode.key[KIND]]
    if episode.findings and finding.weight:
        return True
    is_unconfirmed = now - episode.latest > max(kind.reach, kind.quiet // _UNCONFIRMED)
    if episode.findings and is_unconfirmed and episode.about != About.attackers:
        return False
    if not (episode.findings or finding.weight) and episode.connections >= _LONGEST_LEAD:
        return False
    is_near = record.sensor_time - episode.touched <= kind.reach
    if not is_near or kind.about_victim or (episode.is_diffuse and not finding.is_doubtful):
        return bool(is_near)
    return _is_related(table.bitmaps, episode, record, ends, finding.is_doubtful)


@step(forceinline=True)
def is_a_stray(table: EpisodeTable, slot: int, suspicion: Row, sample: Row) -> bool:
    """A profile that holds a whole attack is flagged again for whatever else its host then does."""
    episode: Row = table.episodes[slot]
    if not episode.findings or episode.is_diffuse or suspicion.about != About.attacker:
        return False
    is_little_more = 0 <= suspicion.connections - episode.connections <= episode.connections // 8
    ends = ends_of(sample, False)
    return is_little_more and not _is_related(table.bitmaps, episode, sample, ends, False)


@step(forceinline=True)
def _count_ends(table: EpisodeTable, episode: Row, record: Row, attacker: Row, ends: Ends) -> None:
    victim, bitmaps = ends.victim, table.bitmaps
    # A digest reads only the lists, so folded episodes leave the bitmaps to the others.
    exact = episode.stage != Stage.folded
    episode.observed += 1
    distinct.add(episode.attackers, bitmaps, signed(attacker[0]), signed(attacker[1]), exact)
    distinct.add(episode.victims, bitmaps, signed(victim[0]), signed(victim[1]), exact)
    if record.protocol_type < Protocol.icmp:
        distinct.add(episode.ports, bitmaps, 0, signed(ends.port), exact)


@step(forceinline=True)
def _count_connection(table: EpisodeTable, episode: Row, record: Row, weight: float) -> float:
    """Add what is new of a connection; return how much of `weight` that is."""
    is_flood = table.kinds[episode.key[KIND]]["about_victim"]
    packets, refused = signed(ends_of(record, is_flood).packets), signed(record.num_failed_logins)
    connection = fingerprint(record) ^ episode.opened
    credit: Row = table.credits[row_of(table.credits, signed(episode.pool), CREDITS, connection)]
    is_known = record.revision and credit.connection == connection
    earlier = credit.weight if is_known else 0.0
    gained_packets = packets - credit.packets if is_known else packets
    episode.connections += not is_known
    episode.packets += gained_packets
    episode.refused_logins += refused - credit.refused if is_known else refused
    episode.has_grown |= not is_known or gained_packets != 0
    if not record.final:
        credit.connection, credit.weight = connection, max(earlier, weight)
        credit.packets, credit.refused, credit.touched = packets, refused, record.sensor_time
    elif is_known:
        zero(credit)
    return float(max(weight - earlier, 0.0))


@step(forceinline=True)
def _count_verdict(episode: Row, verdict: Row) -> None:
    episode.verdicts += 1
    episode.agreed[0] += verdict.fuzzy > 0
    episode.agreed[1] += verdict.svm > 0
    episode.agreed[2] += verdict.apriori > 0
    episode.only_novel += verdict.novelty_only


@step(forceinline=True)
def _keep_sample(table: EpisodeTable, slot: int, record: Row) -> None:
    episode: Row = table.episodes[slot]
    if episode.sample_count < LATEST:
        table.samples[slot, episode.sample_count] = record
        episode.sample_count += 1


@step(forceinline=True)
def _vote_for_ends(table: EpisodeTable, slot: int, record: Row) -> None:
    """The same vote as for the signature, on the two hosts."""
    episode: Row = table.episodes[slot]
    if not episode.typical_lead:
        table.samples[slot, TYPICAL] = record
    typical: Row = table.samples[slot, TYPICAL]
    differs = 0
    for half in range(2):
        differs |= signed(record.src_ip[half] ^ typical.src_ip[half])
        differs |= signed(record.dest_ip[half] ^ typical.dest_ip[half])
    episode.typical_lead += -1 if differs else 1


@step(forceinline=True)
def _vote(episode: Row, signature: int, weight: float) -> None:
    """Boyer and Moore's vote: it finds a signature that has most of the weight."""
    if signature != episode.signature and weight > episode.majority:
        episode.signature, episode.majority = signature, weight - episode.majority
    else:
        episode.majority += weight if signature == episode.signature else -weight


@step()
def _weigh(
    table: EpisodeTable, slot: int, finding: Row, record: Row, gained: float, now: int
) -> None:
    episode: Row = table.episodes[slot]
    gap = max(now - episode.latest, 0)
    if episode.stage == Stage.gathering and gap:
        episode.evidence *= 0.5 ** (gap / table.kinds[episode.key[KIND]]["half_life"])
    episode.evidence = max(episode.evidence + gained, finding.weight)
    episode.latest += gap
    episode.is_grave |= finding.is_grave
    _vote(episode, finding.signature, finding.weight)
    if not episode.findings:
        zero(table.suspicions[slot])
        for sample in range(SAMPLES):
            zero(table.samples[slot, sample])
    _keep_sample(table, slot, record)
    _vote_for_ends(table, slot, record)
    table.samples[slot, LATEST] = record
    episode.findings += 1


@step(forceinline=True)
def _touch(episode: Row, now: int) -> None:
    gap = max(now - episode.touched, 0)
    episode.longest_gap = max(episode.longest_gap, gap) if episode.findings else 0
    episode.touched += gap


@step(forceinline=True)
def add(table: EpisodeTable, slot: int, finding: Row, record: Row, verdict: Row) -> None:
    episode: Row = table.episodes[slot]
    ends = ends_of(record, table.kinds[episode.key[KIND]]["about_victim"])
    _count_ends(table, episode, record, ends.attacker, ends)
    gained = _count_connection(table, episode, record, finding.weight)
    episode.connections += finding.earlier_connections
    episode.packets += finding.earlier_packets
    episode.refused_logins += finding.earlier_refusals
    episode.start_time = min(episode.start_time, finding.since or record.start_time)
    episode.end_time = max(episode.end_time, record.end_time)
    _touch(episode, record.sensor_time)
    if finding.weight:
        _weigh(table, slot, finding, record, gained, signed(record.sensor_time))
        if is_flagged(verdict):
            _count_verdict(episode, verdict)
    elif episode.findings:
        _keep_sample(table, slot, record)
        _vote_for_ends(table, slot, record)
    else:
        episode.latest = episode.touched


@step(forceinline=True)
def _add_further_peer(table: EpisodeTable, episode: Row, suspicion: Row) -> None:
    """The profiles of different peers or ports count different connections, so they add up."""
    window = mix(mix(suspicion.profile, suspicion.since), episode.opened)
    credit: Row = table.credits[row_of(table.credits, signed(episode.pool), CREDITS, window)]
    gained = suspicion.connections - (credit.packets if credit.connection == window else 0)
    credit.connection, credit.touched = window, suspicion.time
    credit.packets = suspicion.connections
    episode.earlier_totals[0] += gained
    episode.connections += gained
    episode.has_grown |= gained > 0
    episode.is_shared = True


@step(forceinline=True)
def _raise_totals(episode: Row, suspicion: Row) -> None:
    """A profile has counted what came before its episode, and what made no context."""
    totals = suspicion.connections, suspicion.packets, suspicion.refused_logins
    is_own = episode.profile == suspicion.profile
    if is_own:
        for at in range(len(totals)):
            episode.earlier_totals[at] += episode.window_totals[at] * (
                episode.window != suspicion.since
            )
            episode.window_totals[at] = totals[at]
        episode.window = suspicion.since
    earlier, before = episode.earlier_totals, episode.connections + episode.packets
    episode.connections = max(episode.connections, totals[0] + is_own * earlier[0], 1)
    episode.packets = max(episode.packets, totals[1] + is_own * earlier[1])
    episode.refused_logins = max(episode.refused_logins, totals[2] + is_own * earlier[2])
    episode.attackers.at_least = max(episode.attackers.at_least, suspicion.attackers)
    episode.victims.at_least = max(episode.victims.at_least, suspicion.victims)
    episode.ports.at_least = max(episode.ports.at_least, suspicion.ports)
    episode.has_grown |= episode.connections + episode.packets > before


@step()
def add_suspicion(
    table: EpisodeTable, slot: int, finding: Row, record: Row, suspicion: Row
) -> None:
    episode: Row = table.episodes[slot]
    kind: Row = table.kinds[episode.key[KIND]]
    _count_ends(table, episode, record, suspicion.address, ends_of(record, kind.about_victim))
    # A busy subject's profile is older than the attack. Where there is context, that knows better.
    if 4 * episode.connections < suspicion.connections:
        episode.start_time = min(episode.start_time, suspicion.start_time)
        episode.is_diffuse = True
    episode.end_time = max(episode.end_time, record.end_time)
    episode.profile = episode.profile or suspicion.profile
    is_further_peer = suspicion.about == About.pair and suspicion.profile != episode.profile
    if is_further_peer:
        _add_further_peer(table, episode, suspicion)
    else:
        _raise_totals(episode, suspicion)
    _touch(episode, signed(record.sensor_time))
    if not episode.findings:
        episode.about = About.attacker.value if suspicion.about == About.pair else suspicion.about
    _weigh(table, slot, finding, record, 1.0, signed(suspicion.time))
    episode.does_harm |= suspicion.does_harm
    episode.is_in_doubt = suspicion.is_in_doubt and (episode.is_in_doubt or episode.findings == 1)
    episode.verdicts += 1
    for at in range(len(episode.agreed)):
        episode.agreed[at] += suspicion.agreed[at]
    kept: Row = table.suspicions[slot]
    is_same = kept.profile == suspicion.profile
    # A reason names the first sample's peer, so it must not quote another's counts.
    if suspicion.size >= kept.size * (1.0 if is_same else 1.5) and not is_further_peer:
        table.suspicions[slot] = suspicion
