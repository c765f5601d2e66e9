"""Password guessing at any pace and on any port, from one source or many."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from wirewren.daemon.synthetic import names
from wirewren.daemon.synthetic.binary_logins import Kerberos, Ldap, Rdp, Smb, SshPassword
from wirewren.daemon.synthetic.dice import DAY, HOUR, Dice
from wirewren.daemon.synthetic.logins import (
    Ftp,
    HttpBasic,
    HttpForm,
    Imap,
    Login,
    Smtp,
    Telnet,
    Try,
)
from wirewren.daemon.synthetic.scene import Host, Scenario, Scene, by_name
from wirewren.daemon.synthetic.sign_ins import COMPARABLE, SALTED, drawn_login, sign_in_users

_DEFAULT_ACCOUNTS = "root admin administrator test user oracle postgres support backup sa".split()
_EXPOSED: Sequence[type[Login]] = (
    SshPassword,
    SshPassword,
    SshPassword,
    Rdp,
    Imap,
    Smtp,
    HttpForm,
    *COMPARABLE,
    *SALTED,
)
_WIDESPREAD: Sequence[type[Login]] = (Smb, Smb, Telnet, *_EXPOSED)


def _times(dice: Dice, count: int, tries_each: int = 1) -> list[float]:
    slowest = max(1 / 600, count * tries_each / (4 * DAY))
    return dice.paced(count, dice.pace(slowest, 50) / tries_each)


def _guesses(dice: Dice, count: int) -> list[Try]:
    """Many passwords for one account, for a few in turn, or each with its own."""
    accounts = dice.sample([*_DEFAULT_ACCOUNTS, names.account(dice)], dice.choice((1, 1, 1, 3, 8)))
    if dice.chance(0.15):
        accounts = [names.account(dice) for _ in range(count)]
    passwords = [names.password(dice) for _ in range(count)]
    if dice.chance(0.5):
        return [Try(accounts[at % len(accounts)], passwords[at]) for at in range(count)]
    each = -(-count // len(accounts))  # the same list for each account
    return [
        Try(accounts[at // each], passwords[at % each if each > 5 else at]) for at in range(count)
    ]


def _only(hosts: Sequence[Host]) -> Host | None:
    return hosts[0] if all(host is hosts[0] for host in hosts) else None


def _attack(name: str, logins: Sequence[Login], tries: list[Try], times: Sequence[float]) -> None:
    """Share the tries among the connections, of which each has its login and its time."""
    scene, dice = logins[0].scene, logins[0].dice
    succeeds, each = dice.chance(0.3), -(-len(tries) // len(times))
    batches = [tries[first : first + each] for first in range(0, len(tries), each)]
    if succeeds:  # the tool stops there, or runs on through its list
        lucky = batches[-1] if dice.chance(0.7) else dice.choice(batches[len(batches) * 2 // 3 :])
        lucky[-1] = lucky[-1]._replace(accepted=True)
    attacker = _only([login.ends[0] for login in logins])
    victim = _only([login.ends[1] for login in logins])
    works = dice.chance(0.5)
    with scene.attack(f"{logins[0].name} {name}", "guessing", attacker, victim, succeeded=succeeds):
        over = 0.0
        for login, batch, time in zip(logins, batches, times, strict=False):
            # A tool learns of its success after the refusals that were under way.
            time = max(time, over) if batch[-1].accepted else time
            over = max(over, login.play(time, batch, works=works))


def paced_guessing(service: type[Login], scene: Scene) -> None:
    dice, login = scene.dice, drawn_login(scene, service, scene.attacker, scene.victim)
    each = 1 if dice.chance(0.55) else dice.count(1, service.most_tries)
    connections = max(2, dice.size(20, 500, least=12) // each)
    tries = _guesses(dice, max(12, connections * each))
    _attack("password guessing", [login] * connections, tries, _times(dice, connections, each))


def account_spraying(scene: Scene) -> None:
    """A password or two for each of many accounts."""
    dice = scene.dice
    service = dice.choice(
        (Kerberos, Smb, Ldap, Imap, Smtp, HttpForm, HttpBasic, Rdp, SshPassword, Ftp)
    )
    login = drawn_login(scene, service, scene.attacker, scene.victim)
    accounts = [names.account(dice) for _ in range(dice.size(15, 300, least=10, most=500))]
    passwords = [names.password(dice) for _ in range(dice.choice((1, 1, 2, 3)))]
    tries = [Try(account, password) for password in passwords for account in accounts]
    _attack("password spraying", [login] * len(tries), tries, _times(dice, len(tries)))


def host_spraying(scene: Scene) -> None:
    """A try or two at each of many hosts."""
    dice = scene.dice
    login = drawn_login(scene, dice.choice(_WIDESPREAD), scene.attacker, scene.victim)
    count, guesses = dice.size(12, 300, least=8, most=500), _guesses(dice, dice.choice((1, 1, 2)))
    is_worm = scene.attacker.is_inside and dice.chance(0.25)
    hosts = [scene.outside() for _ in range(count)] if is_worm else scene.several(count)
    times = _times(dice, count)
    logins = [login.between(scene.attacker, host) for host in hosts]
    _attack("password spraying", logins, guesses * count, times)


def _together(scene: Scene, sources: Sequence[Host], *, among_users: bool) -> None:
    dice = scene.dice
    login = drawn_login(scene, dice.choice(_EXPOSED), sources[0], scene.victim)
    turns = [
        source
        for source in sources
        for _ in range(dice.count(1, max(1, min(6, 500 // len(sources)))))
    ]
    turns = dice.sample(turns, len(turns)) if dice.chance(0.7) else turns
    times = _times(dice, len(turns))
    if among_users:
        before, users = (
            dice.spread(60, 12 * HOUR),
            [scene.anywhere() for _ in range(dice.count(3, 80))],
        )
        with dice.familiar():
            sign_in_users(
                login, users, before + times[-1], dice.count(20, 200), dice.spread(0.01, 0.1)
            )
        scene.offset += before
    logins = [login.between(source, scene.victim) for source in turns]
    _attack("password guessing", logins, _guesses(dice, len(turns)), times)


def _botnet(scene: Scene) -> list[Host]:
    return [scene.outside() for _ in range(scene.dice.size(15, 400, least=10, most=600))]


def _one_subnet(scene: Scene) -> list[Host]:
    return scene.several(scene.dice.size(10, 200, least=8, most=254), inside=False)


def scattered_guessing(scene: Scene) -> None:
    _together(scene, _botnet(scene), among_users=False)


def subnet_guessing(scene: Scene) -> None:
    _together(scene, _one_subnet(scene), among_users=False)


def guessing_among_users(scene: Scene) -> None:
    _together(scene, scene.dice.choice((_botnet, _one_subnet))(scene), among_users=True)


SCENARIOS: dict[str, Scenario] = {
    f"paced_{service.name}_guessing": functools.partial(paced_guessing, service)
    for service in COMPARABLE + SALTED
} | by_name(
    account_spraying, host_spraying, scattered_guessing, subnet_guessing, guessing_among_users
)
