from pathlib import Path

import pytest

from wirewren.daemon.settings import load_settings, reference
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.feature_extraction.errors import InputError

ROOT = Path(__file__).parents[3]


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **flags):
        (tmp_path / "w.toml").write_text(text, encoding=encoding)
        return load_settings(tmp_path / "w.toml", **flags)

    return load


def test_flags_override_variables_which_override_the_file(load, monkeypatch):
    monkeypatch.setenv("WIREWREN_SENSOR", "variable")
    monkeypatch.setenv("WIREWREN_KAFKA__GROUP", "variable")
    monkeypatch.setenv("WIREWREN_KAFKA__SERVERS", "a, b:1")
    text = 'sensor = "file"\n[kafka]\ngroup = "file"\npartitions = 2'
    settings = load(text, sensor=None)
    assert (settings.sensor, settings.kafka.group) == ("variable", "variable")
    assert (settings.kafka.servers, settings.kafka.partitions) == (["a:9092", "b:1"], 2)
    settings = load(text, sensor="flag", kafka={"servers": "[::1]:5"})
    assert (settings.sensor, settings.kafka.servers) == ("flag", ["[::1]:5"])
    assert (settings.kafka.group, settings.kafka.partitions) == ("variable", 2)


def test_paths_start_from_the_files_folder(load, tmp_path):
    settings = load('alerts = ["a.json", "-"]\n[sensors.x]\nmodel = "m"\n[kafka]\nca_file = "/ca"')
    assert settings.alerts == [tmp_path / "a.json", Path("-")]
    assert (settings.model_of("x"), settings.model_of("y")) == (tmp_path / "m", SHIPPED_MODEL)
    assert settings.kafka.ca_file == Path("/ca")


def test_a_sensors_allow_list_adds_to_the_common_one(load):
    settings = load("[[allow]]\nport = 1\n[[sensors.x.allow]]\nport = 2")
    ports = {name: [entry.port for entry in settings.site_of(name).allowances] for name in "xy"}
    assert ports == {"x": [1, 2], "y": [1]}


def test_a_file_from_notepad_is_read(load):
    assert load('sensor = "büro"\r\ninterfaces = "eth0"\r\n', "utf-8-sig").interfaces == ["eth0"]


def test_keywords_take_any_case_and_lists_take_spaces(load):
    top = 'interfaces = "eth0, eth1"\nmetrics = "Off"\n[[allow]]\nclass = "DoS"'
    settings = load(f'{top}\n[kafka]\nformat = "JSON"\nmechanism = "plain"')
    assert (settings.interfaces, settings.metrics) == (["eth0", "eth1"], "off")
    assert settings.allow[0].traffic_class == "dos"
    assert (settings.kafka.format, settings.kafka.mechanism) == ("json", "PLAIN")


def test_a_login_brings_tls_unless_that_is_refused(load):
    assert load('[kafka]\nusername = "u"').kafka.uses_tls
    assert not load('[kafka]\nusername = "u"\ntls = false').kafka.uses_tls


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('interface = "eth0"', "interface: no such setting; did you mean interfaces?"),
        ('servers = "a:1"', "did you mean kafka.servers?"),
        ('[kafka]\npassword = "hunter2"', "did you mean password_file?"),
        ('[kafka]\nmodel = "m"', "belongs at the top"),
        ('[[sensors.x.allow]]\nnetwrk = "::1"', "sensors x allow entry 1 netwrk: no such setting"),
        ('[sensors.model]\nmodl = "m"', "did you mean model?"),
        ('kafka = "a:1"', "kafka: this is a table"),
        ('[kafka]\nservers = "u:hunter2@a:1"', "give HOST:PORT"),
        ('metrics = "9000"', "give HOST:PORT"),
        ('sensor = "a\\nb"', "printable"),
        ('[kafka]\nalerts_topic = "wirewren-records"', "different names"),
        ("[limits]\nconnections = 1", "limits connections"),
        ("[[allow]]", "it would allow everything"),
        ("sensor = hunter2", "line 1"),
        ('\nsensor =\u00a0"a"', "line 2, column 9): there is a no-break space"),
        ("sensor = \u201ca\u201d", "left double quotation mark"),
        ('[kafka]\nusername = ""', "kafka username"),  # it would turn TLS off unseen
    ],
)
def test_a_mistake_is_named_without_its_value(load, text, complaint):
    with pytest.raises(InputError, match=r"w\.toml: ") as raised:
        load(text)
    assert complaint in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_mistake_in_a_variable_is_blamed_on_it(load, monkeypatch):
    monkeypatch.setenv("WIREWREN_KAFKA__PARTITIONS", "many")
    with pytest.raises(InputError, match=r"^WIREWREN_KAFKA__PARTITIONS: "):
        load("")
    with pytest.raises(InputError, match=r"^command line: "):
        load("", kafka={"servers": "a:b", "partitions": 1})


def test_the_reference_page_is_current():
    assert (ROOT / "docs/settings.md").read_text() == reference.page()
