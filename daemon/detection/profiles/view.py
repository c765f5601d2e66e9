"""What a kind declares of the profiles that it keeps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection.profiles.table import Counting, ProfileTable
from wirewren.feature_extraction.schema import SECOND, Field, Kind, Records

MINUTE, HOUR, DAY = 60, 3600, 86_400
Columns = Mapping[str, Any]  # arrays by name, or one reading's values


class About(IntEnum):
    """Whom an episode is about."""

    attacker = 0
    victim = 1
    pair = 2  # the attacker with one peer
    attackers = 3  # their /24 or /64
    victims = 4  # their /16 or /48


class Topic(NamedTuple):
    """One sort of subject that a view has profiles of."""

    name: str
    about: About = About.attacker
    may_be_a_habit: bool = False  # an inside host's alert is not repeated until the profile changes


class Readings(NamedTuple):
    when: Records
    heads: Records
    counts: Records
    samples: Records  # a recent record of each profile
    sightings: Records  # of the samples

    @property
    def seconds(self) -> NDArray[np.float64]:
        """How long each has been counting."""
        return np.asarray(np.maximum(self.heads["latest"] - self.heads["since"], 0) / SECOND)

    @property
    def history(self) -> NDArray[np.float64]:
        """For how many seconds before that the source had been seen."""
        before = self.heads["since"] // SECOND - self.sightings["source_first"].astype(np.int64)
        return np.asarray(np.maximum(before, 0), np.float64)


@dataclass(frozen=True)
class View:
    """Times are in seconds of traffic time.

    `measure` gives the features by name. It may add the totals `connections`, `packets`,
    `refused_logins`, `attackers`, `victims` and `ports`, and any of these, for each reading:
    `group`, to keep a subject's episodes apart; `signature`; `subnet`, to keep its habits apart;
    `address`, if the sample's is not the
    attacker's; `is_extreme`, which no model may overrule; `is_in_doubt`,
    whatever the score; and `does_harm`.
    """

    name: str
    topics: Sequence[Topic]
    counts: np.dtype[Any]
    count: Callable[[Counting, ProfileTable, Records], None]
    features: Sequence[Field]
    measure: Callable[[Readings], Columns]
    describe: Callable[[Columns], str]  # what was counted, and why that is unusual
    floor: int  # the size from which a profile is judged
    idle: int  # the pause that ends its window
    window: int  # the longest that it counts before it starts again
    pace: int  # the longest that a change waits to be judged
    limit: int = 1 << 15  # profiles of inside subjects; as many again of outside ones
    sure: float = 1.0  # the score, in log odds, below which an attack may well be ordinary work
    signature: int = 0  # for the first of the kind's


def counts_of(numbers: str, words: str = "") -> np.dtype[Any]:
    """Return the type of a view's counts. `words` hold what must be exact, such as a time."""
    fields = [(name, "i8") for name in words.split()] + [(name, "f4") for name in numbers.split()]
    size = -(-np.dtype(fields).itemsize // 8) * 8
    names, formats = zip(*fields, strict=True)
    return np.dtype({"names": names, "formats": formats, "itemsize": size}, align=True)


def amount(name: str, meaning: str) -> Field:
    return Field(name, Kind.COUNT, "f4", meaning)


def share(name: str, meaning: str) -> Field:
    return Field(name, Kind.RATE, "f4", meaning)


def whether(name: str, meaning: str) -> Field:
    return Field(name, Kind.BOOLEAN, "f4", meaning)


def one_of(name: str, categories: Sequence[str], meaning: str) -> Field:
    return Field(name, Kind.CATEGORY, "f4", meaning, tuple(categories))


def ratio(part: Any, whole: Any) -> Any:
    return part / np.maximum(whole, 1)
