import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from support.broker import free_ports
from support.daemons import fetch, wait_for
from wirewren.daemon.service import metrics_reference
from wirewren.daemon.service.metrics import Metric

ROOT = Path(__file__).parents[3]
DASHBOARD, RULES = ROOT / "deploy/grafana/wirewren.json", ROOT / "deploy/prometheus/rules.yml"
RULE_TESTS = RULES.with_name("rules.test.yml")
NO_LOSS = set(
    "reloads packets packets_skipped interface_outages records_made records_delivered checkpoints "
    "records_scored records_repeated data_connections one_sided_connections verdicts drift_records "
    "allowed_records alerts archive_records archive_records_repeated archive_files "
    "alerts_by_kind readings readings_flagged suspicions_habitual "
    "flows netflow_datagrams netflow_records zeek_flows zeek_late_flows".split()
)


@pytest.fixture
def promtool(require):
    require(shutil.which("promtool"), "Prometheus: run .ci/services")

    def run(*arguments, text=None):
        done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.fixture
def prometheus(tmp_path):
    """Start one on the shipped settings, with other targets; return a way to query it."""
    address, servers = f"127.0.0.1:{free_ports()}", []

    def start(*targets):
        settings = yaml.safe_load(RULES.with_name("prometheus.yml").read_text())
        settings["global"] = {"scrape_interval": "500ms", "evaluation_interval": "1s"}
        settings["rule_files"] = [str(RULES)]
        settings["scrape_configs"][0]["static_configs"] = [{"targets": list(targets)}]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        servers.append(
            subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=tmp_path)
        )
        return query

    def query(expression):
        try:
            status, text = fetch(
                f"http://{address}/api/v1/query?{urlencode({'query': expression})}"
            )
        except OSError:
            return []
        results = json.loads(text)["data"]["result"] if status == 200 else []
        return [float(result["value"][1]) for result in results if result["value"][1] != "NaN"]

    yield start
    for server in servers:
        server.kill()
        server.wait()


def test_prometheus_scrapes_both_roles_and_fills_the_dashboard(
    promtool, prometheus, deployment, sites
):
    with socket.socket(type=socket.SOCK_DGRAM) as unused:
        unused.bind(("127.0.0.1", 0))
        options = ["--interface", "lo", "--filter", f"udp port {unused.getsockname()[1]}"]
        deployment.configure('archive = "archive"')
        scorer, sensor = deployment.scorer(), deployment.start("sensor", *options)
        options = ["--netflow", f"127.0.0.1:{free_ports()}", "--sensor", "collector"]
        collector = deployment.start("sensor", *options, state="collector")
        (logs := deployment.folder / "logs").mkdir()
        follower = deployment.start(
            "sensor", "--follow", logs, "--sensor", "logs", state="follower"
        )
        roles = scorer, sensor, collector, follower
        query = prometheus(*(each.await_ready().address for each in roles))
    wait_for(lambda: query("sum(up)") == [4])
    for _ in range(2):  # the first makes the sensor's series, and the second makes them rise
        deployment.sensor("north", sites["north"].capture).finish()
        wait_for(lambda: query('wirewren_records_scored_total{sensor="north"}'))

    panels = json.loads(DASHBOARD.read_text())["panels"]
    expressions = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    assert len(expressions) > 20
    for expression in expressions:
        filled = expression.replace("$__rate_interval", "1m")
        wait_for(lambda filled=filled: query(filled), expression, seconds=20)
    for name in set(re.findall(r"wirewren[_:][\w:]+", RULES.read_text())):
        wait_for(lambda name=name: query(name), name, seconds=20)
    assert not query('ALERTS{alertstate="firing"}')

    for role, daemon in {"scorer": scorer, "sensor": sensor}.items():
        promtool("check", "metrics", text=daemon.get("/metrics")[1])
        served = {each.name.removeprefix("wirewren_") for each in daemon.series()}
        promised = {each.name for each in Metric if re.search(f"all|{role}", each.value.roles)}
        assert served & Metric.__members__.keys() == promised
    promtool("check", "metrics", text=collector.get("/metrics")[1])
    served = {each.name.removeprefix("wirewren_") for each in collector.series()}
    assert {each.name for each in Metric if "netflow" in each.value.roles} <= served


def test_each_rule_fires_when_it_should_and_only_then(promtool):
    promtool("check", "config", RULES.with_name("prometheus.yml"))
    promtool("test", "rules", RULE_TESTS)
    alerts = re.findall(r"alert: (\w+)", RULES.read_text())
    assert re.findall(r"alertname: (\w+)", RULE_TESTS.read_text()) == alerts


def test_every_counter_of_lost_data_has_a_tested_rule():
    """A new counter needs a rule, or a place in `NO_LOSS`."""
    counters = {each.name.removesuffix("_total") for each in Metric if each.is_counter}
    rules = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
    watching = [each["expr"] for each in rules if "alert" in each and "lost:recent" in each["expr"]]
    watched = set(re.findall(r"wirewren_(\w+?)_total", " ".join(watching)))
    assert counters - NO_LOSS == watched
    tested = re.findall(r"series: 'wirewren_(\w+)_total", RULE_TESTS.read_text())
    assert watched <= set(tested)


def test_the_dashboard_and_the_reference_page_are_current():
    built = subprocess.check_output([sys.executable, DASHBOARD.with_name("build.py")], text=True)
    assert DASHBOARD.read_text() == built
    assert metrics_reference.table() in (ROOT / "docs/metrics.md").read_text()
