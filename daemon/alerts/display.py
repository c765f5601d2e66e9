"""Alerts for people at a terminal."""

from __future__ import annotations

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from wirewren.daemon.alerts.alert import SEVERITIES, Alert
from wirewren.daemon.alerts.capture_filter import capture_filter
from wirewren.daemon.alerts.store import Stored
from wirewren.daemon.alerts.text import mac_text
from wirewren.daemon.service.formatting import printable
from wirewren.feature_extraction.record_files.community_id import community_ids
from wirewren.feature_extraction.schema import FIELDS, Protocol, Row, address_text, name_text

_STYLES = {1: "bold red", 2: "yellow", 3: "cyan"}
_PIPE_WIDTH = 120


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


def period(alert: Alert) -> str:
    """Spell an episode's start and end in UTC, naming the day only once if that is enough."""
    start, end = (f"{moment:%Y-%m-%d %H:%M:%S}" for moment in (alert.start, alert.end))
    if start == end:
        return start
    return f"{start} to {end[11:] if start[:10] == end[:10] else end}"


def agreement(alert: Alert) -> str:
    shares = alert.reasons.detectors or {}
    if not any(shares.values()):
        return "by its distance from normal" if alert.kind == "unusual" else "no detector needed"
    enough = min(max(shares.values()), 0.5)
    return ", ".join(name for name, share in shares.items() if share >= enough)


def print_table(alerts: Sequence[Alert]) -> None:
    """Print one row an episode, in the order in which they began."""
    table = Table(box=box.HORIZONTALS, show_lines=True, show_edge=False, pad_edge=False)
    table.add_column("When (UTC)", min_width=12, max_width=12)
    table.add_column("Alert", no_wrap=True)
    table.add_column("What happened, and why it was flagged", overflow="fold")
    for alert in sorted(alerts, key=lambda a: (a.origin.get("pcap_filename", ""), a.start)):
        what = Text.assemble(
            (alert.totals.summary, "bold"),
            f"\nWhy: {printable(alert.reasons.reason)}",
            (f" ({agreement(alert)})", "dim"),
        )
        if capture := alert.origin.get("pcap_filename"):
            what.append(f"\nIn {printable(capture)}", "dim")
        grade = Text.assemble(
            (f"{alert.kind}, {SEVERITIES[alert.severity]}", _STYLES[alert.severity]),
            f"\n{alert.direction}\n",
            (alert.id, "dim"),
        )
        table.add_row(period(alert).replace(" to ", " to\N{NO-BREAK SPACE}"), grade, what)
    _console().print(table)


def print_explanation(stored: Stored) -> None:
    """Print all that is kept of one alert."""
    alert, samples = stored.alert, stored.alert.samples
    mark = {None: "not marked", True: "marked true", False: "marked false"}[stored.is_attack]
    grade = f"{SEVERITIES[alert.severity]} severity, {alert.direction}"
    lines = [
        ("Alert", f"{alert.id} ({'closed' if alert.is_closed else 'open'}, {mark})"),
        ("What", alert.totals.summary),
        ("Why", alert.reasons.reason),
        *(("Related", f"{key} ({kind})") for kind, key in (alert.totals.related or {}).items()),
        ("When", f"{period(alert)} UTC"),
        ("Seen by", " ".join(alert.origin.values())),
        ("Kind", f"{alert.kind} ({alert.kdd_class}), {grade}; {agreement(alert)}"),
        ("ATT&CK", " ".join(alert.technique[:2]) if alert.technique else ""),
        ("Model", alert.model_version),
        *((f"Rule {rule.name}", rule.text) for rule in alert.reasons.rules),
        *(("Unusual", text) for text in alert.reasons.unusual),
        ("Filter", capture_filter(alert.event)),
    ]
    for record, community_id in zip(samples, community_ids(samples), strict=True):
        lines.append(("Sample", _sample_text(record, community_id)))
    for label, text in lines:
        if text.strip():
            print(f"{label:<10}{printable(text)}")


def _sample_text(record: Row, community_id: str) -> str:
    ends = []
    for address, port in (("src_ip", "src_port"), ("dest_ip", "dest_port")):
        has_port = record["protocol_type"] < Protocol.icmp
        ends.append(address_text(record[address]) + (f" port {record[port]}" if has_port else ""))
    if record["protocol_type"] == Protocol.arp:
        return f"{' > '.join(ends)} arp from {mac_text(record['src_mac'])}"
    sizes = f"{record['src_bytes']:,}/{record['dst_bytes']:,} bytes"
    if record["protocol_type"] == Protocol.other:
        return f"{' > '.join(ends)} IP protocol {record['ip_proto']} {sizes}"
    names = (FIELDS[name].categories[record[name]] for name in ("protocol_type", "service", "flag"))
    parts = " > ".join(ends), *names, sizes, name_text(record["name"]), community_id
    return " ".join(filter(None, parts))
