"""The few machine operations that Numba has no name for, and checked reads built on them.

Each plain function here says in Python what an operation means. Compiled code gets the
instructions that `jit.instructions` gives for it.
"""

from __future__ import annotations

import contextlib
import mmap
import sys
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.interpreter import unwrapped

Bytes: TypeAlias = NDArray[np.uint8]

# In a kernel, `int` leaves an unsigned field unsigned, and a variable, `min` or `max` that mixes it
# with a signed number silently becomes a float. This widens to signed 64 bits.
# Numba also compiles a step anew for each constant that it is given, but not for `signed(0)`.
signed = cast(Callable[[Any], int], np.int64)

WORD_BITS = 64
CACHE_LINE, CHUNK = 64, 32  # bytes
OUTSIDE_THE_FRAME = "read outside the frame"
_SMALL_PAGES = 1 << 18  # bytes at a table's start, which are all that a short capture touches


def aligned_zeros(
    shape: int | tuple[int, ...], dtype: DTypeLike, busy: bool = False, sparse: bool = False
) -> NDArray[Any]:
    """Map a table straight from the system: it starts on a page, and costs only where it is used.

    `np.zeros` clears the whole of any memory that it gets second hand. A `busy` table, which
    every packet visits, has huge pages from its start. A `sparse` one, of which a quiet sensor
    uses a row here and there, has none.
    """
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    if sys.platform == "linux" and size > _SMALL_PAGES:
        with contextlib.suppress(OSError):  # a kernel may lack huge pages
            advice = mmap.MADV_NOHUGEPAGE if sparse else mmap.MADV_HUGEPAGE
            memory.madvise(advice, 0 if busy or sparse else _SMALL_PAGES)
    return np.ndarray(shape, dtype, memory)


def _word(bits: int) -> int:
    return signed(np.uint64(bits % (1 << WORD_BITS)))


def _big_endian(data: Bytes, at: int, width: int) -> int:
    if not 0 <= at <= len(data) - width:
        raise IndexError(OUTSIDE_THE_FRAME)
    return _word(int.from_bytes(unwrapped(data)[at : at + width].tobytes()))


def be8(data: Bytes, at: int) -> int:
    return _big_endian(data, at, 1)


def be16(data: Bytes, at: int) -> int:
    return _big_endian(data, at, 2)


def be32(data: Bytes, at: int) -> int:
    return _big_endian(data, at, 4)


def be64(data: Bytes, at: int) -> int:
    return _big_endian(data, at, 8)


def _peek(data: Bytes, at: int, width: int, order: Literal["big", "little"]) -> int:
    inside = 0 <= at <= len(data) - width
    return signed(int.from_bytes(unwrapped(data)[at : at + width].tobytes(), order) * inside)


def peek8(data: Bytes, at: int) -> int:
    """Like `be8`, but outside the data it gives 0, which spares a parser most of its checks."""
    return _peek(data, at, 1, "big")


def peek16(data: Bytes, at: int) -> int:
    return _peek(data, at, 2, "big")


def peek32(data: Bytes, at: int) -> int:
    return _peek(data, at, 4, "big")


def peek_le16(data: Bytes, at: int) -> int:
    return _peek(data, at, 2, "little")


def peek_le32(data: Bytes, at: int) -> int:
    return _peek(data, at, 4, "little")


@step(forceinline=True)
def le16(data: Bytes, at: int) -> int:
    value = be16(data, at)
    return (value & 0xFF) << 8 | value >> 8


@step(forceinline=True)
def le32(data: Bytes, at: int) -> int:
    return le16(data, at + 2) << 16 | le16(data, at)


def _compare(relation: np.ufunc, column: NDArray[Any], key: int) -> int:
    numbers = unwrapped(column)[:WORD_BITS]
    holds = relation(numbers, np.asarray(key).astype(numbers.dtype))
    return _word(int.from_bytes(np.packbits(holds, bitorder="little").tobytes(), "little"))


def matches(column: NDArray[Any], key: int) -> int:
    """Return a word whose bits say which of the first 64 numbers equal the key. Unchecked."""
    return _compare(np.equal, column, key)


def reaches(column: NDArray[Any], key: int) -> int:
    """Like `matches`, for the unsigned numbers that are at least the key."""
    return _compare(np.greater_equal, column, key)


def count_ones(word: Any) -> int:
    """Count the set bits of a 64-bit word."""
    return signed((int(word) % (1 << WORD_BITS)).bit_count())


def move_to_front(records: NDArray[Any], index: int) -> None:
    """Put that record first, and those before it one place on. Unchecked."""
    moved = unwrapped(records)[: index + 1]
    moved[:] = np.roll(moved, 1)


def copy_chunk(source: Bytes, start: int, target: Bytes, at: int) -> None:
    """Copy CHUNK bytes. Unchecked, so the last of them may come from beyond `source`."""
    chunk = unwrapped(source)[start : start + CHUNK]
    unwrapped(target)[at : at + len(chunk)] = chunk


def zero(record: Any) -> None:
    """Clear every field."""
    fields = unwrapped(record)
    for name in fields.dtype.names:
        fields[name] = np.zeros((), fields.dtype[name].base)


def folded_product(left: int, right: int) -> int:
    """Combine the two halves of an unsigned 128-bit product with xor."""
    product = int(left) % (1 << WORD_BITS) * (int(right) % (1 << WORD_BITS))
    return _word(product ^ product >> WORD_BITS)


def prefetch(array: NDArray[Any], index: int) -> None:
    """Start loading that element, or that row's first, into the cache. Any index is harmless."""
