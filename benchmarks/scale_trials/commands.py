"""Whole commands, by the clock and by their peak memory."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from scale_trials.rows import VariedRows

_WIREWREN = Path(sys.executable).with_name("wirewren")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.megabytes:,.0f} MB"


def measured(*arguments: object) -> Cost:
    """GNU time is small, so the peak is the command's own and not one that it inherited."""
    command = ["/usr/bin/time", "-f", "cost %e %U %S %M", _WIREWREN, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, user, system, peak = map(float, re.findall("cost (.*)", done.stderr)[-1].split())
    return Cost(seconds, user + system, peak / 1024)


def train(rows: VariedRows, sizes: list[int], test: Path, *options: str) -> None:
    with tempfile.TemporaryDirectory(dir=rows.folder) as folder:
        model = Path(folder, "model")
        for millions in sizes:
            cost = measured("train", *rows.files(millions), "-o", model, *options)
            evaluate = [_WIREWREN, "evaluate", test, "--model", model, "--json"]
            figures = json.loads(subprocess.check_output(evaluate))["ensemble"]
            print(
                f"train {' '.join(options)} on {millions} M rows "
                f"({rows.distinct_share(millions):.3%} distinct): {cost}; "
                f"cost on `corrected` {figures['mean_cost']:.4f}"
            )


def judge(rows: VariedRows, sizes: list[int]) -> None:
    for command in ("score", "evaluate"):
        for millions in sizes:
            print(f"{command} on {millions} M rows: {measured(command, *rows.files(millions))}")
