"""Map and reduce: how much weight of each class holds each itemset.

`count_partition` is the map, and `add_counts` the reduce. Nothing else in the miner touches rows,
so whoever can run those two over partitions, here or on a cluster, can be its `Counter`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from wirewren.feature_extraction.jit import kernel, step
from wirewren.models.apriori.items import Items
from wirewren.models.arrays import NONE, Bits, Floats, Integers, pack_bits
from wirewren.models.vector_maths import count_ones

_WEIGHT_STEPS = 8  # weights keep three leading bits, so that few runs are needed and sums are exact


class Partition(NamedTuple):
    """Rows as bitsets. A *run* of words holds rows of one class and one weight."""

    bitsets: Bits  # (items, words)
    run_starts: Integers  # with the end of the last run
    run_classes: Integers
    run_weights: Floats
    occupied: Bits  # (words): the bits that are rows, not padding
    class_count: int


class Query(NamedTuple):
    """Count `itemsets`, leaving out the rows of class `target` that hold any of `covered`."""

    itemsets: Integers  # (itemsets, size), padded with NONE; fastest when sorted
    target: int = NONE
    covered: Integers = np.empty((0, 1), np.intp)


class Counts(NamedTuple):
    """Of the rows that hold each itemset, as (itemsets, classes)."""

    weights: Floats
    rows: Integers


Counter: TypeAlias = Callable[[Query], Counts]


def make_partition(
    items: Items, bins: Integers, classes: Integers, weights: Floats, class_count: int
) -> Partition:
    """Turn binned rows, (features, rows), into bitsets."""
    fractions, exponents = np.frexp(weights)
    rounded = np.ldexp(np.rint(fractions * _WEIGHT_STEPS) / _WEIGHT_STEPS, exponents)
    levels, level_of_row = np.unique(rounded, return_inverse=True)
    keys = classes * len(levels) + level_of_row
    order = np.argsort(keys, kind="stable")
    runs, firsts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    starts = np.append(0, np.cumsum((sizes + 63) // 64))
    places = np.arange(len(order)) + np.repeat(starts[:-1] * 64 - firsts, sizes)

    single_bins = np.zeros((len(bins), items.covers.shape[1], starts[-1]), np.uint64)
    _set_bits(bins, order, places, single_bins)
    bitsets = np.empty((len(items.columns), starts[-1]), np.uint64)
    for item, column in enumerate(items.columns):
        np.bitwise_or.reduce(single_bins[column, items.covers[item]], axis=0, out=bitsets[item])
    occupied = np.zeros(starts[-1] * 64, bool)
    occupied[places] = True
    run_classes, run_levels = np.divmod(runs, max(len(levels), 1))
    return Partition(
        bitsets, starts, run_classes, levels[run_levels], pack_bits(occupied), class_count
    )


def count_partition(partition: Partition, query: Query) -> Counts:
    """The map step."""
    in_target = np.repeat(partition.run_classes == query.target, np.diff(partition.run_starts))
    wanted = partition.occupied.copy()
    for itemset in query.covered:
        holders = np.bitwise_and.reduce(partition.bitsets[itemset[itemset != NONE]])
        wanted[in_target] &= ~holders[in_target]
    shape = len(query.itemsets), partition.class_count
    counts = Counts(np.zeros(shape), np.zeros(shape, np.int64))
    itemsets = np.ascontiguousarray(query.itemsets)
    _count(partition, itemsets, wanted, np.empty_like(wanted), counts)
    return counts


def add_counts(one: Counts, other: Counts) -> Counts:
    """The reduce step."""
    return Counts(one.weights + other.weights, one.rows + other.rows)


def local_counter(partitions: Iterable[Partition]) -> Counter:
    """Map and reduce in this process."""
    held = list(partitions)
    return lambda query: functools.reduce(add_counts, (count_partition(p, query) for p in held))


@kernel()
def _set_bits(bins: Integers, order: Integers, places: Integers, single_bins: Bits) -> None:
    for column in range(len(bins)):
        for rank, place in enumerate(places):
            bit = np.uint64(1) << np.uint64(place & 63)
            single_bins[column, bins[column, order[rank]], place >> 6] |= bit


@kernel()
def _count(
    partition: Partition, itemsets: Integers, wanted: Bits, prefix: Bits, counts: Counts
) -> None:
    for index, itemset in enumerate(itemsets):
        if index == 0 or _differ(itemset[:-1], itemsets[index - 1][:-1]):
            _intersect(prefix, wanted, wanted)
            for item in itemset[:-1]:
                if item != NONE:
                    _intersect(prefix, prefix, partition.bitsets[item])
        last = prefix if itemset[-1] == NONE else partition.bitsets[itemset[-1]]
        for run, kind in enumerate(partition.run_classes):
            start, end = partition.run_starts[run], partition.run_starts[run + 1]
            shared = _count_shared(prefix[start:end], last[start:end])
            counts.rows[index, kind] += shared
            counts.weights[index, kind] += shared * partition.run_weights[run]


@step()
def _differ(one: Integers, other: Integers) -> bool:
    differences = 0
    for place in range(len(one)):
        differences += one[place] != other[place]
    return differences > 0


@step(boundscheck=False)
def _intersect(result: Bits, one: Bits, other: Bits) -> None:
    for word in range(len(result)):
        result[word] = one[word] & other[word]


@step(boundscheck=False, forceinline=True)
def _count_shared(one: Bits, other: Bits) -> int:
    total = 0
    for word in range(len(one)):
        total += count_ones(one[word] & other[word])
    return total
