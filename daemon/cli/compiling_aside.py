"""Shortens a first run: while it compiles some kernels, a child compiles those that it needs later.

Numba compiles on one thread of a process, and both find each other's work in the cache.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Literal

from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.jit import cache

_PAUSE_SECONDS = 0.05


@contextlib.contextmanager
def compiling_aside(part: Literal["sensor", "scorer", "episodes"]) -> Iterator[None]:
    """The child starts when any kernel is missing from the cache, and ends with the block."""
    children: list[subprocess.Popen[bytes]] = []

    def share(entry: str) -> None:
        if not children and (os.cpu_count() or 1) > 1:
            with contextlib.suppress(InputError, OSError):  # then this process compiles them all
                cache.check_writable()
                children.append(_start(part))
        while cache.is_being_made(entry) and any(child.poll() is None for child in children):
            time.sleep(_PAUSE_SECONDS)

    cache.miss_listeners.append(share)
    try:
        yield
    finally:
        cache.miss_listeners.remove(share)
        for child in children:
            child.terminate()
            child.wait()


def _start(part: str) -> subprocess.Popen[bytes]:
    quiet, command = subprocess.DEVNULL, [sys.executable, "-P", "-m", __name__, part]
    return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)


def _rehearse(part: str) -> None:
    if part == "sensor":
        from wirewren.feature_extraction.live_sensor import rehearse

        rehearse()
    else:
        from wirewren.daemon.scorer import Scorer
        from wirewren.daemon.scorer.policy import Policy
        from wirewren.daemon.settings import ProgramSettings

        policy = Policy(ProgramSettings.model_validate({}))
        Scorer(policy.model_of("")).finish()  # the scorer's largest kernel, which it needs last
        if part == "scorer":
            policy.rehearse()


if __name__ == "__main__":
    _rehearse(sys.argv[1])
