"""Large transfers. Only the direction and the peer tell a backup from a theft."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lab.job import Job, Plan
from lab.jobs.servers import ssh_key, start_ssh, start_web
from lab.site import Site


def jobs() -> Iterator[Job]:
    for tool in "curl", "scp":
        for peer in "named", "inside":
            yield Job(f"backup-{tool}-{peer}", "", partial(upload, tool, peer))
    yield Job("download", "", _download)


def upload(tool: str, peer: str, site: Site) -> Plan:
    """`peer` is "inside", or outside and either "named" or "nameless"."""
    host = site.add_host(site.routed if peer == "inside" else site.outside)
    file, target = _large_file(site, "archive"), _name(site, host) if peer == "named" else host
    if tool == "curl":
        url = start_web(site, "tls" if peer == "named" else None).format(target)
        command = f"curl -sSkf -X POST -T {file} {url}/health"
    elif tool == "scp":
        options = f"{start_ssh(site, is_for_any_client=True)} {ssh_key(site)}"
        command = f"scp {options} {file} alice@{target}:"
    else:
        site.serve(f"socat -u TCP-LISTEN:{site.choose_port(443)} /dev/null")
        command = f"nc -N {target} {site.port} <{file}"
    has_login = (lambda output: "SENT" in output) if tool == "scp" else None
    return Plan(f"{command} && echo SENT", [host], "SENT", has_login, is_bulky=True)


def _download(site: Site) -> Plan:
    host = site.add_host(site.outside)
    _large_file(site, "site/image")
    url = start_web(site).format(site.refer_to(host))
    command = f"curl -sSkf -o /dev/null {url}/image && echo FETCHED"
    return Plan(command, [host], "FETCHED", is_bulky=True)


def _name(site: Site, host: str) -> str:
    """The question is always on the wire, as the name is what matters here."""
    name = f"backup.example.{site.pick('com', 'net', 'org')}"
    site.start_resolver(f"--host-record={name},{host}")
    return name


def _large_file(site: Site, name: str) -> str:
    """Also slow the cable, so that the file takes a while."""
    size = site.count(15e6, 200e6)
    site.limit_rate(8 * size / site.between(6, 35))
    return str(site.write_noise(name, size))
