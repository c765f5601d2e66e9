"""One host looks after many: checks, scrapes, jobs, rollouts and backups."""

from __future__ import annotations

from collections.abc import Sequence

from wirewren.daemon.synthetic import names
from wirewren.daemon.synthetic.binary_logins import Smb, SshKey, SshPassword, WinRm
from wirewren.daemon.synthetic.clients import Client, Destination, Speech
from wirewren.daemon.synthetic.conversations import Tcp, Udp, ping
from wirewren.daemon.synthetic.dice import DAY, HOUR
from wirewren.daemon.synthetic.logins import HttpBasic, Login, Try
from wirewren.daemon.synthetic.polling import Poller
from wirewren.daemon.synthetic.scene import Host, Scene, by_name

_CHECKED_PORTS = (80, 443, 8080, 8443, 9100, 9090, 9182, 10050, 5666, 3000)
_ADMINISTRATION: tuple[type[Login], ...] = (SshKey, SshKey, SshPassword, Smb, WinRm)


def visit_all(
    login: Login, hosts: Sequence[Host], times: Sequence[float], *, down: float, refused: float
) -> None:
    """Sign in to each host with one account, and do some work there."""
    dice, (client, _, port) = login.dice, login.ends
    user, password = names.account(dice), names.password(dice)
    for host, time in zip(hosts, times, strict=True):
        if dice.chance(down):
            tcp = Tcp(login.scene, client, host, port, time)
            tcp.refused() if dice.chance(0.3) else tcp.ignored(2)
        else:
            login.between(client, host).play(time, [Try(user, password, not dice.chance(refused))])


def _rollouts(scene: Scene, days: int, share: float = 1.0) -> None:
    dice = scene.dice
    hosts = scene.several(dice.count(5, 200 if days < 4 else 100))
    login = dice.choice(_ADMINISTRATION)(scene, scene.inside(), hosts[0])
    rate, down, refused = (
        dice.spread(0.01, 30),
        dice.choice((0, dice.uniform(0, 0.2))),
        dice.choice((0, 0, 0.03)),
    )
    for day in range(days):
        start = day * DAY + dice.uniform(0, 60)
        chosen = hosts if share == 1 else dice.sample(hosts, max(int(share * len(hosts)), 3))
        times = [start + time for time in dice.paced(len(chosen), rate)]
        visit_all(login, chosen, times, down=down, refused=refused)


def rollout(scene: Scene) -> None:
    _rollouts(scene, 1)


def daily_rollout(scene: Scene) -> None:
    _rollouts(scene, scene.dice.randint(2, 6))


def staged_rollout(scene: Scene) -> None:
    """Each day reaches a part of the fleet, so some hosts are always new."""
    _rollouts(scene, scene.dice.randint(2, 6), scene.dice.uniform(0.2, 0.7))


def fleet_backup(scene: Scene) -> None:
    """A server fetches from each host in turn, on one night or several."""
    dice, client = scene.dice, Client.drawn(scene)
    hosts, nights = scene.several(dice.count(5, 200)), dice.count(1, 4)
    port, rate = dice.port((873, 9102, 10_000, 445, 22), 0.3), dice.spread(1e6, 1e8)
    largest = 300_000_000 // (len(hosts) * nights)
    for night in range(nights):
        time = float(night * DAY)
        for host in hosts:
            service = Destination(scene, None, "tcp", port, [host])
            if dice.chance(0.05):
                client.fail(service, time, 2)
            else:
                channel = client.connect(service, time).exchange(200, 300)
                time = channel.transfer(dice.count(20_000, largest), rate, upload=False).end()
            time += dice.spread(0.1, 30)


def ssh_keyscan(scene: Scene) -> None:
    """Collects the host keys of known machines, with a connection for each type of key."""
    dice, client = scene.dice, scene.inside()
    hosts, types, down = (
        scene.several(dice.count(5, 150)),
        dice.choice((1, 3, 5)),
        dice.uniform(0, 0.15),
    )
    login = SshKey(scene, client, hosts[0])
    for host, time in zip(hosts, dice.paced(len(hosts), dice.spread(2, 1000)), strict=True):
        is_down = dice.chance(down)
        for index in range(types):
            tcp = Tcp(scene, client, host, 22, time + index * 1e-4)
            tcp.ignored(2) if is_down else login.exchange_keys(tcp.open()).close()


def metric_scrapes(scene: Scene) -> None:
    """Health checks and scrapes. Some targets are down, and some answer with an error each time."""
    dice, client = scene.dice, Client.drawn(scene)
    hosts, port = scene.several(dice.count(1, 100)), dice.port(_CHECKED_PORTS, 0.3)
    period, is_held = dice.choice((1, 2, 5, 10, 15, 30, 60, 300)), dice.chance(0.3)
    domain = names.local_domain(dice) if dice.chance(0.35) else None
    speech: Speech = dice.choice(("http", "http", "http", "tls", "tcp"))
    down = dice.choice((0, 0.05, 0.2))
    errors, rounds = dice.choice((0, 0.1, 0.5)), max(6, dice.count(60, 700) // len(hosts))
    size, spread = dice.count(2, 20_000), dice.choice((0.02, period))
    for index, host in enumerate(hosts):
        service = Destination(scene, domain and f"node{index}.{domain}", speech, port, [host])
        times = dice.ticks(rounds, period, dice.uniform(0, spread))
        if dice.chance(down):
            for time in times:
                client.fail(service, time, service.style % 3 or None)
            continue
        status = dice.choice((404, 503, 401)) if dice.chance(errors) else 200
        poller = Poller(client, service, 1, size, 0.02 * (size > 100), status=status)
        (poller.hold if is_held else poller.call)(times)


def cron_jobs(scene: Scene) -> None:
    dice, client, span = scene.dice, Client.drawn(scene), scene.dice.spread(2 * HOUR, 4 * DAY)
    for _ in range(dice.count(1, 4)):
        server, period = scene.inside(), dice.choice((60, 60, 120, 300, 600, 900, 3600))
        times = dice.ticks(
            max(3, min(dice.count(20, 120), int(span / period))), period, dice.uniform(0, 60)
        )
        if dice.chance(0.5):
            login = dice.choice((SshKey, SshKey, HttpBasic))(scene, client.host, server)
            visit_all(login, [server] * len(times), times, down=0.01, refused=0)
        else:
            name = dice.choice((None, f"{dice.choice(names.WORDS)}.{names.local_domain(dice)}"))
            service = Destination(scene, name, "http", dice.port(_CHECKED_PORTS, 0.2), [server])
            Poller.drawn(client, service).call(times)


def range_monitor(scene: Scene) -> None:
    """Polls the same addresses round after round, though up to half of them are dead."""
    dice, monitor = scene.dice, scene.inside()
    hosts, dead = scene.subnet()[: dice.count(10, 254)], dice.uniform(0.05, 0.5)
    way, port = (
        dice.choice(("ping", "ping", "tcp", "tcp", "snmp")),
        dice.port((22, 80, 443, 445, 3389, 9100), 0.3),
    )
    gap, retries = dice.spread(0.001, 1), dice.randint(0, 2)
    period, rounds = (
        len(hosts) * gap + dice.spread(10, HOUR),
        dice.count(4, max(5, 1500 // len(hosts))),
    )
    for index, host in enumerate(hosts):
        is_up, refuses = not dice.chance(dead), dice.chance(0.3)
        for time in dice.ticks(rounds, period, index * gap):
            if way == "ping":
                ping(scene, monitor, host, time, answered=is_up)
            elif way == "snmp":
                udp = Udp(scene, monitor, host, 161, time).client(bulk=45)
                udp.server(bulk=120) if is_up else udp.wait(1).client(bulk=45)
            elif is_up:
                Tcp(scene, monitor, host, port, time).open().close()
            else:
                tcp = Tcp(scene, monitor, host, port, time)
                tcp.refused() if refuses else tcp.ignored(retries)


SCENARIOS = by_name(
    rollout,
    daily_rollout,
    staged_rollout,
    fleet_backup,
    ssh_keyscan,
    metric_scrapes,
    cron_jobs,
    range_monitor,
)
