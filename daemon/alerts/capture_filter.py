"""A filter in tcpdump's syntax that selects an alert's packets, bare or wrapped.

`host` and `port` see only an outermost IP header that follows the link header. So the filter goes
on to look for the same numbers at the offsets where tags and tunnels put them. It cannot use
`vlan`, for which tcpdump would refuse the whole filter on a capture from `any` or from a VPN.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from ipaddress import ip_network
from typing import Any, NamedTuple

from wirewren.daemon.alerts.eve import Event


class _Wrapping(NamedTuple):
    condition: str
    base: str  # the header from which offsets count
    offsets: tuple[int, ...]  # of the inner IP header. They rise: BPF gives up at a packet's end
    is_brief: bool = False  # only one end is tested, to keep the filter short


_WRAPPINGS = (
    # One or two VLAN tags or MPLS labels, or PPPoE.
    _Wrapping("not ip and not ip6", "link", (18, 22)),
    # IP in IP, GRE without and with a key, and GTP-U.
    _Wrapping("(proto 4 or proto 41 or proto 47 or udp port 2152)", "ip", (20, 24, 28, 36), True),
    # VXLAN, Geneve and ERSPAN II; then those with a tag inside, and ERSPAN III.
    _Wrapping("(udp port 4789 or udp port 8472 or udp port 6081 or proto 47)", "ip", (50, 54)),
)
# By IP version: where the last four bytes of each address lie, and where the ports do.
_ADDRESSES_AT = {4: (12, 16), 6: (20, 36)}
_PORTS_AT = {4: (20, 22), 6: (40, 42)}
_ARP_HEADERS = (("arp", 0), ("link", 18), ("link", 22))  # bare, and behind one or two tags
_SENDER_MAC_AT, _ARP_ADDRESSES_AT = 8, (14, 24)


def capture_filter(event: Event) -> str:
    """Return a tcpdump filter for an episode's packets, in both directions."""
    context = event["alert"]["context"]
    ends = [
        [context[f"{role}_network"]] if f"{role}_network" in context else _all_listed(context, role)
        for role in ("attacker", "victim")
    ]
    ends = [hosts for hosts in ends if hosts] or [context["attackers"]]
    if event.get("proto") == "ARP" and "episodes" not in context:
        return _of_arp(context.get("attacker_mac"), ends[0])
    ports = _all_listed(context, "port")
    if "fragments" in context["summary"] or 0 in ports:  # only the first fragment shows its ports
        ports = []
    terms = [
        _any_of(f"{'net' if '/' in each else 'host'} {each}" for each in hosts) for hosts in ends
    ]
    terms += [_any_of(f"port {port}" for port in ports)] if ports else []
    wrapped = (_inside(wrapping, ends, ports) for wrapping in _WRAPPINGS)
    return " or ".join([_all_of(terms), *wrapped])


def _all_listed(context: Event, role: str) -> list[Any]:
    """Return the attackers, victims or ports, or nothing if there are more than are listed."""
    listed: list[Any] = context[f"{role}s"]
    is_whole = f"{role}s" not in context.get("undercounted", ())
    return listed if is_whole and context.get(f"{role}_count") == len(listed) else []


def _of_arp(mac: str | None, hosts: list[str]) -> str:
    """Forged messages bear other hosts' addresses, so they go by their sender's hardware."""
    places = []
    for base, offset in _ARP_HEADERS:
        if mac:
            digits, at = mac.replace(":", ""), offset + _SENDER_MAC_AT
            found = f"{base}[{at}:4]=0x{digits[:8]} and {base}[{at + 4}:2]=0x{digits[8:]}"
        else:
            words = [(offset + at, host) for at in _ARP_ADDRESSES_AT for host in hosts]
            found = _any_of(_word_is(base, at, host) for at, host in words)
        is_arp = f"link[{offset - 2}:2]=0x0806" if offset else "arp"
        places.append(_all_of([is_arp, found]))
    return " or ".join(places)


def _inside(wrapping: _Wrapping, ends: list[list[str]], ports: list[int]) -> str:
    """Lists of hosts or ports would be long here, so they are left out where possible."""
    ends = [hosts for hosts in ends if len(hosts) == 1] or [min(ends, key=len)]
    if wrapping.is_brief:
        found = _has_host(wrapping.base, wrapping.offsets, ends[0])
        return _all_of([wrapping.condition, found])
    versions = {ip_network(address).version for hosts in ends for address in hosts}
    places = []
    for offset in wrapping.offsets:
        terms = [_has_host(wrapping.base, [offset], hosts) for hosts in ends]
        if len(ports) == len(versions) == 1:
            port_offsets = (offset + at for at in _PORTS_AT[min(versions)])
            terms.append(_any_of(f"{wrapping.base}[{at}:2]={ports[0]}" for at in port_offsets))
        places.append(_all_of(terms))
    return _all_of([wrapping.condition, _any_of(places)])


def _has_host(base: str, offsets: Sequence[int], hosts: list[str]) -> str:
    words = {
        (offset + at, host)
        for host in hosts
        for offset in offsets
        for at in _ADDRESSES_AT[ip_network(host).version]
    }
    return _any_of(_word_is(base, at, host) for at, host in sorted(words))


def _word_is(base: str, at: int, host: str) -> str:
    """Test four bytes of the address whose last four lie there: a network's last that are fixed."""
    network = ip_network(host)
    free = (network.max_prefixlen - network.prefixlen) // 8
    fixed = network.network_address.packed[: -free or None][-4:]
    at += 4 - free - len(fixed)
    if len(fixed) == 3:  # BPF loads one, two or four bytes
        return f"{base}[{at}:4]>>8=0x{fixed.hex()}"
    return f"{base}[{at}:{len(fixed)}]=0x{fixed.hex()}"


def _any_of(terms: Iterable[str]) -> str:
    return _grouped(list(terms), " or ")


def _all_of(terms: list[str]) -> str:
    return _grouped(terms, " and ")


def _grouped(terms: list[str], operator: str) -> str:
    return terms[0] if len(terms) == 1 else f"({operator.join(terms)})"
