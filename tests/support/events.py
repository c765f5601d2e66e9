"""What holds for every alert's EVE object."""

import json
from pathlib import Path

import jsonschema

from wirewren.daemon.alerts.eve import from_eve

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "eve.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA, format_checker=jsonschema.FormatChecker())


def check_event(alert):
    VALIDATOR.validate(alert.event)
    assert from_eve(json.loads(json.dumps(alert.event)), alert.samples).event == alert.event
