"""ARP poisoning. The attack's `victim` is the address that is claimed: the router's."""

from __future__ import annotations

from wirewren.daemon.synthetic.arp import REPLY, REQUEST, Segment
from wirewren.daemon.synthetic.dice import HOUR, MINUTE
from wirewren.daemon.synthetic.scene import Scene, by_name


def _poison(scene: Scene, operation: int, *, both_ways: bool, to_all: bool = False) -> None:
    dice, segment = scene.dice, Segment(scene, scene.dice.count(3, 40))
    (attacker, *others), router = segment.hosts, segment.router
    targets = others[: 1 if dice.chance(0.6) else dice.count(1, 20)]
    times = dice.sleeps(
        max(8, dice.size(15, 600, least=8) // len(targets)), dice.pace(0.3, 30), 0.02, 1
    )
    card, is_owner_seen = segment.card(attacker), dice.chance(0.7)
    if is_owner_seen:
        before = dice.spread(MINUTE, 12 * HOUR)
        segment.chatter(0, before)
        scene.offset += before
        segment.chatter(0, times[-1])
        for host in (router, *targets):
            segment.resolve(dice.random() / 2, attacker, host)
    claims = [(router, router)] if to_all else [(router, target) for target in targets]
    claims += [(target, router) for target in targets] * both_ways
    with scene.attack("ARP poisoning", "spoofing", attacker, router):
        for time in times:
            for index, (claimed, told) in enumerate(claims):
                segment.say(time + index * 1e-3, operation, claimed, told, card, direct=not to_all)
                if operation == REQUEST and not to_all:
                    with scene.aside():
                        segment.say(time + index * 1e-3 + told.delay, REPLY, told, claimed)
    for time in dice.ticks(5, 1, times[-1] + 1) if is_owner_seen and dice.chance(0.4) else ():
        for claimed, told in claims:  # it puts the caches right as it leaves
            segment.say(time, REPLY, claimed, told)


def one_way_poisoning(scene: Scene) -> None:
    _poison(scene, REPLY, both_ways=False)


def two_way_poisoning(scene: Scene) -> None:
    _poison(scene, REPLY, both_ways=True)


def poisoning_by_requests(scene: Scene) -> None:
    _poison(scene, REQUEST, both_ways=scene.dice.chance(0.5))


def poisoning_by_announcements(scene: Scene) -> None:
    _poison(scene, scene.dice.choice((REPLY, REQUEST)), both_ways=False, to_all=True)


SCENARIOS = by_name(
    one_way_poisoning, two_way_poisoning, poisoning_by_requests, poisoning_by_announcements
)
