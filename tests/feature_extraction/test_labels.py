import ipaddress
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.labels.labeller import Labeller
from wirewren.feature_extraction.schema import RECORD, SECOND, Protocol, address_halves


def records_of(*connections):
    records = np.zeros(len(connections), RECORD)
    for record, (src, src_port, dest, port, protocol, time) in zip(
        records, connections, strict=True
    ):
        record["src_ip"], record["dest_ip"] = address_halves(src), address_halves(dest)
        record["src_port"], record["dest_port"] = src_port, port
        record["protocol_type"], record["start_time"] = Protocol[protocol], round(time * SECOND)
    return records


def at(text):
    return datetime.fromisoformat(f"{text}Z").timestamp()


def ssh_at(*times):
    return records_of(*[("10.0.0.1", 4000, "10.0.0.2", 22, "tcp", at(time)) for time in times])


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "labels.csv"

    def labeller(text, utc_offset=None):
        path.write_bytes(text.encode())
        return Labeller(path, utc_offset)

    return labeller


def labels(labeller, records):
    return list(labeller.label(records).to_numpy())


HOSTS = st.sampled_from(["10.0.0.1", "10.0.0.2", "10.0.1.1", "2001:db8::1", "2001:db8:1::1"])
NETWORKS = st.sampled_from(["*", "*", "10.0.0.0/24", "0.0.0.0/0", "2001:db8::/48"]) | HOSTS
PORTS = st.sampled_from([(0, 65535), (0, 65535), (1, 1), (2, 2), (2, 3)])
PROTOCOLS = st.sampled_from(["tcp", "udp"])
TIMES = st.integers(10**9, 10**9 + 9)
ENTRIES = st.tuples(
    NETWORKS, PORTS, NETWORKS, PORTS, st.just("") | PROTOCOLS, st.tuples(TIMES, TIMES).map(sorted)
)
CONNECTIONS = st.tuples(HOSTS, st.integers(1, 3), HOSTS, st.integers(1, 3), PROTOCOLS, TIMES)


def fits(connection, entry):
    def fits_one(value, condition):
        if condition in ("", "*", value):
            return True
        if isinstance(condition, str):
            return "/" in condition and ipaddress.ip_address(value) in ipaddress.ip_network(
                condition
            )
        return condition[0] <= value <= condition[1]

    return all(map(fits_one, connection, entry))


@given(st.lists(ENTRIES, min_size=15, max_size=40), st.lists(CONNECTIONS, min_size=15))
def test_labels_equal_a_plain_search(table, entries, connections):
    rows = [
        f"e{n},{src},{sport[0]}-{sport[1]},{dest},{port[0]}-{port[1]},{protocol},{start},{end}\n"
        for n, (src, sport, dest, port, protocol, (start, end)) in enumerate(entries)
    ]
    labeller = table("label,src_ip,src_port,dest_ip,dest_port,protocol,start,end\n" + "".join(rows))
    records = records_of(*connections)
    found = [
        label
        for part in (records[:0], records[:7], records[7:])
        for label in labels(labeller, part)
    ]
    assert found == [
        next((f"e{n}" for n, entry in enumerate(entries) if fits(connection, entry)), "normal")
        for connection in connections
    ]
    assert labeller.unmatched_lines() == [
        n + 2 for n, entry in enumerate(entries) if not any(fits(c, entry) for c in connections)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "label,src_ip,dest_port\nr2l,10.0.0.1,22",
        "\ufeffMarch\r\n\r\nSource IP;Port;Class;Notes\r\n;;;\r\n10.0.0.1;22.0;R2L;ok\r\n",
        "attacker\tdport\tlabel\n# a comment\n010.000.000.001\t20 - 23\tr2l.\n",
        "label   src          port\nr2l     10.0.0.9/24  22\n",
        'label, src, port, proto\nr2l, "10.9.9.9, 10.0.0.1", "22, 23", TCP\n',
        "label,dst_port,src_ip,protocol,start\nr2l,22,*,6,any\n",
    ],
)
def test_tables_as_people_write_them(table, text):
    records = ssh_at("2024-03-01T10:00", "2024-03-01T10:00")
    records["dest_port"][1] = 80
    labeller = table(text)
    assert labels(labeller, records) == ["r2l", "normal"]
    assert labeller.unmatched_lines() == []


@pytest.mark.parametrize(
    ("start", "end", "offset"),
    [
        ("2024-03-02 10:00", "2024-03-14 10:30", None),
        ("2024-03-02T10:00:00Z", "2024-03-14T10:30:59Z", "-5"),
        ("2024-03-02 05:00:00", "2024-03-14 05:30:59", "-5"),
        ("2024-03-02 15:30", "2024-03-14 16:00", "+05:30"),
        ("2024-03-02 11:00 UTC+1", "2024-03-14 11:30+01:00", None),
        ("02/03/2024 10:00", "14/03/2024 10:30", None),
        ("3/2/24 10:00 AM", "3/14/24 10:30 AM", None),
        ("02.03.2024 10:00", "14.03.2024 10:30", None),
        ("2 Mar 2024 10:00", "March 14 2024 10:30:59 UTC", None),
        ("1709373600", "1710412259", "-5"),
    ],
)
def test_spellings_of_times(table, start, end, offset):
    labeller = table(f"label,start,end\ndos,{start},{end}\n", offset)
    records = ssh_at(
        "2024-03-02T09:59:59.9", "2024-03-02T10:00", "2024-03-14T10:30:59.9", "2024-03-14T10:31"
    )
    assert labels(labeller, records) == ["normal", "dos", "dos", "normal"]


def test_a_date_alone_is_the_whole_day(table):
    labeller = table("label,start,end\ndos,2024-03-02,2024-03-02\n")
    records = ssh_at("2024-03-02T00:00", "2024-03-02T23:59:59.5", "2024-03-03T00:00")
    assert labels(labeller, records) == ["dos", "dos", "normal"]


def test_darpa_lists_are_five_hours_behind(table):
    labeller = table(
        "1 03/02/2024 05:00:00 00:00:02 ssh 4000 22 010.000.000.001 010.000.000.002 1 guess\n"
        "2 03/02/2024 05:01:00 00:00:02 ssh 4000 22 010.000.000.001 010.000.000.002 0 -\n"
        "3 03/02/2024 05:00:00 00:00:01 eco/i - - 010.000.000.001 010.000.000.002 1 ipsweep\n"
    )
    assert labels(labeller, ssh_at("2024-03-02T10:00", "2024-03-02T10:01")) == ["guess", "normal"]
    assert labeller.unmatched_lines() == [3]


def test_the_published_darpa_list_fits_its_capture(data):
    labeller, found = Labeller(data / "darpa/tcpdump.list"), set()
    for records in Extractor().run(CaptureFile(data / "darpa/sample_data01.tcpdump.gz").blocks()):
        found.update(labels(labeller, records))
    assert found == {"normal", "guess", "phf", "port-scan", "rcp", "rlogin", "rsh"}
    assert len(labeller.unmatched_lines()) <= 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found no header"),
        ("\0\1", "not a table of labels"),
        ("label,src_ip\n", "no entries"),
        ("label,port,src_adress\ndos,1,10.0.0.1", "line 1: column 'src_adress' is not one of"),
        ("label,src,source\ndos,,", "two columns stand for src_ip"),
        ("label,src_ip\n\ndos,10.0.0", "line 3, column src_ip: '10.0.0' is not an address"),
        ("label,src_ip\n,10.0.0.1", "line 2: the label is missing"),
        ("label,port\ndos,70000", "line 2, column dest_port"),
        ("label,port\ndos,80,443", "line 2: 3 cells, but the header has 2"),
        ("label,src_ip,port\ndos,10.0.0.1", "line 2: 2 cells"),
        ('label,port\ndos,"8,443"', "one port or two"),
        ("label,protocol\ndos,gre", "is not tcp, udp or icmp"),
        ("label,start\ndos,01/02/2024 10:00", "line 2, column start: .* day or the month first"),
        ("label,start\ndos,10:00", "is not a date and time"),
        ("label,start\ndos,45352.5", "is not a date and time"),
        ("label,start\ndos,2024-03-01 10:00 EST", "give its offset"),
        ("label,start,end\ndos,2024-03-02,2024-03-01", "ends before it starts"),
    ],
)
def test_a_faulty_table_gets_one_line(table, text, message):
    with pytest.raises(InputError, match=rf"\A\S*labels.csv: .*{message}.*\Z"):
        table(text)
