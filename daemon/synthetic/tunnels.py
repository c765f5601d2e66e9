"""Data carried in DNS names and answers, or in pings."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from wirewren.daemon.synthetic import names
from wirewren.daemon.synthetic.conversations import Icmp, echo, message
from wirewren.daemon.synthetic.desktops import cover, workstation
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.dns import Result, Type, dotted
from wirewren.daemon.synthetic.names import BASE32, BASE36, BASE64, HEX
from wirewren.daemon.synthetic.scene import Scene, by_name

_LONGEST_NAME, _LARGEST_PING = 250, 1440
_ROOMY = (
    Type.TXT,
    Type.TXT,
    Type.TXT,
    Type.NULL,
    Type.NULL,
    Type.CNAME,
    Type.MX,
    Type.SRV,
    Type.KEY,
    Type.PRIVATE,
)

Step = tuple[float, int, int]  # a time, and how much goes out and comes back


def _session(dice: Dice, count: int, out: int, back: int, *, busy: float) -> list[Step]:
    """Poll while idle, and for the share `busy` of polls move a burst of full messages."""
    period, rate, jitter = dice.pace(0.3, 20), dice.pace(2, 300), dice.choice((0.01, 0.1, 0.5))
    idle_out, idle_back, outward = min(out, dice.randint(6, 36)), dice.randint(2, 30), dice.random()
    steps: list[Step] = []
    time = 0.0
    while len(steps) < count:
        time += period * (1 + dice.uniform(-jitter, jitter))
        steps.append((time, idle_out, idle_back))
        if dice.chance(busy):
            sizes = (out, idle_back) if dice.chance(outward) else (idle_out, back)
            burst = dice.arrivals(dice.count(1, max(2, int(400 * busy))), rate, time)
            steps += [(moment, *sizes) for moment in burst]
            time = burst[-1]
            steps.append(
                (time + 1 / rate, dice.randint(idle_out, out), dice.randint(2, max(2, back)))
            )
    return steps[:count]


def _one_way(dice: Dice, times: Sequence[float], out: int) -> list[Step]:
    wobble = dice.choice((0, 0, 0.3))
    return [(time, min(out, dice.around(out, wobble)), 4) for time in times]


def _carry_in_dns(
    scene: Scene, steps: list[Step], kinds: Sequence[Type], result: Result = Result.OK
) -> None:
    dice, client = scene.dice, workstation(scene, scene.insider())
    domain = names.rare_domain(dice) if dice.chance(0.9) else names.dynamic_name(dice)
    domain = dice.choice(("", "", "t.", "ns1.", f"{dice.choice(names.WORDS)}.")) + domain
    alphabet, label = (
        dice.choice((HEX, HEX, BASE32, BASE32, BASE36, BASE64)),
        dice.choice((63, 63, 60, dice.count(8, 63))),
    )
    session = dice.choice(("", "", f".{dice.text(HEX, dice.randint(2, 8))}"))
    is_numbered, loss = dice.chance(0.3), dice.choice((0, 0, 0.01, 0.1))
    room = (_LONGEST_NAME - len(domain) - 16) * label // (label + 1)
    asker = (
        dataclasses.replace(client, resolver=scene.controller()) if dice.chance(0.25) else client
    )
    with (
        cover(client, steps[-1][0], 0.55),
        scene.attack("DNS tunnel", "tunnel", client.host, asker.resolver),
    ):
        own_port = client.host.next_port() if dice.chance(0.45) else None
        for index, (time, out, back) in enumerate(steps):
            data = dotted(dice.text(alphabet, min(out, room)), label)
            name = f"{f'{index}.' * is_numbered}{data}{session}.{domain}"
            fate = Result.SILENCE if dice.chance(loss) else result
            asker.ask(time, name, dice.choice(kinds), fate, back, own_port)


def _roomy_types(dice: Dice) -> Sequence[Type]:
    return (Type.TXT, Type.CNAME, Type.MX) if dice.chance(0.25) else (dice.choice(_ROOMY),)


def dns_tunnel(scene: Scene) -> None:
    """A shell or an IP link: polls, and bursts either way."""
    dice = scene.dice
    sizes = dice.size(50, 230, most=230), dice.size(100, 1100, most=1100)
    steps = _session(dice, dice.size(60, 2500, least=30), *sizes, busy=dice.spread(0.02, 1))
    _carry_in_dns(scene, steps, _roomy_types(dice))


def idle_dns_tunnel(scene: Scene) -> None:
    dice = scene.dice
    steps = _session(dice, dice.size(40, 1200, least=25), 120, 200, busy=dice.choice((0, 0.005)))
    _carry_in_dns(scene, steps, _roomy_types(dice))


def address_dns_tunnel(scene: Scene) -> None:
    """Asks only for addresses, whose bytes are the way back."""
    dice = scene.dice
    steps = _session(
        dice,
        dice.size(50, 2000, least=25),
        dice.size(24, 200),
        dice.count(4, 900),
        busy=dice.spread(0.02, 1),
    )
    _carry_in_dns(scene, steps, dice.choice(((Type.A,), (Type.AAAA,), (Type.A, Type.TXT))))


def one_way_dns_tunnel(scene: Scene) -> None:
    """A file leaves in the questions. The answers do not matter."""
    dice = scene.dice
    times = dice.paced(dice.size(30, 2000, least=20), dice.pace(0.2, 200))
    result = dice.choice(
        (Result.OK, Result.NXDOMAIN, Result.NXDOMAIN, Result.SERVFAIL, Result.SILENCE)
    )
    _carry_in_dns(
        scene,
        _one_way(dice, times, dice.size(16, 230)),
        (dice.choice((Type.A, Type.A, Type.TXT)),),
        result,
    )


def slow_dns_tunnel(scene: Scene) -> None:
    dice = scene.dice
    times = dice.sleeps(
        dice.size(30, 500, least=20, most=700), dice.pace(10, 900, most=1500), dice.uniform(0, 0.5)
    )
    kind, result = (
        dice.choice((Type.A, Type.A, Type.AAAA, Type.TXT)),
        dice.choice((Result.OK, Result.OK, Result.NXDOMAIN)),
    )
    _carry_in_dns(scene, _one_way(dice, times, dice.size(10, 100, least=8)), (kind,), result)


def icmp_tunnel(scene: Scene) -> None:
    """Replies bring other data than was sent; or they echo it, and more replies follow."""
    dice, client = scene.dice, workstation(scene, scene.insider())
    peer = scene.controller() if dice.chance(0.8) else scene.victim
    sizes = [dice.size(64, 1400, least=40, most=_LARGEST_PING) for _ in range(2)]
    steps = _session(dice, dice.size(40, 1500, least=25), *sizes, busy=dice.spread(0.03, 1))
    is_echoed, is_padded = dice.chance(0.3), dice.chance(0.15)
    with (
        cover(client, steps[-1][0], 0.55),
        scene.attack("ICMP tunnel", "tunnel", client.host, peer),
    ):
        for time, out, back in steps:
            sent, returned = (
                dice.randbytes(sizes[0] if is_padded else size) for size in (out, back)
            )
            echo(scene, client.host, peer, time, sent, sent if is_echoed else returned)
            if is_echoed and back > 30:
                message(scene, peer, client.host, Icmp.ECHO_REPLY, time + peer.delay * 1.1, back)


def one_way_icmp_tunnel(scene: Scene) -> None:
    """A file leaves in pings, which the far host's own stack echoes or ignores."""
    dice, client, peer = scene.dice, workstation(scene, scene.insider()), scene.controller()
    times = dice.paced(dice.size(40, 1500, least=25), dice.pace(0.05, 200))
    size, is_echoed = dice.size(100, 1400, most=_LARGEST_PING), dice.chance(0.6)
    with cover(client, times[-1], 0.55), scene.attack("ICMP tunnel", "tunnel", client.host, peer):
        for time, out, _ in _one_way(dice, times, size):
            sent = dice.randbytes(out if dice.chance(0.9) else dice.randint(1, out))
            echo(scene, client.host, peer, time, sent, sent if is_echoed else None)


SCENARIOS = by_name(
    dns_tunnel, idle_dns_tunnel, address_dns_tunnel, one_way_dns_tunnel, slow_dns_tunnel,
    icmp_tunnel, one_way_icmp_tunnel,
)  # fmt: skip
