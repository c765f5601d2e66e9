"""Honest logins, and the refusals that come with them."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from wirewren.daemon.synthetic import names
from wirewren.daemon.synthetic.binary_logins import (
    Imaps,
    Kerberos,
    Ldap,
    Mqtt,
    MySql,
    PostgreSql,
    Rdp,
    Sip,
    Smb,
    SqlServer,
    SshKey,
    SshPassword,
    Vnc,
)
from wirewren.daemon.synthetic.clients import Client, Destination
from wirewren.daemon.synthetic.conversations import Tcp, Udp
from wirewren.daemon.synthetic.dice import DAY, HOUR, MINUTE
from wirewren.daemon.synthetic.dns import Type
from wirewren.daemon.synthetic.logins import (
    Ftp,
    HttpBasic,
    HttpForm,
    Imap,
    Login,
    Pop3,
    Redis,
    Smtp,
    Telnet,
    Try,
)
from wirewren.daemon.synthetic.polling import honest_times
from wirewren.daemon.synthetic.scene import Host, Scenario, Scene, by_name

# The sensor can tell whether a password was tried before.
COMPARABLE: tuple[type[Login], ...] = (
    Ftp, Telnet, Pop3, Imap, Smtp, HttpBasic, HttpForm, Redis, Ldap, Mqtt, PostgreSql, SqlServer,
)  # fmt: skip
SALTED: tuple[type[Login], ...] = (SshPassword, Smb, Rdp, Sip, MySql, Kerberos, Vnc, Imaps)


def drawn_login(scene: Scene, service: type[Login], client: Host, server: Host) -> Login:
    """Draw a service, on its usual port or on any."""
    return service(scene, client, server, port=scene.dice.port(service.ports, 0.3))


def sign_in_users(
    login: Login, clients: Sequence[Host], span: float, sessions: int, slips: float
) -> None:
    """Each client is one user, who for the share `slips` of logins first mistypes."""
    dice = login.dice
    users = [
        (login.between(host, login.ends[1]), names.account(dice), names.password(dice))
        for host in clients
    ]
    for time in sorted(dice.uniform(0, span) for _ in range(sessions)):
        own, user, password = dice.choice(users)
        wrong = dice.choice((1, 1, 1, 2, 2, 3)) if dice.chance(slips) else 0
        for _ in range(wrong):
            time = own.play(time, [Try(user, password + dice.choice(names.LETTERS))]) + dice.spread(
                3, 40
            )
        if not wrong or dice.chance(0.9):
            own.play(time, [Try(user, password, accepted=True)])


def _retry(login: Login, *, mended: bool) -> float:
    """Retry one old password on a timer; return when that ends."""
    dice = login.dice
    old, burst = Try(names.account(dice), names.password(dice)), dice.choice((1, 1, 1, 2, 3))
    times = dice.sleeps(
        dice.count(8, 300 // burst), dice.spread(0.3, 30 * MINUTE), dice.choice((0.01, 0.3))
    )
    changed = dice.randint(len(times) // 2, len(times) - 1) if mended else len(times)
    new = Try(old.user, names.password(dice), accepted=True)
    for index, time in enumerate(times):
        login.play(time, [old] * burst if index < changed else [new])
    return times[-1]


def stale_password(service: type[Login], scene: Scene) -> None:
    _retry(drawn_login(scene, service, scene.anywhere(), scene.inside()), mended=False)


def stale_password_mended(scene: Scene) -> None:
    service = scene.dice.choice(COMPARABLE)
    _retry(drawn_login(scene, service, scene.anywhere(), scene.inside()), mended=True)


def stale_password_behind_nat(scene: Scene) -> None:
    dice, gateway = scene.dice, scene.anywhere()
    login = drawn_login(
        scene, dice.choice((Imap, Pop3, Smtp, HttpBasic, Ftp, Ldap)), gateway, scene.inside()
    )
    span = _retry(login, mended=dice.chance(0.2))
    sign_in_users(login, [gateway] * dice.count(1, 15), span, dice.count(10, 150), 0.02)


def _users(scene: Scene, services: Sequence[type[Login]]) -> None:
    dice = scene.dice
    login = drawn_login(scene, dice.choice(services), scene.anywhere(), scene.inside())
    count, place = (
        dice.count(5, 200),
        dice.choice((scene.inside, scene.outside, scene.anywhere, None)),
    )
    clients = [place() if place else login.ends[0] for _ in range(count)]  # or all behind one NAT
    sessions = dice.count(40, 350)
    sign_in_users(login, clients, sessions * dice.spread(2, 600), sessions, dice.spread(0.01, 0.15))


def mail_users(scene: Scene) -> None:
    _users(scene, (Imap, Imap, Pop3, Smtp, Imaps))


def form_users(scene: Scene) -> None:
    _users(scene, (HttpForm, HttpForm, HttpBasic))


def server_users(scene: Scene) -> None:
    _users(scene, (SshPassword, SshPassword, Smb, Rdp, Kerberos, Ldap, Vnc, Ftp))


def _loop(scene: Scene, services: Sequence[type[Login]]) -> None:
    dice = scene.dice
    login = drawn_login(scene, dice.choice(services), scene.anywhere(), scene.inside())
    right = Try(names.account(dice), names.password(dice), accepted=True)
    for time in dice.paced(dice.count(10, 200), dice.spread(1 / 600, 20)):
        login.play(time, [right])


def ssh_key_logins(scene: Scene) -> None:
    _loop(scene, (SshKey,))


def scripted_logins(scene: Scene) -> None:
    """A program signs in anew for each small job, with the right password."""
    _loop(scene, COMPARABLE + SALTED)


def sip_phones(scene: Scene) -> None:
    dice, first = scene.dice, Client.drawn(scene)
    server, phones = scene.anywhere(), dice.count(1, 30)
    model = drawn_login(scene, Sip, first.host, server)
    name, period = (
        None if server.is_inside else f"sip.{names.rare_domain(dice)}",
        dice.choice((30, 60, 120, 300, 1800, 3600)),
    )
    for _ in range(phones):
        phone = Client.drawn(scene, like=first)
        login, own = model.between(phone.host, server), Try(str(dice.randint(100, 999)), "", True)
        assert isinstance(login, Sip)
        login.own_port, registrar = 5060, Destination(scene, name, hosts=[server])
        for time in honest_times(
            dice, 0, min(3 * DAY, period * 500 / phones), 400 // phones, period
        ):
            login.play(phone.find(registrar, time)[1], [own])


def use_domain(
    client: Client, controllers: Sequence[Host], shares: Sequence[Host], span: float, rounds: int
) -> None:
    """Tickets, directory queries and policy files, and now and then a file server."""
    scene, dice = client.scene, client.scene.dice
    own = Try(names.account(dice), names.password(dice), accepted=True)
    logins = [service(scene, client.host, controllers[0]) for service in (Kerberos, Ldap, Smb)]
    locator = f"_ldap._tcp.dc._msdcs.{names.local_domain(dice)}"
    for time in dice.sleeps(rounds, span / rounds, dice.choice((0.02, 0.3)), dice.uniform(0, 60)):
        controller = dice.choice(controllers)
        time = client.ask(time, locator, Type.SRV)
        time = Udp(scene, client.host, controller, 389, time).client(bulk=180).server(bulk=170).time
        if dice.chance(0.03):
            time = logins[0].play(time, [own._replace(accepted=False)]) + 8
        for login in logins:
            time = login.between(client.host, controller).play(time, [own])
        for port in (135, 49_667) if dice.chance(0.5) else ():
            time = (
                Tcp(scene, client.host, controller, port, time)
                .open()
                .client(bulk=160)
                .server(bulk=280)
                .end()
                .time
            )
        if shares:
            logins[-1].between(client.host, dice.choice(shares)).play(
                time + dice.spread(1, HOUR), [own]
            )


def domain_members(scene: Scene) -> None:
    dice, first, members = scene.dice, Client.drawn(scene), scene.dice.count(1, 20)
    servers, span = scene.several(dice.count(3, 10)), dice.spread(2 * HOUR, 3 * DAY)
    first.resolver = servers[0]
    for _ in range(members):
        use_domain(
            Client.drawn(scene, like=first), servers[:2], servers[2:], span, 2 + 40 // members
        )


SCENARIOS: dict[str, Scenario] = {
    f"stale_{way.name}_password": functools.partial(stale_password, way) for way in COMPARABLE
} | by_name(
    stale_password_mended, stale_password_behind_nat, mail_users, form_users, server_users,
    ssh_key_logins, scripted_logins, sip_phones, domain_members,
)  # fmt: skip
