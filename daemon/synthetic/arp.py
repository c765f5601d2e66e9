"""ARP on one subnet (RFC 826)."""

from __future__ import annotations

from wirewren.daemon.synthetic import frames
from wirewren.daemon.synthetic.scene import Host, Scene
from wirewren.daemon.synthetic.traffic import Flow
from wirewren.feature_extraction.schema import Protocol

REQUEST, REPLY = 1, 2


class Segment:
    """A router and some hosts. Each address has a card, which a scenario may change."""

    def __init__(self, scene: Scene, hosts: int) -> None:
        self.scene, self.dice = scene, scene.dice
        self.router, *others = scene.subnet()
        self.dice.shuffle(others)
        self.hosts, self.vacant = others[:hosts], others[hosts:]
        self.cards: dict[bytes, bytes] = {}

    def new_card(self) -> bytes:
        return bytes([self.dice.randrange(64) << 2]) + self.dice.randbytes(5)

    def card(self, host: Host) -> bytes:
        if host.address not in self.cards:
            self.cards[host.address] = self.new_card()
        return self.cards[host.address]

    def say(
        self,
        time: float,
        operation: int,
        sender: Host,
        target: Host,
        card: bytes | None = None,
        *,
        direct: bool = False,
    ) -> None:
        """Send a message in the name of `sender`, from its own card or from another."""
        card = card or self.card(sender)
        ends = sender.address, target.address
        self.scene.begin(Flow(*ends, operation, 0, Protocol.arp, int.from_bytes(card)))
        to = self.card(target) if direct or (operation == REPLY and sender is not target) else None
        self.scene.capture(time, frames.arp(operation, card, *ends, to), 0, reply=False)

    def resolve(self, time: float, asker: Host, owner: Host) -> None:
        self.say(time, REQUEST, asker, owner)
        with self.scene.aside():
            self.say(time + owner.delay, REPLY, owner, asker)

    def call_in_vain(self, time: float, asker: Host, address: Host, times: int = 3) -> None:
        for second in range(times):
            self.say(time + second, REQUEST, asker, address)

    def announce(self, time: float, host: Host, times: int, operation: int = REQUEST) -> None:
        for moment in self.dice.ticks(times, self.dice.choice((0.01, 1, 2)), time):
            self.say(moment, operation, host, host)

    def chatter(self, start: float, end: float, hosts: list[Host] | None = None) -> None:
        """Hosts and their router refresh what they know of each other."""
        hosts = self.hosts if hosts is None else hosts
        for host in hosts:
            count = max(1, min(int((end - start) / self.dice.spread(20, 600)), 300 // len(hosts)))
            for _ in range(count):
                ends = (host, self.router) if self.dice.chance(0.6) else (self.router, host)
                self.resolve(self.dice.uniform(start, end), *ends)
