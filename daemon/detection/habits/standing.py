"""What is known of a registered domain before the site has used it.

The lists are MISP's warning lists: Cisco's 20,000 most asked names, the first 10,000 of Tranco and
of Majestic, and providers of dynamic DNS.
"""

from __future__ import annotations

import functools
import importlib.util
import json
from enum import IntEnum
from pathlib import Path

import numpy as np

from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.jit.hashing import Words
from wirewren.feature_extraction.jit.intrinsics import Bytes, be8, folded_product, signed
from wirewren.feature_extraction.names.suffixes import DOT, domain_start, public_suffixes
from wirewren.feature_extraction.schema import NAME_BYTES, Row

_POPULAR_LISTS = ("cisco_top20k", "tranco10k", "majestic_million")
_LOCAL = "local lan home internal intranet corp private localdomain localhost domain workgroup"
_RESERVED = "example.com example.net example.org"  # often asked for, but nobody's service
_CELLS = 1 << 17
_MULTIPLIER = 0x2545F4914F6CDD1D
_BITS = 7  # of a cell, for the standing
_NEWLINE = ord("\n")


class Standing(IntEnum):
    nameless = 0
    rare = 1
    dynamic = 2  # anyone may have such a name, and point it anywhere
    local = 3
    popular = 4
    reverse = 5  # a look-up of an address


@functools.cache
def known_domains() -> Words:
    cells = np.zeros(_CELLS, np.int64)
    for standing, names in {  # a later list overrules an earlier one
        Standing.popular: [name for each in _POPULAR_LISTS for name in _warning_list(each)],
        Standing.dynamic: [name.lstrip(".") for name in _warning_list("dynamic-dns")],
        Standing.rare: _RESERVED.split(),
        Standing.local: _LOCAL.split(),
        Standing.reverse: ["arpa"],
    }.items():
        text = np.frombuffer(bytearray("\n".join([*names, ""]).lower(), "utf-8"), np.uint8)
        _file_names(text, standing.value, public_suffixes(), cells)
    return cells


def _warning_list(name: str) -> list[str]:
    """The package's own reader would load every list, which takes seconds."""
    package = importlib.util.find_spec("pymispwarninglists")
    assert package and package.origin
    path = Path(package.origin).parent / "data/misp-warninglists/lists" / name / "list.json"
    names: list[str] = json.loads(path.read_bytes())["list"]
    return names


@step(forceinline=True)
def _cell_of(cells: Words, hashed: int) -> int:
    cell = hashed >> 8 & len(cells) - 1
    while cells[cell] and (cells[cell] ^ hashed) & ~_BITS:
        cell = cell + 1 & len(cells) - 1
    return cell


@kernel()
def _file_names(text: Bytes, standing: int, suffixes: Words, cells: Words) -> None:
    start = filed = 0
    for end in range(len(text)):
        if be8(text, end) != _NEWLINE:
            continue
        if standing == Standing.popular:
            start += domain_start(suffixes, text[start:end])
        hashed = signed(0)
        for at in range(end - 1, start - 1, -1):
            hashed = folded_product(hashed ^ be8(text, at), _MULTIPLIER)
        cell = _cell_of(cells, hashed)
        filed += cells[cell] == 0
        if filed < len(cells) * 2 // 5:  # so that longer lists could not fill the table
            cells[cell] = hashed & ~_BITS | standing
        start = end + 1


@step(forceinline=True, boundscheck=False)
def name_length(record: Row) -> int:
    length = signed(record.domain_length)
    while length < NAME_BYTES and record.name[length]:
        length += 1
    return min(length, NAME_BYTES)


@step(boundscheck=False)
def standing_of(cells: Words, record: Row) -> tuple[int, int]:
    """Return the standing of a record's registered domain, and a fingerprint of that domain."""
    end = name_length(record)
    start = max(end - signed(record.domain_length), 0)
    hashed, standing, labels = signed(0), signed(Standing.rare.value), 0
    for at in range(end - 1, start - 1, -1):
        hashed = folded_product(hashed ^ signed(record.name[at]), _MULTIPLIER)
        if at == start or record.name[at - 1] == DOT:
            labels += 1
            listed = cells[_cell_of(cells, hashed)] & _BITS
            # Under a public suffix that is popular, such as a cloud's, anyone may have a domain.
            if listed and (at == start or listed != Standing.popular):
                standing = listed
    return signed(Standing.local.value) if labels == 1 else standing, hashed
