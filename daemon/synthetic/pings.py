"""Honest pings that are large, many or of changing sizes."""

from __future__ import annotations

from wirewren.daemon.synthetic.conversations import echo, ping
from wirewren.daemon.synthetic.scene import Scene, by_name

_TRUNCATED = 68  # some large providers return no more of a payload


def long_ping(scene: Scene) -> None:
    """Someone watches a link, with any size. The far end may be down, or cut its replies short."""
    dice, host, target = scene.dice, scene.inside(), scene.anywhere()
    start, loss = 0.0, dice.choice((0, 0, 0.01, dice.random(), 1))
    longest = _TRUNCATED if dice.chance(0.08) else None
    for _ in range(dice.count(1, 4)):
        size = dice.choice((32, 56, 56, 100, 1000, 1400, dice.count(16, 1450)))
        for time in dice.ticks(
            dice.count(10, 700), dice.choice((0.01, 0.2, 1, 1, 1, 5, 60)), start
        ):
            start = time + 5
            payload = dice.randbytes(8) + bytes(size - 8)  # a time stamp leads
            echo(
                scene, host, target, time, payload, None if dice.chance(loss) else payload[:longest]
            )


def path_mtu_probes(scene: Scene) -> None:
    """Pings of rising sizes, or a search by halves, find the largest that gets through."""
    dice, host, target = scene.dice, scene.inside(), scene.anywhere()
    limit, pause = dice.choice((1252, 1372, 1392, 1444, 1464, 1472)), dice.spread(0.02, 2)
    low, high, sizes = 0, 1473, []
    while high - low > 1:
        sizes.append((low + high) // 2)
        low, high = (sizes[-1], high) if sizes[-1] <= limit else (low, sizes[-1])
    if dice.chance(0.5):
        sizes = list(range(dice.choice((8, 36, 1200)), 1473, dice.count(4, 100)))
    for start in dice.ticks(
        dice.count(1, 1200 // len(sizes)), len(sizes) * pause + dice.spread(10, 3600)
    ):
        for size, time in zip(sizes, dice.ticks(len(sizes), pause, start), strict=True):
            ping(scene, host, target, time, answered=size <= limit, size=size)


SCENARIOS = by_name(long_ping, path_mtu_probes)
