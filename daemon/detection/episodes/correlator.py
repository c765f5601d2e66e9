"""Judged records in, reports of episodes and digests out."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wirewren.daemon.detection import logins
from wirewren.daemon.detection.episodes import lifecycle
from wirewren.daemon.detection.episodes.digest import HOUR, DigestKind
from wirewren.daemon.detection.episodes.lifecycle import Event
from wirewren.daemon.detection.episodes.table import (
    KIND,
    MAX_EPISODES,
    SUCCESSES,
    Stage,
    class_of,
    new_table,
)
from wirewren.daemon.detection.finder import find_all, with_suspects
from wirewren.daemon.detection.findings import Observations, Taught
from wirewren.daemon.detection.habits.sightings import SIGHTING, sight
from wirewren.daemon.detection.kinds import KINDS, NOVEL, UNUSUAL
from wirewren.daemon.detection.kinds.declaration import AlertKind, Signature
from wirewren.daemon.detection.profiler import NO_SUSPECTS, Judging, Profiler, Suspects
from wirewren.daemon.detection.profiles.table import MOST_RECORDS, Counting
from wirewren.daemon.detection.profiles.view import About
from wirewren.daemon.detection.severity import Charge, Dossiers, severity_of, target_of
from wirewren.daemon.detection.site import Site
from wirewren.feature_extraction.jit.hashing import Words
from wirewren.feature_extraction.schema import RECORD, Records, Row, address_text
from wirewren.models.ensemble.scoring import VERDICT

_NO_RECORDS, _NO_VERDICTS = np.empty(0, RECORD), np.empty(0, VERDICT)
_NO_SIGHTINGS = np.empty(0, SIGHTING)
_BROKEN_INTO = "break-in"


class EpisodeReport(NamedTuple):
    """A view of an episode, valid until the correlator goes on."""

    time: int  # on the packets' own clock
    kind: AlertKind
    episode: Row
    samples: Records
    closed: bool
    suspicion: Row
    kdd_class: int
    signature: Signature
    severity: int
    related: dict[str, str]  # the ids of the same inside host's other alerts, by kind

    @property
    def kind_name(self) -> str:
        return UNUSUAL if self.signature == NOVEL else self.kind.name


class DigestReport(NamedTuple):
    time: int
    id: int
    kind: DigestKind
    digest: Row


Report = EpisodeReport | DigestReport


class Correlator:
    """The episodes of one sensor. Its reports do not depend on how records are batched."""

    def __init__(
        self,
        site: Site,
        judge: Judging,
        max_episodes: int = MAX_EPISODES,
        kinds: Sequence[AlertKind] = KINDS,
    ) -> None:
        self.site, self.taught = site, Taught()
        self.kinds = {kind.number: kind for kind in kinds}
        self.allowed: Counter[int] = Counter()  # hits, by place in the allow list
        self.profiler, self.dossiers = Profiler(kinds, judge), Dossiers()
        self.table = new_table(kinds, max_episodes)
        self.logins = logins.new_logins(max_episodes)
        self.schedule = lifecycle.new_schedule(self.table)

    @property
    def now(self) -> int:
        return int(self.schedule.clock["now"])

    @property
    def evicted(self) -> int:
        return (
            int(self.table.state["evicted"] + self.logins.state["evicted"]) + self.dossiers.evicted
        )

    @property
    def use(self) -> float:
        """The episodes of the fullest pool, as a share of its limit."""
        return float(self.table.pools["count"].max() / self.table.state["limit"])

    @property
    def slots(self) -> Words:
        """Those that hold an episode."""
        return np.flatnonzero(self.table.episodes["stage"][: self.table.state["made"]])

    @property
    def arrivals(self) -> dict[str, list[int]]:
        """When the latest episodes that each digest stands for were raised, oldest first."""
        rings = zip(DigestKind, self.schedule.arrivals, strict=True)
        return {
            kind.name: times[np.arange(max(count - allowance, 0), count) % allowance].tolist()
            for kind, (allowance, count, times) in rings
        }

    def feed(self, records: Records, verdicts: Records) -> Iterator[Report]:
        """Take in judged records, of which each says something new."""
        for start in range(0, len(records), MOST_RECORDS):
            part = np.ascontiguousarray(records[start : start + MOST_RECORDS])
            own = np.ascontiguousarray(verdicts[start : start + MOST_RECORDS])
            yield from self._take(part, own, int(part[-1]["sensor_time"]))

    def advance(self, time: int) -> Iterator[Report]:
        """Let time pass: no record before `time` is still to come."""
        return self._take(_NO_RECORDS, _NO_VERDICTS, time)

    def finish(self) -> Iterator[Report]:
        """The traffic has ended: close everything."""
        nothing = Observations(_NO_RECORDS, _NO_VERDICTS, _NO_SIGHTINGS, self.logins)
        no_findings = find_all((), nothing)
        yield from self._proceed(nothing, self.profiler.finish(self.now), no_findings, self.now)
        lifecycle.hurry(self.table, self.schedule, self.slots)
        yield from self._proceed(nothing, NO_SUSPECTS, no_findings, self.now)
        slots, episodes = self.slots, self.table.episodes
        slots = slots[np.argsort(episodes["opened"][slots], kind="stable")]
        is_alerted = episodes["stage"][slots] == Stage.alerted
        for slot in slots[is_alerted].tolist():
            yield from self._report_episode(Event.end, slot)
        lifecycle.fill_digests(self.table, self.schedule, slots[~is_alerted], True)
        for kind in DigestKind:
            yield from self._report_digest(kind)

    def resume(self, arrivals: Mapping[str, Sequence[int]]) -> None:
        """Carry on from tables that were loaded."""
        for kind, ring in zip(DigestKind, self.schedule.arrivals, strict=True):
            times = arrivals.get(kind.name, ())[-ring["allowance"] :]
            ring["times"][: len(times)], ring["count"] = times, len(times)
        lifecycle.restart_timers(self.table, self.schedule)

    def _take(self, records: Records, verdicts: Records, until: int) -> Iterator[Report]:
        habits, allowed = self.profiler.habits, None
        sightings = sight(habits, self.site, records)
        seen = Observations(records, verdicts, sightings, self.logins, self.taught)
        findings = find_all(self.kinds.values(), seen)
        if self.site.allowances:
            allowed, hits = self.site.allowed_classes(records)
            self.allowed.update(dict(enumerate(hits.tolist())))
            classes = self.table.kinds["kdd_class"][findings["kind"]]
            classes = np.where(classes, classes, findings["group"])
            findings = findings.compress(allowed[findings["record"]] >> classes & 1 == 0)
        suspects = self.profiler.count(Counting(records, seen.sightings, habits, until), allowed)
        return self._proceed(seen, suspects, findings, until)

    def _proceed(
        self, seen: Observations, suspects: Suspects, findings: Records, until: int
    ) -> Iterator[Report]:
        findings = with_suspects(findings, suspects, seen.records)
        while True:
            event, slot = lifecycle.proceed(
                self.table, self.schedule, seen, suspects, findings, until
            )
            if event == Event.none:
                return
            if event == Event.digest:
                yield from self._report_digest(DigestKind(slot))
            else:
                yield from self._report_episode(Event(event), slot)

    @property
    def _time(self) -> int:
        return max(self.now - int(self.schedule.clock["ahead"]), 0)

    def _report_episode(self, event: Event, slot: int) -> Iterator[Report]:
        episode, samples = self.table.episodes[slot], self.table.samples[slot]
        if not episode["id"]:
            key = episode["key"] if episode["pool"] == SUCCESSES else episode["key"][:4]
            episode["id"] = episode_id(key, samples[0])
        kind = self.kinds[episode["key"][KIND]]
        signature = kind.signature(int(episode["signature"]), bool(episode["from_home"]))
        if episode["only_novel"] == episode["findings"] and not signature.fact:
            signature = NOVEL
        severity = severity_of(
            signature, episode["from_home"], episode["does_harm"], episode["is_in_doubt"]
        )
        related = self._link(kind, episode, samples[0]) if severity < 3 else {}
        yield EpisodeReport(
            self._time, kind, episode, samples, event == Event.end, self.table.suspicions[slot],
            class_of(self.table, episode), signature, 1 if related else severity, related,
        )  # fmt: skip
        lifecycle.note_report(self.table, self.schedule, event.value, slot, 0)

    def _link(self, kind: AlertKind, episode: Row, first: Row) -> dict[str, str]:
        """A host that was broken into has that against it, as well as what it does itself."""
        identity, time = f"{episode['id']:012x}", int(episode["latest"])
        if episode["pool"] == SUCCESSES and episode["to_home"]:
            victim = address_text(first["dest_ip"])
            self.dossiers.link(victim, _BROKEN_INTO, Charge(identity, time, ""))
        if not episode["from_home"] or episode["about"] != About.attacker:
            return {}
        host = address_text(episode["key"][:2].view(np.uint64))
        return self.dossiers.link(host, kind.name, Charge(identity, time, target_of(first)))

    def _report_digest(self, kind: DigestKind) -> Iterator[Report]:
        digest = self.schedule.digests[kind]
        if not digest["due"]:
            return
        slots, episodes = self.slots, self.table.episodes
        members = slots[
            (episodes["stage"][slots] == Stage.folded) & (episodes["digest"][slots] == kind)
        ]
        lifecycle.fill_digests(self.table, self.schedule, members, False)
        if digest["connections"]:
            identity = _hashed([kind, digest["due"], digest["start_time"]])
            yield DigestReport(self._time, identity, kind, digest)
        next_due = self.now + HOUR if len(members) else 0
        lifecycle.note_report(self.table, self.schedule, Event.digest.value, kind.value, next_due)


def episode_id(key: Iterable[int], first: Row) -> int:
    """The same traffic gives the same id."""
    return _hashed([*key, first["start_time"], first["src_port"], first["dest_port"]])


def _hashed(numbers: Sequence[int]) -> int:
    return int.from_bytes(hashlib.sha256(np.array(numbers, ">i8").tobytes()).digest()[:6])
