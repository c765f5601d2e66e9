"""Running tasks on this machine."""

from __future__ import annotations

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from wirewren.models.parallel.shelf import Shelf

Task = TypeVar("Task")
Result = TypeVar("Result")

_IN_MEMORY = Shelf()


def core_count() -> int:
    """The cores that this process may use, which `taskset` can limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Threads, by default one a core. Kernels, NumPy and Arrow all work without Python's lock."""

    least_shards = 1  # more would make a model depend on the number of cores

    def __init__(self, shelf: Shelf = _IN_MEMORY, threads: int | None = None) -> None:
        self.shelf = shelf
        self._threads = threads or core_count()

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Yield the results in order. Only a few tasks run ahead, which bounds the memory."""
        if self._threads == 1:
            return map(work, tasks)
        return self._map_ahead(work, iter(tasks))

    def reduce(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        combine: Callable[[Result, Result], Result],
    ) -> Result:
        return functools.reduce(combine, self.map(work, tasks))

    def _map_ahead(self, work: Callable[[Task], Result], tasks: Iterator[Task]) -> Iterator[Result]:
        running: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(self._threads)
        try:
            for future in _submitted(pool, work, tasks):
                running.append(future)
                while running and (len(running) > 2 * self._threads or running[0].done()):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _submitted(
    pool: ThreadPoolExecutor, work: Callable[[Task], Result], tasks: Iterator[Task]
) -> Iterator[Future[Result]]:
    """A failure to produce a task takes its turn, so that the first fault is the one reported."""
    try:
        for task in tasks:
            yield pool.submit(work, task)
    except Exception as error:
        failed: Future[Result] = Future()
        failed.set_exception(error)
        yield failed
