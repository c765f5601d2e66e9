import json
import subprocess
import threading
from dataclasses import replace

import pytest

from support import browser
from support.containers import pcap
from support.labelled import small_model
from support.program import WIREWREN, wirewren
from support.traffic import Wire
from wirewren.daemon.alerts.store import AlertStore
from wirewren.daemon.cli.alert_commands import detect
from wirewren.daemon.detection.profiler import Profiler
from wirewren.daemon.synthetic.demo import demo_traffic
from wirewren.models.model_file import save_model


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    path = tmp_path_factory.mktemp("captures") / "office.pcap"
    demo_traffic().write_pcap(path)
    return path


def episodes(*arguments):
    status, printed, remarks = wirewren("detect", "--json", *arguments)
    assert status == 0, remarks
    events = [json.loads(line) for line in printed.splitlines()]
    return [event for event in events if event["alert"]["metadata"]["state"] == ["closed"]]


def of_class(events, name):
    return [event for event in events if event["alert"]["metadata"]["kdd_class"] == [name]]


def test_the_demo_prints_a_table_and_a_summary():
    status, printed, remarks = wirewren("demo")
    assert status == 0
    assert printed.count("Why:") == 6
    assert "Scan from outside: 203.0.113.66" in printed
    assert "packets read" in "".join(remarks) and "6 alerts" in "".join(remarks)


def test_explain_and_mark_work_by_id(capture):
    (flood,) = of_class(episodes(capture), "dos")
    (alert_id,) = flood["alert"]["metadata"]["alert_id"]
    assert wirewren("mark", alert_id, "false")[0] == 0
    shown = wirewren("explain", alert_id)[1]
    assert "marked false" in shown and "host 192.168.1.10 and port 443" in shown
    assert flood["community_id"] in shown
    status, _, remarks = wirewren("explain", "0000")
    assert (status, len(remarks)) == (1, 1)


def test_separate_captures_start_afresh_and_are_named(capture, tmp_path):
    copy = tmp_path / "copy.pcap"
    copy.write_bytes(capture.read_bytes())
    names = [event["pcap_filename"] for event in episodes("--separate", capture, copy)]
    assert names == [str(capture)] * 6 + [str(copy)] * 6


def test_an_allow_list_is_applied_and_its_hits_reported(capture, tmp_path):
    config = tmp_path / "site.toml"
    config.write_text('[[allow]]\nnetwork = "192.168.1.117"\nport = 445\nclass = "probe"\n')
    _, printed, remarks = wirewren("detect", capture, "--config", config)
    assert "192.168.1.117" not in printed
    assert "allow entry 1: 2" in "".join(remarks) and "5 alerts" in "".join(remarks)


def test_alerts_are_printed_even_where_they_cannot_be_stored(capture):
    status, printed, remarks = wirewren("detect", capture, "--state-dir", capture / "below-a-file")
    assert (status, printed.count("Why:")) == (0, 6)
    assert "not kept for `explain`" in "".join(remarks)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"", "empty"), (b"a,b\n1,2\n", "not a pcap")],
)
def test_a_file_that_is_no_capture_gets_one_line(tmp_path, content, cause):
    path = tmp_path / "input.pcap"
    if content is not None:
        path.write_bytes(content)
    status, _, remarks = wirewren("detect", path)
    (line,) = remarks
    assert status == 1 and str(path) in line and cause in line


def test_a_cut_off_capture_still_gives_its_alerts(capture, tmp_path):
    cut = tmp_path / "cut.pcap"
    cut.write_bytes(capture.read_bytes()[:-30])
    status, printed, remarks = wirewren("detect", cut)
    assert (status, printed.count("Why:")) == (0, 6)
    assert f"{cut}: cut off" in "".join(remarks)


def test_the_page_works_in_a_browser_and_text_stays_text(require, capture, tmp_path):
    require(browser.available(), "chromium and chromedriver")
    hostile = tmp_path / "<img src=x onerror=\"document.title='run'\">\x1b[2J.pcap"
    hostile.write_bytes(capture.read_bytes())
    _, printed, remarks = wirewren(
        "detect", "--separate", hostile, "--html", tmp_path / "alerts.html"
    )
    assert "\x1b" not in printed + "".join(remarks)
    with browser.opened(tmp_path / "alerts.html") as page:
        assert page.title == "wirewren: 6 alerts"
        assert "<img src=x" in page.find_element("tag name", "h1").text
        assert not page.find_elements("css selector", "img, script, link")
        bars = page.find_elements("css selector", ".timeline .bar")
        lefts = [bar.rect["x"] for bar in bars]
        assert len(lefts) == 6 and len(set(lefts)) >= 5 and lefts == sorted(lefts)

        bars[0].click()
        episode = page.find_element("css selector", "article:target")
        assert "203.0.113.66" in episode.text and "Capture filter" not in episode.text
        episode.find_element("tag name", "summary").click()
        assert "host 203.0.113.66" in episode.text


def test_darpas_port_scan_is_an_episode_and_ordinary_connections_are_in_none(data):
    events = episodes(data / "darpa" / "sample_data01.tcpdump.gz")
    (scan,) = (event for event in of_class(events, "probe") if event["proto"] == "TCP")
    assert scan["src_ip"] == "192.168.1.30"
    # Its probes begin at 22:03:52. Four FTP transfers to new ports, just before, count as well.
    assert "22:03:16" <= scan["flow"]["start"][11:19] <= "22:03:54"
    assert "22:03:54" <= scan["flow"]["end"][11:19] <= "22:03:59"
    # The sample also holds a slow ping sweep, and guessing that its list dates from 21:58:45.
    for event in (event for event in events if event is not scan):
        guessing = event in of_class(events, "r2l") and event["flow"]["start"][11:19] >= "21:58:45"
        assert event["proto"] == "ICMP" or guessing


def test_a_real_scan_is_one_episode(data):
    (event,) = events = episodes(data / "attacks" / "ppa" / "synscan.pcapng.gz")
    assert of_class(events, "probe") and event["src_ip"] == "172.16.0.8"


def test_a_real_flood_is_one_episode_that_names_its_victim(data):
    (event,) = events = episodes(data / "attacks" / "stopddos" / "pkt.TCP.synflood.spoofed.pcap.gz")
    assert of_class(events, "dos") and event["dest_ip"] == "10.10.10.10"


def test_explain_knows_an_id_as_soon_as_it_is_printed(capture, tmp_path):
    command = [WIREWREN, "detect", "--json", "-", "--state-dir", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        writer = threading.Thread(target=process.stdin.write, args=[capture.read_bytes()])
        writer.start()
        (alert_id,) = json.loads(process.stdout.readline())["alert"]["metadata"]["alert_id"]
        try:
            assert AlertStore(tmp_path).find(alert_id)
        finally:
            writer.join()
            process.terminate()
    assert wirewren("explain", alert_id, "--state-dir", tmp_path)[0] == 0


def test_the_limits_in_the_settings_apply(capture, tmp_path):
    (config := tmp_path / "site.toml").write_text("[limits]\nconnections = 8\n")
    remarks = wirewren("detect", capture, "--config", config)[2]
    assert any("connections ended early because their table was full" in line for line in remarks)


def test_a_site_with_public_addresses_is_told_what_to_set(capture, tmp_path):
    wire = Wire()
    for _ in range(20):
        wire.talk(8000, b"hello", b"hello")
    (public := tmp_path / "public.pcap").write_bytes(pcap(wire.frames))

    def is_told(*arguments):
        return "--home-network" in "".join(wirewren("detect", *arguments)[2])

    assert is_told(public)
    assert not is_told(public, "--home-network", "192.0.2.0/24") and not is_told(capture)


def test_profiles_that_were_given_up_are_noted(capture, monkeypatch, capsys):
    detect([capture])
    assert "profiles ended early" not in capsys.readouterr().err
    monkeypatch.setattr(Profiler, "evicted", 1200)
    detect([capture])
    assert "1,200 profiles ended early" in capsys.readouterr().err


def test_a_model_without_a_sensor_ensemble_is_refused(capture, tmp_path):
    save_model(replace(small_model(), sensor=None), tmp_path / "kdd.model")
    status, _, (line,) = wirewren("detect", capture, "--model", tmp_path / "kdd.model")
    assert status == 1 and "no `sensor` ensemble" in line
