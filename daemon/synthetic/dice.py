"""Seeded chance, in the shapes that traffic needs."""

from __future__ import annotations

import contextlib
import itertools
import math
import random
from collections.abc import Iterator, Sequence

MINUTE, HOUR, DAY = 60, 3600, 86_400
UNFAMILIAR_PORTS = range(60_000, 65_536)  # `Dice.port` keeps these back
BEYOND = 3  # how many times an unfamiliar rate or size may pass its range


class Dice(random.Random):
    """What sets one attack apart from the next is drawn by `pace`, `size` and `port`.

    Dice that are `unfamiliar` draw those from outside what they are given.
    """

    unfamiliar = False

    @contextlib.contextmanager
    def familiar(self) -> Iterator[None]:
        """Draw as usual within, for the ordinary work beside an attack."""
        unfamiliar, self.unfamiliar = self.unfamiliar, False
        yield
        self.unfamiliar = unfamiliar

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def spread(self, low: float, high: float) -> float:
        """Draw so that every order of magnitude between the bounds is equally likely."""
        return low * math.pow(high / low, self.random())

    def count(self, low: int, high: int) -> int:
        """Like `spread`, for a whole number; both bounds can come up."""
        return int(self.spread(low, high + 1))

    def pace(self, low: float, high: float, *, least: float = 0, most: float = math.inf) -> float:
        """Draw a rate or a period. Past `least` and `most`, it would be something else."""
        if self.unfamiliar:
            sides = (max(least, low / BEYOND), low), (high, min(most, high * BEYOND))
            low, high = self.choice([side for side in sides if side[0] < side[1]] or [(low, high)])
        return self.spread(low, high)

    def size(self, low: int, high: int, *, least: int = 1, most: float = math.inf) -> int:
        """Like `pace`, for a number of bytes or of things."""
        return int(self.pace(low, high + 1, least=least, most=most + 1))

    def port(self, usual: Sequence[int] = (), elsewhere: float = 0.0) -> int:
        """Draw one of the usual ports or, for the share `elsewhere`, any."""
        if self.unfamiliar:
            return self.choice(UNFAMILIAR_PORTS)
        if usual and not (elsewhere and self.chance(elsewhere)):
            return self.choice(usual)
        return self.randrange(1025, UNFAMILIAR_PORTS.start if self.chance(0.7) else 10_000)

    def text(self, alphabet: str, length: int) -> str:
        return "".join(self.choices(alphabet, k=length))

    def around(self, size: int, wobble: float) -> int:
        """Vary a size by up to the share `wobble`."""
        return max(1, round(size * (1 + self.uniform(-wobble, wobble))))

    def sleeps(self, count: int, period: float, jitter: float, start: float = 0.0) -> list[float]:
        """Return the times of a loop that sleeps, each time off by up to the share `jitter`."""
        gaps = (period * (1 + self.uniform(-jitter, jitter)) for _ in range(count - 1))
        return list(itertools.accumulate(gaps, initial=start))

    def arrivals(self, count: int, rate: float, start: float = 0.0) -> list[float]:
        """Return the times of independent events, `rate` a second on average."""
        gaps = (self.expovariate(rate) for _ in range(count - 1))
        return list(itertools.accumulate(gaps, initial=start))

    def ticks(self, count: int, period: float, start: float = 0.0) -> list[float]:
        """Return the times of a timer, with a little jitter."""
        return [start + (tick + self.uniform(0, 0.02)) * period for tick in range(count)]

    def paced(self, count: int, rate: float) -> list[float]:
        """Return times as one of three kinds of tool keeps a rate: loosely, evenly or in bursts."""
        if self.chance(0.35):
            return self.arrivals(count, rate)
        if self.chance(0.55) or rate < 1:
            return self.ticks(count, 1 / rate)
        burst = self.count(3, max(3, min(100, count // 4)))
        gap = min(self.spread(1e-5, 1e-3), 1 / rate)
        return [index // burst * burst / rate + index % burst * gap for index in range(count)]
