"""Counting an episode's distinct hosts or ports in bounded memory.

The first few are listed. Beyond that, each sets one of 65,536 bits, borrowed from a pool. That
is exact for ports and for the hosts of one /16, and a close estimate for any others.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.intrinsics import aligned_zeros, folded_product, signed
from wirewren.feature_extraction.schema import Row

LISTED = 12
_BITS = 1 << 16
_MIXER = 0x2545F4914F6CDD1D  # not secret: counts must come out the same on every run

DISTINCT = np.dtype(
    [
        ("listed", "i8", (LISTED, 2)),
        ("count", "i4"),  # of those listed, then of bits set
        ("bitmap", "i4"),  # its row in the pool, plus one
        ("at_least", "i4"),  # as a profile counted them
        ("scattered", "?"),  # not all in one /16
        ("overflowed", "?"),  # it needed a bitmap, and the pool had none
    ],
    align=True,
)


class Bitmaps(NamedTuple):
    words: NDArray[np.int64]
    taken: NDArray[np.bool_]


class Estimate(NamedTuple):
    number: int
    qualifier: str  # "", "about " or "over "

    def __str__(self) -> str:
        return f"{self.qualifier}{self.number:,}"


def new_bitmaps(count: int) -> Bitmaps:
    return Bitmaps(aligned_zeros((count, _BITS // 64), np.int64), np.zeros(count, np.bool_))


def estimate(distinct: Row, at_most: int) -> Estimate:
    own, counted = _own_estimate(distinct, at_most), int(distinct["at_least"])
    if counted <= own.number:
        return own
    # A profile counts one window, so beyond the bitmap's reach there may be many more.
    return Estimate(counted, "at least " if own.qualifier == "over " else "")


def _own_estimate(distinct: Row, at_most: int) -> Estimate:
    count = int(distinct["count"])
    if distinct["overflowed"]:
        return Estimate(count, "over ")
    if not (distinct["bitmap"] and distinct["scattered"]):
        return Estimate(count, "")
    # Linear counting: n values leave a share exp(-n / bits) of the bits clear.
    number = -_BITS * math.log(max(_BITS - count, 1) / _BITS)
    return Estimate(
        min(int(float(f"{number:.3g}")), at_most), "about " if count < _BITS else "over "
    )


@step(forceinline=True)
def _bit_of(high: int, low: int) -> int:
    mixed = folded_product(folded_product(high, _MIXER) ^ low >> 16, _MIXER) >> 20
    return signed((low ^ mixed) & 0xFFFF)


@step(forceinline=True)
def _set_bit(distinct: Row, pool: Bitmaps, high: int, low: int) -> bool:
    distinct.scattered |= high != distinct.listed[0, 0] or (low ^ distinct.listed[0, 1]) >> 16 != 0
    bit = _bit_of(high, low)
    words = pool.words[distinct.bitmap - 1]
    new: bool = words[bit >> 6] >> (bit & 63) & 1 == 0
    words[bit >> 6] |= 1 << (bit & 63)
    distinct.count += new
    return new


@step()
def _borrow_bitmap(distinct: Row, pool: Bitmaps) -> None:
    for row in range(len(pool.taken)):
        if not pool.taken[row]:
            pool.taken[row], distinct.bitmap, distinct.count = True, row + 1, 0
            for word in range(pool.words.shape[1]):
                pool.words[row, word] = 0
            for at in range(LISTED):
                _set_bit(distinct, pool, distinct.listed[at, 0], distinct.listed[at, 1])
            return
    distinct.overflowed = True


@step(forceinline=True)
def has(distinct: Row, pool: Bitmaps, high: int, low: int) -> bool:
    if distinct.bitmap:
        bit = _bit_of(high, low)
        return bool(pool.words[distinct.bitmap - 1, bit >> 6] >> (bit & 63) & 1)
    for at in range(distinct.count):
        if distinct.listed[at, 1] == low and distinct.listed[at, 0] == high:
            return True
    return False


@step(forceinline=True)
def add(distinct: Row, pool: Bitmaps, high: int, low: int, may_borrow: bool) -> bool:
    """Count a value; return whether it is new."""
    if not distinct.bitmap:
        if has(distinct, pool, high, low):
            return False
        count = signed(distinct.count)
        if count < LISTED:
            distinct.listed[count, 0], distinct.listed[count, 1] = high, low
            distinct.count += 1
            return True
        distinct.overflowed |= not may_borrow
        if not distinct.overflowed:
            _borrow_bitmap(distinct, pool)
    return bool(distinct.overflowed or _set_bit(distinct, pool, high, low))


@step(forceinline=True)
def give_back(distinct: Row, pool: Bitmaps) -> None:
    if distinct.bitmap:
        pool.taken[distinct.bitmap - 1], distinct.bitmap = False, 0
        distinct.count, distinct.overflowed = LISTED, True


@step(forceinline=True)
def clear(distinct: Row, pool: Bitmaps) -> None:
    give_back(distinct, pool)
    distinct.count, distinct.scattered, distinct.overflowed = 0, False, False
