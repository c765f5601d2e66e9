"""`extract --labels` feeds `train` directly."""

import csv
from collections import Counter

from support.program import wirewren
from wirewren.daemon.synthetic.demo import demo_traffic
from wirewren.models.model_file import load_model


def test_labelled_records_train_a_model_and_idle_entries_are_reported(tmp_path):
    capture, table, records, model = (tmp_path / n for n in ("a.pcap", "l.csv", "r.csv", "m"))
    demo_traffic().write_pcap(capture)
    table.write_text("label,src_ip\nprobe,203.0.113.66\nr2l,198.18.0.1\ndos,192.0.2.0/24\n")
    status, _, remarks = wirewren("extract", capture, "--labels", table, "-o", records)
    assert status == 0 and f"wirewren: {table}: 1 line matched no record: 3" in remarks
    with records.open() as file:
        labels = Counter(row["label"] for row in csv.DictReader(file))
    assert labels["probe"] == 1024 and labels["dos"] > 2900 and len(labels) == 3

    assert wirewren("train", records, "-o", model)[0] == 0
    assert load_model(model).sensor.label_counts == labels


def test_darpas_own_list_feeds_train(data, tmp_path):
    options = "--labels", data / "darpa" / "tcpdump.list", "--utc-offset", "-5"
    records = tmp_path / "darpa.parquet"
    capture = data / "darpa" / "sample_data01.tcpdump.gz"
    status, _, remarks = wirewren("extract", capture, *options, "-o", records)
    assert status == 0 and not any("matched no record" in line for line in remarks)
    status, _, remarks = wirewren("train", records, "-o", tmp_path / "darpa.model")
    assert status == 0, remarks
