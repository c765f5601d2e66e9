import json

import pytest

from support.periods import SCANNER, capture, polling, port_scan
from support.program import wirewren
from wirewren.daemon.learning.period import Period
from wirewren.daemon.learning.trial import run_trials
from wirewren.daemon.settings import load_settings
from wirewren.daemon.synthetic import scenarios
from wirewren.models.model_file import load_model


def day(path, seed, tool):
    return capture(path, polling(tool), port_scan(), seed=seed)


def attackers(path, *options):
    events = map(json.loads, wirewren("detect", "--json", path, *options)[1].splitlines())
    return {event["src_ip"]: event["alert"]["metadata"]["alert_id"][0] for event in events}


def test_confirmed_habits_are_learned_and_the_rest_is_left_out(tmp_path):
    monday, tuesday = day(tmp_path / "1", 6000, "10.3.0.4"), day(tmp_path / "2", 6100, "10.3.9.9")
    first, second, records = tmp_path / "a.model", tmp_path / "b.model", tmp_path / "monday.arrow"
    ids = attackers(monday)
    assert set(ids) == {"10.3.0.4", SCANNER}

    status, printed, _ = wirewren("learn", monday, "-o", first)
    assert status == 0 and all(alert_id in printed for alert_id in ids.values())
    assert "before" in printed and "after" in printed
    assert SCANNER in attackers(tuesday, "--model", first)

    wirewren("mark", ids["10.3.0.4"], "false")
    wirewren("extract", monday, "-o", records)
    status, printed, _ = wirewren("learn", records, "--model", first, "-o", second)
    left_out, _, lost = printed.partition("loses 1 confirmed alert:")
    assert status == 0 and SCANNER in left_out and "10.3.0.4" not in left_out
    assert "10.3.0.4" in lost and SCANNER not in lost
    assert set(attackers(tuesday, "--model", second)) == {SCANNER}
    assert load_model(second).sources[-2].startswith("learned from")


@pytest.mark.parametrize(
    ("options", "cause"), [(["--normal", "abc"], "no such episode"), (["-"], "save it to a file")]
)
def test_wrong_input_gets_one_line_and_no_model(tmp_path, options, cause):
    path = day(tmp_path / "day.pcap", 6000, "10.3.0.4")
    status, _, (line,) = wirewren("learn", path, *options, "-o", tmp_path / "m", input=b"")
    assert status == 1 and cause in line and not (tmp_path / "m").exists()


def test_too_little_traffic_is_refused(tmp_path):
    scenarios.build("teardrop", 1).write_pcap(tmp_path / "few.pcap")
    status, _, (line,) = wirewren("learn", tmp_path / "few.pcap", "-o", tmp_path / "m")
    assert status == 1 and "connections to learn from" in line


def test_the_limits_in_the_settings_apply(tmp_path):
    settings = load_settings(None, limits={"connections": 8})
    period = Period([day(tmp_path / "day.pcap", 6000, "10.3.0.4")], settings)
    for stream in period.judged(load_model(settings.model), lambda _: None):
        assert list(stream.batches)
    assert "connections ended early" in "".join(period.source.summary())


def test_an_archives_sensors_keep_their_own_episodes_and_allow_lists(tmp_path):
    path = day(tmp_path / "day.pcap", 6000, "10.3.0.4")
    for sensor in ("east", "north", "west"):
        (folder := tmp_path / f"archive/sensor={sensor}/date=2024-03-01").mkdir(parents=True)
        wirewren("extract", path, "-o", folder / "0.parquet")
    settings = load_settings(None, sensors={"north": {"allow": [{"network": SCANNER}]}})
    streams = Period([tmp_path / "archive"], settings).judged(
        model := load_model(settings.model), lambda _: None
    )
    (trial,) = run_trials([model], streams)
    scans = [each.alert.origin["host"] for each in trial.episodes if each.alert.subject == SCANNER]
    assert scans == ["east", "west"]
