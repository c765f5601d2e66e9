"""Password guessing, by tools and by loops around ordinary clients."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from lab.job import Job, Plan, loop
from lab.jobs.servers import SERVICES, Service, log_in, was_accepted
from lab.sandbox import LabError
from lab.scenarios import RIGHT, wrong_passwords
from lab.services.ldap import BASE
from lab.site import Site

_FORM = "'/login:username=^USER^&password=^PASS^:S=Welcome'"
# For each tool, its words for each service.
_MODULES = {
    "hydra": {
        "openssh": "ssh",
        "http-basic": "http-get /basic",
        "https-basic": "https-get /basic",
        "http-form": f"http-post-form {_FORM}",
        "https-form": f"https-post-form {_FORM}",
        "ldap": "ldap3",
        "smb": "smb NTLMV2",
        **{name: f"{name} CLEAR" for name in ("imap", "imaps", "pop3", "pop3s")},
        **{n: n for n in "ftp postgres mysql redis smtp vnc rdp".split()},
    },
    "medusa": {
        "openssh": "ssh",
        "http-basic": "http -m DIR:basic",
        "smtps": "smtp -s",
        **{name: name for name in "ftp postgres vnc".split()},
    },
    "ncrack": {"openssh": "ssh", "ftp": "ftp", "telnet": "telnet"},
    "loop": dict.fromkeys("ssh ftps http-form smb postgres mysql redis ldap ldaps".split(), ""),
}
_FOUND = {
    "hydra": r"^\[\d+\]\[\S+ host: .*password: (\S+)",
    "medusa": r"ACCOUNT FOUND.*Password: (\S+) \[SUCCESS",
    "ncrack": r"Discovered credentials on .* '(\S+)'$",
}
_EVIDENCE = {"hydra": r"(?s:\[ATTEMPT\].*?){8}", "medusa": "ACCOUNT CHECK", "ncrack": "Ncrack done"}
_ACCOUNTS = "admin backup bob caroline deploy git guest info oracle pi support test user".split()
_NAMELESS = ("redis", "vnc")  # as the tools see them


@dataclass(frozen=True)
class _Guesses:
    """Every user is tried with every password on every host."""

    hosts: list[str]
    users: list[str]
    passwords: list[str]

    @property
    def has_right(self) -> bool:
        return RIGHT in self.passwords


def jobs() -> Iterator[Job]:
    chosen = [(tool, name, "") for tool, modules in _MODULES.items() for name in modules]
    for shape in "accounts", "hosts":
        chosen += [("hydra", "openssh", shape), ("medusa", "ftp", shape), ("loop", "smb", shape)]
    for tool, name, shape in chosen:
        words = filter(None, ["guess", tool, name.replace("openssh", "ssh"), shape])
        prepare = partial(_prepare, tool, name, shape)
        yield Job("-".join(words), "guessing", prepare, may_be_outside=True)


def _prepare(tool: str, name: str, shape: str, site: Site) -> Plan:
    if name == "postgres" and tool != "loop":
        site.standard_port_share = 1  # the tools try that port, whichever they are told
    service = SERVICES[name](site)
    threads = 1 if tool == "loop" else site.count(2, 4 if name in ("rdp", "vnc", "mysql") else 10)
    most = min(400, 35 * threads / service.delay)
    count = site.count(min(15, 0.8 * most), most)
    if not shape:
        shape = "passwords" if name in _NAMELESS or site.chance(0.75) else "accounts"
    guesses = _draw_guesses(site, shape, count)
    if tool == "loop":
        return _loop(site, service, guesses, count)
    if name == "ldap":
        guesses.users[:] = [f"uid={user},{BASE}" for user in guesses.users]
    hosts, users, passwords = (site.write_list(f"lists/{n}", v) for n, v in vars(guesses).items())
    module, port = _MODULES[tool][name], service.port
    logins = f"-P {passwords}" if name in _NAMELESS else f"-L {users} -P {passwords}"
    at_once = f"-t 1 -T {threads}" if shape == "hosts" else f"-t {threads}"
    command = {
        "hydra": f"hydra -I -V {logins} -M {hosts} {at_once} -s {port} {module}",
        "medusa": f"medusa -b -U {users} -P {passwords} -H {hosts} {at_once}"
        f" {'-L' * (shape == 'accounts')} -n {port} -M {module}",
        "ncrack": f"ncrack -v -U {users} -P {passwords} -iL {hosts} -g CL={threads}"
        f" -p {module}:{port}",
    }[tool]
    return Plan(command, guesses.hosts, _EVIDENCE[tool], partial(_found, tool, guesses))


def _draw_guesses(site: Site, shape: str, count: int) -> _Guesses:
    hosts = min(count, site.count(8, 40)) if shape == "hosts" else 1
    users = ["alice"]
    if shape == "accounts":
        others = dict.fromkeys([*_ACCOUNTS, *(site.word(4, 10) for _ in range(count))])
        users = [*site.random.sample(list(others), count - 1), "alice"]
    passwords = wrong_passwords(
        min(count // hosts // len(users), 3 if hosts > 1 else count), site.random
    )
    if site.chance(1 / 3):
        passwords[-1] = RIGHT
        if hosts > 1 and len(passwords) == 1:  # or no guess would be wrong
            passwords[:0] = wrong_passwords(1, site.random)
    return _Guesses(site.add_hosts(site.inside_network(), hosts), users, passwords)


def _loop(site: Site, service: Service, guesses: _Guesses, count: int) -> Plan:
    tries = [
        f"{h} {u} {p}" for p in guesses.passwords for u in guesses.users for h in guesses.hosts
    ]
    head = f"line in $(tr ' ' , <{site.write_list('tries', tries)})"
    turn = f"IFS=, read h u p <<<$line; {log_in(service)}"
    command = loop(site, head, turn, site.between(0.5, 15) / count)
    return Plan(command, guesses.hosts, service.refusal, was_accepted)


def _found(tool: str, guesses: _Guesses, output: str) -> bool:
    """Tools misread some servers. Then nobody knows what happened, and the recording is void."""
    found = set(re.findall(_FOUND[tool], output, re.MULTILINE))
    if found != ({RIGHT} if guesses.has_right else set()):
        raise LabError(f"{tool} reported {found or 'no password'}, which does not fit its list")
    return bool(found)
