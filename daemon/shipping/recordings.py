"""Recordings of real traffic: who published each, and what is known to be in it."""

from __future__ import annotations

import csv
import functools
import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wirewren.daemon.detection.site import Network, Site
from wirewren.daemon.sensor.sources import open_source
from wirewren.feature_extraction.record_files.reader import read_records
from wirewren.feature_extraction.schema import RECORD, Records

# Folders that hold one publisher's captures, whatever the manifest calls each file's publisher.
_PUBLISHER_OF_FOLDER = {"ppa": "Chris Sanders", "nfstream": "ntop nDPI", "ndpi": "ntop nDPI"}
_KINDS_OF_CLASS = {"probe": "scan", "dos": "flood", "r2l": "exploit,root", "u2r": "root"}

# Never trained or tuned on, so that they show how detection holds on traffic that is new to it.
# They are every third of each set's publishers or recordings, in the order of their SHA-256.
_SET_ASIDE = {
    "intrusions": "almuout/ chrissanders/ cic-unb/ elcabezzonn/ fox-it/ frankwxu/ lbl-initconf/ "
    "oisf/ sbousseaden/",
    "lab": "beacon-jitter. dirb. ftp-breakin-from-false-alert-host. ftp-spray-hosts. hping3-syn. "
    "nmap-sU. nmap-sV-open-ports. postgres-guess. ssh-guess-port-2222. dns-bulk. "
    "ftp-passive-batch. iperf3-tcp. monitor-12-of-30-down. ssh-keyscan. ssh-loop-one-host. "
    "wrk-close.",
    # The last is the same traffic as `intrusions/fox-it`.
    "flow-logs": "ctu-nmap ctu-simda ctu-zeus-p2p-22d iot23-20-1 otrf-apt29-day1 "
    "iot23-benign-somfy-days m57-2009-11-21 zeek-ipv6-20d foxit-saitama",
}
SET_ASIDE = tuple(f"{part}/{name}" for part, names in _SET_ASIDE.items() for name in names.split())


@dataclass(frozen=True)
class Truth:
    """An attack. For a compromised host, the victims are its controllers."""

    kinds: tuple[str, ...]  # an alert of any of these is right
    attackers: tuple[Network, ...]  # none, if they are forged or not known
    victims: tuple[Network, ...] = ()  # none, for any
    succeeded: bool | None = None  # a login after guessing


@dataclass(frozen=True)
class Recording:
    name: str  # its path in the data folder
    path: Path
    publisher: str
    truth: Truth | None  # None if it holds no attack that was labelled
    is_core: bool = True  # otherwise it leaves little evidence in records
    site: Site = field(default_factory=Site)
    is_clean: bool = True  # without a truth: its inside hosts are presumed to attack nobody
    days: float = 0.0
    job: str = ""  # of our own lab
    rows: slice | None = None  # if it shares a record file with others

    @property
    def is_set_aside(self) -> bool:
        return self.name.startswith(SET_ASIDE)

    def records(self) -> Records:
        if self.rows:
            return _record_file(self.path)[self.rows].copy()
        streams = open_source([self.path]).streams(lambda *_: None)
        batches = [batch for stream in streams for batch in stream.batches]
        return np.concatenate([np.zeros(0, RECORD), *batches], dtype=RECORD)


def public_recordings(data: Path) -> list[Recording]:
    """List the labelled sets of the data folder, going by its `MANIFEST.tsv` and `TRUTH.tsv`s."""
    sets = _captures(data), _intrusions(data), _flow_logs(data), lab_recordings(data / "lab", "lab")
    return [recording for each in sets for recording in each]


def lab_recordings(folder: Path, name: str) -> Iterator[Recording]:
    """The folder holds captures, or the records that were packed from them."""
    for row in rows_of(folder / "TRUTH.tsv"):
        path, job, is_core = row["path"], row.get("job", ""), row["tier"] == "core"
        first = int(row.get("first_row", 0))
        yield Recording(
            f"{name}/{path}", folder / row.get("file", path), name, truth_in(row), is_core, job=job,
            rows=slice(first, first + int(row["rows"])) if "rows" in row else None,
        )  # fmt: skip


def truth_in(row: dict[str, str]) -> Truth | None:
    if not row["kinds"]:
        return None
    ends = (_networks(row.get(column, "")) for column in ("attacker_ips", "victim_ips"))
    succeeded = {"yes": True, "no": False}.get(row.get("login_succeeded", ""))
    succeeded = succeeded if "guessing" in row["kinds"] else None
    return Truth(tuple(row["kinds"].split(",")), next(ends), next(ends), succeeded)


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@functools.lru_cache(1)
def _record_file(path: Path) -> Records:
    return np.concatenate([table.records for table in read_records(path)], dtype=RECORD)


def _captures(data: Path) -> Iterator[Recording]:
    attacks = {f"attacks/{row['file']}": row for row in rows_of(data / "attacks" / "TRUTH.tsv")}
    for entry in rows_of(data / "MANIFEST.tsv"):
        name = entry["path"]
        if name in attacks or (name.startswith("benign/") and not name.endswith(".tsv")):
            publisher = _PUBLISHER_OF_FOLDER.get(name.split("/")[1], entry["original_publisher"])
            truth, is_core = None, True
            if row := attacks.get(name):
                kinds = (
                    "guessing" if "guessing" in row["attack"] else _KINDS_OF_CLASS[row["kdd_class"]]
                )
                truth, is_core = truth_in({**row, "kinds": kinds}), row["tier"] == "core"
            yield Recording(name, data / name, publisher, truth, is_core)


def _intrusions(data: Path) -> Iterator[Recording]:
    for row in rows_of(data / "intrusions" / "TRUTH.tsv"):
        name, folder = f"intrusions/{row['path']}", row["path"].partition("/")[0]
        publisher, days = _PUBLISHER_OF_FOLDER.get(folder, folder), float(row["seconds"]) / 86_400
        is_core = row["tier"] == "core"
        yield Recording(name, data / name, publisher, truth_in(row), is_core, days=days)


def _flow_logs(data: Path) -> Iterator[Recording]:
    for row in rows_of(data / "flow-logs" / "TRUTH.tsv"):
        name, home = f"flow-logs/{row['set']}", _networks(row["home_networks"])
        truth = truth_in({**row, "attacker_ips": row["infected"], "victim_ips": row["controllers"]})
        yield Recording(
            name, data / name, row["set"].partition("-")[0], truth, row["tier"] != "hard",
            Site(home) if home else Site(), bool(row["clean_hosts"]), float(row["days"]),
        )  # fmt: skip


def _networks(text: str) -> tuple[Network, ...]:
    """An ARP spoofer may be known only by its hardware address, which is left out."""
    parts = (part for part in text.split(",") if "." in part or "::" in part or part.count(":") > 5)
    return tuple(ipaddress.ip_network(part, strict=False) for part in parts)
