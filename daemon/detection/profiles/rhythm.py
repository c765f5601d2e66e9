"""How regularly something recurs, from a few running numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from wirewren.daemon.detection.profiles.view import Columns, amount, ratio, share
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.schema import Records, Row

# For a view's counts. Intervals are kept as logarithms, so that one long pause upsets little.
RHYTHM_WORDS = "previous_start"
RHYTHM_COUNTS = "intervals log_sum previous_log steady loose"
RHYTHM = (
    amount("interval", "usual interval in milliseconds"),
    share("steady", "intervals within a tenth of the one before"),
    share("loose", "intervals within half or twice the one before"),
)
_STEADY, _LOOSE = math.log(1.1), math.log(2)
_MILLISECOND = 1_000_000


@step(forceinline=True)
def beat(counts: Row, time: int) -> None:
    if counts.previous_start:
        log = math.log(max(time - counts.previous_start, 0) / _MILLISECOND + 1)
        if counts.intervals:
            counts.steady += abs(log - counts.previous_log) < _STEADY
            counts.loose += abs(log - counts.previous_log) < _LOOSE
        counts.intervals += 1
        counts.log_sum += log
        counts.previous_log = log
    counts.previous_start = max(time, 1)


@step(forceinline=True)
def is_alike(one: float, other: float) -> bool:
    return abs(one - other) <= 0.05 * one + 2


def rhythm_of(counts: Records) -> Columns:
    intervals: Any = counts["intervals"].astype(float)
    mean = ratio(counts["log_sum"], intervals)
    return {
        "interval": np.expm1(mean),
        "steady": ratio(counts["steady"], intervals - 1),
        "loose": ratio(counts["loose"], intervals - 1),
    }
