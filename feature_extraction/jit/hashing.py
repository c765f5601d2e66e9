"""A keyed hash, and the index that finds a table's entry by its key.

A table is an array of entries, each with a `key` of 64-bit words. Its index is an open-addressed
array whose cells hold `hash << 32 | (slot + 1)`, or 0. Nothing ever walks an index, so the
secret changes where entries are filed but never a result.
"""

from __future__ import annotations

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.intrinsics import (
    aligned_zeros,
    folded_product,
    prefetch,
    signed,
)

Words: TypeAlias = NDArray[np.int64]
Entries: TypeAlias = NDArray[np.void]

NONE = -1  # no slot
_SLOT_MASK = 0xFFFFFFFF


def new_secret() -> Words:
    """Draw the hash's key. Without it, nobody can choose addresses that collide."""
    return np.frombuffer(bytearray(os.urandom(64)), np.int64)


def new_index(capacity: int, sparse: bool = False) -> Words:
    """Make an index that is at most half full, so that probes stay short."""
    return aligned_zeros(1 << (2 * capacity - 1).bit_length(), np.int64, sparse=sparse)


@step(forceinline=True, boundscheck=False)
def keyed_hash(key: Words, secret: Words) -> int:
    """Hash up to six words to 31 bits."""
    mixed = secret[6]
    for at in range(0, len(key), 2):
        partner = key[at + 1] if at + 1 < len(key) else 0
        mixed ^= folded_product(key[at] ^ secret[at], partner ^ secret[at + 1])
    hashed: int = folded_product(mixed, secret[7] | 1) >> 16 & 0x7FFFFFFF
    return hashed


@step(forceinline=True, boundscheck=False)
def copy_words(source: NDArray[Any], target: NDArray[Any]) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@step(forceinline=True, boundscheck=False)
def find(index: Words, entries: Entries, key: Words, hashed: int) -> int:
    """Return the slot of the entry with this key, or NONE."""
    mask = len(index) - 1
    cell = hashed & mask
    while index[cell] != 0:
        if index[cell] >> 32 == hashed:
            slot: int = (index[cell] & _SLOT_MASK) - 1
            difference = 0
            for at in range(len(key)):
                difference |= entries[slot]["key"][at] ^ key[at]
            if difference == 0:
                return slot
        cell = (cell + 1) & mask
    return NONE


@step(forceinline=True, boundscheck=False)
def fetch_cell(index: Words, hashed: int) -> None:
    prefetch(index, hashed & len(index) - 1)


@step(forceinline=True, boundscheck=False)
def likely_slot(index: Words, hashed: int) -> int:
    """Go by the hash alone, which touches no entry. That is enough to fetch one early."""
    mask = len(index) - 1
    cell = hashed & mask
    while index[cell] != 0 and index[cell] >> 32 != hashed:
        cell = (cell + 1) & mask
    return signed((index[cell] & _SLOT_MASK) - 1)


@step(forceinline=True, boundscheck=False)
def insert(index: Words, hashed: int, slot: int) -> None:
    mask = len(index) - 1
    cell = hashed & mask
    while index[cell] != 0:
        cell = (cell + 1) & mask
    index[cell] = hashed << 32 | (slot + 1)


@step()
def file_entry(index: Words, entries: Entries, slot: int, secret: Words) -> None:
    """Insert an entry by its key, and note the hash in its `hash` for its removal."""
    hashed = keyed_hash(entries[slot]["key"], secret)
    entries[slot]["hash"] = hashed
    insert(index, hashed, slot)


@step(forceinline=True, boundscheck=False)
def remove(index: Words, hashed: int, slot: int) -> None:
    """Take a slot out, if it is in, and close the hole so that no probe stops short."""
    mask = len(index) - 1
    hole = hashed & mask
    while index[hole] & _SLOT_MASK != slot + 1:
        if index[hole] == 0:
            return
        hole = (hole + 1) & mask
    cell = (hole + 1) & mask
    while index[cell] != 0:
        probes = (cell - (index[cell] >> 32)) & mask
        if probes >= (cell - hole) & mask:
            index[hole] = index[cell]
            hole = cell
        cell = (cell + 1) & mask
    index[hole] = 0
