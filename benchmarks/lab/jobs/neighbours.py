"""ARP: spoofing, and the honest ways in which an address is asked for or changes hands."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lab.job import Job, Plan
from lab.site import Site


def jobs() -> Iterator[Job]:
    yield Job("arpspoof-one-way", "spoofing", partial(_spoof, ""))
    yield Job("arpspoof-both-ways", "spoofing", partial(_spoof, "-r"))
    yield Job("arping", "", _arping)
    yield Job("address-moves", "", partial(_move, False))
    yield Job("address-moves-announced", "", partial(_move, True))


def _add_neighbour(site: Site, name: str) -> tuple[str, str]:
    """A host on the link with an ARP cache of its own. Return its address and a command prefix."""
    (address,), there = site.unused(site.link, 1), f"ip netns exec {name}"
    site.set_up(f"ip netns add {name}")
    site.set_up(f"{there} sysctl -q net.ipv6.conf.default.disable_ipv6=1")
    site.ip([f"link add port link cable netns {name} address {site.draw_mac()} type macvlan"])
    site.ip(["link set port up", f"address add {address}/24 dev port"], there)
    return address, there


def _spoof(option: str, site: Site) -> Plan:
    victim, _ = _add_neighbour(site, "victim")
    claimed = site.gateway if site.chance(0.7) else _add_neighbour(site, "server")[0]
    # The client learns the true owners first, which shows them to the sensor too.
    look = f"ping -c 1 {victim}; ping -c 1 {claimed}; sleep {site.count(1, 8)}"
    spoof = f"timeout --foreground {site.count(10, 40)} arpspoof -i cable {option}"
    return Plan(f"{look}; {spoof} -t {victim} {claimed}", [victim, claimed], "arp reply")


def _arping(site: Site) -> Plan:
    host = site.add_host(site.link) if site.chance(0.7) else site.unused(site.link, 1)[0]
    command = f"arping -I cable {site.pick('', '-b')} -c {site.count(5, 40)} {host}"
    return Plan(command, [host], r"Sent \d+ probes")


def _move(is_announced: bool, site: Site) -> Plan:
    """A standby host takes an address over while the client uses it."""
    (address, old), (_, new) = _add_neighbour(site, "old"), _add_neighbour(site, "new")
    before, after = site.count(3, 15), site.count(8, 25)
    steps = [
        f"ping -q -w {before + after} {address} & sleep {before}",
        f"{old} ip address delete {address}/24 dev port",
        f"sleep {site.between(0.05, 4)}",
        f"{new} ip address add {address}/24 dev port",
        f"{new} arping {site.pick('-U', '-A')} -c {site.count(1, 5)} -I port {address}"
        if is_announced
        else "ip neighbour flush dev cable",
        "wait",
    ]
    return Plan("; ".join(steps), [address], r"[1-9]\d* received")
