"""Benign traffic of people and their devices."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from wirewren.daemon.synthetic.conversations import (
    SERVER,
    Icmp,
    Tcp,
    Udp,
    message,
    ping,
    quote_error,
)
from wirewren.daemon.synthetic.dialogues import (
    dns_query,
    everyday_commands,
    look_up,
    quic,
    shell,
    tls,
    type_line,
    web_visit,
)
from wirewren.daemon.synthetic.logins import LOGINS, STAFF, Ftp, Imap, Pop3, Smtp, Ssh, Telnet
from wirewren.daemon.synthetic.scene import Host, Scene

# Port, IPv4 group and IPv6 group of mDNS, SSDP, LLMNR and WS-Discovery.
_DISCOVERY = (
    (5353, "224.0.0.251", "ff02::fb"),
    (1900, "239.255.255.250", "ff02::c"),
    (5355, "224.0.0.252", "ff02::1:3"),
    (3702, "239.255.255.250", "ff02::c"),
)


def load_page(
    scene: Scene, client: Host, resolver: Host, sites: Sequence[Host], time: float
) -> None:
    """Look up each of a page's sites and fetch from it. The odd one is blocked or down."""
    dice = scene.dice
    for site in sites:
        time = look_up(Udp(scene, client, resolver, 53, time + dice.spread(0.002, 0.3))).time
        if dice.chance(0.02):
            Tcp(scene, client, site, 443, time).ignored(dice.randint(1, 4))
        elif dice.chance(0.15):
            quic(Udp(scene, client, site, 443, time), dice.count(2, 40))
        else:
            port = 80 if dice.chance(0.15) else 443
            for start in dice.arrivals(dice.choice((1, 1, 1, 2, 6)), 200, time):
                web_visit(scene, client, site, port, start)


def browsing(scene: Scene) -> None:
    dice, client, resolver = scene.dice, scene.inside(), scene.anywhere()
    sites = [scene.outside() for _ in range(60)] + scene.subnet(inside=False)[:20]
    for time in dice.arrivals(dice.count(3, 15), 1 / dice.spread(2, 30)):
        load_page(scene, client, resolver, dice.sample(sites, dice.count(2, 40)), time)


def quic_streaming(scene: Scene) -> None:
    """Video over QUIC. Where a firewall drops it, the player falls back to TCP."""
    dice, client, blocked = scene.dice, scene.inside(), scene.dice.chance(0.3)
    for time in dice.arrivals(dice.count(3, 30), 0.5):
        server = scene.outside()
        udp = Udp(scene, client, server, 443, time)
        if blocked:
            udp.stream(dice.randint(2, 6), 3, 1250)
            web_visit(scene, client, server, 443, time + 0.3)
        else:
            quic(udp, dice.count(5, 1500))


def peer_to_peer(scene: Scene) -> None:
    """A file sharer tries many peers, of which many have gone."""
    dice, client = scene.dice, scene.inside()
    own_port, gone = dice.randint(6881, 60_000), dice.uniform(0.25, 0.75)
    for time in dice.arrivals(dice.count(100, 900), dice.spread(1, 40)):
        peer, answers = scene.outside(), not dice.chance(gone)
        port = dice.choice((6881, 51413)) if dice.chance(0.2) else dice.randint(1025, 65535)
        if dice.chance(0.55):
            udp = Udp(scene, client, peer, port, time, own_port).client(b"d1:ad2:id20:", 90)
            if answers:
                udp.server(b"d1:rd2:id20:", dice.count(40, 400))
            elif dice.chance(0.15):
                udp.error(Icmp.PORT_UNREACHABLE)
        elif not answers:
            tcp = Tcp(scene, client, peer, port, time)
            tcp.refused() if dice.chance(0.3) else tcp.ignored(dice.randint(1, 3))
        else:
            ends = (peer, client, own_port) if dice.chance(0.3) else (client, peer, port)
            hello = b"\x13BitTorrent protocol"
            tcp = Tcp(scene, *ends, time).open().client(hello, 48).server(hello, 48)
            tcp.wait(dice.spread(0.1, 30)).server(bulk=dice.count(5, 40_000)).end()


def peers_on_one_port(scene: Scene) -> None:
    """A client works through an old list of peers, nearly all on its network's own high port."""
    dice, client = scene.dice, scene.inside()
    usual, gone, retries = dice.randint(4000, 52_000), dice.uniform(0.6, 1), dice.randint(1, 3)
    for time in dice.arrivals(dice.count(60, 400), dice.spread(0.3, 2)):
        port = usual if dice.chance(0.9) else dice.randint(1025, 65535)
        tcp = Tcp(scene, client, scene.outside(), port, time)
        if dice.chance(gone):
            tcp.refused() if dice.chance(0.25) else tcp.ignored(retries)
        else:
            tcp.open().client(bulk=dice.count(20, 300)).server(bulk=dice.count(20, 3000)).end()


def crowded_segment(scene: Scene) -> None:
    """Hundreds of devices check that they are online, and announce themselves to the link."""
    dice, devices = scene.dice, scene.subnet()[: scene.dice.count(20, 254)]
    beacon, size, reachable = scene.anywhere(), dice.choice((0, 32, 56, 64)), dice.chance(0.75)
    group = scene.broadcast(devices[0])
    for time in dice.arrivals(dice.count(100, 600), dice.spread(0.5, 30 if reachable else 4)):
        if dice.chance(0.5):
            ping(scene, dice.choice(devices), beacon, time, answered=reachable, size=size)
        elif scene.ipv6:
            message(scene, dice.choice(devices), group, Icmp.NEIGHBOUR, time, dice.count(1, 80))
        else:
            Udp(scene, dice.choice(devices), group, 67, time, 68).client(bulk=300)


def mistyped_password(scene: Scene) -> None:
    """People get a password wrong a few times, and then right or give up."""
    dice, server = scene.dice, scene.inside()
    for service in dice.sample(LOGINS, 4):
        login, user = service(scene, scene.anywhere(), server, by_hand=True), dice.choice(STAFF)
        failures, time = dice.choice((1, 1, 1, 2, 2, 3, 4)), dice.uniform(0, 60)
        if dice.chance(0.5):  # this client reconnects for each try
            for _ in range(failures):
                time = login.session(time, user, failures=1, succeeds=False).close().time + 3
            failures = 0
        succeeds = not failures or dice.chance(0.8)
        tcp = login.session(time, user, failures=failures, succeeds=succeeds)
        login.use(tcp) if succeeds else tcp.close(SERVER)


def mail_polling(scene: Scene) -> None:
    """Mail programs check in on a timer. One of them may still have an old password."""
    dice, server = scene.dice, scene.anywhere()
    for index in range(dice.count(2, 15)):
        client, user = scene.inside(), dice.choice(STAFF)
        login = dice.choice((Pop3, Imap, Smtp))(scene, client, server)
        stale, encrypted = index == 0 and dice.chance(0.3), dice.chance(0.4)
        period = dice.spread(300, 600) if stale else dice.spread(20, 300)
        for time in dice.ticks(dice.randint(3, 4 if stale else 12), period, dice.uniform(0, 60)):
            if encrypted:
                tls(Tcp(scene, client, server, 993, time).open(), 4, 2000).end()
            elif stale:
                login.session(time, user, failures=1, succeeds=False).close()
            else:
                login.use(login.session(time, user))


def ftp_transfers(scene: Scene) -> None:
    """Many files, each over a connection to a new port: passive mode mostly, else active."""
    dice, client, server = scene.dice, scene.anywhere(), scene.inside()
    login, passive, uploads = Ftp(scene, client, server), dice.chance(0.75), dice.chance(0.3)
    control = login.session(0, dice.choice([*STAFF, "anonymous", "anonymous"]))
    largest = dice.count(2000, 200_000)
    for index in range(dice.count(5, 300)):
        port = (server if passive else client).next_port()
        if passive:
            control.client(b"EPSV\r\n").server(
                f"229 Extended Passive Mode (|||{port}|)\r\n".encode()
            )
            data = Tcp(scene, client, server, port, control.time + client.delay)
        else:
            control.client(f"EPRT |{1 + scene.ipv6}|{client}|{port}|\r\n".encode()).server(
                b"200 Ok\r\n"
            )
            data = Tcp(scene, server, client, port, control.time + client.delay, 20)
        control.client(f"{'STOR' if uploads else 'RETR'} report{index}.pdf\r\n".encode())
        control.server(b"150 Opening data connection.\r\n")
        (data.open().client if uploads == passive else data.open().server)(
            bulk=dice.count(100, largest)
        )
        control.time = max(control.time, data.close(int(uploads != passive)).time)
        control.server(b"226 Transfer complete.\r\n")
    login.use(control)


def scripted_ssh(scene: Scene) -> None:
    """Git or a deployment tool signs in with a key, again and again or on many hosts."""
    dice, client = scene.dice, scene.inside()
    servers = scene.subnet()[: dice.count(5, 60)] if dice.chance(0.5) else [scene.anywhere()]
    rounds = dice.count(1, 5) if len(servers) > 1 else dice.count(4, 40)
    for server in servers:
        login, time, pause = Ssh(scene, client, server), dice.uniform(0, 2), dice.spread(1, 60)
        for _ in range(rounds):
            time = login.use(login.session(time, "deploy")).time + pause * dice.uniform(0.5, 1.5)


def terminal_sessions(scene: Scene) -> None:
    dice, server = scene.dice, scene.inside()
    for time in dice.arrivals(dice.count(2, 8), 0.05):
        login = dice.choice((Telnet, Ssh))(scene, scene.anywhere(), server, by_hand=True)
        login.use(login.session(time, dice.choice(STAFF)))


def administrator(scene: Scene) -> None:
    """Root's prompt, reached the proper way: by su with the password, or by signing in as root."""
    dice = scene.dice
    login = Telnet(scene, scene.inside(), scene.inside(), by_hand=True)
    chores = [
        ("systemctl restart cron", ""),
        ("tail -1 /var/log/syslog", "cron: started"),
        ("whoami", "root"),
    ]
    for time in dice.arrivals(dice.count(1, 4), 0.01):
        user = "root" if dice.chance(0.25) else dice.choice(STAFF)
        tcp = login.session(time, user)
        if user != "root":
            for accepted in [False] * dice.chance(0.25) + [True]:
                type_line(tcp.wait(2), dice.choice(("su", "su -", "su root")), by_hand=True)
                type_line(tcp.server(b"Password: "), "opensesame", by_hand=True, echoed=False)
                refusal = f"su: Authentication failure\r\n{login.prompt}"
                tcp.server(b"root@files:~# " if accepted else refusal.encode())
        steps = dice.sample(chores, dice.randint(1, 3)) + everyday_commands(dice)
        shell(tcp, "root@files:~# ", steps).close()


def traceroute(scene: Scene) -> None:
    """By UDP to a run of high ports, or by ping; once, or round after round as mtr does."""
    dice, client, target = scene.dice, scene.inside(), scene.outside()
    routers = [scene.outside() if dice.chance(0.8) else None for _ in range(dice.randint(5, 24))]
    by_udp, time, port = dice.chance(0.6), 0.0, 33434
    for _ in range(1 if by_udp else dice.count(1, 30)):
        for hop in [hop for hop in (*routers, target) for _ in range(3 if by_udp else 1)]:
            time, port = time + dice.spread(0.001, 0.2), port + 1
            if by_udp:
                udp = Udp(scene, client, target, port, time).client(bytes(32))
                if hop:
                    udp.error(Icmp.PORT_UNREACHABLE if hop is target else Icmp.TIME_EXCEEDED, hop)
            else:
                request = ping(scene, client, target, time, answered=hop is target)
                if hop and hop is not target:
                    quote_error(scene, hop, Icmp.TIME_EXCEEDED, request, time)


def calls(scene: Scene) -> None:
    """Voice and video: a few tries at a path, then a steady stream each way on its own ports."""
    dice = scene.dice
    for time in dice.arrivals(dice.count(1, 3), 0.2):
        ends = scene.inside(), scene.anywhere()
        for attempt in range(dice.randint(0, 8)):
            Udp(scene, *ends, dice.randint(10_000, 65_000), time + attempt / 50).stream(3, 5, 100)
        rate, size = dice.choice([(50, 172), (50, 60), (100, 200), (dice.uniform(150, 700), 1150)])
        for sender, receiver in (ends, ends[::-1]):
            udp = Udp(scene, sender, receiver, 2 * dice.randint(5000, 16_000), time + 1)
            udp.stream(min(2000, int(rate * dice.uniform(6, 25))), rate, size)


def discovery(scene: Scene) -> None:
    """Devices call out to groups and broadcast addresses, and some answer directly."""
    dice = scene.dice
    devices = [scene.inside() for _ in range(dice.count(3, 60))]
    for time in dice.arrivals(dice.count(40, 500), dice.spread(0.5, 20)):
        device, (port, *groups) = dice.choice(devices), dice.choice(_DISCOVERY)
        own_port = port if port == 5353 else device.next_port()
        if dice.chance(0.25):
            if scene.ipv6:
                group = scene.host(f"ff02::1:ff00:{dice.randint(1, 254):x}")
                message(scene, device, group, Icmp.NEIGHBOUR, time, 24)
            else:
                port = dice.choice((137, 138, 17500, 57621))
                Udp(scene, device, scene.broadcast(device), port, time, port).stream(3, 1.3, 50)
            continue
        group = scene.host(groups[scene.ipv6])
        Udp(scene, device, group, port, time, own_port).client(dns_query(dice), dice.count(1, 300))
        if port == 1900 and dice.chance(0.3):
            for other in dice.sample(devices, min(len(devices), dice.count(1, 15))):
                if other is not device:
                    Udp(scene, other, device, own_port, time + dice.random(), port).stream(
                        2, 50, 320
                    )


SCENARIOS: dict[str, Callable[[Scene], None]] = {
    play.__name__: play
    for play in (
        browsing, quic_streaming, peer_to_peer, mistyped_password, mail_polling, ftp_transfers,
        scripted_ssh, terminal_sessions, administrator, traceroute, calls, discovery,
        peers_on_one_port, crowded_segment,
    )
}  # fmt: skip
