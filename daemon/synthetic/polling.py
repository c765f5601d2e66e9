"""Calling a service again and again. Beacons and honest programs share this script."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from wirewren.daemon.synthetic.clients import Client, Destination
from wirewren.daemon.synthetic.conversations import CLIENT, SERVER, Tcp
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.frames import ACK

ROUND_PERIODS = (5, 10, 15, 20, 30, 30, 60, 60, 60, 120, 180, 300, 300, 600, 900, 1800, 3600)


def timetable(dice: Dice, count: int, period: float, jitter: float, start: float) -> list[float]:
    """Return when a program calls. Its host may be switched off for a while in between."""
    times = dice.sleeps(count, period, jitter, start)
    if dice.chance(0.2):
        first, pause = dice.randrange(count), period * dice.spread(2, 30)
        times[first + 1 :] = [time + pause for time in times[first + 1 :]]
    return times


def honest_times(
    dice: Dice, start: float, span: float, most: int, period: float = 0
) -> list[float]:
    """Return up to `most` calls within a span: throughout it, or while a program is open."""
    if not period:
        period = dice.choice(ROUND_PERIODS) if dice.chance(0.75) else dice.spread(2, 7200)
    count = max(1, min(most, int(span / period)))
    jitter = dice.choice((0, 0.001, 0.01, dice.spread(0.01, 0.5)))
    return timetable(
        dice, count, period, jitter, start + dice.uniform(0, max(0, span - count * period))
    )


@dataclass
class Poller:
    client: Client
    service: Destination
    sent: int
    received: int
    wobble: float = 0.0  # how far sizes vary
    news: float = 0.0  # share of calls that bring an update or a task
    status: int = 200

    @classmethod
    def drawn(cls, client: Client, service: Destination) -> Poller:
        dice = client.scene.dice
        sizes = dice.size(8, 2000), dice.size(4, 4000)
        wobble = dice.choice((0, 0, 0.02, dice.spread(0.01, 0.5)))
        status = dice.choice((200,) * 7 + (204, 304, 404))
        return cls(
            client, service, *sizes, wobble, dice.choice((0, dice.spread(0.01, 0.2))), status
        )

    def call(self, times: Sequence[float]) -> None:
        """Make a connection for each call."""
        dice, host = self.client.scene.dice, self.client.host
        own_port = host.next_port() if dice.chance(0.5) else None  # only UDP can keep one
        rounds, linger = dice.choice((1, 1, 1, 2, 3)), dice.choice((0, 0, dice.spread(0.01, 30)))
        failures = dice.choice((0, 0, 0.01, 0.05)) if not self.client.proxy else 0
        for time in times:
            if dice.chance(failures):
                self.client.fail(self.service, time, 2)
                continue
            channel = self.client.connect(self.service, time, own_port)
            for _ in range(rounds):
                channel.exchange(*self._sizes(), self.status)
            channel.at(channel.talk.time + linger).end()

    def hold(self, times: Sequence[float], *, bare: bool = False) -> None:
        """Call within one connection, seldom made anew. `bare` calls are TCP's own keep-alives."""
        dice = self.client.scene.dice
        drops = dice.choice((0, 0, 0.01, 0.03))
        channel = self.client.connect(self.service, times[0]).exchange(self.sent * 3, self.received)
        for time in times[1:]:
            if dice.chance(drops):
                channel = self.client.connect(self.service, channel.at(time).end())
            talk = channel.at(time).talk
            if bare and isinstance(talk, Tcp) and not dice.chance(self.news):
                talk.segment(CLIENT, ACK).segment(SERVER, ACK)
            else:
                channel.exchange(*self._sizes(), self.status)
        channel.end()

    def _sizes(self) -> tuple[int, int]:
        dice = self.client.scene.dice
        sent, received = (
            dice.around(self.sent, self.wobble),
            dice.around(self.received, self.wobble),
        )
        if dice.chance(self.news):
            more = dice.count(50, 100_000)
            return (sent + more, received) if dice.chance(0.4) else (sent, received + more)
        return sent, received if self.received else 0
