"""Alerts in Suricata's EVE format, whose own keys leave room only under `alert`."""

from __future__ import annotations

import functools
from typing import Any

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.detection.kinds import SIGNATURES
from wirewren.daemon.detection.kinds.declaration import Technique
from wirewren.feature_extraction.schema import Records

__all__ = ["Alert", "Event", "from_eve", "to_eve"]

Event = dict[str, Any]

_TIME = "%Y-%m-%dT%H:%M:%S.%f+0000"
_PREFIX = "wirewren: "
_ORIGIN = ("host", "in_iface", "pcap_filename")
_KIND_OF_SIGNATURE = {signature.id: kind for signature, kind in SIGNATURES.items()}


def to_eve(alert: Alert) -> Event:
    connection, technique = alert.connection, alert.technique._asdict() if alert.technique else {}
    metadata = {
        "alert_id": alert.id,
        "kind": alert.kind,
        "kdd_class": alert.kdd_class,
        "direction": alert.direction,
        **{f"mitre_{name}": value for name, value in technique.items()},
        "state": "closed" if alert.is_closed else "open",
        "update": str(alert.update),
        "model_version": alert.model_version,
    }
    rules = [rule._asdict() for rule in alert.reasons.rules]
    context = {**vars(alert.totals), **vars(alert.reasons), "rules": rules}
    keys = (*_port_keys(connection.protocol), "community_id")
    ports = connection.src_port, connection.dest_port, connection.community_id
    return {
        "timestamp": alert.time.strftime(_TIME),
        "event_type": "alert",
        "flow_id": int(alert.id, 16),
        **alert.origin,
        "src_ip": connection.attacker,
        "dest_ip": connection.victim,
        "proto": connection.protocol,
        **{key: value for key, value in zip(keys, ports, strict=True) if value is not None},
        "alert": {
            "action": "allowed",
            "gid": 1,
            "signature_id": alert.signature_id,
            "rev": 1,
            "signature": _PREFIX + alert.title,
            "category": alert.category,
            "severity": alert.severity,
            "metadata": {name: [value] for name, value in metadata.items()},
            "context": {name: value for name, value in context.items() if value is not None},
        },
        "flow": {"start": alert.start.strftime(_TIME), "end": alert.end.strftime(_TIME)},
    }


def from_eve(event: Event, samples: Records) -> Alert:
    """Raise ValueError if it is not what `to_eve` makes, or made in an earlier release."""
    try:
        alert, protocol = event["alert"], event["proto"]
        facts = {name: values[0] for name, values in alert["metadata"].items()}
        ends = [event[key] for key in ("src_ip", "dest_ip", "proto")]
        ports = [event.get(key) for key in (*_port_keys(protocol), "community_id")]
        technique = [facts.get(f"mitre_{name}") for name in Technique._fields]
        fields = {
            "kind": _KIND_OF_SIGNATURE.get(alert["signature_id"]),
            **alert,
            **facts,
            **event["flow"],
            "id": facts["alert_id"],
            "is_closed": facts["state"] == "closed",
            "time": event["timestamp"],
            "origin": {key: event[key] for key in _ORIGIN if key in event},
            "title": alert["signature"].removeprefix(_PREFIX),
            "technique": technique if any(technique) else None,
            "connection": [*ends, *ports],
            "totals": alert["context"],
            "reasons": alert["context"],
            "samples": samples,
        }
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"not an alert: {error!r}") from None
    checked: Alert = _validator().validate_python(fields)
    return checked


def _port_keys(protocol: str) -> tuple[str, str]:
    return ("icmp_type", "icmp_code") if "ICMP" in protocol else ("src_port", "dest_port")


@functools.cache
def _validator() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Alert)
