"""The life of episodes: when each is reported, folded and closed. It runs on traffic time."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wirewren.daemon.episodes import table as tables
from wirewren.daemon.episodes.digest import ALLOWANCE, DIGEST, HOUR, Flow, absorb
from wirewren.daemon.episodes.evidence import QUIET
from wirewren.daemon.episodes.gathering import gather
from wirewren.daemon.episodes.table import MAX_EPISODES, Stage
from wirewren.daemon.site import Site
from wirewren.feature_extraction.hashing import NONE
from wirewren.feature_extraction.schema import Records, Row
from wirewren.models.classes import TrafficClass

_NEVER = (1 << 63) - 1


class EpisodeReport(NamedTuple):
    """A view of an episode, valid until the correlator goes on."""

    time: int
    episode: Row
    samples: Records
    closed: bool


class DigestReport(NamedTuple):
    time: int
    flow: Flow
    digest: Row


Report = EpisodeReport | DigestReport


class Correlator:
    """The episodes of one sensor. Its reports do not depend on how records are batched."""

    def __init__(self, site: Site, max_episodes: int = MAX_EPISODES) -> None:
        self.site = site
        self.table = tables.new_table(max_episodes)
        self.digests = np.zeros(len(Flow), DIGEST)
        # When the latest episodes of each flow reached their threshold.
        self.arrivals: dict[Flow, deque[int]] = {f: deque(maxlen=ALLOWANCE[f]) for f in Flow}
        self.now = 0
        self._timers: list[tuple[int, int]] = []  # a heap of (due, slot); digests come after slots

    @property
    def evicted(self) -> int:
        return int(self.table.state["evicted"])

    def feed(self, records: Records, verdicts: Records) -> Iterator[Report]:
        """Take in judged records, of which none is `unchanged`."""
        at = 0
        while at < len(records):
            yield from self.advance(int(records[at]["sensor_time"]))
            next_timer = self._timers[0][0] if self._timers else _NEVER
            at, slot, slot_wanted = gather(self.table, records, verdicts, at, next_timer)
            if slot_wanted:
                self.now = max(self.now, int(records[at]["sensor_time"]))
                self.table.state["evicted"] += 1
                yield from self._close(slot)
            elif slot != NONE:
                self.now = max(self.now, int(self.table.episodes[slot]["latest"]))
                yield from self._report(slot)
        if len(records):
            yield from self.advance(int(records[-1]["sensor_time"]))

    def advance(self, time: int) -> Iterator[Report]:
        """Let time pass: no record before `time` is still to come."""
        while self._timers and self._timers[0][0] <= time:
            due, slot = heapq.heappop(self._timers)
            self.now = max(self.now, due)
            if slot >= len(self.table.episodes):
                yield from self._issue_digest(Flow(slot - len(self.table.episodes)))
            elif self.table.episodes[slot]["due"] == due:
                yield from self._review(slot)
        self.now = max(self.now, time)

    def finish(self) -> Iterator[Report]:
        """The traffic has ended: close everything."""
        episodes = self.table.episodes
        slots = np.flatnonzero(episodes["stage"] != Stage.free)
        for slot in slots[np.argsort(episodes["opened"][slots], kind="stable")].tolist():
            yield from self._close(slot)
        for flow in Flow:
            yield from self._issue_digest(flow)
        self._timers.clear()

    def restart_timers(self) -> None:
        """Rebuild the timers from the table and the digests, after those were loaded."""
        dues = np.concatenate([self.table.episodes["due"], self.digests["due"]])
        self._timers = sorted((int(dues[slot]), slot) for slot in np.flatnonzero(dues).tolist())

    def _report(self, slot: int) -> Iterator[Report]:
        episode = self.table.episodes[slot]
        if episode["stage"] == Stage.gathering and self._fold(slot):
            return
        episode["stage"] = Stage.alerted
        yield EpisodeReport(self.now, episode, self.table.samples[slot], False)
        episode["reports"] += 1
        episode["reported_at"], episode["reported_won"] = self.now, episode["won"]
        episode["reported_connections"] = episode["connections"]
        self._schedule(slot)

    def _fold(self, slot: int) -> bool:
        """Put a new episode into a digest, if its flow has used up the hour's allowance."""
        episode, samples = self.table.episodes[slot], self.table.samples[slot]
        traffic_class, broke_in = episode["key"][2], samples["root_shell"].any()
        if episode["won"] or broke_in or traffic_class == TrafficClass.u2r:
            return False
        outside = not self.site.is_home(episode["key"][:2].view(np.uint64))
        harmless = traffic_class != TrafficClass.dos and not samples["num_compromised"].any()
        flow = Flow.outside_noise if outside and harmless else Flow.storm
        arrivals = self.arrivals[flow]
        crowded = len(arrivals) == arrivals.maxlen and self.now - arrivals[0] < HOUR
        arrivals.append(self.now)
        if crowded:
            episode["stage"], episode["digest"] = Stage.folded, flow
            self._schedule(slot)
            self._open_digest(flow)
        return crowded

    def _schedule(self, slot: int) -> None:
        episode = self.table.episodes[slot]
        due = int(episode["latest"] + QUIET[episode["key"][2]])
        if episode["stage"] == Stage.alerted:
            due = min(due, int(episode["reported_at"]) + HOUR)
        episode["due"] = due
        heapq.heappush(self._timers, (due, slot))

    def _review(self, slot: int) -> Iterator[Report]:
        episode = self.table.episodes[slot]
        if self.now - episode["latest"] >= QUIET[episode["key"][2]]:
            yield from self._close(slot)
        elif episode["stage"] == Stage.alerted and self.now - episode["reported_at"] >= HOUR:
            yield from self._report(slot)
        else:
            self._schedule(slot)

    def _close(self, slot: int) -> Iterator[Report]:
        episode, samples = self.table.episodes[slot], self.table.samples[slot]
        if episode["stage"] == Stage.alerted:
            yield EpisodeReport(self.now, episode, samples, True)
        elif episode["stage"] == Stage.folded:
            absorb(self.digests[episode["digest"]], episode, samples)
        episode["due"] = 0
        tables.release(self.table, slot)
        if len(self._timers) > 4 * len(self.table.episodes):  # mostly those of evicted episodes
            self.restart_timers()

    def _open_digest(self, flow: Flow) -> None:
        if not self.digests[flow]["due"]:
            self.digests[flow]["due"] = self.now + HOUR
            heapq.heappush(self._timers, (self.now + HOUR, len(self.table.episodes) + flow))

    def _issue_digest(self, flow: Flow) -> Iterator[Report]:
        episodes, digest = self.table.episodes, self.digests[flow]
        if not digest["due"]:
            return
        members = np.flatnonzero((episodes["stage"] == Stage.folded) & (episodes["digest"] == flow))
        for slot in members.tolist():
            absorb(digest, episodes[slot], self.table.samples[slot])
        if digest["connections"]:
            yield DigestReport(self.now, flow, digest)
        self.digests[flow] = np.zeros((), DIGEST)
        if len(members):
            self._open_digest(flow)
