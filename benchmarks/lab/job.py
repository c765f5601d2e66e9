"""What a job is: a shell command for the client's host, and what is known about its outcome."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from lab.sandbox import LabError
from lab.site import Site

SECONDS = 40  # what a job aims to last at most
LIMIT_SECONDS = 65  # when it is stopped


@dataclass(frozen=True)
class Plan:
    command: str
    victims: list[str]  # addresses or networks
    evidence: str  # a pattern in the command's output that shows that it did its work
    login_succeeded: Callable[[str], bool] | None = None  # from the output
    attackers: str = ""  # if not the client's own address
    is_bulky: bool = False  # too much to capture whole

    def outcome(self, output: str) -> str:
        if not re.search(self.evidence, output, re.MULTILINE):
            raise LabError(f"the output lacks {self.evidence!r}")
        if self.login_succeeded is None:
            return ""
        return "yes" if self.login_succeeded(output) else "no"


@dataclass(frozen=True)
class Job:
    name: str
    kinds: str  # of alert, with commas; empty for ordinary work
    prepare: Callable[[Site], Plan]  # starts the servers
    may_be_outside: bool = False  # the client
    may_use_ipv6: bool = False


def repeat(site: Site, command: str, low: int, high: int, jitter: float | None = None) -> str:
    """A loop of `low` to `high` turns, counted in $i, at a pace that fits the time."""
    turns = site.count(low, high)
    return loop(site, f"i in $(seq {turns})", command, site.between(4, SECONDS) / turns, jitter)


def loop(site: Site, head: str, command: str, pause: float, jitter: float | None = None) -> str:
    """`jitter` is the share by which a pause may be longer or shorter."""
    if jitter is None:
        jitter = site.pick(0, site.between(0.05, 0.9))
    least, spread = round(1000 * pause * (1 - jitter)), round(2000 * pause * jitter)
    sleep = f"$(({least} + RANDOM % {spread}))" if spread else least
    return f"for {head}; do {command}; sleep {sleep}e-3; done"
