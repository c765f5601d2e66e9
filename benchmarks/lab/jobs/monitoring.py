"""Ordinary probes and measurements, and programs that keep trying."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lab.job import SECONDS, Job, Plan, loop, repeat
from lab.site import Site

_TRACES = {
    "traceroute-udp": "traceroute -n",
    "traceroute-icmp": "traceroute -n -I",
    "traceroute-tcp": "traceroute -n -T -p 443",
    "mtr": "mtr -n -r -c {cycles}",
}
_RETRIES = {
    "postgres": (5432, "PGCONNECT_TIMEOUT=2 psql -h {} -p {} -U alice"),
    "mysql": (3306, "mariadb --connect-timeout=2 -h {} -P {}"),
    "redis": (6379, "timeout 2 redis-cli -h {} -p {} PING"),
}


def jobs() -> Iterator[Job]:
    yield Job("ping", "", partial(_ping, 16, 120), True, may_use_ipv6=True)
    yield Job("ping-large", "", partial(_ping, 300, 8000), True, may_use_ipv6=True)
    yield Job("ping-sizes", "", _ping_sizes)
    yield Job("fping-monitor", "", _fping, may_use_ipv6=True)
    yield Job("port-monitor", "", _port_monitor)
    for name, command in _TRACES.items():
        yield Job(name, "", partial(_trace, command))
    for name, (port, command) in _RETRIES.items():
        yield Job(f"dead-{name}", "", partial(_retry, port, command), may_use_ipv6=True)
    for protocol in "tcp", "udp":
        yield Job(f"iperf-{protocol}", "", partial(_iperf, protocol))
    yield Job("syslog", "", _syslog)


def _any_host(site: Site) -> str:
    return site.add_host(site.outside if not site.is_outside and site.chance(0.4) else "")


def _ping(least: int, most: int, site: Site) -> Plan:
    host, count = _any_host(site), site.count(15, 600)
    interval = site.between(0.01, min(1, SECONDS / count))
    command = f"ping -nq -c {count} -i {interval} -s {site.count(least, most)} {host}"
    return Plan(command, [host], r"[1-9]\d* received")


def _ping_sizes(site: Site) -> Plan:
    """A search for the path's MTU."""
    host, sizes = (
        _any_host(site),
        f"size in $(seq {site.count(50, 1200)} {site.count(20, 90)} 1600)",
    )
    command = loop(site, sizes, f"ping -nq -c 2 -i 0.2 -M do -s $size {host}", 0.2)
    return Plan(command, [host], "2 received")


def _watched(site: Site, most: int) -> list[str]:
    network, count = site.inside_network(), site.count(8, most)
    down = max(1, round(count * site.between(0.03, 0.45)))
    return sorted(site.add_hosts(network, count - down) + site.unused(network, down))


def _fping(site: Site) -> Plan:
    hosts = _watched(site, 100)
    command = f"fping -r {site.pick(0, 1, 2)} -t 300 <{site.write_list('hosts', hosts)}"
    return Plan(repeat(site, command, 4, 12, jitter=0), hosts, "is alive")


def _port_monitor(site: Site) -> Plan:
    hosts, usual = _watched(site, 30), site.random.sample([22, 25, 80, 443, 5432], site.count(1, 3))
    ports = [site.choose_port(port) for port in usual]
    for site.port in ports:
        site.serve(f"nc -lk {site.port}")
    checks = site.write_list("checks", [f"{host} {port}" for host in hosts for port in ports])
    command = repeat(site, f"xargs -a {checks} -L1 -P 8 nc -nvz -w 1", 3, 8, jitter=0)
    return Plan(command, hosts, "succeeded")


def _trace(command: str, site: Site) -> Plan:
    """Each router on the way is a namespace of its own."""
    (host,), before = site.unused(site.outside, 1), ""
    for number in range(site.count(3, 12)):
        router, here = f"router{number}", f"ip netns exec router{number}"
        near, far = site.unused(site.outside, 2)
        site.set_up(f"ip netns add {router}")
        onward = [
            f"link add onward up type veth peer name back netns {router}",
            f"address add {near} peer {far} dev onward",
            f"route add {host} via {far}",
        ]
        site.ip(onward, before)
        back = ["link set back up", "link set lo up", f"address add {far} peer {near} dev back"]
        site.ip([*back, f"route add default via {near}"], here)
        site.set_up(f"{here} sysctl -q net.ipv4.ip_forward=1")
        before = here
    if site.chance(0.65):  # or the trace runs on to its last hop
        site.ip([f"address add {host} dev lo"], before)
    else:
        site.ip([f"route add blackhole {host}"], before)
    command = f"{command.format(cycles=site.count(5, 30))} {host}"
    return Plan(command, [host], site.gateway)


def _retry(standard: int, command: str, site: Site) -> Plan:
    host, port = site.add_host(), site.choose_port(standard)
    if site.chance(0.3):
        site.filter(f"tcp dport {port} drop")
    attempt = f"({command.format(site.refer_to(host), port)} || echo FAILED) &"
    return Plan(repeat(site, f"({attempt})", 15, 200), [host], "FAILED")


def _iperf(protocol: str, site: Site) -> Plan:
    host, port, streams = site.add_host(site.routed), site.choose_port(5201), site.count(1, 8)
    site.serve(f"iperf3 -s -B {host} -p {port}")
    options = f"-t {site.count(3, 20)} -P {streams} {site.pick('', '', '-R')}"
    if protocol == "udp":
        size = site.count(100, 1400)
        options += f" -u -l {size} -b {8 * size * site.count(200, 5000) // streams}"
    else:
        site.limit_rate(site.between(5e6, 6e7))
    return Plan(f"iperf3 -c {host} -p {port} {options}", [host], "receiver", is_bulky=True)


def _syslog(site: Site) -> Plan:
    host, port = site.add_host(), site.choose_port(514)
    if site.chance(0.8):  # or the collector is down
        site.serve(f"socat -u UDP-RECV:{port} /dev/null")
    lines = [f"request {site.word(10, 300)} served" for _ in range(site.count(3, 300))]
    command = f"logger -d -n {host} -P {port} -f {site.write_list('lines', lines)} && echo SENT"
    return Plan(repeat(site, command, 15, 80), [host], "SENT")
