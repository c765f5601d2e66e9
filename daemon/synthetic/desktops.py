"""Desktops: a person's browsing, and all that the programs do by themselves."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from wirewren.daemon.synthetic import names
from wirewren.daemon.synthetic.clients import Client, Destination
from wirewren.daemon.synthetic.conversations import Udp
from wirewren.daemon.synthetic.devices import keep_time
from wirewren.daemon.synthetic.dialogues import quic
from wirewren.daemon.synthetic.dice import DAY, HOUR, MINUTE, Dice
from wirewren.daemon.synthetic.lookups import probe_for_hijacking, search_suffixes
from wirewren.daemon.synthetic.polling import Poller, honest_times
from wirewren.daemon.synthetic.scene import Host, Scene, by_name

_PUSH_PORTS = (443, 443, 443, 5222, 5223, 5228, 993, 8883, 4070)


def working_times(dice: Dice, count: int, span: float) -> list[float]:
    """Return times in a few sittings, which over several days fall into working hours."""
    sittings = [dice.uniform(0, span) for _ in range(2 + count // 8)]
    if span > DAY:
        sittings = [time // DAY * DAY + time % DAY * 0.4 for time in sittings]
    length = min(span / 4, 30 * MINUTE)
    return sorted(dice.choice(sittings) + dice.uniform(0, length) for _ in range(count))


def browse(client: Client, span: float, visits: int) -> None:
    scene, dice = client.scene, client.scene.dice
    domains = dice.sample(names.POPULAR, dice.count(8, 60))
    weights = [1 / rank for rank in range(1, len(domains) + 1)]
    tail, favourites = dice.uniform(0.05, 0.4), [names.rare_name(dice) for _ in range(4)]
    services: dict[str, Destination] = {}
    for time in working_times(dice, 1 + visits // 4, span):
        for _ in range(dice.count(1, 10)):
            if dice.chance(tail):
                name = dice.choice(favourites) if dice.chance(0.4) else names.rare_name(dice)
            else:
                name = names.host_in(dice, dice.choices(domains, weights)[0])
            if name not in services:
                services[name] = Destination(scene, name, "http" if dice.chance(0.12) else "tls")
            time += dice.spread(0.005, 2)
            _visit(client, services[name], time)


def _visit(client: Client, service: Destination, time: float) -> None:
    scene, dice, draw = client.scene, client.scene.dice, client.scene.dice.random()
    if draw < 0.015:
        client.miss(time, names.rare_name(dice))
    elif draw < 0.03 and not client.proxy:
        client.fail(service, time, dice.randint(1, 4))
    elif draw < 0.12 and not client.proxy:
        host, time = client.find(service, time)
        quic(Udp(scene, client.host, host, 443, time), dice.count(2, 20))
    else:
        if draw < 0.14:  # a peer or relay that an application was told of
            service = Destination(scene, None, dice.choice(("tls", "http", "tcp", "udp")))
        channel = client.connect(service, time)
        for _ in range(dice.count(1, 3)):
            sent = dice.count(60, 2500 if dice.chance(0.97) else 300_000)
            received = dice.count(60, dice.choice((3000, 3000, 9000, 200_000)))
            channel.exchange(sent, received, dice.choice((200,) * 8 + (302, 304, 404)))
        channel.at(channel.talk.time + dice.spread(0.01, 120)).end()


def stay_connected(client: Client, span: float, most: int) -> None:
    """Chat or push. A connection older than the capture shows neither look-up nor hello."""
    scene, dice = client.scene, client.scene.dice
    name = names.platform_name(dice) if dice.chance(0.85) else names.rare_name(dice)
    service = Destination(scene, name, dice.choice(("tls", "tls", "tcp")), dice.choice(_PUSH_PORTS))
    times = honest_times(dice, 0, span, most, dice.spread(10, 850))
    if dice.chance(0.3):
        times = [-HOUR - scene.offset, *(time - times[0] + 1 for time in times)]
    sizes = dice.count(2, 300), dice.count(2, 300)
    Poller(client, service, *sizes, news=dice.spread(0.005, 0.3)).hold(times, bare=dice.chance(0.3))


def live(
    client: Client, span: float, effort: float = 1, vendors: Sequence[Destination] = ()
) -> None:
    """Play a desktop from time 0. `effort` scales its traffic: 1 is about 3,000 packets."""
    scene, dice = client.scene, client.scene.dice
    browse(client, span, int(min(dice.count(30, 150) * effort, 8 + span / 5)))
    polled = [
        Destination(scene, names.platform_name(dice), "http" if dice.chance(0.25) else "tls")
        for _ in range(dice.count(1, 4))
    ]
    if dice.chance(0.25):
        polled.append(
            Destination(scene, names.rare_name(dice), "http" if dice.chance(0.25) else "tls")
        )
    for service in (*polled, *vendors):
        most = max(6, int(dice.count(10, 60) * effort))
        Poller.drawn(client, service).call(honest_times(dice, 0, span, most))
    for _ in range(dice.randint(0, 2)):
        stay_connected(client, span, int(dice.count(30, 200) * effort) + 2)
    if dice.chance(0.7):
        keep_time(client, span, int(30 * effort) + 2)
    if client.shows_lookups and dice.chance(0.4):
        probe_for_hijacking(client, working_times(dice, dice.count(1, 4), span))
    if client.shows_lookups and dice.chance(0.3):
        search_suffixes(client, working_times(dice, dice.count(1, 10), span))


def colleagues(
    client: Client, span: float, count: int, vendors: Sequence[Destination] = ()
) -> None:
    for _ in range(count):
        live(Client.drawn(client.scene, like=client), span, min(0.5, 1 / count), vendors)


@contextlib.contextmanager
def cover(client: Client, duration: float, share: float = 0.65) -> Iterator[None]:
    """For `share` of hosts, play a desktop's life before and during what happens within."""
    scene, dice = client.scene, client.scene.dice
    if dice.chance(share):
        before = dice.spread(MINUTE, DAY)
        span = before + duration + dice.spread(MINUTE, HOUR)
        with dice.familiar():
            live(client, span, 0.6)
            colleagues(client, span, dice.count(1, 4) if dice.chance(0.3) else 0)
        scene.offset += before
    yield


def desktop(scene: Scene) -> None:
    live(Client.drawn(scene), scene.dice.spread(10 * MINUTE, DAY))


def desktop_for_days(scene: Scene) -> None:
    live(Client.drawn(scene), scene.dice.spread(DAY, 5 * DAY), scene.dice.uniform(1, 2))


def desktop_behind_proxy(scene: Scene) -> None:
    client, span = Client.drawn(scene), scene.dice.spread(HOUR, 2 * DAY)
    client.use_proxy()
    live(client, span)
    colleagues(client, span, scene.dice.randint(0, 2))


def desktop_without_lookups(scene: Scene) -> None:
    client = Client.drawn(scene)
    client.shows_lookups = False
    live(client, scene.dice.spread(HOUR, 2 * DAY))


def office(scene: Scene) -> None:
    """Several desktops run the same little-known programs."""
    dice = scene.dice
    vendors = [
        Destination(scene, names.rare_name(dice), dice.choice(("tls", "tls", "http")))
        for _ in range(dice.count(1, 3))
    ]
    colleagues(Client.drawn(scene), dice.spread(2 * HOUR, 3 * DAY), dice.count(3, 10), vendors)


def update_polling(scene: Scene) -> None:
    """One program calls a well-known service as often, and as evenly, as any beacon."""
    dice, client = scene.dice, Client.drawn(scene)
    if dice.chance(0.12):
        client.use_proxy()
    service = Destination(scene, names.platform_name(dice), dice.choice(("tls", "tls", "http")))
    times = honest_times(dice, 0, 3 * DAY, dice.count(10, 400))
    times = [time - times[0] for time in times]
    with cover(client, times[-1]):
        if dice.chance(0.1) and not client.proxy:  # a firewall blocks it
            for time in times:
                client.fail(service, time, service.style % 4 or None)
        else:
            Poller.drawn(client, service).call(times)


def keep_alives(scene: Scene) -> None:
    dice, client, span = scene.dice, Client.drawn(scene), scene.dice.spread(HOUR, 2 * DAY)
    for _ in range(dice.count(1, 5)):
        stay_connected(client, span, dice.count(30, 400))


def workstation(scene: Scene, host: Host | None = None) -> Client:
    """Draw a client whose look-ups the sensor sees."""
    client = Client.drawn(scene, host)
    client.shows_lookups = True
    return client


SCENARIOS = by_name(
    desktop, desktop_for_days, desktop_behind_proxy, desktop_without_lookups, office,
    update_polling, keep_alives,
)  # fmt: skip
