"""What can be said of the files whose programs the tests do not run."""

import re
from pathlib import Path
from xml.etree import ElementTree

import yaml

from wirewren.daemon.alerts.signatures import Signature
from wirewren.daemon.settings import load_settings

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_every_line_of_the_example_settings_is_valid(tmp_path):
    example = (DEPLOY / "wirewren.toml").read_text()
    (tmp_path / "all.toml").write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", example))
    settings = load_settings(tmp_path / "all.toml")
    assert all([settings.allow, settings.sensors, settings.kafka.uses_tls])


def test_the_wazuh_rules_take_every_signature_and_no_other():
    field = ElementTree.parse(DEPLOY / "wazuh/wirewren_rules.xml").find("rule/field")
    assert field.get("name") == "alert.signature_id"
    assert all(re.search(field.text, str(each.value.signature_id)) for each in Signature)
    assert not re.search(field.text, "2019900")


def test_the_compose_file_mounts_files_that_exist_and_stays_on_loopback():
    services = yaml.safe_load((DEPLOY / "docker/compose.yml").read_text())["services"].values()
    mounts = [mount.split(":")[0] for each in services for mount in each["volumes"]]
    files = [DEPLOY / "docker" / mount for mount in mounts if mount.startswith(".")]
    assert files
    assert all(file.is_file() for file in files)
    assert all(port.startswith("127.0.0.1:") for each in services for port in each.get("ports", ()))
