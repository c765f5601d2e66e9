"""TRUTH.tsv: a row for each recording."""

from __future__ import annotations

import csv
from pathlib import Path

from lab.case import Case, Observed
from lab.sandbox import Sandbox

Row = dict[str, str]


def row_of(case: Case, observed: Observed, sandbox: Sandbox) -> Row:
    """`users` and `passwords` have an entry for each login, in order."""
    logins = observed.logins
    row = {
        "path": case.path,
        "protocol": case.protocol,
        "server": case.server,
        "client": case.client,
        "variant": observed.variant or case.variant,
        "refused": sum(not login.is_accepted for login in logins),
        "accepted": sum(login.is_accepted for login in logins),
        "accounts": len({login.user for login in logins} - {""}),
        "secrets": len({login.password for login in logins} - {""}),
        "passwords": ",".join(login.password for login in logins),
        "users": ",".join(login.user for login in logins),
        "name": observed.name,
        "scenario": case.scenario,
        "tls": case.tls,
        "port": sandbox.port,
        "offloads": "on" if sandbox.has_offloads else "off",
    }
    return {column: str(value) for column, value in row.items()}


def read_truth(folder: Path) -> list[Row]:
    if not (folder / "TRUTH.tsv").exists():
        return []
    with (folder / "TRUTH.tsv").open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def add_truth(folder: Path, row: Row) -> None:
    """Add or replace a row. The file is whole at every moment, so it can be read meanwhile."""
    write_truth(folder, [*read_truth(folder), row])


def write_truth(folder: Path, truth: list[Row]) -> None:
    rows = {row["path"]: row for row in truth}
    draft = folder / "TRUTH.tsv.part"
    with draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(truth[-1]), delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows[path] for path in sorted(rows))
    draft.replace(folder / "TRUTH.tsv")
