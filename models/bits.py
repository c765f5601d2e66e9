"""The processor's bit counts, which Numba does not offer."""

from __future__ import annotations

from typing import Any

from numba import types
from numba.extending import intrinsic


def _count_ones(_typing_context: Any, _word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


count_ones = intrinsic(_count_ones)
