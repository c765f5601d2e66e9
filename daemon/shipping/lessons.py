"""All that the shipped model learns from: public recordings, our lab's, and generated traffic."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

from wirewren.daemon.shipping import exhibits
from wirewren.daemon.shipping.as_logged import SENSORS, as_logged
from wirewren.daemon.shipping.exhibits import Exhibit
from wirewren.daemon.shipping.ordinary_life import with_ordinary_life
from wirewren.daemon.shipping.profile_lessons import ProfileLesson, profile_lessons
from wirewren.daemon.shipping.record_lessons import RecordLesson, record_lessons
from wirewren.daemon.shipping.recordings import Recording
from wirewren.daemon.synthetic import scenarios
from wirewren.daemon.synthetic.dice import Dice
from wirewren.models.ensemble.classifier import Progress

INSTANCES = 27  # of each scenario
_FOR_RECORDS = 9  # of those also teach the ensembles that judge single records
_LOGGED_ONE_IN = 3
# What `as_logged` keeps is enough for these. It has no names, requests or ARP.
_VIEWS_OF_FLOWS = ("scan", "flood", "guessing", "lateral", "beacon")


class Instance(NamedTuple):
    scenario: str
    seed: int


class Lessons(NamedTuple):
    of_records: list[RecordLesson]
    of_profiles: list[ProfileLesson]

    def without(self, publishers: Iterable[str]) -> Lessons:
        left_out = set(publishers)
        return Lessons(
            [each for each in self.of_records if each.publisher not in left_out],
            [each for each in self.of_profiles if each.publisher not in left_out],
        )


def gather_lessons(recordings: Sequence[Recording], seed: int, progress: Progress) -> Lessons:
    seeds = range(seed * INSTANCES, (seed + 1) * INSTANCES)
    sources = [*recordings, *(Instance(name, n) for name in scenarios.SCENARIOS for n in seeds)]
    lessons = Lessons([], [])
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for done, own in enumerate(pool.map(lessons_of, sources, chunksize=16)):
            progress("extracting records and profiles", done / len(sources))
            lessons.of_records.extend(own.of_records)
            lessons.of_profiles.extend(own.of_profiles)
    return lessons


def lessons_of(source: Recording | Instance) -> Lessons:
    if isinstance(source, Recording):
        exhibit = exhibits.of_recording(source, source.records())
        number, teaches_records = zlib.crc32(source.name.encode()), source.is_core
    else:
        exhibit = generated_exhibit(source)
        number, teaches_records = source.seed, source.seed % INSTANCES < _FOR_RECORDS
    lessons = Lessons([], list(profile_lessons(exhibit)))
    forms = [exhibit, *_logged(exhibit, number, teaches_records)]
    for form in forms if teaches_records else ():
        lessons.of_records.extend(record_lessons(form))
    for form in forms[1:] if number // len(SENSORS) % _LOGGED_ONE_IN == 0 else ():
        lessons.of_profiles.extend(e for e in profile_lessons(form) if e.view in _VIEWS_OF_FLOWS)
    return lessons


def generated_exhibit(instance: Instance) -> Exhibit:
    name, seed = instance
    traffic = with_ordinary_life(scenarios.build(name, seed), Dice(f"life {name} {seed}"))
    return exhibits.of_traffic(traffic, name)


def _logged(exhibit: Exhibit, number: int, is_wanted: bool) -> Iterator[Exhibit]:
    """Yield packets' records as one of the other sensors would have logged them."""
    is_wanted |= number // len(SENSORS) % _LOGGED_ONE_IN == 0
    if is_wanted and not exhibit.records["made_from"].any():
        yield exhibit._replace(records=as_logged(exhibit.records, SENSORS[number % len(SENSORS)]))
