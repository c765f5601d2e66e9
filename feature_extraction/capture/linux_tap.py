"""Capture on Linux, through a packet socket with a memory-mapped ring."""

from __future__ import annotations

import errno
import fcntl
import socket
import struct
from collections.abc import Iterator

from wirewren.feature_extraction.capture.frames import FrameBlock
from wirewren.feature_extraction.capture.ring import SOL_PACKET, Ring
from wirewren.feature_extraction.capture.taps import LinkState, no_such_interface
from wirewren.feature_extraction.errors import InputError

_ALL_PROTOCOLS = 3
_ADD_MEMBERSHIP, _PROMISCUOUS, _STATISTICS, _ATTACH_FILTER = 1, 1, 6, 26
_GET_FLAGS, _UP_AND_RUNNING = 0x8913, 0x41

# LINKTYPE by ARPHRD number. From any other hardware, the kernel gives us bare IP.
_LOOPBACK, _RAW_IP = 772, 101
_LINK_TYPES = {1: 1, _LOOPBACK: 1, 801: 105, 803: 127}


class LinuxTap:
    """A `Tap` that never copies a frame."""

    def __init__(self, name: str, capture_filter: str | None, promiscuous: bool) -> None:
        self._name, self._promiscuous = name, promiscuous
        self._hardware = _hardware_type(name)
        self._link = _LINK_TYPES.get(self._hardware, _RAW_IP)
        # Until it is bound it receives nothing, so no frame gets past the filter.
        kind = socket.SOCK_DGRAM if self._link == _RAW_IP else socket.SOCK_RAW
        self._socket = socket.socket(socket.AF_PACKET, kind, 0)
        try:
            if capture_filter:
                _attach_filter(self._socket, capture_filter, self._link)
            self._ring = Ring(self._socket)
            self._bind()
        except BaseException:
            self._socket.close()
            raise

    def blocks(self) -> Iterator[FrameBlock]:
        return self._ring.blocks(self._link, self._hardware == _LOOPBACK)

    def check(self) -> LinkState:
        # The kernel resumes by itself after "down", but forgets an interface that was deleted.
        went_down = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        try:
            reply = fcntl.ioctl(
                self._socket, _GET_FLAGS, struct.pack("16s24x", self._name.encode())
            )
            if self._socket.getsockname()[0] != self._name:
                self._bind()
        except OSError as error:
            if error.errno != errno.ENODEV:
                raise
            return "missing"
        (flags,) = struct.unpack_from("16xH", reply)
        return "up" if flags & _UP_AND_RUNNING == _UP_AND_RUNNING and not went_down else "down"

    def take_drops(self) -> int:
        _seen, dropped = struct.unpack("II", self._socket.getsockopt(SOL_PACKET, _STATISTICS, 8))
        return int(dropped)

    def close(self) -> None:
        self._socket.close()
        del self._ring  # the socket lives on until the last view of its ring is gone

    def _bind(self) -> None:
        self._socket.bind((self._name, _ALL_PROTOCOLS))
        self._name, _protocol, _direction, hardware, _address = self._socket.getsockname()
        if hardware != self._hardware:
            raise InputError(f"{self._name}: came back as another kind of interface; start again")
        if self._promiscuous:
            request = struct.pack("iH10x", socket.if_nametoindex(self._name), _PROMISCUOUS)
            self._socket.setsockopt(SOL_PACKET, _ADD_MEMBERSHIP, request)


def _hardware_type(name: str) -> int:
    try:
        socket.if_nametoindex(name)
    except OSError:
        raise no_such_interface(name) from None
    try:
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as probe:
            probe.bind((name, 0))
            return int(probe.getsockname()[3])
    except PermissionError:
        raise InputError(
            f"{name}: capturing needs the CAP_NET_RAW capability; run as root, "
            "or give a systemd unit AmbientCapabilities=CAP_NET_RAW"
        ) from None


def _attach_filter(packets: socket.socket, expression: str, link: int) -> None:
    from scapy.arch.common import compile_filter
    from scapy.error import Scapy_Exception

    try:
        program = compile_filter(expression, linktype=link)
    except ImportError:
        raise InputError("a capture filter needs the libpcap library, which is missing") from None
    except Scapy_Exception as error:
        raise InputError(f"capture filter: {error}") from None
    packets.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, bytes(program))
