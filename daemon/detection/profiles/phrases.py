"""Amounts as a sentence spells them."""

from __future__ import annotations

_UNITS = ((86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))
_SIZES = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "bytes"))


class AtLeast(int):
    """A count that may fall short."""


def many(number: float, noun: str, plural: str = "") -> str:
    if isinstance(number, AtLeast):
        return f"at least {many(int(number), noun, plural)}"
    return f"1 {noun}" if round(number) == 1 else f"{round(number):,} {plural or noun + 's'}"


def lasting(seconds: float) -> str:
    if seconds < 1:
        return "under a second"
    length, unit = next((each for each in _UNITS if seconds >= 2 * each[0]), _UNITS[-1])
    return many(seconds / length, unit)


def every(milliseconds: float) -> str:
    if milliseconds < 950:
        return f"about {many(1000 / max(milliseconds, 1), 'time')} a second"
    return f"about every {lasting(max(milliseconds / 1000, 1)).removeprefix('1 ')}"


def volume(size: float) -> str:
    length, unit = next((each for each in _SIZES if size >= 2 * each[0]), _SIZES[-1])
    return f"{round(size / length):,} {unit}"
