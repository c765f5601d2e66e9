"""A compact memory of things seen, such as a host's use of a service: when, and how often.

A thing is known by a fingerprint, which allows it one of four cells in a cache line. The hash has
no secret, so that the same traffic always leaves the same memory. Chosen collisions cannot slow a
search, and what was seen only once gives way first.
"""

from __future__ import annotations

import numpy as np

from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.intrinsics import (
    aligned_zeros,
    folded_product,
    prefetch,
    signed,
)
from wirewren.feature_extraction.schema import SECOND, Records, Row

DAY = 86_400
MEMORY = 30 * DAY  # seconds after which an unused contact is forgotten
MOST_VISITS = 0xFFFF
_WAYS = 4
_MIXER = 0x2545F4914F6CDD1D

CONTACT = np.dtype(
    [
        ("tag", "u4"),
        ("first", "u4"),  # as `seconds_of` gives it
        ("last", "u4"),  # 0 until the first visit
        ("visits", "u2"),
        ("note", "u2"),  # its owner's
    ]
)


def new_contacts(cells: int) -> Records:
    """`cells` is a power of two."""
    return aligned_zeros(max(cells, _WAYS), CONTACT, sparse=True)


@step(forceinline=True)
def mix(fingerprint: int, word: int) -> int:
    return signed(folded_product(folded_product(fingerprint ^ _MIXER, _MIXER) ^ word, _MIXER))


@step(forceinline=True)
def seconds_of(sensor_time: int) -> int:
    """Never 0, even where a clock starts in 1970."""
    return signed(sensor_time // SECOND + 1) & 0xFFFFFFFF


@step(forceinline=True, boundscheck=False)
def _line_of(cells: Records, fingerprint: int) -> int:
    return (fingerprint >> 32) * _WAYS & len(cells) - 1


@step(forceinline=True, boundscheck=False)
def fetch(cells: Records, fingerprint: int) -> None:
    prefetch(cells, _line_of(cells, fingerprint))


@step(boundscheck=False)
def contact(cells: Records, fingerprint: int, now: int) -> Row:
    """Return a thing's cell, which has no visits if the thing is new.

    It is valid until the next call.
    """
    tag, line = fingerprint & 0xFFFFFFFF, _line_of(cells, fingerprint)
    chosen, least = line, signed(1 << 40)
    for at in range(line, line + _WAYS):
        cell: Row = cells[at]
        if cell.tag == tag and cell.first:
            if now - signed(max(cell.last, cell.first)) < MEMORY:
                return cell
            chosen = at
            break
        worth = signed(cell.last) + DAY * (cell.visits > 1) + (cell.first > 0)
        if worth < least:
            chosen, least = at, worth
    cell = cells[chosen]
    cell.tag, cell.first, cell.last, cell.visits, cell.note = tag, now, 0, 0, 0
    return cell


@step(forceinline=True, boundscheck=False)
def visits_to(cells: Records, fingerprint: int) -> int:
    """Look without taking a cell."""
    line = _line_of(cells, fingerprint)
    for at in range(line, line + _WAYS):
        if cells[at]["tag"] == fingerprint & 0xFFFFFFFF:
            return signed(cells[at]["visits"])
    return signed(0)


@step(forceinline=True)
def visit(cell: Row, now: int) -> int:
    """Return the time of the visit before, or 0."""
    last = signed(cell.last)
    cell.last, cell.visits = now, min(signed(cell.visits) + 1, MOST_VISITS)
    return last
