"""Finding the distinct rows among more than fit in memory, by a merge sort on their hashes.

An *entry* is a row with its label, weight and key. A *segment* is a shelved array of entries,
sorted by key and distinct. A *sorted run* is a list of segments whose keys do not overlap. A *span*
is all that some runs hold in one range of keys, and is what one task reads.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.jit import kernel
from wirewren.models.numeric.arrays import Bits, Matrix
from wirewren.models.parallel.shelf import Shelf, Shelved
from wirewren.models.parallel.workers import Workers

Entries: TypeAlias = NDArray[np.void]

RUN_ROWS = 200_000  # about what a task holds at a time
_RUNS_MERGED = 400  # at a time, since every task reads a little of each
_FENCE_STEP = 128
_KEY_LIMIT = 1 << 63
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def entry_type(features: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("key", "u8"),  # a hash of the row and its label
            ("tag", "u8"),  # a hash of its label and origin
            ("first", "i8"),  # where in the input it first occurred
            ("weight", "f8"),
            ("row", "f4", (features,)),
        ],
        align=True,
    )


class SortedSegment(NamedTuple):
    entries: Shelved
    size: int
    fences: Bits  # every _FENCE_STEP-th key, then the last


SortedRun: TypeAlias = list[SortedSegment]


class Span(NamedTuple):
    stretches: list[tuple[Shelved, int, int]]  # they may reach a little beyond the range
    low: np.uint64
    high: np.uint64

    def read(self) -> Entries:
        parts = []
        for entries, start, stop in self.stretches:
            part = entries.read(start, stop)
            begin, end = np.searchsorted(part["key"], [self.low, self.high])
            parts.append(part[begin:end])
        return joined(parts)


def keys_of(rows: Matrix, label_hashes: Bits) -> Bits:
    keys = np.array(label_hashes)
    _hash_rows(rows.view(np.uint32), keys)
    return keys


def lots_of(keys: Bits, seed: int) -> NDArray[np.float64]:
    """Return a number from 0 to 1 for each key, which is the same wherever the row is."""
    mixed = (keys ^ np.random.default_rng(seed).integers(_KEY_LIMIT, dtype=np.uint64)) * _GOLDEN
    return np.asarray(((mixed ^ mixed >> np.uint64(32)) * _GOLDEN) / 2.0**64)


def joined(parts: Sequence[Entries]) -> Entries:
    as_bytes = f"V{parts[0].itemsize}"  # NumPy would copy field by field
    return np.concatenate([part.view(as_bytes) for part in parts]).view(parts[0].dtype)


def write_run(shelf: Shelf, entries: Entries) -> SortedRun:
    """Sort entries that are in input order. Repeats add their weight to the first."""
    if not len(entries):
        return []
    entries = entries.take(np.argsort(entries["key"], kind="stable"))
    keys, rows = entries["key"], entries["row"]
    suspects = np.flatnonzero(keys[1:] == keys[:-1])
    if len(suspects):
        is_new = np.ones(len(entries), bool)
        is_new[suspects + 1] = (rows[suspects] != rows[suspects + 1]).any(axis=1)
        firsts = np.flatnonzero(is_new)
        weights = np.add.reduceat(entries["weight"], firsts)
        entries = entries.take(firsts)
        entries["weight"] = weights
    fences = np.append(entries["key"][::_FENCE_STEP], entries["key"][-1])
    return [SortedSegment(shelf.put(entries), len(entries), fences)]


def merged(workers: Workers, runs: list[SortedRun]) -> SortedRun:
    """Return one run. Those that were given are used up."""
    while len(runs) > 1:
        groups = (runs[at : at + _RUNS_MERGED] for at in range(0, len(runs), _RUNS_MERGED))
        runs = [_merged_once(workers, group) for group in groups]
    return runs[0]


def spans(segments: Sequence[SortedSegment], least: int = 1) -> list[Span]:
    """Cut the range of keys evenly, into parts of about RUN_ROWS entries at most."""
    count = max(least, -(-sum(segment.size for segment in segments) // RUN_ROWS))
    bounds = np.array([_KEY_LIMIT * part // count for part in range(count + 1)], np.uint64)
    # Even a span without entries reads none of some segment, and so knows their type.
    found = [Span([(segments[0].entries, 0, 0)], *bounds[at : at + 2]) for at in range(count)]
    for segment in segments:
        first, last = np.searchsorted(bounds, segment.fences[[0, -1]], "right") - 1
        passed = np.searchsorted(segment.fences[:-1], bounds[first : last + 2]).tolist()
        for span, before, within in zip(found[first:], passed, passed[1:], strict=False):
            start, stop = max(before - 1, 0) * _FENCE_STEP, min(within * _FENCE_STEP, segment.size)
            span.stretches.append((segment.entries, start, stop))
    return found


def _merged_once(workers: Workers, runs: list[SortedRun]) -> SortedRun:
    if len(runs) == 1:
        return runs[0]
    segments = [segment for run in runs for segment in run]
    results = list(workers.map(functools.partial(_merge_span, workers.shelf), spans(segments)))
    for segment in segments:
        segment.entries.discard()
    return [segment for run in results for segment in run]


def _merge_span(shelf: Shelf, span: Span) -> SortedRun:
    return write_run(shelf, span.read())


@kernel()
def _hash_rows(rows: NDArray[np.uint32], keys: Bits) -> None:
    for index in range(len(rows)):
        key = keys[index]
        for word in rows[index]:
            key = (key ^ np.uint64(word)) * _GOLDEN
            key ^= key >> np.uint64(29)
        keys[index] = key * _GOLDEN >> np.uint64(1)
