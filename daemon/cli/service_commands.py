"""The commands that keep running, and the one that checks their set-up."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wirewren.daemon.cli.site_options import Config, HomeNetworks, ModelFile, StateDir
from wirewren.daemon.cli.source_options import PatternFiles, conclude
from wirewren.daemon.cli.terminal import remark
from wirewren.daemon.service.formatting import printable
from wirewren.daemon.service.signals import Requests

if TYPE_CHECKING:
    from wirewren.daemon.service.loop import Service
    from wirewren.daemon.settings import ProgramSettings

Interfaces = Annotated[
    list[str] | None,
    typer.Option("--interface", "-i", metavar="IF", help="Capture from it; repeat it for more."),
]
FollowedFolder = Annotated[
    Path | None,
    typer.Option("--follow", metavar="DIR", help="Read the Zeek or EVE logs here as they grow."),
]
Collector = Annotated[
    str | None,
    typer.Option("--netflow", metavar="HOST:PORT", help="Collect NetFlow and IPFIX on this port."),
]
CaptureFilter = Annotated[
    str | None,
    typer.Option("--filter", metavar="BPF", help="Capture only this, in tcpdump's syntax."),
]
Promiscuous = Annotated[
    bool | None, typer.Option(help="Also take frames meant for other hosts.", show_default="yes")
]
ReadPaths = Annotated[
    list[Path] | None,
    typer.Option(
        "--read",
        metavar="CAPTURE-LOG-or-RECORDS",
        help="A file, a folder, an archive or -; repeat it for more.",
    ),
]
Servers = Annotated[
    str | None,
    typer.Option("--kafka", metavar="SERVERS", help="Brokers, as HOST:PORT with commas between."),
]
AlertFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--alerts",
        metavar="FILE",
        help="Append EVE JSON lines here; repeat it for more.",
        show_default="-, standard output",
    ),
]
ArchiveFolder = Annotated[
    Path | None, typer.Option("--archive", metavar="DIR", help="Keep records here, as Parquet.")
]
SensorName = Annotated[
    str | None,
    typer.Option("--sensor", metavar="NAME", help="This sensor's name.", show_default="the host's"),
]
Metrics = Annotated[
    str | None,
    typer.Option(
        "--metrics",
        metavar="HOST:PORT",
        help="Where to serve /metrics, /health and /ready, or off.",
        show_default="127.0.0.1:19941; for a sensor, 19942",
    ),
]


def run(
    interfaces: Interfaces = None,
    follow: FollowedFolder = None,
    netflow: Collector = None,
    alerts: AlertFiles = None,
    archive: ArchiveFolder = None,
    capture_filter: CaptureFilter = None,
    promiscuous: Promiscuous = None,
    model: ModelFile = None,
    sensor: SensorName = None,
    config: Config = None,
    home_networks: HomeNetworks = None,
    patterns: PatternFiles = None,
    state_dir: StateDir = None,
    metrics: Metrics = None,
) -> None:
    """Watch interfaces, logs or NetFlow and write alerts, in one process and without a broker."""
    service = _service("run", **locals())
    if not service.settings.live_inputs:
        raise typer.BadParameter("give --interface, or set interfaces; or --follow or --netflow")
    from wirewren.daemon.cli.compiling_aside import compiling_aside
    from wirewren.daemon.cli.output_check import check_alert_files
    from wirewren.daemon.scorer.run_role import RunRole
    from wirewren.daemon.sensor.sources import open_source

    check_alert_files(service.settings.alerts)
    start = functools.partial(RunRole, source=open_source((), service.settings))
    service.run(compiling_aside("sensor" if service.settings.interfaces else "episodes")(start))


def sensor(
    interfaces: Interfaces = None,
    inputs: ReadPaths = None,
    follow: FollowedFolder = None,
    netflow: Collector = None,
    servers: Servers = None,
    capture_filter: CaptureFilter = None,
    promiscuous: Promiscuous = None,
    sensor: SensorName = None,
    config: Config = None,
    patterns: PatternFiles = None,
    state_dir: StateDir = None,
    metrics: Metrics = None,
) -> None:
    """Send records to Kafka, from interfaces, logs, NetFlow or files."""
    service = _service("sensor", **locals())
    if inputs and (interfaces or capture_filter):
        raise typer.BadParameter("--read goes with neither --interface nor --filter")
    if inputs and (follow or netflow):
        raise typer.BadParameter("--read goes with neither --follow nor --netflow")
    if not inputs and not service.settings.live_inputs:
        raise typer.BadParameter("give --interface or --read, or --follow or --netflow")
    _require_broker(service)
    from wirewren.daemon.sensor.roles import sensor_role
    from wirewren.daemon.sensor.sources import open_source

    source = open_source(inputs or (), service.settings)
    role = service.run(functools.partial(sensor_role, source=source))
    if role.is_complete:
        conclude(source, f"records: {role.outcome}")
    elif inputs:
        remark(f"stopped early: {role.outcome}; files can be resumed by the same command")


def scorer(
    servers: Servers = None,
    alerts: AlertFiles = None,
    archive: ArchiveFolder = None,
    model: ModelFile = None,
    config: Config = None,
    home_networks: HomeNetworks = None,
    state_dir: StateDir = None,
    metrics: Metrics = None,
) -> None:
    """Turn the records in Kafka into alerts. Start more to share the sensors."""
    service = _service("scorer", **locals())
    _require_broker(service)
    from wirewren.daemon.cli.compiling_aside import compiling_aside
    from wirewren.daemon.cli.output_check import check_alert_files
    from wirewren.daemon.scorer.role import ScorerRole

    check_alert_files(service.settings.alerts)
    service.run(compiling_aside("episodes")(ScorerRole))


def check(
    config: Config = None,
    interfaces: Interfaces = None,
    servers: Servers = None,
    alerts: AlertFiles = None,
    archive: ArchiveFolder = None,
    model: ModelFile = None,
    state_dir: StateDir = None,
) -> None:
    """Test the settings, model, folders, interface and broker, and say how to mend each fault."""
    settings = _settings_reader(**locals())()
    from wirewren.daemon.cli.check import Finding, examine

    is_sound = True
    for finding in [Finding("settings", False, str(config or "the defaults")), *examine(settings)]:
        verdict = "FAULT" if finding.is_fault else "ok"
        print(printable(f"{verdict:5} {finding.subject}: {finding.text}"))
        is_sound &= not finding.is_fault
    raise typer.Exit(0 if is_sound else 1)


def _settings_reader(**options: Any) -> Callable[[], ProgramSettings]:
    """Options bear the names of their settings, but for the three that are taken out here."""
    from wirewren.daemon.settings import load_settings

    config, servers = options.pop("config"), options.pop("servers", None)
    options.pop("inputs", None)
    flags = {name: value for name, value in options.items() if value != []}
    return functools.partial(
        load_settings, config, kafka={"servers": servers} if servers else None, **flags
    )


def _service(role: str, **options: Any) -> Service:
    requests = Requests()
    from wirewren.daemon.service.loop import Service
    from wirewren.daemon.service.systemd import log_for_a_service

    log_for_a_service()
    return Service(role, _settings_reader(**options), requests)


def _require_broker(service: Service) -> None:
    if not service.settings.kafka.servers:
        raise typer.BadParameter("give --kafka, or set kafka.servers")
