"""Programs that try long lists of peers, of which many have gone."""

from __future__ import annotations

from wirewren.daemon.synthetic.clients import Client, Destination
from wirewren.daemon.synthetic.conversations import Icmp, Udp
from wirewren.daemon.synthetic.desktops import cover
from wirewren.daemon.synthetic.dice import DAY, HOUR
from wirewren.daemon.synthetic.scene import Scene, by_name


def torrent(scene: Scene) -> None:
    """The distributed hash table, and peers that have the file. Known ones are tried again."""
    dice, client, count = scene.dice, Client.drawn(scene), scene.dice.count(200, 2500)
    own_port, gone, by_udp = (
        dice.port((6881, 51413), 0.6),
        dice.uniform(0.4, 0.92),
        dice.uniform(0.5, 1),
    )
    peers = [
        (scene.outside(), dice.port((6881, 6881, 51413), 0.7), dice.chance(gone))
        for _ in range(dice.count(count // 4, count))
    ]
    times = dice.arrivals(count, dice.spread(0.02, 50))
    with cover(client, times[-1], 0.4):
        for time in times:
            peer, port, is_gone = dice.choice(peers)
            if dice.chance(by_udp):
                is_asked = not is_gone and dice.chance(0.2)
                ends = (
                    (peer, client.host, own_port, time, port)
                    if is_asked
                    else (client.host, peer, port, time, own_port)
                )
                udp = Udp(scene, *ends).client(b"d1:ad2:id20:", dice.choice((55, 91, 94)))
                if not is_gone:
                    udp.server(b"d1:rd2:id20:", dice.count(40, 400))
                elif dice.chance(0.1):
                    udp.error(Icmp.PORT_UNREACHABLE)
                continue
            service = Destination(scene, None, "tcp", port, [peer])
            if is_gone:
                client.fail(service, time, dice.choice((None, 1, 2, 2)))
            else:
                channel = client.connect(service, time).exchange(68, 68)
                channel.transfer(dice.count(5, 300_000), 1e5, upload=dice.chance(0.3)).end()


def update_peers(scene: Scene) -> None:
    """Updates come from other machines, all on one port, after a word with the vendor's service."""
    dice, client = scene.dice, Client.drawn(scene)
    port, gone, nearby = dice.port((7680,), 0.3), dice.uniform(0.5, 0.95), dice.choice((0, 0.3, 1))
    peers = [
        Destination(
            scene, None, "tcp", port, [scene.inside() if dice.chance(nearby) else scene.outside()]
        )
        for _ in range(dice.count(8, 150))
    ]
    alive, tracker = (
        [not dice.chance(gone) for _ in peers],
        Destination(scene, "geo.prod.do.dsp.mp.microsoft.com"),
    )
    starts = dice.arrivals(dice.count(2, 15), 1 / dice.spread(300, 4 * HOUR))
    with cover(client, starts[-1]):
        for start in starts:
            time = client.connect(tracker, start).exchange(900, 3000).end()
            for index in dice.sample(range(len(peers)), min(len(peers), dice.count(5, 50))):
                time += dice.spread(0.01, 10)
                if alive[index]:
                    channel = client.connect(peers[index], time).exchange(75, 75)
                    channel.transfer(dice.count(10, 2_000_000), 1e6, upload=False).end()
                else:
                    client.fail(peers[index], time, 2)


def game_server_browser(scene: Scene) -> None:
    """Asks each server on a master's list for its state."""
    dice, client = scene.dice, Client.drawn(scene)
    base, gone, own_port = (
        dice.port((27015, 27960, 7777, 2302), 0.3),
        dice.uniform(0.05, 0.5),
        client.host.next_port(),
    )
    hosts = [scene.outside() for _ in range(dice.count(30, 600))]
    servers = [
        (host, base + at, dice.chance(gone)) for host in hosts for at in range(dice.count(1, 3))
    ]
    starts = dice.arrivals(dice.count(1, 4), 1 / dice.spread(60, DAY / 8))
    with cover(client, starts[-1], 0.4):
        for start in starts:
            start = (
                client.connect(Destination(scene, "api.steampowered.com"), start)
                .exchange(300, 6 * len(servers))
                .end()
            )
            for (host, port, is_gone), time in zip(
                servers, dice.paced(len(servers), dice.spread(20, 500)), strict=True
            ):
                udp = Udp(scene, client.host, host, port, start + time, own_port).client(
                    b"\xff" * 4, 21
                )
                if not is_gone:
                    udp.server(b"\xff" * 4, dice.count(80, 600))


SCENARIOS = by_name(torrent, update_peers, game_server_browser)
