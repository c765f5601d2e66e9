"""Searches that share their rounds of counting.

A round reads every partition, and on a cluster is a job, so rounds must be few. A *search* is a
generator that yields the queries that it needs answered, and is sent their counts. Searches that
do not depend on each other go `together`, and need no more rounds than the longest of them.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from wirewren.models.apriori.counting import Counter, Counts, Query

Found = TypeVar("Found")
Search: TypeAlias = Generator[list[Query], list[Counts], Found]


def ask(query: Query) -> Search[Counts]:
    (counts,) = yield [query]
    return counts


def together(searches: Iterable[Search[Found]]) -> Search[list[Found]]:
    running = dict(enumerate(searches))
    found: dict[int, Found] = {}
    answers: dict[int, Any] = dict.fromkeys(running)
    while True:
        asked = {}
        for number, counts in answers.items():
            try:
                asked[number] = running[number].send(counts)
            except StopIteration as end:
                found[number] = end.value
        if not asked:
            return [found[number] for number in running]
        counted = iter((yield [query for queries in asked.values() for query in queries]))
        answers = {number: list(islice(counted, len(each))) for number, each in asked.items()}


def run(search: Search[Found], count: Counter) -> Found:
    try:
        queries = next(search)
        while True:
            queries = search.send(count(queries))
    except StopIteration as end:
        found: Found = end.value
        return found
