import fcntl
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest
from scapy.layers.l2 import Dot1Q

from support.specimens import ftp_login
from support.traffic import Extraction, Wire, check, ether, joined, ping, udp
from wirewren.feature_extraction.capture import ring
from wirewren.feature_extraction.capture.live import open_system_tap
from wirewren.feature_extraction.capture.scapy_tap import ScapyTap
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.live_sensor import LiveSensor
from wirewren.feature_extraction.schema import SECOND

TIMES = {"start_time", "end_time", "sensor_time", "duration"}
DATAGRAM = Wire().send(udp(b"hello")).frames


def finals(sensor):
    return Extraction(joined(sensor.finish().batches), {}, {}).finals


def timeless(records):
    return [{name: record[name] for name in record.keys() - TIMES} for record in records]


def await_state(sensor, state):
    deadline = time.monotonic() + 10
    while sensor.interfaces["cable"].state != state:
        assert time.monotonic() < deadline
        sensor.poll(0.02)


@pytest.mark.parametrize("open_tap", [open_system_tap, ScapyTap])
def test_a_cable_gives_the_same_records_as_a_file(lab, open_tap):
    wire = ftp_login(Wire()).send_frame(ether() / Dot1Q(vlan=7) / udp(bytes(1400))).send(ping())
    before = time.time_ns()
    with LiveSensor(["cable"], open_tap=open_tap) as sensor:
        lab.send(wire.frames)
        records = finals(sensor)
    assert timeless(records) == timeless(wire.records())
    assert before < records[0]["start_time"] < time.time_ns()
    assert sensor.interfaces["cable"].frames == len(wire.frames)


def test_loopback_is_seen_once(lab):
    with LiveSensor(["lo"]) as sensor, socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(bytes(50), listener.getsockname())
        (record,) = finals(sensor)
    check(record, src_packets=1, src_bytes=50)


def test_an_interface_without_a_link_layer(lab):
    set_interface, tun_without_header = 0x400454CA, 0x1001
    with Path("/dev/net/tun").open("r+b", buffering=0) as tun:
        fcntl.ioctl(tun, set_interface, struct.pack("16sH22x", b"tun0", tun_without_header))
        lab.sensor.ip("link set tun0 up")
        with LiveSensor(["tun0"], "udp port 53") as sensor:
            tun.write(bytes(udp(b"hello")))
            tun.write(bytes(udp(b"filtered", port=54)))
            (record,) = finals(sensor)
    check(record, service="domain_u", src_bytes=5)


def test_two_interfaces_that_carry_a_direction_each_are_put_in_order(lab):
    lab.add_cable("back")
    wire = ftp_login(Wire())
    with LiveSensor(["back", "cable"]) as sensor:
        for frame in wire.frames:
            lab.send([frame], "cable" if frame.data[29] == 1 else "back")
            assert not sensor.poll(0).batches
        assert timeless(finals(sensor)) == timeless(wire.records())


@pytest.mark.parametrize("open_tap", [open_system_tap, ScapyTap])
def test_a_filter(lab, open_tap):
    with LiveSensor(["cable"], "not tcp port 21", open_tap=open_tap) as sensor:
        lab.send(ftp_login(Wire()).send(ping()).frames)
        assert [record["service"] for record in finals(sensor)] == ["eco_i"]


def test_promiscuous_mode_lasts_as_long_as_the_capture(lab):
    def promiscuous():
        return b"promiscuity 1" in subprocess.check_output(["ip", "-d", "link", "show", "cable"])

    with LiveSensor(["cable"]) as sensor:
        sensor.poll(0)
        assert promiscuous()
    assert not promiscuous()
    with LiveSensor(["cable"], promiscuous=False):
        assert not promiscuous()


def test_a_record_comes_out_of_a_silent_link(lab):
    with LiveSensor(["cable"]) as sensor:
        assert abs(sensor.poll(0).time - time.time_ns()) < 2 * SECOND
        lab.send(Wire().send(ping()).frames)
        for _ in range(10):
            if (delivery := sensor.poll(0.5)).batches:
                break
    (record,) = joined(delivery.batches)
    assert record["start_time"] + 3 * SECOND == record["sensor_time"] <= delivery.time
    assert sensor.extractor.counters["clock_jumps"] == 0


def test_what_does_not_fit_the_ring_is_counted_and_the_ring_goes_round(lab):
    burst = Wire().send(udp(bytes(1400))).frames * (ring.BLOCKS * ring.BLOCK_BYTES // 1400)
    with LiveSensor(["cable"]) as sensor:
        for _ in range(2):
            lab.send(burst)
            sensor.poll(0.3)
        records = finals(sensor)
    statistics = sensor.interfaces["cable"]
    assert 0 < statistics.dropped < len(burst)
    assert sum(record["src_packets"] for record in records) == 2 * len(burst) - statistics.dropped


def test_an_interface_is_picked_up_after_going_down_and_after_being_deleted(lab, caplog):
    with LiveSensor(["cable"]) as sensor:
        lab.send(DATAGRAM)
        lab.sensor.ip("link set cable down")
        await_state(sensor, "down")
        lab.sensor.ip("link set cable up")
        await_state(sensor, "up")
        lab.send(DATAGRAM)
        lab.sensor.ip("link delete cable")
        await_state(sensor, "missing")
        lab.add_cable("cable")
        await_state(sensor, "up")
        lab.send(DATAGRAM)
        (record,) = finals(sensor)
    check(record, src_packets=3)
    assert sensor.interfaces["cable"].outages == 2
    assert "cable is down" in caplog.text
    assert "cable is missing" in caplog.text


def test_scapy_picks_an_interface_up_again(lab):
    with LiveSensor(["cable"], open_tap=ScapyTap) as sensor:
        lab.sensor.ip("link set cable down")
        await_state(sensor, "down")
        lab.sensor.ip("link set cable up")
        await_state(sensor, "up")
        lab.send(DATAGRAM)
        assert len(finals(sensor)) == 1


@pytest.mark.parametrize("open_tap", [open_system_tap, ScapyTap])
@pytest.mark.parametrize(
    ("interface", "expression", "complaint"),
    [
        ("eth9", None, "eth9: no such interface; this machine has lo, cable"),
        ("cable", "port banana", "filter.*banana"),
    ],
)
def test_a_wrong_setting_is_named(lab, open_tap, interface, expression, complaint):
    with pytest.raises(InputError, match=complaint):
        LiveSensor([interface], expression, open_tap=open_tap)


def test_without_privilege_the_error_names_the_capability(lab):
    program = f"from {LiveSensor.__module__} import LiveSensor; LiveSensor(['cable'])"
    command = ["setpriv", "--bounding-set=-net_raw", sys.executable, "-c", program]
    complaint = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert "InputError: cable: capturing needs the CAP_NET_RAW" in complaint
