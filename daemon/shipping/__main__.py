"""The command that rebuilds the shipped model."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from wirewren.daemon.cli.terminal import progress, remark
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.shipping.recipe import build_shipped_model
from wirewren.models.model_file import save_model


def rebuild(
    data: Annotated[Path, typer.Argument(exists=True, help="The folder of public data sets.")],
    output: Annotated[Path, typer.Option("-o", "--output")] = SHIPPED_MODEL,
    lab: Annotated[Path, typer.Option(exists=True, help="Our lab's records.")] = Path(
        "benchmarks/lab/records"
    ),
    seed: int = 0,
) -> None:
    """Rebuild the shipped model."""
    with progress() as advance:
        model = build_shipped_model(data, lab, seed, advance)
    output = output.resolve()  # an editable install holds a link to the checkout's file
    save_model(model, output)
    remark(f"wrote model {model.version} to {output}, {output.stat().st_size:,} bytes")


if __name__ == "__main__":
    typer.run(rebuild)
