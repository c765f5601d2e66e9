"""Honest reasons to send a great deal to the Internet."""

from __future__ import annotations

from wirewren.daemon.synthetic import names
from wirewren.daemon.synthetic.clients import Client, Destination
from wirewren.daemon.synthetic.desktops import cover, live
from wirewren.daemon.synthetic.dice import DAY, HOUR
from wirewren.daemon.synthetic.scene import Scene, by_name

MEGABYTE = 1_000_000

_STORES = """
drive.google.com upload.youtube.com content.dropboxapi.com onedrive.live.com icloud.com github.com
s3.amazonaws.com files.slack.com upload.box.com upload.facebook.com registry.docker.com vimeo.com
""".split()
_MEETINGS = (
    ("zoom.us", 8801),
    ("teams.microsoft.com", 3480),
    ("meet.google.com", 19305),
    ("webex.com", 9000),
)


def upload(
    client: Client, service: Destination, time: float, size: int, rate: float, parts: int = 1
) -> None:
    """Send `size` bytes in so many connections, one after another."""
    dice = client.scene.dice
    wobble, pause = dice.choice((0, 0.9)), dice.spread(0.01, 120)
    for _ in range(parts):
        channel = client.connect(service, time).exchange(dice.count(100, 900), dice.count(100, 900))
        time = channel.transfer(dice.around(size // parts, wobble), rate).end() + pause


def nightly_upload(scene: Scene) -> None:
    dice, client, nights = scene.dice, Client.drawn(scene), scene.dice.randint(3, 7)
    name = dice.choice(_STORES) if dice.chance(0.4) else names.rare_name(dice)
    service = Destination(scene, name, "tls", dice.port((443,), 0.15))
    size, rate, parts = dice.count(10, 150) * MEGABYTE, dice.spread(1e5, 3e7), dice.count(1, 20)
    if dice.chance(0.5):
        live(client, nights * DAY, 0.5)
    for time in dice.ticks(nights, DAY, dice.uniform(0, DAY)):
        upload(client, service, time, dice.around(size, 0.6), rate, parts)


def popular_upload(scene: Scene) -> None:
    dice, client = scene.dice, Client.drawn(scene)
    size, rate = dice.count(10, 900) * MEGABYTE, dice.spread(1e5, 3e7)
    with cover(client, size / rate, 0.9):
        upload(client, Destination(scene, dice.choice(_STORES)), 0, size, rate, dice.count(1, 60))


def large_download(scene: Scene) -> None:
    dice, client = scene.dice, Client.drawn(scene)
    name = dice.choice((names.rare_name(dice), names.platform_name(dice), None))
    size, rate = dice.count(10, 600) * MEGABYTE, dice.spread(2e5, 5e7)
    with cover(client, size / rate):
        client.connect(Destination(scene, name), 0).transfer(size, rate, upload=False).end()


def inside_copy(scene: Scene) -> None:
    dice, client = scene.dice, Client.drawn(scene)
    service = Destination(
        scene, None, "tcp", dice.port((445, 22, 2049, 873), 0.2), [scene.inside()]
    )
    with cover(client, HOUR):
        upload(
            client,
            service,
            0,
            dice.count(20, 600) * MEGABYTE,
            dice.spread(1e6, 1e8),
            dice.count(1, 10),
        )


def video_call(scene: Scene) -> None:
    """Media goes both ways, to a relay whose address came by signalling and not from DNS."""
    dice, client = scene.dice, Client.drawn(scene)
    (name, port), rate = dice.choice(_MEETINGS), dice.spread(20, 250)
    relay = Destination(scene, name if dice.chance(0.4) else None, "udp", dice.port((port,), 0.2))
    sizes, count = (dice.count(200, 1200), dice.count(200, 1200)), dice.count(1500, 12_000)
    with cover(client, count / rate):
        client.connect(Destination(scene, name), 0).exchange(2000, 9000).at(count / rate).end()
        talk = client.connect(relay, 1).talk
        for talk.time in dice.ticks(count, 1 / rate, 2):
            talk.client(bulk=dice.around(sizes[0], 0.15)).server(bulk=dice.around(sizes[1], 0.15))


def speed_test(scene: Scene) -> None:
    """Ten seconds down and ten up, over several connections to a provider's own server."""
    dice, client = scene.dice, Client.drawn(scene)
    name = dice.choice((f"speedtest.{names.rare_domain(dice)}", "speed.cloudflare.com"))
    service, streams = (
        Destination(scene, name, "tls", dice.choice((443, 8080)), [scene.outside()]),
        dice.count(1, 8),
    )
    down = dice.spread(1e6, 4e7) / streams
    with cover(client, 30):
        for start, rate in ((0, down), (12, down * dice.spread(0.1, 1))):
            for _ in range(streams):
                client.connect(service, start).transfer(
                    int(rate * 10), rate, upload=bool(start)
                ).end()


SCENARIOS = by_name(
    nightly_upload, popular_upload, large_download, inside_copy, video_call, speed_test
)
