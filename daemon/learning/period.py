"""The traffic to learn from, which is read several times rather than kept in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wirewren.daemon.detection.admission import admitted
from wirewren.daemon.detection.site import Site
from wirewren.daemon.sensor.sources import open_source
from wirewren.daemon.settings import ProgramSettings
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import Records
from wirewren.models.ensemble.scoring import Verdicts
from wirewren.models.model import Model
from wirewren.models.parallel.workers import Workers


class JudgedStream(NamedTuple):
    """One stream of a sensor: the records that say something new, with their verdicts."""

    number: int  # the same each time that the period is read
    sensor: str
    site: Site
    batches: Iterator[tuple[Records, Verdicts]]


class Period:
    """A source that can be read again, and must be sound throughout."""

    def __init__(self, paths: Sequence[Path], settings: ProgramSettings) -> None:
        self.source, self._settings = open_source(paths, settings), settings
        if self.source.pipes:
            pipe = self.source.pipes[0]
            raise InputError(f"{pipe}: learning reads its input several times; save it to a file")

    def judged(self, model: Model, advance: Callable[[float], None]) -> Iterator[JudgedStream]:
        """Records are judged on all cores, and come back in order."""
        for number, stream in enumerate(self.source.streams(lambda _, done: advance(done))):
            name = stream.sensor or self._settings.sensor
            site = self._settings.site_of(name)
            judged = Workers().map(partial(_judged, model, site), stream.batches)
            yield JudgedStream(number, name, site, (each for each in judged if len(each[0])))
        if self.source.failures:
            raise InputError(self.source.failures[0])


def _judged(model: Model, site: Site, records: Records) -> tuple[Records, Verdicts]:
    records = admitted(records, site)
    return records, model.score(records)
