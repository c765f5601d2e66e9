"""`wirewren learn`: a site's own traffic to a model for that site."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from wirewren.daemon.cli.model_commands import ModelOption
from wirewren.daemon.cli.output_check import FileType, check_output
from wirewren.daemon.cli.site_options import Config, HomeNetworks, StateDir
from wirewren.daemon.cli.terminal import progress, remark
from wirewren.daemon.shipped import SHIPPED_MODEL


def learn(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="CAPTURE-LOG-or-RECORDS...",
            help="The site's traffic, unlabelled: captures, flow logs, records or an archive.",
        ),
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The model file to write.")],
    model: ModelOption = SHIPPED_MODEL,
    alerts_per_day: Annotated[
        float, typer.Option(min=0, help="The budget for alerts that are not clear attacks.")
    ] = 10,
    normal: Annotated[
        list[str] | None,
        typer.Option("--normal", metavar="ID", help="Confirm a listed episode as normal."),
    ] = None,
    all_normal: Annotated[
        bool,
        typer.Option(
            "--all-normal", help="Confirm all episodes but break-ins and those marked true."
        ),
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    config: Config = None,
    home_networks: HomeNetworks = None,
    state_dir: StateDir = None,
) -> None:
    """Adapt a model to a site. What looks like an attack is listed, and left out."""
    from wirewren.daemon.alerts.store import AlertStore
    from wirewren.daemon.learning.adaptation import Request, adapt
    from wirewren.daemon.learning.period import Period
    from wirewren.daemon.learning.report import print_report
    from wirewren.daemon.settings import load_settings
    from wirewren.models.model_file import load_model, save_model

    settings = load_settings(config, home_networks=home_networks, state_dir=state_dir)
    store, period = AlertStore(settings.state_dir), Period(inputs, settings)
    # A site's model may be learned from again, in place.
    check_output(output, FileType.model, [*period.source.paths, config, *settings.patterns])
    ids = {alert_id.strip().lower() for alert_id in normal or ()}
    request = Request(alerts_per_day, store.marked(), ids, all_normal, seed)
    with progress() as advance:
        result = adapt(load_model(model), period, request, advance)
    store.save(result.suspects + result.gained)  # first, so a failure leaves the earlier model
    save_model(result.model, output)
    for warning in period.source.warnings:
        remark(f"wirewren: {warning}")
    print_report(result, period.source.connections)
    remark(f"wrote model {result.model.version} to {output}")
