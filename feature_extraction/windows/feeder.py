"""Feeds each connection to the windows once, and gives its later records the same features."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wirewren.feature_extraction.hashing import Words, copy_words, keyed_hash
from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.limits import Limits
from wirewren.feature_extraction.machine import Bytes, prefetch, signed
from wirewren.feature_extraction.schema import RECORD, WINDOW_FIELDS, Opening, Records, Row
from wirewren.feature_extraction.windows import context, traffic
from wirewren.feature_extraction.windows.hosts import visit

_OFFSETS = {name: layout[1] for name, layout in (RECORD.fields or {}).items()}
_WINDOWS_AT = min(_OFFSETS[field.name] for field in WINDOW_FIELDS)
_WINDOW_BYTES = RECORD.itemsize - _WINDOWS_AT
_LOOKAHEAD = 6

# A record seen another way: addresses as signed words, and the window features as one piece.
_PIECES = np.dtype(
    {
        "names": ["src", "dest", "windows"],
        "formats": ["2i8", "2i8", f"{_WINDOW_BYTES}u1"],
        "offsets": [_OFFSETS["src_ip"], _OFFSETS["dest_ip"], _WINDOWS_AT],
        "itemsize": RECORD.itemsize,
    }
)


class _State(NamedTuple):
    traffic: traffic.Traffic
    sources: context.Activity
    destinations: context.Activity
    kept: Bytes  # window features, a row per connection slot
    secret: Words
    second: Words  # one number: the latest that was fed


class Windows:
    """Fills in the window and context features of the tracker's records."""

    def __init__(self, limits: Limits, secret: Words, counters: Row) -> None:
        self._counters = counters
        self._state = _State(
            traffic.new_traffic(limits.destinations),
            context.new_activity(limits.sources, context.SOURCE_MEMORY),
            context.new_activity(limits.destinations, context.DESTINATION_MEMORY),
            np.zeros((limits.connections, _WINDOW_BYTES), np.uint8),
            secret,
            np.zeros(1, np.int64),
        )

    def complete(self, records: Records, notes: Records) -> Records:
        state, counters = self._state, self._counters
        _complete(state, records, records.view(_PIECES), notes)
        counters["evicted_sources"] = state.sources.directory.state["evicted"]
        counters["evicted_destinations"] = state.destinations.directory.state["evicted"]
        counters["evicted_histories"] = state.traffic.directory.state["evicted"]
        return records


@step(forceinline=True, boundscheck=False)
def _feed(state: _State, record: Row, pieces: Row, second: int) -> None:
    sender, receiver = pieces.src, pieces.dest
    sender_hash = keyed_hash(sender, state.secret)
    receiver_hash = keyed_hash(receiver, state.secret)
    traffic.add_connection(state.traffic, receiver, receiver_hash, second, record)
    if record.opening == Opening.reply:  # an answer is not an attempt
        return
    if record.src_packets == 0:
        sender, sender_hash, receiver, receiver_hash = receiver, receiver_hash, sender, sender_hash
    target = context.target_key(context.host_number(receiver, state.secret), record)
    slot = visit(state.sources.directory, sender, sender_hash, second)
    context.add_to_source(state.sources, slot, target, second, record)
    slot = visit(state.destinations.directory, receiver, receiver_hash, second)
    source = context.host_number(sender, state.secret)
    context.add_to_destination(state.destinations, slot, source, second, record)


@step(boundscheck=False)
def _feed_refusals(state: _State, record: Row, pieces: Row, second: int, refusals: int) -> None:
    backwards = record.src_packets == 0
    sender, receiver = (pieces.dest, pieces.src) if backwards else (pieces.src, pieces.dest)
    target = context.target_key(context.host_number(receiver, state.secret), record)
    record.target_failed_logins = context.add_refusals(
        state.sources, sender, keyed_hash(sender, state.secret), target, second, refusals
    )


@kernel(boundscheck=False)
def _complete(state: _State, records: Records, pieces: Records, notes: Records) -> None:
    source_cells = state.sources.directory.cells
    for number in range(len(records)):
        if number + _LOOKAHEAD < len(records):
            coming = keyed_hash(pieces[number + _LOOKAHEAD]["src"], state.secret)
            prefetch(source_cells, coming & len(source_cells) - 1)
        record: Row = records[number]
        note: Row = notes[number]
        second = state.second[0] = max(state.second[0], note.second)
        if record.revision == 0:
            _feed(state, record, pieces[number], second)
        else:
            copy_words(state.kept[note.slot], pieces[number]["windows"])
            if note.new_failures:
                _feed_refusals(state, record, pieces[number], second, signed(note.new_failures))
        if not record.final:
            copy_words(pieces[number]["windows"], state.kept[note.slot])
