"""Finds and moves the rows of a large table that are in use, and writes to no others."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.jit import kernel

Rows = NDArray[np.intp]

_BLOCK = 512  # words that are skipped at once, if all are zero


def filled_rows(table: NDArray[Any]) -> Rows:
    """Return the numbers of the rows that are not all zero."""
    cells = _bytes_of(table)
    if cells.shape[1] % 8:
        return np.flatnonzero(cells.any(axis=1))
    rows = np.empty(len(table), np.intp)
    return rows[: _find_filled(cells.view(np.int64).ravel(), cells.shape[1] // 8, rows)]


def take_rows(table: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """NumPy would copy field by field, and leave the padding as it found it."""
    taken = _bytes_of(table).take(rows, axis=0)
    return taken.view(table.dtype).reshape(len(rows), *table.shape[1:])


def put_rows(table: NDArray[Any], rows: Rows, values: NDArray[Any]) -> None:
    whole = f"V{table[:1].nbytes}"
    _bytes_of(table).view(whole)[:, 0][rows] = _bytes_of(values).view(whole)[:, 0]


def _bytes_of(table: NDArray[Any]) -> NDArray[np.uint8]:
    width = table.itemsize * int(np.prod(table.shape[1:]))
    return table.reshape(-1).view(np.uint8).reshape(len(table), width)


@kernel(boundscheck=False)
def _find_filled(words: NDArray[np.int64], width: int, rows: Rows) -> int:
    count, stride = 0, max(_BLOCK // width, 1)
    for first in range(0, len(rows), stride):
        last, bits = min(first + stride, len(rows)), 0
        block = words[first * width : last * width]
        for at in range(len(block)):
            bits |= block[at]
        for row in range(first, last if bits else first):
            bits = 0
            for at in range(row * width, (row + 1) * width):
                bits |= words[at]
            rows[count] = row
            count += bits != 0
    return count
