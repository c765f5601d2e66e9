"""Times in a table of labels. A written time is a span: `14:05` lasts until 14:06."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

from dateutil import parser

from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS = range(1969, 2262)  # what 64 bits of nanoseconds hold
_UNIX_TIME = re.compile(r"\d{9,10}(?:[.,](\d{1,9}))?")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?")
_NUMERIC_DATE = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2(?:\d\d){1,2}\b")
_SECONDS = re.compile(r"(?<![+-])\d\d?:\d\d:\d\d(?:[.,](\d+))?")
_NOT_A_TIME = "is not a date and time such as 2024-03-01 14:05:00"

# Whatever a cell leaves out is filled in from each of these. The results bound its span.
_EARLIEST, _LATEST = datetime(2000, 1, 1), datetime(2001, 3, 3, 23, 59, 59)


def parse_utc_offset(text: str) -> timezone:
    """Read `-5`, `+05:30` or `UTC+1`."""
    match = re.fullmatch(r"(?:UTC)?([+-]?)(\d|0\d|1[0-4])(?::?([0-5]\d))?", text.strip().upper())
    if not match:
        raise InputError(f"UTC offset {text!r}: write it as -5 or +05:30")
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


def nanoseconds(time: datetime) -> int:
    """Return a time that has a zone as records store it."""
    if time.year not in _YEARS:
        raise ValueError(f"is not between {_YEARS[0]} and {_YEARS[-1]}")
    return (time - _EPOCH) // timedelta(microseconds=1) * 1000


class TimeReader:
    """Reads the times of one table, where any one clear date settles the order of day and month."""

    def __init__(self, all_cells: Iterable[str], zone: timezone) -> None:
        self._zone = zone
        dates = [date for date in map(_NUMERIC_DATE.search, all_cells) if date]
        self._day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
        self._month_first = any(int(date[3]) > 12 for date in dates)

    def span(self, cell: str) -> tuple[int, int]:
        """Return the first and last nanosecond that a cell stands for."""
        if unix := _UNIX_TIME.fullmatch(cell):
            first = last = int(Decimal(cell.replace(",", ".")) * SECOND)
            decimals = unix[1]
        else:
            first, last = map(self._nanoseconds, self._bounds(cell))
            decimals = seconds[1] if (seconds := _SECONDS.search(cell)) else None
        digits = min(len(decimals or ""), 6)
        return first, min(last + SECOND // 10**digits, 1 << 63) - 1

    def _nanoseconds(self, time: datetime) -> int:
        return nanoseconds(time if time.tzinfo else time.replace(tzinfo=self._zone))

    def _bounds(self, cell: str) -> tuple[datetime, datetime]:
        date = _NUMERIC_DATE.search(cell)
        if date and date[1] != date[3] and self._day_first == self._month_first:
            raise ValueError("could have the day or the month first: write it as 2024-03-01")
        text = re.sub(r"(UTC|GMT)\s*(?=[+-])", "", cell)  # dateutil would reverse this sign
        try:
            if _ISO_TIME.fullmatch(text):  # a hundred times as fast, for long tables
                return (datetime.fromisoformat(text),) * 2
            first, last = (
                parser.parse(
                    text, default=fill, dayfirst=bool(date) and self._day_first, tzinfos=_zone
                )
                for fill in (_EARLIEST, _LATEST)
            )
        except LookupError:
            raise ValueError("names a zone: give its offset, such as -05:00") from None
        except (ValueError, ArithmeticError):
            raise ValueError(_NOT_A_TIME) from None
        if first.date() != last.date() or cell.replace(".", "", 1).isdigit():
            raise ValueError(_NOT_A_TIME)
        return first, last


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if name and offset is None:
        raise LookupError(name)  # CST and IST each stand for several zones
    return None if offset is None else timezone(timedelta(seconds=offset))
