"""Each scenario, as the extractor sees it."""

import numpy as np
import pytest

from wirewren.daemon.synthetic import intrusions, scans
from wirewren.daemon.synthetic.conversations import SERVER, Tcp, ping
from wirewren.daemon.synthetic.demo import demo_traffic
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.frames import ACK, RST
from wirewren.daemon.synthetic.scenarios import ATTACKS, BENIGN, SCENARIOS, build
from wirewren.daemon.synthetic.scene import Scene
from wirewren.daemon.synthetic.traffic import EPOCH, overlay
from wirewren.feature_extraction.schema import SECOND, ConnState, address_text

MOST_PACKETS = 40_000


def addresses(records, *columns):
    return [{address_text(record[column]) for column in columns} for record in records]


@pytest.mark.parametrize("ipv6", [False, True])
def test_a_conversation_gives_the_record_that_it_describes(extract, ipv6):
    scene = Scene(Dice(0), ipv6=ipv6)
    scene.retransmission = 0.2
    tcp = Tcp(scene, scene.outside(), scene.inside(), 80, 0)
    tcp.open().client(b"hello", 3000).server(bulk=900_001).close()
    [record] = extract(scene.traffic())
    assert record[["src_bytes", "dst_bytes", "conn_state"]].item() == (3005, 900_001, ConnState.SF)


def test_a_victims_replies_are_not_the_attack(extract):
    scene = Scene(Dice(0))
    with scene.attack("probing", "scan", scene.attacker, scene.victim):
        ping(scene, scene.attacker, scene.victim, 0)
        Tcp(scene, scene.attacker, scene.victim, 80, 1).refused()
        Tcp(scene, scene.attacker, scene.victim, 81, 2).segment(SERVER, RST | ACK)
    Tcp(scene, scene.attacker, scene.victim, 80, 3).refused()
    records = np.sort(extract(scene.traffic()), order="start_time")
    assert list(scene.traffic().labels(records)) == ["probe", "normal", "probe", "normal", "normal"]


@pytest.mark.parametrize("name", ATTACKS)
@pytest.mark.parametrize("ipv6", [False, True])
def test_an_attacks_records_involve_its_attacker_and_victim(extract, name, ipv6):
    traffic = build(name, 0, ipv6=ipv6)
    records = extract(traffic)
    [attack] = traffic.attacks
    own = records[traffic.labels(records) == attack.kdd_class]
    assert len(own)
    # Forged ARP names the victim, and never its sender.
    parties = {attack.victim, None if attack.kind == "spoofing" else attack.attacker} - {None}
    assert all(parties <= ends for ends in addresses(own[:200], "src_ip", "dest_ip"))
    times = (own["start_time"] - EPOCH * SECOND) / SECOND
    assert attack.start - 0.001 <= times.min() <= times.max() <= attack.end + 0.001


@pytest.mark.parametrize("name", BENIGN)
def test_benign_traffic_is_all_normal(extract, name):
    traffic = build(name, 0)
    assert set(traffic.labels(extract(traffic))) == {"normal"}


MARKS = {
    **dict.fromkeys(scans.SCENARIOS, ("src_failed_targets", 8)),
    **{name: ("target_failed_logins", 10) for name in intrusions.SCENARIOS if "guessing" in name},
    **dict.fromkeys(("root_shell", "bind_shell", "reverse_shell"), ("root_shell", 1)),
    "ssh_guessing": ("target_count", 4),
    "web_file_theft": ("hot", 1),
    "spoofed_syn_flood": ("dst_failed_sources", 15),
    "single_flow_flood": ("src_packet_rate", 1000),
    "land": ("land", 1),
    "teardrop": ("wrong_fragment", 3),
    "ping_of_death": ("wrong_fragment", 1),
    "smurf": ("dst_count", 100),
    "mistyped_password": ("num_failed_logins", 1),
    "resolver": ("dst_count", 100),
}


@pytest.mark.parametrize("name", MARKS)
def test_a_scenario_leaves_its_mark(extract, name):
    feature, least = MARKS[name]
    for seed in range(3):
        assert extract(build(name, seed))[feature].max() >= least


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_seed_decides_everything(name):
    first = build(name, 2)
    assert first == build(name, 2)
    assert first.packets != build(name, 3).packets
    assert 0 < len(first.packets) < MOST_PACKETS
    assert len(first.attacks) == (name in ATTACKS)
    times = [time for time, _, _ in first.packets]
    assert times == sorted(times)
    assert times[0] >= 0


def test_overlaid_attacks_keep_their_truth(extract):
    scan = build("small_port_scan", 0, attacker="10.0.0.9", victim="10.0.0.1").delayed(40)
    traffic = overlay([scan, build("browsing", 0), build("land", 0).delayed(10)])
    records = extract(traffic)
    scanned = records[traffic.attack_of(records) == 0]
    assert set(traffic.labels(records)) == {"normal", "probe", "dos"}
    assert set().union(*addresses(scanned, "src_ip")) == {"10.0.0.9"}
    assert traffic.attacks[0].start >= 40
    assert scanned["start_time"].min() >= (EPOCH + 40) * SECOND


def test_the_demo_has_ordinary_traffic_and_every_class(extract):
    traffic = demo_traffic()
    records = extract(traffic)
    assert set(traffic.attack_of(records)) == {-1, 0, 1, 2, 3, 4}
    assert set(traffic.labels(records)) == {"normal", "probe", "dos", "r2l", "u2r"}
