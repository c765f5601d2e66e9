"""Honest DNS that is full of random-looking names, or of names that do not exist."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence

from wirewren.daemon.synthetic import names
from wirewren.daemon.synthetic.clients import Client, Destination
from wirewren.daemon.synthetic.dice import DAY, HOUR, Dice
from wirewren.daemon.synthetic.dns import Result, Type, dotted
from wirewren.daemon.synthetic.names import BASE32, BASE36, HEX, LETTERS
from wirewren.daemon.synthetic.polling import honest_times
from wirewren.daemon.synthetic.scene import Host, Scene, by_name

_EDGES = """
googlevideo.com gvt1.com cloudfront.net akamaihd.net fbcdn.net nflxvideo.net 1e100.net
safeframe.googlesyndication.com metric.gstatic.com fls.doubleclick.net elb.amazonaws.com
azureedge.net clo.footprintdns.com online-metrix.net cedexis-radar.net sharepoint.com
""".split()
_BLOCK_LISTS = "zen.spamhaus.org bl.spamcop.net b.barracudacentral.org dnsbl.sorbs.net".split()
_REPUTATION = "avts.mcafee.com avqs.mcafee.com sophosxl.net trendmicro.com hash.cymru.com".split()
_LOCAL_NAMES = "wpad wpad isatap printer fileserver intranet _ldap._tcp.dc._msdcs nas".split()


def _some_name(dice: Dice, popular: float) -> str:
    domain = dice.choice(names.POPULAR) if dice.chance(popular) else names.rare_domain(dice)
    return names.host_in(dice, domain)


def _fate(dice: Dice, dead: float, silent: float = 0.01) -> Result:
    if dice.chance(silent):
        return Result.SILENCE
    if dice.chance(dead):
        return Result.NXDOMAIN if dice.chance(0.8) else Result.SERVFAIL
    return Result.OK


def _reversed(host: Host) -> str:
    return ipaddress.ip_address(host.address).reverse_pointer


def probe_for_hijacking(client: Client, times: Sequence[float]) -> None:
    """A browser asks for three random labels at each start, or change of network."""
    dice = client.scene.dice
    suffixes = dice.choice(
        ([""], [f".{names.local_domain(dice)}"], ["", f".{names.local_domain(dice)}"])
    )
    for time in times:
        for label in [dice.text(LETTERS, dice.randint(7, 15)) for _ in range(3)]:
            for index, suffix in enumerate(suffixes):
                client.miss(time + index * 0.1 + dice.random() / 100, label + suffix)


def search_suffixes(client: Client, times: Sequence[float]) -> None:
    """Short names, and even whole ones, are first tried under each of the site's suffixes."""
    dice = client.scene.dice
    suffixes, whole = [names.local_domain(dice) for _ in range(dice.count(1, 4))], dice.random()
    for time in times:
        name = _some_name(dice, 0.8) if dice.chance(whole) else dice.choice(_LOCAL_NAMES)
        for suffix in suffixes:
            time = client.miss(time, f"{name}.{suffix}")
        if name not in _LOCAL_NAMES:
            client.ask(time, name)


def browser_probes(scene: Scene) -> None:
    dice = scene.dice
    probe_for_hijacking(
        Client.drawn(scene), dice.arrivals(dice.count(2, 80), 1 / dice.spread(20, 2 * HOUR))
    )


def suffix_searches(scene: Scene) -> None:
    dice = scene.dice
    search_suffixes(
        Client.drawn(scene), dice.arrivals(dice.count(15, 400), 1 / dice.spread(0.1, 600))
    )


def cdn_names(scene: Scene) -> None:
    """Content networks and trackers put a session or a cache into the name, which is then used."""
    dice, client = scene.dice, Client.drawn(scene)
    client.shows_lookups = True
    for _ in range(dice.count(1, 4)):
        is_known, alphabet, length = (
            dice.chance(0.75),
            dice.choice((HEX, BASE36)),
            dice.count(6, 50),
        )
        domain = dice.choice(_EDGES) if is_known else names.rare_domain(dice)
        prefix, hosts = dice.choice(("", "", "r3---sn-", "d", "s-")), scene.several(4, inside=False)
        count = dice.count(10, 150) if is_known else dice.count(5, 40)
        for time in dice.arrivals(count, 1 / dice.spread(0.3, 900), dice.uniform(0, 600)):
            service = Destination(
                scene, f"{prefix}{dice.text(alphabet, length)}.{domain}", hosts=hosts
            )
            client.connect(service, time).exchange(
                dice.count(100, 1500), dice.count(40, 9000)
            ).end()


def reputation_lookups(scene: Scene) -> None:
    """A virus scanner asks about each file by its hash: a tunnel in all but its domain."""
    dice, client = scene.dice, Client.drawn(scene)
    domain, kind = dice.choice(_REPUTATION), dice.choice((Type.A, Type.TXT))
    alphabet, length, unknown = dice.choice((HEX, BASE32)), dice.count(26, 160), dice.random()
    wobble = dice.choice((0, 0.3))
    for time in dice.arrivals(dice.count(30, 1500), dice.spread(0.003, 30)):
        name = f"{dotted(dice.text(alphabet, dice.around(length, wobble)))}.{domain}"
        client.ask(time, name, kind, _fate(dice, unknown), dice.count(8, 90))


def block_list_lookups(scene: Scene) -> None:
    dice, client = scene.dice, Client.drawn(scene)
    lists = dice.sample(_BLOCK_LISTS, dice.randint(1, 4))
    for time in dice.arrivals(dice.count(20, 500), dice.spread(0.005, 10)):
        address = _reversed(scene.outside()).rsplit(".", 2)[0]
        for zone in lists:
            client.ask(
                time,
                f"{address}.{zone}",
                result=Result.OK if dice.chance(0.15) else Result.NXDOMAIN,
            )
        if dice.chance(0.3):
            client.ask(time, f"{names.rare_domain(dice)}.multi.surbl.org", result=_fate(dice, 0.9))


def reverse_lookups(scene: Scene) -> None:
    """A log analyser or an inventory names many addresses."""
    dice, client, count = scene.dice, Client.drawn(scene), scene.dice.count(30, 2000)
    hosts = scene.several(count) if dice.chance(0.4) else [scene.outside() for _ in range(count)]
    nameless, own_port = dice.uniform(0.1, 0.9), dice.choice((None, client.host.next_port()))
    for host, time in zip(hosts, dice.paced(count, dice.spread(0.05, 500)), strict=True):
        client.ask(time, _reversed(host), Type.PTR, _fate(dice, nameless, 0.04), 30, own_port)


def typos(scene: Scene) -> None:
    dice, client = scene.dice, Client.drawn(scene)
    mistakes = dice.spread(0.01, 0.15)
    for time in dice.arrivals(dice.count(50, 600), 1 / dice.spread(2, 300)):
        name = _some_name(dice, 0.8)
        if dice.chance(mistakes):
            place = dice.choice([at for at, letter in enumerate(name) if letter != "."])
            client.miss(
                time, name[:place] + dice.text(LETTERS, dice.randint(1, 2)) + name[place + 1 :]
            )
        else:
            client.ask(time, name)


def retired_names(scene: Scene) -> None:
    """Old programs keep asking for the few names of vendors that are gone."""
    dice, client = scene.dice, Client.drawn(scene)
    for name in [names.rare_name(dice) for _ in range(dice.count(1, 6))]:
        result = dice.choice((Result.NXDOMAIN, Result.NXDOMAIN, Result.SERVFAIL, Result.REFUSED))
        for time in honest_times(dice, 0, DAY, dice.count(20, 300)):
            client.miss(time, name, result)


def mail_server_lookups(scene: Scene) -> None:
    """Checks of senders' domains, of which spam makes many up, and deliveries to old lists."""
    dice, client, dead = scene.dice, Client.drawn(scene), scene.dice.uniform(0.05, 0.45)
    for time in dice.arrivals(dice.count(30, 700), dice.spread(0.005, 20)):
        is_known = dice.chance(0.4)
        domain = dice.choice(names.POPULAR) if is_known else names.rare_domain(dice)
        result = _fate(dice, 0 if is_known else dead)
        time = client.ask(time, domain, Type.MX, result)
        if result is not Result.OK:
            client.miss(time, domain, result)
        elif dice.chance(0.6):
            client.ask(time, domain, Type.TXT, size=dice.count(30, 600))
            client.ask(time, f"_dmarc.{domain}", Type.TXT, _fate(dice, 0.4), 60)
            client.ask(time, f"s{dice.count(1, 2048)}._domainkey.{domain}", Type.TXT, size=400)


def crawler(scene: Scene) -> None:
    """Follows links to many sites, of which some have lapsed, are down or lack the page."""
    dice, client, dead = scene.dice, Client.drawn(scene), scene.dice.uniform(0.03, 0.35)
    client.shows_lookups, missing = True, dice.uniform(0.02, 0.3)
    for time in dice.arrivals(dice.count(30, 300), dice.spread(0.05, 50)):
        name = _some_name(dice, 0.15)
        service = Destination(scene, name, dice.choice(("tls", "http")))
        if dice.chance(dead):
            client.miss(time, name)
        elif dice.chance(dead / 2):
            client.fail(service, time, dice.choice((None, 2)))
        else:
            channel = client.connect(service, time)
            for _ in range(dice.count(1, 4)):
                status = 404 if dice.chance(missing) else 200
                channel.exchange(1, dice.count(200, 9000), status, names.url_path(dice))
            channel.end()


def site_resolver(scene: Scene) -> None:
    """A forwarder asks on behalf of a whole site, with its mistakes and some time-outs."""
    dice, client = scene.dice, Client.drawn(scene)
    client.resolver, silent, dead = scene.outside(), dice.spread(0.002, 0.1), dice.spread(0.01, 0.2)
    kinds = (Type.A, Type.A, Type.A, Type.AAAA, Type.AAAA, Type.HTTPS, Type.TXT, Type.SRV)
    times = dice.arrivals(dice.count(300, 3000), dice.spread(0.02, 300))
    for time in times:
        is_known = dice.chance(0.75)
        name = _some_name(dice, is_known)
        if dice.chance(0.08):
            name = f"{dice.text(BASE36, dice.count(8, 40))}.{dice.choice(_EDGES)}"
        result = _fate(dice, 0.01 if is_known else dead, silent)
        client.ask(time, name, dice.choice(kinds), result, dice.choice((0, 20, 20, 120)))
    probe_for_hijacking(client, dice.sample(times, dice.count(1, 20)))


def service_discovery(scene: Scene) -> None:
    """Programs ask for many hosts, SRV and TXT records under their owner's little-known domain."""
    dice, client, domain = scene.dice, Client.drawn(scene), names.rare_domain(scene.dice)
    digits = dice.choice((2, 2, 5, 10))
    hosts = [
        f"{dice.choice(names.WORDS)}-{dice.text(HEX, digits)}.{names.host_in(dice, domain)}"
        for _ in range(dice.count(3, 150))
    ]
    kinds = dice.choice(([Type.A], [Type.A, Type.AAAA], [Type.A, Type.SRV, Type.TXT]))
    for time in dice.paced(dice.count(300, 2000), dice.spread(0.02, 50)):
        client.ask(time, dice.choice(hosts), dice.choice(kinds), _fate(dice, 0.03), 40)


SCENARIOS = by_name(
    browser_probes, suffix_searches, cdn_names, reputation_lookups, block_list_lookups,
    reverse_lookups, typos, retired_names, mail_server_lookups, crawler, site_resolver,
    service_discovery,
)  # fmt: skip
