"""Alerts depend on the records alone: not on where batches end, nor on when time is let pass."""

import functools
from ipaddress import ip_network

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.verdicts import Judged, correlator_of, flagging_all, outside, shipped, small_kinds
from wirewren.daemon.detection.admission import admitted
from wirewren.daemon.detection.episodes.correlator import EpisodeReport
from wirewren.daemon.detection.findings import Taught
from wirewren.daemon.detection.habits.sightings import new_habits
from wirewren.daemon.detection.kinds import KINDS, VIEWS
from wirewren.daemon.detection.site import Allowance, Site
from wirewren.daemon.shipping.exhibits import records_of_traffic
from wirewren.daemon.synthetic import scenarios
from wirewren.daemon.synthetic.traffic import overlay
from wirewren.models.classes import TrafficClass

PLAYED = (
    "small_port_scan", "shared_scan", "small_spoofed_syn_flood", "telnet_guessing", "bind_shell",
    "web_file_theft", "http_beacon", "dns_tunnel", "icmp_tunnel", "random_dga", "lateral_smb",
    "bulk_exfiltration", "one_way_poisoning", "poisoning_by_requests", "host_spraying",
)  # fmt: skip
ALLOWING = Site(
    allowances=[
        Allowance(victim=ip_network("10.0.0.0/9")),
        Allowance(port=23, traffic_class=TrafficClass.probe),
    ]
)


def with_little_room():
    correlator = correlator_of(flagging_all(), max_episodes=2, kinds=small_kinds(8))
    correlator.profiler.habits = new_habits(1024, len(VIEWS))
    return correlator


SETUPS = {
    "plain": lambda: correlator_of(flagging_all()),
    "allow list": lambda: correlator_of(flagging_all(), ALLOWING),
    "full": with_little_room,
}


@functools.cache
def every_kind():
    traffic = overlay(scenarios.build(name, 7, ipv6=False) for name in PLAYED)
    records = admitted(records_of_traffic(traffic), Site())
    verdicts = shipped().score(records)
    verdicts["class"] = TrafficClass.r2l * (records["src_port"] % 2 | records["hot"] > 0)
    return records, verdicts


def told(correlator, records, verdicts, seed=None):
    """Everything in the reports but where their episodes lie. A seed cuts the records up."""
    random, times = np.random.default_rng(seed), records["sensor_time"]
    cuts = [] if seed is None else np.sort(random.integers(1, len(records), random.integers(60)))
    correlator.taught, said = Taught(sensor=True), []

    def note(reports):
        for report in reports:
            if isinstance(report, EpisodeReport):
                names = ["id", "connections", "packets", "refused_logins", "start_time", "end_time"]
                content = report.episode[names].item(), report.suspicion["features"].tolist()
                grade = report.severity, report.related, report.closed
                said.append((report.kind.name, report.time, *grade, *content))
            else:
                said.append(("digest", report.time, report.id, report.digest["connections"]))

    for start, end in zip([0, *cuts], [*cuts, len(records)], strict=True):
        note(correlator.feed(records[start:end], verdicts[start:end]))
        if end < len(records) and random.random() < 0.7:
            between = random.integers(times[end - 1], times[end] + 1)
            note(correlator.advance(int(random.choice([between, times[end]]))))
    note(correlator.finish())
    return said, correlator.evicted, correlator.profiler.evicted, +correlator.allowed


@pytest.mark.parametrize("setup", SETUPS)
def test_alerts_of_every_kind(setup):
    whole = said, evicted, _, allowed = told(SETUPS[setup](), *every_kind())
    assert bool(allowed) == (setup == "allow list")
    assert bool(evicted) == (setup == "full")
    if setup == "plain":
        assert {kind.name for kind in KINDS} - {each[0] for each in said} <= {"unusual"}
    for seed in range(6):
        assert told(SETUPS[setup](), *every_kind(), seed) == whole


@settings(max_examples=20)
@given(seed=st.integers(0, 1 << 30), setup=st.sampled_from(list(SETUPS)))
def test_random_records_of_which_many_share_their_time(seed, setup):
    random, judged = np.random.default_rng(seed), Judged()
    for second in np.cumsum(random.choice([0, 0.001, 1, 900], 600, p=[0.4, 0.4, 0.19, 0.01])):
        source = int(14 * random.random() ** 2)
        fields = {"src": outside(source) if source % 2 else f"10.1.0.{source}"}
        fields |= {"dest": f"10.{random.choice([0, 200])}.0.1", "dest_port": random.integers(30)}
        fields |= {"failed": random.integers(2), "num_failed_logins": random.integers(4)}
        fields |= {"num_accepted_logins": random.random() < 0.05, "hot": random.random() < 0.1}
        judged.add(random.choice(["normal", "probe", "dos", "r2l"]), second, **fields)
    whole = told(SETUPS[setup](), *judged.arrays())
    assert whole[0] and told(SETUPS[setup](), *judged.arrays(), seed) == whole
