"""KDD'99's traffic features, 23 to 41.

The time window is the last 511 connections of all traffic, as far back as the whole second
before last. A host's history is its last 255 connections, of any age; while it has fewer, the
latest connections to other hosts fill it up, for the features that go by service.

Connections are kept as columns of 32-bit words, so that a window is a few vector sums.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.hashing import Words
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.machine import signed
from wirewren.feature_extraction.schema import ConnState, Protocol, Records, Row
from wirewren.feature_extraction.services import SERVICES
from wirewren.feature_extraction.windows.hosts import Directory, new_directory, visit
from wirewren.feature_extraction.windows.rates import rate, variety

TIME_WINDOW, TIME_WINDOW_SECONDS, HISTORY = 511, 2, 255

Column = NDArray[np.uint32]

# A connection's mark. Marks add up to a tally: three counts of ten bits each.
_ONE, _SYN_ERROR, _RESET = 1, 1 << 10, 1 << 20
_LATEST = 1 << 31  # no later connection has the same host and service
_LAST_UNNAMED = SERVICES.index("private")
_ROOM = 4 * (TIME_WINDOW + 1)

_RECENT = np.dtype(
    [
        *((column, f"{_ROOM}u4") for column in ("hosts", "services", "marks")),
        ("seconds", f"{_ROOM}i8"),
        ("start", "i8"),  # of the time window
        ("end", "i8"),
    ]
)
_HISTORY = np.dtype(
    [
        ("size", "u2"),
        ("next", "u2"),
        ("distinct", "u2"),
        ("tally", "u4"),
        ("entries", f"{HISTORY + 1}u4"),  # service << 2 | reset << 1 | SYN error
        ("ports", f"{HISTORY + 1}u2"),
    ],
    align=True,
)


class Traffic(NamedTuple):
    recent: Row
    directory: Directory
    histories: Records


def new_traffic(max_hosts: int) -> Traffic:
    return Traffic(
        np.zeros(1, _RECENT)[0], new_directory(max_hosts, 3600), np.zeros(max_hosts, _HISTORY)
    )


@step(forceinline=True)
def _service_key(record: Row) -> int:
    """The service's name or, where it has none, its port."""
    if record.service > _LAST_UNNAMED:
        return signed(record.service)
    port = record.src_port if record.protocol_type == Protocol.icmp else record.dest_port
    return signed(record.protocol_type + 1) << 16 | signed(port)


@step(forceinline=True)
def _errors(record: Row) -> int:
    """Bit 0 is a SYN error, bit 1 a reset. A connection that is merely still open is neither."""
    if ConnState.S0 <= record.flag <= ConnState.SH:
        return signed(record.failed)
    return 2 if ConnState.REJ <= record.flag <= ConnState.RSTOS0 else 0


@step(forceinline=True)
def _mark(errors: int) -> int:
    return _ONE | (errors & 1) * _SYN_ERROR | (errors >> 1 & 1) * _RESET


@step(forceinline=True)
def _unpack(tally: int) -> tuple[int, int, int]:
    """Return the numbers of connections, SYN errors and resets."""
    return tally & 0x3FF, tally >> 10 & 0x3FF, tally >> 20 & 0x3FF


@step(boundscheck=False)
def _tally(keys: Column, marks: Column, key: np.uint32) -> tuple[int, int]:
    """Add up the marks under one key; also count the distinct host and service pairs there."""
    tally = pairs = np.uint32(0)
    for at in range(len(keys)):
        mark = np.uint32(marks[at] * np.uint32(keys[at] == key))
        tally, pairs = np.uint32(tally + mark), np.uint32(pairs + np.uint32(mark >> np.uint32(31)))
    return signed(tally), signed(pairs)


@step(boundscheck=False)
def _supersede(recent: Row, start: int, end: int, host: np.uint32, service: np.uint32) -> int:
    """Clear this pair's `_LATEST`, and return its tally."""
    hosts, services = recent.hosts[start:end], recent.services[start:end]
    marks, tally = recent.marks[start:end], np.uint32(0)
    for at in range(len(marks)):
        same = np.uint32((hosts[at] == host) & (services[at] == service))
        marks[at] &= ~np.uint32(same << np.uint32(31))
        tally = np.uint32(tally + np.uint32(marks[at] * same))
    return signed(tally)


@step(boundscheck=False)
def _tally_history(entries: Column, service: np.uint32) -> int:
    tally = np.uint32(0)
    for at in range(len(entries)):
        same = np.uint32(np.uint32(entries[at] >> np.uint32(2)) == service)
        tally = np.uint32(tally + np.uint32(np.uint32(_mark(signed(entries[at]))) * same))
    return signed(tally)


@step(boundscheck=False)
def _count_port(ports: NDArray[np.uint16], port: np.uint16) -> int:
    count = np.uint16(0)
    for at in range(len(ports)):
        count = np.uint16(count + np.uint16(ports[at] == port))
    return signed(count)


@step(boundscheck=False)
def _make_room(recent: Row) -> None:
    dropped = recent.end - TIME_WINDOW
    for at in range(TIME_WINDOW):
        recent.hosts[at] = recent.hosts[at + dropped]
        recent.services[at] = recent.services[at + dropped]
        recent.marks[at] = recent.marks[at + dropped]
        recent.seconds[at] = recent.seconds[at + dropped]
    recent.start, recent.end = recent.start - dropped, TIME_WINDOW


@step(forceinline=True, boundscheck=False)
def _time_window(recent: Row, host: np.uint32, second: int, record: Row) -> None:
    if recent.end == _ROOM:
        _make_room(recent)
    service, newest = np.uint32(_service_key(record)), recent.end
    start = max(recent.start, newest + 1 - TIME_WINDOW)
    while start < newest and recent.seconds[start] < second - TIME_WINDOW_SECONDS:
        start += 1
    same_pair = 1 + _unpack(_supersede(recent, start, newest, host, service))[0]
    if newest - start < HISTORY:
        _supersede(recent, max(newest - HISTORY, 0), start, host, service)
    recent.hosts[newest], recent.services[newest], recent.seconds[newest] = host, service, second
    recent.marks[newest] = _mark(_errors(record)) | _LATEST
    recent.start, recent.end = start, newest + 1

    marks = recent.marks[start : newest + 1]
    tally, services = _tally(recent.hosts[start : newest + 1], marks, host)
    count, syn_errors, resets = _unpack(tally)
    record.count, record.same_srv_rate = count, rate(same_pair, count)
    record.serror_rate, record.rerror_rate = rate(syn_errors, count), rate(resets, count)
    record.diff_srv_rate = variety(services, count)

    tally, hosts = _tally(recent.services[start : newest + 1], marks, service)
    count, syn_errors, resets = _unpack(tally)
    record.srv_count, record.srv_diff_host_rate = count, variety(hosts, count)
    record.srv_serror_rate, record.srv_rerror_rate = rate(syn_errors, count), rate(resets, count)


@step(forceinline=True, boundscheck=False)
def _remember(history: Row, record: Row) -> int:
    """Add a connection to its host's history; return the tally of its service there."""
    service, errors, at = np.uint32(_service_key(record)), _errors(record), history.next
    dropped = np.uint32(service)
    if history.size == HISTORY:
        history.tally -= _mark(signed(history.entries[at]))
        dropped = np.uint32(history.entries[at] >> 2)
    replaces_its_like = history.size == HISTORY and dropped == service
    history.entries[at], history.ports[at] = signed(service) << 2 | errors, _source_port(record)
    history.tally += _mark(errors)
    history.size, history.next = min(history.size + 1, HISTORY), (at + 1) % HISTORY

    entries = history.entries[: _span(history)]
    tally = _tally_history(entries, service)
    if _unpack(tally)[0] == 1 and not replaces_its_like:
        history.distinct += 1
    if dropped != service and _tally_history(entries, dropped) == 0:
        history.distinct -= 1
    return tally


@step(forceinline=True)
def _span(history: Row) -> int:
    """A full history is read with its spare last cell, as whole vectors are quicker."""
    return HISTORY + 1 if history.size == HISTORY else signed(history.size)


@step(forceinline=True)
def _source_port(record: Row) -> np.uint16:
    return np.uint16(0 if record.protocol_type == Protocol.icmp else record.src_port)


@step(boundscheck=False)
def _fill_up(recent: Row, wanted: int, host: np.uint32, service: np.uint32) -> tuple[int, int]:
    """Tally a service among the latest connections to other hosts; count its hosts, ours too."""
    start, own = recent.end, 0
    while start > 0 and recent.end - start - own != wanted:
        start = max(recent.end - wanted - max(own, 1), 0)
        marks = recent.marks[start : recent.end]
        own = _unpack(_tally(recent.hosts[start : recent.end], marks, host)[0])[0]
    marks = recent.marks[start : recent.end]
    tally, hosts = _tally(recent.services[start : recent.end], marks, service)
    newest = recent.end - 1
    ours = signed(recent.marks[newest])
    if own > 1:
        ours += _supersede(recent, start, newest, host, service)
    return tally - ours, hosts


@step(forceinline=True, boundscheck=False)
def _host_window(history: Row, recent: Row, host: np.uint32, record: Row) -> None:
    tally, size = _remember(history, record), signed(history.size)
    _, syn_errors, resets = _unpack(signed(history.tally))
    record.dst_host_count = size
    record.dst_host_same_srv_rate = rate(_unpack(tally)[0], size)
    record.dst_host_diff_srv_rate = variety(signed(history.distinct), size)
    same_port = _count_port(history.ports[:size], _source_port(record))
    record.dst_host_same_src_port_rate = rate(same_port, size)
    record.dst_host_serror_rate = rate(syn_errors, size)
    record.dst_host_rerror_rate = rate(resets, size)

    hosts = 1
    if size < HISTORY:
        others, hosts = _fill_up(recent, HISTORY - size, host, np.uint32(_service_key(record)))
        tally += others
    count, syn_errors, resets = _unpack(tally)
    record.dst_host_srv_count, record.dst_host_srv_diff_host_rate = count, variety(hosts, count)
    record.dst_host_srv_serror_rate = rate(syn_errors, count)
    record.dst_host_srv_rerror_rate = rate(resets, count)


@step(forceinline=True, boundscheck=False)
def add_connection(traffic: Traffic, dest: Words, hashed: int, second: int, record: Row) -> None:
    """Feed a connection to both windows, and write its features."""
    slot = visit(traffic.directory, dest, hashed, second)
    host: Row = traffic.directory.hosts[slot]
    history: Row = traffic.histories[slot]
    host.second = second
    if host.visits == 1:
        history.size = history.next = history.distinct = history.tally = 0
    _time_window(traffic.recent, host.serial, second, record)
    _host_window(history, traffic.recent, host.serial, record)
