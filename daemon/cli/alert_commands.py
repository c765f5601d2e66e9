"""The commands that raise alerts from files, and those that follow an alert up."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wirewren.daemon.cli.output_check import FileType, check_output
from wirewren.daemon.cli.site_options import Config, HomeNetworks, ModelFile, StateDir
from wirewren.daemon.cli.source_options import (
    InputPaths,
    PatternFiles,
    Separate,
    conclude,
    keeps_earlier_output,
)
from wirewren.daemon.cli.terminal import progress, remark
from wirewren.feature_extraction.errors import InputError

if TYPE_CHECKING:
    from wirewren.daemon.alerts.alert import Alert
    from wirewren.daemon.alerts.store import AlertStore
    from wirewren.daemon.detection.episodes.correlator import Correlator

MAX_SHOWN = 10_000  # episodes in a table or page; `--json` has no limit
_SAVE_EVERY = 500
_FEWEST_HOMELESS = 10  # conversations, to be worth a note

AsJson = Annotated[bool, typer.Option("--json", help="Print EVE JSON lines, updates included.")]
Html = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", help="Also write a self-contained page.")
]
AlertId = Annotated[str, typer.Argument(metavar="ID", help="An alert's id.")]


class Mark(StrEnum):
    true = "true"
    false = "false"


def detect(
    inputs: InputPaths,
    as_json: AsJson = False,
    html: Html = None,
    separate: Separate = False,
    model: ModelFile = None,
    config: Config = None,
    home_networks: HomeNetworks = None,
    state_dir: StateDir = None,
    patterns: PatternFiles = None,
) -> None:
    """Find the attacks in captures, flow logs or records, and say why each was flagged."""
    from collections import Counter
    from functools import cache

    from wirewren.daemon.alerts.store import AlertStore
    from wirewren.daemon.cli.compiling_aside import compiling_aside
    from wirewren.daemon.scorer import Scorer
    from wirewren.daemon.scorer.policy import load_detection_model
    from wirewren.daemon.sensor.sources import open_source
    from wirewren.daemon.service.formatting import counted
    from wirewren.daemon.settings import load_settings

    settings = load_settings(
        config, home_networks=home_networks, state_dir=state_dir, model=model, patterns=patterns
    )
    load = cache(load_detection_model)
    loaded = load(settings.model)
    wanted = {name for each in ("sensor", "flows") for name in loaded.judges[each].features.names}
    wanted.add("record_type")  # each DNS question
    source = open_source(inputs, settings, separate=separate, wanted=wanted)
    if html:
        check_output(
            html, FileType.page, [*source.paths, settings.model, config, *settings.patterns]
        )
    output = _Output(AlertStore(settings.state_dir), as_json)
    allowed: Counter[tuple[str | None, int]] = Counter()
    tally: Counter[str] = Counter()
    with compiling_aside("scorer"), progress() as advance:
        for stream in source.streams(advance):
            sensor = stream.sensor or settings.sensor
            named = {"pcap_filename": stream.file} if stream.file else {}
            judging = load(settings.model_of(stream.sensor)) if stream.sensor else loaded
            scorer = Scorer(judging, settings.site_of(sensor), {"host": sensor, **named})
            for records in stream.batches:
                output.add(scorer.feed(records))
            output.add(scorer.finish())
            allowed.update({(stream.sensor, at): hits for at, hits in scorer.allowed.items()})
            tally.update(_tally_of(scorer.correlator))
    output.finish()

    totals = counted(source.connections, "record"), counted(output.episodes, "alert")
    if html and not keeps_earlier_output(source, html):
        from wirewren.daemon.alerts.page import write_alerts_page

        names = [path.name for path in inputs]
        write_alerts_page(html, output.closed, names, source.summary(*totals), loaded.version)
    for (name, number), hits in allowed.items():
        where = f" at {name}" if name else ""
        remark(f"allow entry {number + 1}{where}: {counted(hits, 'hit')}")
    _note_limits(tally)
    conclude(source, *totals)


def _tally_of(correlator: Correlator) -> dict[str, int]:
    seen = correlator.profiler.habits.state
    return {
        "episodes": correlator.evicted,
        "profiles": correlator.profiler.evicted,
        **{name: int(seen[name]) for name in ("conversations", "homeless")},
    }


def _note_limits(tally: Mapping[str, int]) -> None:
    for name in "episodes", "profiles":
        if tally[name]:
            remark(f"note: {tally[name]:,} {name} ended early because their table was full")
    homeless, conversations = tally["homeless"], tally["conversations"]
    if homeless >= _FEWEST_HOMELESS and 2 * homeless > conversations:
        remark(
            f"note: {homeless / conversations:.0%} of the conversations had neither end at home, "
            "so directions and severities may be wrong; name your networks with --home-network"
        )


class _Output:
    """Where `detect` sends alerts: at once as JSON or at the end as a table, and to the store."""

    def __init__(self, store: AlertStore, as_json: bool) -> None:
        self.closed: list[Alert] = []
        self.episodes = 0
        self._store: AlertStore | None = store
        self._as_json = as_json
        self._unsaved: list[Alert] = []

    def add(self, alerts: Sequence[Alert]) -> None:
        """An id is stored before it is printed, so that `explain` knows it at once."""
        self._unsaved += alerts
        if self._as_json or len(self._unsaved) >= _SAVE_EVERY:
            self._save()
        for alert in alerts:
            if self._as_json:
                print(json.dumps(alert.event), flush=True)
            self.episodes += alert.is_closed
            if alert.is_closed and len(self.closed) < MAX_SHOWN:
                self.closed.append(alert)

    def finish(self) -> None:
        self._save()
        if self.closed and not self._as_json:
            from wirewren.daemon.alerts.display import print_table

            print_table(self.closed)
            sys.stdout.flush()
        if self.episodes > len(self.closed):
            remark(f"note: tables and pages stop at {MAX_SHOWN:,} alerts; --json gives all")

    def _save(self) -> None:
        try:
            if self._store:
                self._store.save(self._unsaved)
        except (InputError, OSError) as error:
            remark(f"wirewren: these alerts are not kept for `explain`: {error}")
            self._store = None
        self._unsaved.clear()


def demo(as_json: AsJson = False, html: Html = None) -> None:
    """Run `detect` on a small office's traffic, made up on the spot. Nothing is sent."""
    from wirewren.daemon.synthetic.demo import demo_traffic

    if html:
        check_output(html, FileType.page, [])
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, "demo.pcap")
        demo_traffic().write_pcap(capture)
        detect([capture], as_json, html)


def explain(alert_id: AlertId, config: Config = None, state_dir: StateDir = None) -> None:
    """Show an alert's rules, its sample records and a capture filter for it."""
    from wirewren.daemon.alerts.display import print_explanation

    for number, stored in enumerate(_store(config, state_dir).find(alert_id)):
        print(end="\n" if number else "")
        print_explanation(stored)


def mark(
    alert_id: AlertId,
    verdict: Annotated[Mark, typer.Argument(case_sensitive=False, help="Was it really an attack?")],
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Say whether an alert was right. The next `learn` takes it into account."""
    for stored in _store(config, state_dir).mark(alert_id, verdict == Mark.true):
        remark(f"marked {verdict}: {stored.alert.totals.summary}")


def _store(config: Path | None, state_dir: Path | None) -> AlertStore:
    from wirewren.daemon.alerts.store import AlertStore
    from wirewren.daemon.settings import load_settings

    return AlertStore(load_settings(config, state_dir=state_dir).state_dir)
