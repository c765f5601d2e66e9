import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6
from scapy.layers.l2 import Ether

from wirewren.daemon.synthetic import frames
from wirewren.daemon.synthetic.scenarios import SCENARIOS, build
from wirewren.daemon.synthetic.traffic import Traffic, overlay

ADDRESSES = st.sampled_from([4, 16]).flatmap(
    lambda size: st.tuples(*[st.binary(min_size=size, max_size=size)] * 2)
)


@given(ADDRESSES, st.binary(max_size=40), st.integers(0, 50))
def test_scapy_computes_the_same_lengths_and_checksums(ends, payload, bulk):
    is_ipv4 = len(ends[0]) == 4
    datagrams = {
        TCP: frames.tcp(*ends, (40000, 40001), (1 << 33, 7), frames.SYN, payload, bulk),
        UDP: frames.udp(*ends, (40000, 40001), payload, bulk),
        ICMP if is_ipv4 else ICMPv6EchoRequest: frames.icmp(
            *ends, (8 if is_ipv4 else 128, 0), b"\0\1\0\1" + payload, bulk
        ),
    }
    for layer, datagram in datagrams.items():
        frame = frames.ethernet(datagram) + bytes(bulk)
        packet = Ether(frame)
        for part in packet[IP if is_ipv4 else IPv6], packet[layer]:
            for field in {"chksum", "cksum", "len", "plen"} & set(part.fields):
                delattr(part, field)
        assert bytes(packet) == frame


@pytest.mark.parametrize("ipv6", [False, True])
def test_tshark_finds_no_fault_in_any_scenario(require, tmp_path, ipv6):
    require(shutil.which("tshark"), "tshark")
    starts = [Traffic(build(name, 1, ipv6=ipv6).packets[:60]) for name in SCENARIOS]
    traffic = overlay(starts)
    traffic.write_pcap(tmp_path / "all.pcap")
    layers = ["ip", "tcp", "udp", "icmp", "icmpv6"]
    command = ["tshark", "-nr", tmp_path / "all.pcap", "-Tfields", "-Eoccurrence=f"]
    command += [f"-o{layer}.check_checksum:TRUE" for layer in layers[:3]]
    command += [f"-e{layer}.checksum.status" for layer in layers]
    rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    bad, good = "0", "1"
    assert len(rows) == len(traffic.packets)
    assert not [row for row in rows if bad in row.split()]
    assert sum(good in row.split() for row in rows) > len(rows) / 2
