"""Options that describe the site, shared by every command that raises or reads alerts."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Settings and the allow list, as TOML."),
]
HomeNetworks = Annotated[
    list[str] | None,
    typer.Option(
        "--home-network",
        metavar="CIDR",
        help="One of the site's own networks; repeat it for more.",
        show_default="the private ranges",
    ),
]
ModelFile = Annotated[
    Path | None,
    typer.Option("--model", metavar="FILE", help="A model file.", show_default="the shipped one"),
]
StateDir = Annotated[
    Path | None,
    typer.Option(
        "--state-dir",
        metavar="DIR",
        help="Where alerts are kept for `explain` and `mark`.",
        show_default="~/.local/state/wirewren",
    ),
]
