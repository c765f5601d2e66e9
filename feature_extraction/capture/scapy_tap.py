"""Capture where there is no AF_PACKET: scapy's raw frames, at one call each, never dissected."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scapy.layers.all  # noqa: F401 (registers the link types)
from scapy.config import conf
from scapy.error import Scapy_Exception
from scapy.interfaces import resolve_iface

from wirewren.feature_extraction.capture.frames import FRAME, FrameBlock
from wirewren.feature_extraction.capture.taps import LinkState, no_such_interface
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import SECOND

_BLOCK_FRAMES = 1 << 10
_UNKNOWN_LINK = 0xFFFF
_FAULTS = (OSError, Scapy_Exception)


class ScapyTap:
    """A `Tap` for any system that scapy supports. It cannot count drops."""

    def __init__(self, name: str, capture_filter: str | None, promiscuous: bool) -> None:
        try:
            resolve_iface(name)
        except ValueError:
            raise no_such_interface(name) from None
        self._open = partial(conf.L2listen, iface=name, filter=capture_filter, promisc=promiscuous)
        try:
            self._socket: Any = self._open()
        except _FAULTS as error:
            raise InputError(f"{name}: cannot capture: {error}") from None

    def blocks(self) -> Iterator[FrameBlock]:
        while True:
            data, rows = bytearray(), []
            for link, frame, seconds in self._waiting():
                rows.append((int(seconds * SECOND), 0, len(data), len(frame), len(frame), link))
                data += frame
            yield FrameBlock(np.frombuffer(data, np.uint8), np.array(rows, FRAME))

    def check(self) -> LinkState:
        if self._socket is not None:
            return "up"
        with contextlib.suppress(*_FAULTS, ValueError):
            self._socket = self._open()
        return "down"

    def take_drops(self) -> int:
        return 0

    def close(self) -> None:
        if self._socket is not None:
            with contextlib.suppress(*_FAULTS):
                self._socket.close()
            self._socket = None

    def _waiting(self) -> Iterator[tuple[int, bytes, float]]:
        try:
            for _ in range(_BLOCK_FRAMES):
                if self._socket is None or not self._socket.select([self._socket], 0):
                    return
                layer, frame, seconds = self._socket.recv_raw()
                if frame:
                    link = conf.l2types.layer2num.get(layer, _UNKNOWN_LINK)
                    yield link, frame, seconds or time.time()
        except _FAULTS:
            self.close()  # `check` reports it, and opens another
