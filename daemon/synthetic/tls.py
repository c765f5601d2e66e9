"""TLS as a sensor reads it: a hello in clear, and then the sizes of records."""

from __future__ import annotations

import struct

from wirewren.daemon.synthetic.conversations import Tcp

HANDSHAKE, CHANGE_CIPHER_SPEC, DATA = 0x16, 0x14, 0x17
OVERHEAD = 22  # header, content type and tag

_PADDING = 21


def record(size: int, kind: int = DATA) -> tuple[bytes, int]:
    """Return the payload and bulk of records that carry `size` bytes."""
    return struct.pack("!BHH", kind, 0x0303, min(size + OVERHEAD - 5, 16_401)), size + OVERHEAD - 5


def handshake(tcp: Tcp, name: str | None, style: int) -> Tcp:
    """Agree on keys. The same `style`, any number, gives the same sizes."""
    extensions = b""
    if name:
        size = len(name)
        extensions = struct.pack("!HHHBH", 0, size + 5, size + 3, 0, size) + name.encode()
    padding = (60, 130, 230, 420, 420, 1700)[style % 6]
    extensions += struct.pack("!HH", _PADDING, padding) + bytes(padding)
    body = b"\3\3" + tcp.dice.randbytes(32) + b"\0\0\4\x13\1\xc0\x2f\1\0"
    body += len(extensions).to_bytes(2) + extensions
    tcp.client(struct.pack("!BHHI", HANDSHAKE, 0x0301, len(body) + 4, 1 << 24 | len(body)) + body)
    is_resumed = style % 5 == 0
    tcp.server(*record(150 if is_resumed else 900 + style % 4900, HANDSHAKE))
    return tcp.client(*record(42, CHANGE_CIPHER_SPEC))
