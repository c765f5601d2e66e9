from ipaddress import ip_address, ip_network

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from support.verdicts import PROBES, START, Judged, correlator_of
from wirewren.daemon.detection.site import Allowance, Site, within
from wirewren.feature_extraction.schema import SECOND, address_halves
from wirewren.models.classes import TrafficClass


@pytest.mark.parametrize(
    ("allowance", "left"),
    [
        (Allowance(network=ip_network("10.0.0.0/24")), [0, 0, 2]),
        (Allowance(network=ip_network("192.0.2.0/24")), [1, 1, 0]),
        (Allowance(victim=ip_network("10.0.0.9/32")), [1, 1, 0]),
        (Allowance(port=22), [0, 1, 2]),
        (Allowance(port=22, traffic_class=TrafficClass.dos), [1, 1, 2]),
        (Allowance(traffic_class=TrafficClass.probe, expires=(START + 5) * SECOND), [0, 1, 2]),
        (Allowance(network=ip_network("::/0")), [1, 1, 2]),
        (Allowance(victim=ip_network("::/8")), [1, 1, 2]),
        (Allowance(network=ip_network("2001:db8::/32")), [1, 1, 2]),
    ],
)
def test_an_allowance_covers_what_it_names(allowance, left):
    judged = Judged().add("probe", 0, dest_port=22).add("probe", 10, dest_port=23)
    judged.add("dos", 20, dest="192.0.2.1", src_packets=0, dst_packets=1)  # reflected at 10.0.0.9
    records, verdicts = judged.arrays()
    allowed, hits = Site(allowances=[allowance, allowance]).allowed_classes(records)
    assert (allowed >> verdicts["class"] & 1).tolist() == [not kept for kept in left]
    assert hits.tolist() == [np.count_nonzero(allowed), 0]


def test_allowed_traffic_is_no_part_of_a_profile_or_an_alerts_totals():
    site = Site(allowances=[Allowance(victim=ip_network("10.0.0.2/32"))])
    judged = Judged().scan(range(100), dest="10.0.0.2").scan(range(PROBES // 2))
    assert judged.reports(correlator_of(site=site)) == []
    (episode,) = judged.scan(range(100, 150), second=1).closed(correlator_of(site=site))
    assert (episode["connections"], episode["victims"]["count"]) == (PROBES // 2 + 50, 1)


@given(st.ip_addresses(), st.integers(0, 128), st.integers(0, 127))
def test_within_agrees_with_the_standard_library(address, bits, flipped):
    assume(address.version == 4 or int(address) >> 48)  # `::ffff:a.b.c.d` is taken for IPv4
    size = address.max_prefixlen
    network = ip_network((address, bits % (size + 1)), strict=False)
    other = type(address)(int(address) ^ 1 << flipped % size)
    stored = np.array([address_halves(str(ip_address(a))) for a in (address, other)], np.uint64)
    assert within(stored, network).tolist() == [True, other in network]
