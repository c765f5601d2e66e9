"""Writes frames as pcap and pcapng bytes."""

import struct

from support.traffic import ETHERNET
from wirewren.feature_extraction.schema import SECOND

MICROSECONDS, NANOSECONDS, KUZNETZOV = 0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34


def pcap(frames, order="<", magic=MICROSECONDS):
    link = frames[0].link if frames else ETHERNET
    pieces = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, 65535, link)]
    for time, data, length, _link in frames:
        seconds, part = divmod(time, SECOND)
        part //= 1 if magic == NANOSECONDS else 1000
        header = struct.pack(order + "IIII", seconds, part, len(data), length)
        pieces += [header, bytes(8 if magic == KUZNETZOV else 0), data]
    return b"".join(pieces)


class Pcapng:
    """One section, to which blocks are added in turn."""

    def __init__(self, order="<"):
        self.order, self.data, self._clocks = order, b"", []
        self.block(0x0A0D0D0A, self._pack("IHHq", 0x1A2B3C4D, 1, 0, -1))

    def block(self, kind, body):
        size = self._pack("I", 12 + len(_padded(body)))
        self.data += self._pack("I", kind) + size + _padded(body) + size
        return self

    def interface(self, link=ETHERNET, resolution=6, offset=0, snap_length=0):
        options = self._option(2, b"eth0.") + self._option(9, bytes([resolution]))
        options += self._option(14, self._pack("q", offset)) + self._option(0, b"")
        self._clocks.append(((2 if resolution & 0x80 else 10) ** (resolution & 0x7F), offset))
        return self.block(1, self._pack("HHI", link, 0, snap_length) + options)

    def packets(self, frames, interface=0, obsolete=False):
        ticks_per_second, offset = self._clocks[interface]
        for time, data, length, _link in frames:
            ticks = (time - offset * SECOND) * ticks_per_second // SECOND
            body = self._pack("HH", interface, 0) if obsolete else self._pack("I", interface)
            body += self._pack("IIII", *divmod(ticks, 2**32), len(data), length)
            self.block(2 if obsolete else 6, body + _padded(data) + self._option(1, b"a comment"))
        return self

    def simple_packet(self, frame):
        return self.block(3, self._pack("I", frame.length) + frame.data)

    def _option(self, code, value):
        return self._pack("HH", code, len(value)) + _padded(value)

    def _pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)


def pcapng(frames, order="<"):
    return Pcapng(order).interface(frames[0].link).packets(frames).data


def _padded(data):
    return data + bytes(-len(data) % 4)
