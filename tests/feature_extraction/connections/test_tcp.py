import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.specimens import ftp_login
from support.traffic import CLIENT, SERVER, Wire, check, extract

STEPS = {"s": "S", "h": "SA", "a": "A", "d": "PA", "f": "FA", "r": "R", "x": "FPU", "n": ""}


def play(history, port=80):
    """Send packets named as in Zeek's history: capitals are the client's, and d has 10 bytes."""
    wire = Wire()
    client, server = wire.ends(port)
    for letter in history:
        end = client if letter.isupper() else server
        end.send(bytes(10 if letter in "dD" else 0), STEPS[letter.lower()])
    return wire


@pytest.mark.parametrize(
    ("history", "conn_state", "flag", "failed", "opening", "src_bytes", "dst_bytes"),
    [
        ("ShADdFfA", "SF", "SF", 0, "syn", 10, 10),
        ("ShADdfFa", "SF", "SF", 0, "syn", 10, 10),
        ("ShADFfR", "SF", "SF", 0, "syn", 10, 0),
        ("S", "S0", "S0", 1, "syn", 0, 0),
        ("Sh", "S1", "S1", 1, "syn", 0, 0),
        ("ShADd", "S1", "S1", 0, "syn", 10, 10),
        ("ShADFa", "S2", "S2", 0, "syn", 10, 0),
        ("ShAdfA", "S3", "S3", 0, "syn", 0, 10),
        ("Sr", "REJ", "REJ", 1, "syn", 0, 0),
        ("ShR", "RSTO", "RSTO", 1, "syn", 0, 0),
        ("ShADR", "RSTO", "RSTO", 0, "syn", 10, 0),
        ("ShADr", "RSTR", "RSTR", 0, "syn", 10, 0),
        ("SR", "RSTOS0", "RSTOS0", 1, "syn", 0, 0),
        ("SaR", "RSTOS0", "RSTOS0", 1, "syn", 0, 0),
        ("SshA", "S1", "S1", 0, "syn", 0, 0),
        # Probes
        ("X", "SH", "SH", 1, "odd", 0, 0),
        ("Nr", "RSTRH", "RSTR", 1, "odd", 0, 0),
        ("Ar", "RSTRH", "RSTR", 1, "ack", 0, 0),
        ("R", "OTH", "OTH", 1, "rst", 0, 0),
        # Captures that start late
        ("hADdFfA", "SF", "SF", 0, "syn_ack", 10, 10),
        ("dADa", "OTH", "OTH", 0, "data", 10, 10),
        ("DdFfA", "SF", "SF", 0, "data", 10, 10),
    ],
)
def test_states(history, conn_state, flag, failed, opening, src_bytes, dst_bytes):
    record = play(history).record()
    check(record, conn_state=conn_state, flag=flag, failed=failed, opening=opening)
    check(record, src_ip=CLIENT, dest_port=80, src_bytes=src_bytes, dst_bytes=dst_bytes)


def test_an_ignored_probe_with_odd_flags_has_failed_whatever_it_carries():
    wire = Wire()
    wire.ends(3389)[0].send(bytes(100), "F")
    check(wire.record(), opening="odd", failed=1, known_port=1)


def test_only_the_clients_side_was_captured():
    frames = play("ShADdDdFfA").frames
    (record,) = extract([frames[at] for at in (0, 2, 3, 5, 7, 9)]).finals
    check(record, conn_state="SH", src_bytes=20, dst_bytes=0, dst_packets=0, failed=0)


def test_only_the_servers_side_was_captured():
    frames = play("ShADdDdFfA").frames
    (record,) = extract([frames[at] for at in (1, 4, 6, 8)]).finals
    check(record, conn_state="SHR", flag="OTH", src_ip=CLIENT, src_bytes=0, dst_bytes=20, failed=0)


def test_acknowledgements_of_an_unseen_download_have_not_failed():
    frames = play("dAdAdA").frames
    (record,) = extract(frames[1::2]).finals
    check(record, src_bytes=0, dst_bytes=0, failed=0)


@settings(max_examples=40)
@given(
    st.permutations(range(5)),
    st.lists(st.integers(0, 4), max_size=4),
    st.sets(st.integers(0, 4)),
    st.sampled_from([0, 2**31 - 20, 2**32 - 20, 2**32 - 1]),
)
def test_bytes_survive_reordering_repeats_loss_and_wrap(order, repeats, lost, first_seq):
    wire = Wire()
    client, server = wire.connect(first_seq=first_seq)
    segments = [client.segment(bytes(11)) for _ in range(5)]
    wire.send(*(segments[at] for at in [*order, *repeats] if at not in lost))
    server.close()
    check(wire.record(), flag="SF", src_bytes=55, dst_bytes=0)


def test_a_transfer_of_more_than_four_gigabytes():
    wire = Wire()
    client, server = wire.connect()
    for _ in range(20):
        server.seq += 500_000_000 - 1
        server.send(b".")
        client.ack()
    client.close()
    check(wire.record(), flag="SF", dst_bytes=10**10)


def test_a_mirror_that_doubles_every_packet_changes_only_packet_counts():
    frames = ftp_login(Wire()).frames
    (once,) = extract(frames).finals
    (twice,) = extract([frame for frame in frames for _ in range(2)]).finals
    assert {name for name in once if once[name] != twice[name]} == {
        "src_packets", "dst_packets", "src_packet_rate",
    }  # fmt: skip


def test_keep_alives_add_no_bytes():
    wire = Wire()
    client, server = wire.connect()
    client.send(b"hello")
    wire.wait(120)
    client.send(b"\0", "A", seq=client.seq - 1)
    server.ack()
    check(wire.record(), src_bytes=5, duration=120)


def test_data_on_a_syn_counts():
    wire = Wire()
    client, server = wire.ends()
    client.send(b"GET /cgi-bin/phf", "S")
    server.syn_ack()
    client.close()
    check(wire.record(), flag="SF", src_bytes=16, hot=1)


def test_urgent_packets_are_counted():
    wire = Wire()
    client, _server = wire.connect(23)
    client.send(b"\xf2", "PAU")
    client.send(b"\xf2", "PAU")
    check(wire.record(), urgent=2)


def test_land():
    wire = Wire()
    wire.ends(139, client=SERVER, client_port=139)[0].syn()
    check(wire.record(), land=1, flag="S0")


def test_syn_retries_are_one_attempt():
    wire = Wire()
    syn = wire.ends()[0].syn()
    for pause in (1, 2, 4, 8, 16, 32, 64):
        wire.wait(pause).send(syn)
    check(wire.record(), flag="S0", src_packets=8)


@pytest.mark.parametrize("pause", [0, 1, 10, 100])
@pytest.mark.parametrize("closed", [True, False])
def test_reused_ports_are_a_new_connection(pause, closed):
    wire = Wire()
    client, _server = wire.connect(client_port=50000)
    client.send(b"one")
    if closed:
        client.close()
    wire.wait(pause).talk(80, b"", b"second", client_port=50000, first_seq=9_000_000)
    first, second = wire.records()
    check(first, flag="SF" if closed else "S1", src_bytes=3)
    check(second, flag="SF", src_bytes=6)


def test_a_server_in_time_wait_answers_with_its_old_numbers():
    wire = Wire()
    client, server = wire.ends(client_port=50000)
    client.syn()
    server.send(flags="A", seq=77, ack=client.seq + 500_000)
    client.send(flags="R", seq=client.seq + 500_000)
    wire.wait(1).talk(80, b"", b"GET", b"200", client_port=50000)
    refused, served = wire.records()
    check(refused, flag="RSTOS0", src_bytes=0, dst_bytes=0)
    check(served, flag="SF", src_bytes=3, dst_bytes=3)


@pytest.mark.parametrize("pause", [0.2, 30])
def test_late_teardown_packets_open_no_second_record(pause):
    wire = Wire()
    client, server = wire.connect()
    client.send(b"GET /")
    client.fin()
    server.send(bytes(500))
    fin = server.fin()
    client.ack()
    check(wire.wait(pause).send(fin).record(), flag="SF", src_bytes=5, dst_bytes=500)


def test_new_data_after_a_reset_is_not_taken_for_a_late_packet():
    wire = Wire()
    client, _server = wire.connect()
    client.reset()
    wire.wait(10)
    client.send(b"GET /cgi-bin/phf")
    check(wire.records()[1], src_bytes=16, hot=1)


@pytest.mark.parametrize("snap_length", [54, 96])
def test_a_short_snap_length_loses_only_content(snap_length):
    wire = Wire()
    client, server = wire.connect()
    timestamps = [("NOP", None), ("NOP", None), ("Timestamp", (1, 2))]
    client.send(b"GET /" + b"a" * 50 + b"/etc/passwd", options=timestamps)
    server.send(bytes(900), options=timestamps)
    client.close()
    whole, cut = wire.record(), wire.snap(snap_length).extract()
    assert whole["hot"] == 1
    assert cut.finals == [whole | {"hot": 0, "num_access_files": 0}]
    assert cut.counters["truncated_packets"] == 2
