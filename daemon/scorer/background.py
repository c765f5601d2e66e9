"""Work that the scoring thread hands to another, so as not to wait for it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def in_the_background(name: str, work: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's, this thread lets the process end while a disk hangs."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future
