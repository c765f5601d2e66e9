"""Honest ARP that goes unanswered, comes unasked, or moves an address to another card."""

from __future__ import annotations

from wirewren.daemon.synthetic.arp import REPLY, REQUEST, Segment
from wirewren.daemon.synthetic.conversations import Udp
from wirewren.daemon.synthetic.dice import DAY, HOUR, MINUTE
from wirewren.daemon.synthetic.scene import Scene, by_name


def _segment(scene: Scene) -> tuple[Segment, float]:
    return Segment(scene, scene.dice.count(3, 80)), scene.dice.spread(10 * MINUTE, 2 * DAY)


def router_arp(scene: Scene) -> None:
    """Packets keep coming for machines that are off, and the router asks for each."""
    dice, (segment, span) = scene.dice, _segment(scene)
    segment.chatter(0, span)
    dead = segment.vacant[: dice.count(2, 120)]
    weights = [1 / rank for rank in range(1, len(dead) + 1)]
    for address in dice.choices(dead, weights, k=dice.count(50, 1000)):
        segment.call_in_vain(dice.uniform(0, span), segment.router, address)


def address_reuse(scene: Scene) -> None:
    """DHCP gives the addresses of machines that have left to new ones."""
    dice, (segment, span) = scene.dice, _segment(scene)
    leased, nobody = segment.hosts[: dice.count(1, 12)], scene.host("0.0.0.0")
    segment.chatter(0, span, segment.hosts[len(leased) :])
    for host in leased:
        times = sorted(dice.uniform(0, span) for _ in range(dice.count(1, 3)))
        start = 0.0
        for left in times:
            segment.chatter(start, max(start, left), [host])
            start = max(start, left) + dice.spread(MINUTE, 8 * HOUR)
            segment.cards[host.address] = card = segment.new_card()
            Udp(scene, nobody, scene.host("255.255.255.255"), 67, start, 68).client(b"\1\1\6", 297)
            Udp(scene, segment.router, host, 68, start + 0.01, 67).client(b"\2\1\6", 297)
            for second in range(dice.choice((0, 3))):
                segment.say(start + 0.1 + second, REQUEST, nobody, host, card)
            segment.announce(start + 3, host, dice.randint(1, 3))
            start += 10
        segment.chatter(start, start + span / 4, [host])


def failover(scene: Scene) -> None:
    """A standby takes over the router's address and says so. Later it may hand it back."""
    dice, (segment, span) = scene.dice, _segment(scene)
    cards, turns = (segment.card(segment.router), segment.new_card()), dice.count(2, 5)
    operation, repeats = dice.choice((REQUEST, REQUEST, REPLY)), dice.count(1, 10)
    refresh = dice.choice((0, 0, 10, 60))
    for turn in range(turns):
        start, end = turn * span / turns, (turn + 1) * span / turns - 1
        segment.cards[segment.router.address] = cards[turn % 2]
        if turn:
            segment.announce(start, segment.router, repeats, operation)
        for time in (
            dice.ticks(min(100, int((end - start) / refresh)), refresh, start) if refresh else ()
        ):
            segment.announce(time, segment.router, 1, operation)
        segment.chatter(start, end)


def proxy_arp(scene: Scene) -> None:
    """One card answers for many addresses, but only when it is asked."""
    dice, (segment, span) = scene.dice, _segment(scene)
    segment.chatter(0, span)
    behind = segment.vacant[: dice.count(2, 150)]
    segment.cards |= {host.address: segment.card(segment.router) for host in behind}
    for _ in range(dice.count(30, 800)):
        segment.resolve(dice.uniform(0, span), dice.choice(segment.hosts), dice.choice(behind))


def two_interfaces(scene: Scene) -> None:
    """A host on the subnet twice answers for its address from both cards, or from either."""
    dice, (segment, span) = scene.dice, _segment(scene)
    segment.chatter(0, span)
    host, both = segment.vacant[0], dice.chance(0.6)
    cards = segment.card(host), segment.new_card()
    for _ in range(dice.count(10, 300)):
        time, asker = (
            dice.uniform(0, span),
            dice.choice((segment.router, dice.choice(segment.hosts))),
        )
        segment.say(time, REQUEST, asker, host)
        for index, card in enumerate(dice.sample(cards, 1 + both)):
            segment.say(time + host.delay * (1 + index), REPLY, host, asker, card)


SCENARIOS = by_name(router_arp, address_reuse, failover, proxy_arp, two_interfaces)
