"""Ordinary use of a web server that is fast, regular or full of errors."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lab.job import Job, Plan, repeat
from lab.jobs.servers import CURL, start_web
from lab.site import Site

_POLLED = {"curl-loop": "", "health": "health", "health-failing": "status", "health-404": "ready"}
_FETCH = f"{CURL} -o /dev/null -w '%{{http_code}}\\n'"


def jobs() -> Iterator[Job]:
    job = partial(Job, kinds="", may_be_outside=True, may_use_ipv6=True)
    for name, path in _POLLED.items():
        yield job(name, prepare=partial(_poll, path))
    yield job("wget-mirror", prepare=_mirror)
    yield job("curl-pages", prepare=_pages)
    yield Job("health-fleet", "", _poll_fleet)
    yield Job("web-visitors", "", _visitors)
    yield Job("web-idle-connections", "", _idle, may_be_outside=True)
    for tool in "wrk", "ab":
        yield Job(f"{tool}-keep-alive", "", partial(_load, tool, True))
        yield Job(f"{tool}-no-keep-alive", "", partial(_load, tool, False))


def _start(site: Site, settings: str = "") -> tuple[str, str]:
    host = site.add_host()
    return host, start_web(site, settings=settings).format(site.refer_to(host))


def _poll(path: str, site: Site) -> Plan:
    host, url = _start(site)
    command = repeat(site, f"{_FETCH} {url}/{path}", 12, 80 if path else 400)
    return Plan(command, [host], "^[2-5]0")


def _poll_fleet(site: Site) -> Plan:
    url, network = start_web(site), site.inside_network()
    hosts = site.add_hosts(network, site.count(5, 40)) + site.unused(network, site.count(1, 3))
    urls = " ".join(f"{url.format(host)}/health" for host in hosts)
    return Plan(repeat(site, f"{CURL} -Z --connect-timeout 1 {urls}", 3, 12), hosts, "^ok")


def _write_pages(site: Site) -> int:
    """Pages that link to each other, and to some that are gone."""
    count, dead_share = site.count(40, 600), site.between(0.02, 0.3)
    for number in range(count):
        targets = [(number + 1) % count, *site.random.sample(range(count), 3)]
        targets += [site.word(4, 12)] * site.chance(dead_share)
        links = "".join(f'<a href="{target}.html">More</a>' for target in targets)
        site.write(f"site/pages/{number}.html", links + "<p>Some text</p>" * site.count(10, 1500))
    return count


def _mirror(site: Site) -> Plan:
    host, url = _start(site, f"KeepAlive {site.pick('On', 'On', 'Off')}")
    wait = site.between(1, 25) / _write_pages(site)
    options = f"-nv -m --no-check-certificate -P inbox --wait {wait:.3f} --random-wait"
    return Plan(f"wget {options} {url}/pages/0.html", [host], "pages/1.html")


def _pages(site: Site) -> Plan:
    host, url = _start(site)
    options = f"-Z --parallel-max {site.count(2, 30)} -o 'inbox/#1' -w '%{{http_code}}\\n'"
    return Plan(f"{CURL} {options} '{url}/pages/[0-{_write_pages(site)}].html'", [host], "^200")


def _visitors(site: Site) -> Plan:
    """Many clients at once, as after an announcement."""
    host = site.add_host(site.routed)
    url, clients = start_web(site).format(host), site.add_clients(site.count(20, 240))
    visit = f"({_FETCH} --interface $(shuf -n1 {site.write_list('clients', clients)}) {url}/ &)"
    return Plan(repeat(site, visit, 100, 500, 0.9), [host], "^200", attackers=",".join(clients))


def _idle(site: Site) -> Plan:
    """A pool of connections that stay open, each with a request now and then."""
    host, url = _start(site, "KeepAliveTimeout 60")
    rate = site.count(6, 40)
    worker = f"{CURL} --rate {rate}/m '{url}/health?[0-{rate // 2}]'"
    command = f"for i in $(seq {site.count(10, 60)}); do {worker} & sleep 0.1; done; wait"
    return Plan(command, [host], "^ok")


def _load(tool: str, keeps_alive: bool, site: Site) -> Plan:
    host, url = _start(site, f"MaxKeepAliveRequests {site.pick(100, 1000, 0)}")
    url, connections = f"{url}/{site.pick('', 'health')}", site.count(4, 80)
    site.limit_rate(site.between(2e6, 2e7) if keeps_alive else site.between(1e6, 4e6))
    if tool == "ab":
        options = f"{'-k' * keeps_alive} -c {connections} -n {site.count(400, 2500)}"
        return Plan(f"ab -r {options} {url}", [host], r"Completed \d+ requests")
    header = "" if keeps_alive else "-H 'Connection: close'"
    command = (
        f"wrk -t 1 -c {connections} -d {site.count(3, 15 if keeps_alive else 6)} {header} {url}"
    )
    return Plan(command, [host], r"[1-9]\d+ requests in")
