"""Ordinary work that logs in again and again, or with the wrong password."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lab.job import SECONDS, Job, Plan, loop, repeat
from lab.jobs.servers import CURL, SERVICES, log_in, ssh_key, ssh_work, start_ssh, was_accepted
from lab.scenarios import RIGHT, wrong_passwords
from lab.site import Site

_HABITS = {
    "logins": "ssh ftp ftps http-basic https-basic http-form https-form smb postgres mysql redis"
    " imap imaps pop3s smtps ldap ldaps",
    "mistyped": "ssh ftp http-form smb postgres imaps",
    "stale": "ssh http-basic smb postgres mysql redis imap pop3s ldap",
    "renewed": "ssh ftp https-basic smb mysql ldap",
}
_COPIES = {
    "ssh": "ssh -n {options} alice@{host} {work} >/dev/null",
    "scp": "scp {options} {file} alice@{host}:",
    "sftp": "echo put {file} | sftp {options} alice@{host}",
    "rsync": "rsync -I -e 'ssh {options}' {file} alice@{host}:",
}


def jobs() -> Iterator[Job]:
    for habit, names in _HABITS.items():
        for name in names.split():
            yield Job(f"{habit}-{name}", "", partial(_logins, habit, name), may_be_outside=True)
    for tool in _COPIES:
        yield Job(f"{tool}-by-key", "", partial(_copies, tool, True), True, may_use_ipv6=True)
        if tool != "ssh":
            yield Job(f"{tool}-by-password", "", partial(_copies, tool, False), True)
    yield Job("mistyped-ssh-prompt", "", _mistyped_at_prompt, may_be_outside=True)
    for tool in "ssh", "scp":
        yield Job(f"rollout-{tool}", "", partial(_rollout, tool))
    yield Job("keyscan", "", _keyscan)
    yield Job("ftp-batch", "", _ftp_batch, may_be_outside=True)


def _logins(habit: str, name: str, site: Site) -> Plan:
    service, host = SERVICES[name](site), site.add_host()
    most = min(150, 0.8 * SECONDS / service.delay)
    (old,) = wrong_passwords(1, site.random)
    stale = [old] * site.count(min(8, most / 2), most)
    typos = [_mistype(site) for _ in range(site.count(1, 3.4))]
    passwords = {
        "logins": [RIGHT] * site.count(12, 60 if name == "ssh" else 150),
        "mistyped": [*typos, RIGHT],
        "stale": stale,
        "renewed": stale + [RIGHT] * site.count(1, 6),
    }[habit]
    pause = site.between(2, 7) if habit == "mistyped" else site.between(4, 25) / len(passwords)
    head = f"p in $(<{site.write_list('passwords', passwords)})"
    turns = loop(site, head, log_in(service), pause, 0.5 if habit == "mistyped" else None)
    evidence = service.refusal if habit == "stale" else "ACCEPTED"
    return Plan(f"u=alice h={site.refer_to(host)}; {turns}", [host], evidence, was_accepted)


def _mistype(site: Site) -> str:
    at = site.random.randrange(1, len(RIGHT))
    return RIGHT[:at] + site.pick("", "x", RIGHT[at] * 2) + RIGHT[at + 1 :]


def _mistyped_at_prompt(site: Site) -> Plan:
    """All tries are in one connection."""
    options, host = start_ssh(site), site.add_host()
    typed = site.write_list("typed", [*(_mistype(site) for _ in range(site.count(1, 2))), RIGHT])
    script = f"#!/bin/sh\nsleep {site.between(1.5, 6)}; head -1 {typed}; sed -i 1d {typed}\n"
    (typist := site.write("/tmp/typist", script)).chmod(0o755)
    work = f"'for i in $(seq {site.count(2, 20)}); do ls -l; sleep 1; done; echo ACCEPTED'"
    command = (
        f"SSH_ASKPASS={typist} SSH_ASKPASS_REQUIRE=force ssh -tt {options} alice@{host} {work}"
    )
    return Plan(command, [host], "ACCEPTED", was_accepted)


def _copy(site: Site, tool: str, is_by_key: bool, host: str) -> str:
    options = start_ssh(site, is_for_any_client=tool != "ssh") + f" {ssh_key(site)}" * is_by_key
    file = site.write_noise("release", site.count(200, 400_000))
    command = _COPIES[tool].format(options=options, host=host, file=file, work=ssh_work(site))
    if not is_by_key:
        command = command.replace(f"{tool} ", f"sshpass -p {RIGHT} {tool} ", 1)
    return f"{command} && echo ACCEPTED"


def _copies(tool: str, is_by_key: bool, site: Site) -> Plan:
    host = site.add_host()
    command = repeat(site, _copy(site, tool, is_by_key, site.refer_to(host)), 8, 60)
    return Plan(command, [host], "ACCEPTED", was_accepted)


def _fleet(site: Site, most: int) -> list[str]:
    """The hosts of an inventory, of which a few may be down."""
    network, count = site.inside_network(), site.count(8, most)
    down = site.unused(network, site.pick(0, 1, count // 8))
    return sorted(site.add_hosts(network, count) + down)


def _rollout(tool: str, site: Site) -> Plan:
    hosts = _fleet(site, 60)
    site.write("/etc/ssh/ssh_config", "ConnectTimeout 8\n")
    script = site.write("rollout", _copy(site, tool, site.chance(0.7), "$1"))
    command = f"xargs -a {site.write_list('hosts', hosts)} -n1 -P {site.count(1, 5)} sh {script}"
    return Plan(command, hosts, "ACCEPTED", was_accepted)


def _keyscan(site: Site) -> Plan:
    start_ssh(site, is_for_any_client=True)
    hosts = _fleet(site, 30)
    options = f"-p {site.port} {site.pick('', '-t ed25519', '-t rsa,ed25519')}"
    command = (
        f"xargs -a {site.write_list('hosts', hosts)} -n {site.count(1, 8)} ssh-keyscan {options}"
    )
    return Plan(command, hosts, "ssh-ed25519")


def _ftp_batch(site: Site) -> Plan:
    """Each file has a connection of its own, to another port."""
    port, host, count = SERVICES["ftp"](site).port, site.add_host(), site.count(40, 400)
    for number in range(count):
        site.write_noise(f"/home/alice/part{number + 1}", site.count(200, 40_000))
    options = site.pick("", "--disable-epsv")
    options += f" --rate {site.count(max(2, count / 25), 200)}/s -u alice:{RIGHT} -o 'inbox/#1'"
    command = f"{CURL} {options} 'ftp://{host}:{port}/part[1-{count}]' && echo ACCEPTED"
    return Plan(command, [host], "ACCEPTED", was_accepted)
