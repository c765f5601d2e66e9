"""Seeded chance, in the shapes that traffic needs."""

from __future__ import annotations

import itertools
import math
import random


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def spread(self, low: float, high: float) -> float:
        """Draw so that every order of magnitude between the bounds is equally likely."""
        return low * math.pow(high / low, self.random())

    def count(self, low: int, high: int) -> int:
        """Like `spread`, for a whole number; both bounds can come up."""
        return int(self.spread(low, high + 1))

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
