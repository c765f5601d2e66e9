"""One timer for each of a fixed number of owners, as a tournament: the earliest rises to the top.

Owner n is entry `len(timers) // 2 + n`, and each earlier entry is the winner of two later ones.
"""

from __future__ import annotations

import numpy as np

from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.intrinsics import aligned_zeros
from wirewren.feature_extraction.schema import Records, Row

NEVER = (1 << 63) - 1
# `lead` is NEVER less the time, so that untouched memory is a stopped timer.
_TIMER = np.dtype([("lead", "i8"), ("owner", "i8")])


def new_timers(owners: int) -> Records:
    return aligned_zeros(2 * owners, _TIMER, sparse=True)


@step(forceinline=True)
def earliest(timers: Records) -> tuple[int, int]:
    """Return the time and the owner; of equal times, the lowest owner's."""
    return NEVER - timers[1]["lead"], timers[1]["owner"]


@step()
def set_timer(timers: Records, owner: int, due: int) -> None:
    """A time of 0 stops it."""
    at = len(timers) // 2 + owner
    timers[at]["lead"], timers[at]["owner"] = NEVER - (due or NEVER), owner
    while at > 1:
        one: Row = timers[at]
        rival: Row = timers[at ^ 1]
        at //= 2
        winner = one if (one.lead, rival.owner) > (rival.lead, one.owner) else rival
        if timers[at]["lead"] == winner.lead and timers[at]["owner"] == winner.owner:
            return
        timers[at] = winner
