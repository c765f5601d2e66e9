import csv
import io
import json
import re
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from support.labelled import kdd_text, labelled_table, small_model
from support.program import WIREWREN
from wirewren.daemon.cli.app import main
from wirewren.daemon.detection.kinds import VIEWS
from wirewren.feature_extraction.record_files.writer import write_records
from wirewren.feature_extraction.schema import address_halves
from wirewren.models.classes import CLASSES
from wirewren.models.model_file import load_model, save_model

FRESH = labelled_table(seed=1)


@pytest.fixture
def wirewren(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds small.model and fresh.csv."""
    monkeypatch.chdir(tmp_path)
    save_model(small_model(), tmp_path / "small.model")
    (tmp_path / "fresh.csv").write_text(kdd_text(FRESH))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["wirewren", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


def test_train_writes_a_model_that_records_its_making(wirewren, tmp_path):
    status, out, err = wirewren(
        "train", "fresh.csv", "-o", "new.model", "--seed", "7", "--false-alarm-rate", "0.002"
    )
    model = load_model(tmp_path / "new.model")
    assert (status, out) == (0, "") and "2,280 records" in err and model.version in err
    assert (model.seed, model.sources, model.sensor) == (7, ("fresh.csv",), None)
    assert model.kdd.ensemble.false_alarm_rate == 0.002


def test_score_prints_a_row_for_each_record_in_order(wirewren):
    status, out, err = wirewren("score", "fresh.csv", "--model", "small.model")
    header, *rows = csv.reader(io.StringIO(out))
    verdicts = small_model().score(FRESH.records, False, every_detector=True)
    assert status == 0 and header == ["class", "confidence", "fuzzy", "svm", "apriori"]
    for name, column in zip(header, zip(*rows, strict=True), strict=True):
        if name == "confidence":
            assert np.array(column, float) == pytest.approx(verdicts[name], abs=1e-4)
        else:
            assert list(column) == [CLASSES[kind] for kind in verdicts[name]]
    assert err.startswith("2,280 records: ")


def test_evaluate_prints_each_detector_as_tables_or_json(wirewren):
    _, tables, _ = wirewren("evaluate", "fresh.csv", "--model", "small.model")
    figures = json.loads(wirewren("evaluate", "fresh.csv", "--model", "small.model", "--json")[1])
    for name in ("fuzzy", "svm", "apriori", "ensemble"):
        assert re.search(rf"{name} +{figures[name]['mean_cost']:.4f} ", tables)
        assert np.sum(figures[name]["confusion"]) == len(FRESH.records)


def test_the_page_is_self_contained_and_keeps_labels_as_text(wirewren, tmp_path):
    labels = np.where(FRESH.labels == "smurf", "dos:<script>x</script>", FRESH.labels)
    (tmp_path / "<b>.csv").write_text(kdd_text(replace(FRESH, labels=labels)))
    assert wirewren("evaluate", "<b>.csv", "--model", "small.model", "--html", "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page and "dos:&lt;script&gt;" in page and "on &lt;b&gt;.csv" in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 4
    assert str(small_model().kdd.rules.apriori[0].conditions[0]) in page


def test_rules_prints_both_kinds_in_words_or_json(wirewren):
    _, words, _ = wirewren("rules", "--model", "small.model")
    lists = json.loads(wirewren("rules", "--model", "small.model", "--json")[1])
    assert list(lists) == ["fuzzy", "apriori"]
    assert {"support", "confidence", "lift"} < set(lists["apriori"][0])
    assert all(rule["text"] in words for rule in lists["fuzzy"] + lists["apriori"])
    assert {rule["ensemble"] for rule in lists["fuzzy"]} == {"kdd", "sensor"}


def test_rules_prints_those_of_every_view(wirewren):
    words, lists = wirewren("rules")[1], json.loads(wirewren("rules", "--json")[1])
    for name, (kind, view) in VIEWS.items():
        own = [rule for rule in lists["fuzzy"] + lists["apriori"] if rule["ensemble"] == name]
        section = words.partition(f"Fuzzy rules of the {name} profiles")[2].split("Fuzzy rules")[0]
        assert all(rule["text"] in section for rule in own)
        assert kind.name in {rule["class"] for rule in own}
        read = {part["feature"] for rule in own for part in rule["conditions"]}
        assert read <= {feature.name for feature in view.features}


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (None, "the records have no labels"),
        (np.full(2280, "normal"), "there is only one class, normal"),
        (np.resize(["smurf", "satan"], 2280), "no record is normal"),
        (
            np.resize(["normal", "smurf", "smurph"], 2280),
            "line 3, column label: 'smurph.' is an unknown",
        ),
    ],
)
def test_records_that_cannot_train_get_one_line(wirewren, tmp_path, labels, cause):
    (tmp_path / "bad.csv").write_text(kdd_text(replace(FRESH, labels=labels)))
    status, out, err = wirewren("train", "bad.csv", "-o", "new.model")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith(f"wirewren: bad.csv: {cause}") and not (tmp_path / "new.model").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("score gone.csv --model small.model", "gone.csv: No such file"),
        ("score fresh.csv --model fresh.csv", "fresh.csv: not a wirewren model file"),
        ("rules --model gone.model", "gone.model: No such file"),
        ("train fresh.csv -o fresh.csv", "fresh.csv: is also an input"),
        ("train fresh.csv -o gone/m", "gone/m: its folder does not exist"),
        ("evaluate fresh.csv --model small.model --html small.model", "small.model: is also an"),
    ],
)
def test_a_wrong_file_is_named_before_any_output(wirewren, command, message):
    status, out, err = wirewren(*command.split())
    assert (status, out) == (1, "") and err.startswith(f"wirewren: {message}")


def test_a_file_in_an_input_folder_is_not_overwritten(wirewren):
    status, _, err = wirewren("train", ".", "-o", "fresh.csv")
    assert status == 1 and "fresh.csv: is also an input" in err


def test_a_rate_given_in_percent_is_wrong_usage(wirewren):
    assert wirewren("score", "fresh.csv", "--false-alarm-rate", "5")[0] == 2


def test_a_folder_gives_what_its_records_give_in_one_file(wirewren, tmp_path):
    lines = kdd_text(FRESH).splitlines(keepends=True)
    (tmp_path / "days").mkdir()
    for day in range(12):
        (tmp_path / f"days/{day}.csv").write_text("".join(lines[190 * day : 190 * (day + 1)]))
    for command in ("score", "evaluate"):
        whole, parts = (
            wirewren(command, r, "--model", "small.model") for r in ("fresh.csv", "days")
        )
        assert whole == parts and whole[0] == 0
    for records in ("fresh.csv", "days"):
        assert wirewren("train", records, "-o", f"{records}.model")[0] == 0
    whole, parts = (load_model(tmp_path / f"{name}.model") for name in ("fresh.csv", "days"))
    assert replace(parts, sources=whole.sources).version == whole.version
    assert not list(tmp_path.glob("wirewren-scratch*"))


def test_a_table_of_attacks_labels_an_archive(wirewren, tmp_path):
    records = labelled_table(kinds=["web", "portsweep"], has_context=True)
    records.records["absent"] = 0
    records.records["src_ip"] = address_halves("10.0.0.1")
    records.records["src_ip"][records.labels == "portsweep"] = address_halves("192.0.2.7")
    (day := tmp_path / "archive/sensor=a/date=2024-03-01").mkdir(parents=True)
    with write_records(day / "0.parquet") as writer:
        writer.write(records.records)
    (tmp_path / "truth.csv").write_text("label,src_ip\nportsweep,192.0.2.7\ndos,192.0.2.9\n")

    assert "give --labels" in wirewren("train", "archive", "-o", "m")[2]
    status, _, err = wirewren("train", "archive", "--labels", "truth.csv", "-o", "m")
    assert status == 0 and "truth.csv: 1 line matched no record: 3" in err
    assert load_model(tmp_path / "m").sensor.label_counts == {"normal": 900, "portsweep": 150}
    _, out, _ = wirewren("evaluate", "archive", "--labels", "truth.csv", "--model", "m", "--json")
    assert json.loads(out)["ensemble"]["classes"]["probe"]["records"] == 150
    assert "needs the addresses" in wirewren("evaluate", "fresh.csv", "--labels", "truth.csv")[2]


def test_a_stopped_training_leaves_no_working_files(tmp_path):
    command = [WIREWREN, "train", "-", "-o", tmp_path / "m"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as training:
        while not list(tmp_path.iterdir()) and training.poll() is None:
            time.sleep(0.05)
        training.stdin.write(kdd_text(FRESH).encode())  # more than a pipe holds, so it is reading
        training.terminate()
    assert training.returncode == 143 and not list(tmp_path.iterdir())
