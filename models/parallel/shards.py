"""A data set in parts that are loaded only where they are worked on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from wirewren.models.parallel.workers import Result, Workers

Shard = TypeVar("Shard")


@dataclass(frozen=True)
class Shards(Generic[Shard]):
    """Functions given to it may be sent to other machines, with everything that they refer to."""

    workers: Workers
    handles: Sequence[Any]
    load: Callable[[Any], Shard]

    @classmethod
    def one(cls, shard: Shard) -> Shards[Shard]:
        return cls(Workers(threads=1), [shard], lambda held: held)

    def changed(self, change: Callable[[Shard], Result]) -> Shards[Result]:
        """Nothing runs yet: the change is made each time that a shard is loaded."""
        load = self.load
        return Shards(self.workers, self.handles, lambda handle: change(load(handle)))

    def map(self, work: Callable[[Shard], Result]) -> list[Result]:
        return list(self.workers.map(self.changed(work).load, self.handles))

    def reduce(
        self, work: Callable[[Shard], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return self.workers.reduce(self.changed(work).load, self.handles, combine)
