"""Logs through the real commands: real Suricata's, a followed folder, and Zeek's JSON in Kafka."""

import json
import shutil
import time

import pytest
from kafka import KafkaProducer

from support.archives import archived
from support.daemons import Deployment, detected
from support.logs import (
    SCANNER,
    as_json,
    as_tsv,
    conn,
    dns,
    dns_conn,
    read_logs,
    scan,
    suricata_log,
)
from support.program import wirewren
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.synthetic import scenarios
from wirewren.daemon.synthetic.traffic import overlay
from wirewren.feature_extraction.schema import NameSource, name_text
from wirewren.models.model_file import load_model

pytestmark = pytest.mark.lengthy(40)


def subjects(events):
    kinds = ((event["alert"]["metadata"]["kind"][0], event) for event in events)
    return {(kind, event["dest_ip" if kind == "flood" else "src_ip"]) for kind, event in kinds}


def test_suricatas_log_gives_the_alerts_of_the_packets(require, tmp_path):
    require(shutil.which("suricata"), "Suricata: see .ci/run")
    names = ("browsing", "port_scan", "udp_scan", "host_sweep", "spoofed_syn_flood")
    parts = (scenarios.build(name, 900 + at).delayed(700 * at) for at, name in enumerate(names))
    overlay(parts).write_pcap(capture := tmp_path / "generated.pcap")
    eve = suricata_log(capture, tmp_path / "suricata", "dns", "tls", "http", "ssh")
    expected = subjects(detected(capture, "s"))
    assert len(expected) == 4 and subjects(detected(eve, "s")) == expected
    ours, theirs = (read_logs(each)[0] for each in (capture, eve))
    for source in NameSource.question, NameSource.http:
        names = [
            {name_text(name) for name in r["name"][r["name_source"] == source]}
            for r in (ours, theirs)
        ]
        assert names[0] == names[1] != set()


def test_run_follows_a_folder_through_a_kill_and_a_stop(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    rows = scan(300)
    with Deployment(tmp_path) as deployment:
        deployment.configure('archive = "archive"\nreorder_seconds = 0')
        options = "--follow", logs, "--alerts", deployment.alerts, "--sensor", "s"
        for number, ending in enumerate(("kill", "stop")):
            (logs / f"conn.{number}.log").write_text(as_tsv(rows[150 * number :][:150]))
            run = deployment.start("run", *options)
            run.await_metric("logs_followed", number + 1)
            run.until(deployment.events)
            run.until(lambda run=run: run.metric("flows_total") and not run.metric("flows_waiting"))
            getattr(run, ending)()
    assert sorted(archived(tmp_path / "archive")["dest_port"]) == list(range(1, 301))
    assert subjects(deployment.events()) == {("scan", SCANNER)}


def test_a_scorer_takes_zeeks_json_and_keeps_waiting_flows_over_a_restart(broker, deployment):
    now = time.time()
    rows = [row | {"ts": now + at / 100} for at, row in enumerate(scan(100))]
    plain, tagged = as_json(rows[:50]).splitlines(), as_json(rows[50:]).splitlines()
    others = ['{"x509": {"ts": 1, "id": "F"}}', as_json([conn(src="nobody")])]
    deployment.configure('archive = "archive"\nreorder_seconds = 600')
    scorer = deployment.scorer().await_ready()
    producer = KafkaProducer(bootstrap_servers=broker.address)
    for value in [*plain, *others, *(f'{{"conn": {row}}}' for row in tagged)]:
        producer.send(deployment.kafka["records_topic"], value.encode(), b"office")
    producer.close()
    scorer.await_metric("zeek_flows_total", 100, sensor="office")
    assert "id_orig_h is not an IP address" in scorer.stop() and not deployment.events()

    deployment.configure('archive = "archive"\nreorder_seconds = 0')
    scorer = deployment.scorer()
    scorer.await_metric("records_scored_total", 100, sensor="office")
    scorer.stop()
    assert subjects(deployment.events()) == {("scan", SCANNER)}
    assert sorted(archived(deployment.folder / "archive", "office")["dest_port"]) == list(
        range(1, 101)
    )
    assert len(broker.read(deployment.kafka["dead_letter_topic"])) == 1


def test_sensors_send_logs_from_files_and_from_a_followed_folder(deployment):
    (logs := deployment.folder / "logs").mkdir()
    (logs / "conn.log").write_text(as_tsv(scan()))
    scorer = deployment.scorer()
    assert "200 delivered" in deployment.sensor("reader", logs).finish()
    for total in 200, 300:
        follower = deployment.start("sensor", "--follow", logs, "--sensor", "follower")
        follower.await_metric("flows_total", 200 if total == 200 else 100)
        follower.stop()
        scorer.await_metric("records_scored_total", total, sensor="follower")
        (logs / "conn.1.log").write_text(as_tsv(scan(100, start=2)))
    assert scorer.metric("records_scored_total") == 500
    assert not scorer.metric("records_repeated_total") + scorer.metric("records_missing_total")
    assert {event["host"] for event in deployment.events()} == {"reader", "follower"}


def test_learn_takes_a_log_and_keeps_its_scan_out(tmp_path):
    (log := tmp_path / "conn.log").write_text(as_tsv([*map(conn, range(300)), *scan(start=50)]))
    status, printed, _ = wirewren("learn", log, "-o", model := tmp_path / "site.model")
    assert status == 0 and SCANNER in printed and "500 connections" in printed
    shipped, learned = load_model(SHIPPED_MODEL), load_model(model)
    assert not learned.flows.memory.from_site.any()  # no mark contradicts it
    assert learned.flows.features == shipped.flows.features
    alerts = wirewren("detect", "--json", "--model", model, log)[1].splitlines()
    assert ("scan", SCANNER) in subjects(map(json.loads, alerts))


def test_records_of_logs_can_be_scored_with_their_dns_questions(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "conn.log").write_text(as_tsv([dns_conn(0, "D"), *scan()]))
    (logs / "dns.log").write_text(as_tsv([dns(at, "D", "a.example") for at in (0, 1)], "dns"))
    wirewren("extract", logs, "--questions", "-o", records := tmp_path / "records.parquet")
    status, printed, _ = wirewren("score", records)
    assert status == 0 and len(printed.splitlines()) == 1 + 202 and printed.count("probe") > 190


def test_a_model_from_before_flows_leaves_them_to_the_shipped_one(tmp_path, request):
    (log := tmp_path / "conn.log").write_text(as_json(row | {"orig_pkts": None} for row in scan()))
    released = request.config.rootpath / "tests/released/version-1/small.model"
    assert subjects(detected(log, "s", "--model", released)) == {("scan", SCANNER)}
