"""The filter that `explain` prints, run by tcpdump."""

import functools
import operator
import shutil
import subprocess

import pytest
from scapy.contrib.erspan import ERSPAN_III
from scapy.contrib.geneve import GENEVE
from scapy.layers.inet import UDP
from scapy.layers.l2 import ARP, GRE, Dot1AD, Dot1Q
from scapy.layers.vxlan import VXLAN

from support.containers import pcap
from support.specimens import WRAPPINGS
from support.traffic import CLIENT, CLIENT6, ETHERNET, SERVER, SERVER6, Wire, ether, ip
from wirewren.daemon.alerts.capture_filter import capture_filter

OUTER = ether() / ip("203.0.113.1", "203.0.113.2")
MORE = {
    "qinq": lambda p: ether() / Dot1AD() / Dot1Q() / p,
    "tag in vxlan": lambda p: OUTER / UDP(dport=4789) / VXLAN(flags=8) / ether() / Dot1Q() / p,
    "bare geneve": lambda p: OUTER / UDP(dport=6081) / GENEVE(proto=0x6558) / ether() / p,
    "bare erspan 3": lambda p: (
        OUTER / GRE(proto=0x22EB, seqnum_present=1) / ERSPAN_III() / bytes(ether() / p)
    ),
    "gre with a key": lambda p: OUTER / GRE(key_present=1) / p,
}
FORMS = WRAPPINGS | {name: (ETHERNET, wrap) for name, wrap in MORE.items()}
EXACT = ["ethernet", "sll", "sll2", "raw ip", "vlan", "qinq", "mpls", "vxlan"]
EXACT += ["vxlan, linux port", "tag in vxlan", "bare geneve"]
BY_ONE_END = ["ip in ipv4", "gre", "gre with a key", "gtp-u", "erspan 2", "bare erspan 3"]


def event(attackers, victims, ports, **counts):
    listed = {"attackers": attackers, "victims": victims, "ports": ports}
    counts = {f"{name[:-1]}_count": len(values) for name, values in listed.items()} | counts
    return {"alert": {"context": {"summary": "", **listed, **counts}}}


@pytest.fixture
def selected(require):
    require(shutil.which("tcpdump"), "tcpdump")

    def selected(alert, form, *conversations):
        """Return how many of each conversation's three packets the alert's filter takes."""
        frames = []
        for number, (client, server, port) in enumerate(conversations, 1):
            wire = Wire(*FORMS[form], start=number * 10**9)
            wire.connect(port, client=client, server=server)
            frames += wire.frames
        command = ["tcpdump", "-ttqnr", "-", capture_filter(alert)]
        lines = subprocess.check_output(command, input=pcap(frames)).splitlines()
        numbers = range(1, len(conversations) + 1)
        return [sum(line.startswith(b"%d.00" % n) for line in lines) for n in numbers]

    return selected


@pytest.mark.parametrize("form", EXACT + BY_ONE_END)
@pytest.mark.parametrize(
    ("attacker", "victim", "other"),
    [(CLIENT, SERVER, "192.0.2.9"), ("2001:db8::bad:1", SERVER6, "2001:db8::9")],
)
def test_it_takes_the_alerts_packets_and_leaves_others(selected, form, attacker, victim, other):
    conversations = [(attacker, victim, 22), (other, victim, 22)]
    if form in EXACT:
        conversations += [(attacker, other, 22), (attacker, victim, 80)]
    found = selected(event([attacker], [victim], [22]), form, *conversations)
    assert found == [3] + [0] * (len(conversations) - 1)


@pytest.mark.parametrize("form", ["ethernet", "vlan", "qinq", "vxlan", "gre"])
def test_a_sweep_a_flood_and_a_digest(selected, form):
    hosts = [f"10.0.0.{number}" for number in range(1, 13)]
    unrelated = ("10.9.9.9", "10.9.9.8", 22)
    sweep = event([CLIENT], hosts, [22, 23])
    assert selected(sweep, form, (CLIENT, hosts[-1], 23), unrelated) == [3, 0]
    flood = event(hosts, [SERVER], [80], attacker_count=5000)
    assert selected(flood, form, ("10.7.7.7", SERVER, 80), unrelated) == [3, 0]
    digest = event([*hosts[1:], CLIENT6], [], [22], attacker_count=None, victim_count=None)
    found = selected(digest, form, (hosts[-1], SERVER, 22), (CLIENT6, SERVER6, 22), unrelated)
    assert found == [3, 3, 0]


@pytest.mark.parametrize("form", ["ethernet", "vlan", "vxlan", "gre"])
@pytest.mark.parametrize(
    ("network", "member", "neighbour", "other"),
    [
        ("10.4.5.0/24", "10.4.5.200", "10.4.6.200", CLIENT),
        ("10.4.0.0/16", "10.4.77.1", "10.5.77.1", CLIENT),
        ("2001:db8:a:b::/64", "2001:db8:a:b::99", "2001:db8:a:c::99", CLIENT6),
        ("2001:db8:a::/48", "2001:db8:a:b::99", "2001:db8:b:b::99", CLIENT6),
    ],
)
def test_a_network_stands_for_hosts_that_are_not_listed(
    selected, form, network, member, neighbour, other
):
    alert = event([other], [], [22], attacker_count=900, victim_count=900, victim_network=network)
    assert selected(alert, form, (other, member, 22), (other, neighbour, 22)) == [3, 0]


def test_a_domains_addresses_are_left_open_where_only_some_are_known(selected):
    alert = event([CLIENT], [SERVER, "10.0.0.2"], [443], undercounted=["victims"])
    conversations = (CLIENT, "10.0.0.3", 443), (CLIENT, SERVER, 80), ("10.9.9.9", SERVER, 443)
    assert selected(alert, "ethernet", *conversations) == [3, 0, 0]


@pytest.mark.parametrize("tags", [0, 1, 2])
@pytest.mark.parametrize(("mac", "wanted"), [("02:00:00:00:ba:d0", [1]), (None, [2, 3])])
def test_arp_goes_by_a_forgers_hardware_or_a_sweepers_address(require, tags, mac, wanted):
    require(shutil.which("tcpdump"), "tcpdump")
    wire, link = Wire(start=10**9), functools.reduce(operator.truediv, [Dot1Q()] * tags, ether())
    for hardware, sender, target in [
        ("02:00:00:00:ba:d0", SERVER, "10.0.0.2"),
        ("02:00:00:00:ba:d1", CLIENT, SERVER),
        ("02:00:00:01:ba:d0", SERVER, CLIENT),
    ]:
        wire.send_frame(link / ARP(hwsrc=hardware, psrc=sender, pdst=target)).wait(1)
    wire.connect()
    alert = event([CLIENT], [], [], **{"attacker_mac": mac} if mac else {}) | {"proto": "ARP"}
    command = ["tcpdump", "-ttqnr", "-", capture_filter(alert)]
    lines = subprocess.check_output(command, input=pcap(wire.frames)).splitlines()
    assert [int(line[:1]) for line in lines] == wanted


def test_it_opens_with_the_plain_filter():
    text = capture_filter(event([CLIENT], [SERVER], [22]))
    assert text.startswith(f"(host {CLIENT} and host {SERVER} and port 22) or ")
