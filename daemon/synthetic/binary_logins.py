"""Signing in to services whose messages are binary or encrypted, and to SIP."""

from __future__ import annotations

import struct
from abc import abstractmethod
from collections.abc import Sequence

from wirewren.daemon.synthetic import tls
from wirewren.daemon.synthetic.conversations import SERVER, Tcp, Udp
from wirewren.daemon.synthetic.dialogues import respond
from wirewren.daemon.synthetic.logins import Login, Ssh, Try


def _der(tag: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    size = bytes([len(content)]) if len(content) < 128 else b"\x82" + len(content).to_bytes(2)
    return bytes([tag]) + size + content


class Opaque(Login):
    """A service where only the sizes of later work matter."""

    def use(self, tcp: Tcp) -> Tcp:
        for _ in range(self.dice.count(1, 8)):
            tcp.wait(self.dice.spread(0.001, 1)).client(*self.wrap(self.dice.count(40, 3000)))
            tcp.server(*self.wrap(self.dice.count(300, 30_000)))
        return tcp.end()

    def wrap(self, size: int) -> tuple[bytes, int]:
        return b"", size


class SshPassword(Ssh):
    """With the sizes of several ciphers, and the manners of several clients."""

    name, ports = "ssh", (22,)
    _CLIENTS = "OpenSSH_9.6 libssh_0.10.6 Go PuTTY_Release_0.81 libssh2_1.11.0 OpenSSH_7.4".split()

    @property
    def unit(self) -> int:
        """The size of "service accepted", from which the others follow."""
        return (44, 52, 64, 68, 52, 44)[self.dialect]

    def exchange_keys(self, tcp: Tcp) -> Tcp:
        tcp.server(b"SSH-2.0-OpenSSH_9.2p1\r\n").client(
            f"SSH-2.0-{self._CLIENTS[self.dialect]}\r\n".encode()
        )
        tcp.client(bulk=(1536, 904, 648, 1488, 1160, 1360)[self.dialect]).server(bulk=1080)
        return tcp.client(bulk=(1208, 48, 80)[self.dialect % 3]).server(
            bulk=(1564, 548, 1124)[self.dialect % 3]
        )

    def greet(self, tcp: Tcp) -> None:
        self.exchange_keys(tcp).client(bulk=16).client(bulk=self.unit).server(bulk=self.unit)
        self._refused(tcp.client(bulk=self.unit + 24))

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        tcp.client(bulk=self.unit + 32 + len(user + password) // 16 * 16)
        if accepted:
            tcp.wait(0.02).server(bulk=self.unit - 16)
        else:
            self._refused(tcp.wait(self.penalty))

    def _refused(self, tcp: Tcp) -> None:
        tcp.server(bulk=self.unit + (8 if self.unit == 44 else 16))


class SshKey(SshPassword):
    """Offers some keys in vain, and then the right one."""

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        keys = [
            (80, 432, 560)[(self.dialect + at) % 3]
            for at in range(1 + self.ends[0].address[-1] % 3)
        ]
        for size in keys[accepted:]:
            self._refused(tcp.client(bulk=self.unit + 24 + size))
        if accepted:
            tcp.client(bulk=self.unit + 24 + keys[0]).server(bulk=self.unit + keys[0])
            tcp.client(bulk=self.unit + 40 + 2 * keys[0]).server(bulk=self.unit - 16)


class Smb(Opaque):
    name, ports = "smb", (445,)
    _NEGOTIATE, _SETUP, _WRITE = 0, 1, 9
    _MORE_PROCESSING, _LOGON_FAILURE = 0xC0000016, 0xC000006D

    def greet(self, tcp: Tcp) -> None:
        tcp.client(*self._message(self._NEGOTIATE, bulk=40 + 24 * self.dialect))
        tcp.server(*self._message(self._NEGOTIATE, bulk=200))

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        tcp.client(*self._message(self._SETUP, bytes(24) + b"NTLMSSP\0\1".ljust(74, b"\0")))
        tcp.server(*self._message(self._SETUP, bytes(260), self._MORE_PROCESSING))
        account = user.encode("utf-16-le")
        proof = b"NTLMSSP\0\3".ljust(36, b"\0") + struct.pack("<HHI", *[len(account)] * 2, 88)
        tcp.client(
            *self._message(self._SETUP, bytes(24) + proof.ljust(88, b"\0") + account + bytes(280))
        )
        tcp.server(*self._message(self._SETUP, bytes(9), 0 if accepted else self._LOGON_FAILURE))

    def wrap(self, size: int) -> tuple[bytes, int]:
        return self._message(self._WRITE, bulk=size)

    def _message(
        self, command: int, body: bytes = b"", status: int = 0, bulk: int = 0
    ) -> tuple[bytes, int]:
        head = struct.pack("<4sHHIH", b"\xfeSMB", 64, 0, status, command).ljust(64, b"\0")
        return (64 + len(body) + bulk).to_bytes(4) + head + body, bulk


class InTls(Opaque):
    def wrap(self, size: int) -> tuple[bytes, int]:
        return tls.record(size)


class Rdp(InTls):
    name, ports, most_tries = "rdp", (3389,), 1

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        request = f"Cookie: mstshash={user}\r\n".encode() + b"\1\0\x08\0\3\0\0\0"
        tcp.client(struct.pack("!BxHBB5x", 3, 11 + len(request), 6 + len(request), 0xE0) + request)
        tcp.server(b"\3\0\0\x13\x0e\xd0\0\0\x12\x34\0\2\0\x08\0\2\0\0\0")
        tls.handshake(tcp, None, 601 + self.dialect).client(*tls.record(57)).server(
            *tls.record(240)
        )
        tcp.client(*tls.record(520 + 2 * len(user))).server(*tls.record(57 if accepted else 15))
        for sent, received in ((90, 4), (450, 120), (12, 11), (400, 500)) if accepted else ():
            tcp.client(*tls.record(sent)).server(*tls.record(received))

    def give_up(self, tcp: Tcp) -> Tcp:
        return tcp.reset(self.dialect % 2)


class Imaps(InTls):
    name, ports, most_tries = "imaps", (993,), 5

    def greet(self, tcp: Tcp) -> None:
        name = "mail.example.com" if self.dialect % 2 else None
        tls.handshake(tcp, name, 2501 + self.dialect).server(*tls.record(110))

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        tcp.client(*tls.record(16 + len(user + password))).wait(0.01 if accepted else self.penalty)
        tcp.server(*tls.record(420 if accepted else 30 + 8 * self.dialect))


class WinRm(Opaque):
    name, ports, most_tries = "winrm", (5985,), 1

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        for step, status in (("B", 401), ("D", 200 if accepted else 401)):
            proof = f"Authorization: Negotiate TlRMTVNTUAA{step}{'A' * 60}\r\n"
            respond(tcp.client(self._post(0, proof)), status)

    def use(self, tcp: Tcp) -> Tcp:
        for _ in range(self.dice.count(3, 12)):
            size = self.dice.count(1200, 9000)
            respond(tcp.client(self._post(size), size), 200, bulk=self.dice.count(800, 9000))
        return tcp.end()

    def _post(self, size: int, headers: str = "") -> bytes:
        head = f"POST /wsman HTTP/1.1\r\nHost: {self.ends[1]}\r\n{headers}"
        return f"{head}Content-Length: {size}\r\n\r\n".encode()


class Vnc(Opaque):
    name, ports, most_tries = "vnc", (5900, 5900, 5901), 1

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        tcp.server(b"RFB 003.008\n").client(b"RFB 003.008\n").server(b"\1\2").client(b"\2")
        tcp.server(self.dice.randbytes(16)).client(self.dice.randbytes(16))
        tcp.server(bytes(4) if accepted else b"\0\0\0\1\0\0\0\x15Authentication failed")


class MySql(Opaque):
    name, ports, most_tries = "mysql", (3306,), 1

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        def packet(number: int, body: bytes) -> bytes:
            return struct.pack("<I", number << 24 | len(body)) + body

        tcp.server(packet(0, b"\x0a8.0.36".ljust(74, b"\0")))
        tcp.client(
            packet(1, b"\x85\xa6".ljust(32, b"\0") + user.encode() + bytes(44 + 30 * self.dialect))
        )
        refusal = b"\xff\x15\4#28000" + f"Access denied for user '{user}'".encode()
        tcp.server(packet(2, b"\0\0\0\2\0\0\0" if accepted else refusal))


class PostgreSql(Opaque):
    """With the password in clear."""

    name, ports, most_tries = "postgresql", (5432,), 1

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        def typed(kind: bytes, body: bytes) -> bytes:
            return kind + (4 + len(body)).to_bytes(4) + body

        tcp.client(typed(b"", f"\0\3\0\0user\0{user}\0\0".encode())).server(
            typed(b"R", b"\0\0\0\3")
        )
        tcp.client(typed(b"p", f"{password}\0".encode()))
        refusal = typed(b"E", b"SFATAL\0C28P01\0Mpassword authentication failed\0\0")
        tcp.server(typed(b"R", bytes(4)) if accepted else refusal)


class SqlServer(Opaque):
    """Without TLS."""

    name, ports, most_tries = "mssql", (1433,), 1

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        def packet(kind: int, body: bytes) -> bytes:
            return struct.pack("!BBHHBx", kind, 1, 8 + len(body), 0, 1) + body

        places = struct.pack("<4H", 94, len(user), 94 + 2 * len(user), len(password))
        login = (bytes(36) + places).ljust(90, b"\0") + (user + password).encode("utf-16-le")
        tcp.client(packet(0x10, struct.pack("<I", 4 + len(login)) + login))
        token = struct.pack("<BHI", *((0xAD, 54, 1) if accepted else (0xAA, 54, 18456)))
        tcp.server(packet(4, token + bytes(50)))


class Ldap(Opaque):
    name, ports = "ldap", (389,)

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        name = _der(4, f"cn={user},dc=example".encode())
        tcp.client(
            _der(0x30, b"\2\1\1", _der(0x60, b"\2\1\3", name, _der(0x80, password.encode())))
        )
        result = _der(0x0A, bytes([0 if accepted else 49]))
        tcp.server(_der(0x30, b"\2\1\1", _der(0x61, result, b"\4\0\4\0")))


class Mqtt(Opaque):
    name, ports, most_tries = "mqtt", (1883,), 1

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        words = b"".join(
            len(word).to_bytes(2) + word.encode() for word in ("sensor", user, password)
        )
        body = b"\0\4MQTT\4\xc2\0\x3c" + words
        tcp.client(bytes([0x10, len(body)]) + body).server(
            bytes([0x20, 2, 0, 0 if accepted else 5])
        )


class OverEither(Login):
    """A service that takes the same messages over UDP and over TCP."""

    udp_dialects: int  # how many of the dialects choose UDP
    own_port: int | None = None

    def play(self, time: float, tries: Sequence[Try], *, works: bool = True) -> float:
        if self.dialect >= self.udp_dialects:
            return super().play(time, tries, works=works)
        udp = Udp(self.scene, *self.ends, time, self.own_port)
        for one in tries:
            for request, reply in self.messages(*one):
                udp.client(request).server(reply)
        return udp.time

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        for request, reply in self.messages(user, password, accepted):
            tcp.client(self.framed(request)).server(self.framed(reply))

    def use(self, tcp: Tcp) -> Tcp:
        return tcp.close(SERVER)

    def framed(self, message: bytes) -> bytes:
        return message

    @abstractmethod
    def messages(self, user: str, password: str, accepted: bool) -> list[tuple[bytes, bytes]]: ...


class Kerberos(OverEither):
    name, ports, most_tries, udp_dialects = "kerberos", (88,), 1, 2
    _PROOF_NEEDED, _PROOF_WRONG = 25, 24

    def messages(self, user: str, password: str, accepted: bool) -> list[tuple[bytes, bytes]]:
        def request(proof: int) -> bytes:
            name = _der(0x30, _der(0xA1, _der(0x30, _der(0x1B, user.encode()))))
            body = _der(0x30, _der(0xA1, name), _der(0xA2, _der(0x1B, b"EXAMPLE".ljust(130))))
            return _der(0x6A, _der(0x30, _der(0xA3, _der(4, bytes(proof))), _der(0xA4, body)))

        def error(code: int) -> bytes:
            return _der(0x7E, _der(0x30, _der(0xA6, bytes([2, 1, code])), _der(0xAC, bytes(140))))

        verdict = _der(0x6B, _der(0x30, bytes(1300))) if accepted else error(self._PROOF_WRONG)
        return [(request(0), error(self._PROOF_NEEDED))] * (self.dialect % 2) + [
            (request(76), verdict)
        ]

    def framed(self, message: bytes) -> bytes:
        return len(message).to_bytes(4) + message


class Sip(OverEither):
    name, ports, most_tries, udp_dialects = "sip", (5060,), 50, 5

    def messages(self, user: str, password: str, accepted: bool) -> list[tuple[bytes, bytes]]:
        call, nonce = self.dice.randbytes(8).hex(), self.dice.randbytes(8).hex()

        def message(line: str, number: int, header: str = "") -> bytes:
            parties = f"From: <sip:{user}@example.com>\r\nTo: <sip:{user}@example.com>\r\n"
            via = f"Via: SIP/2.0/UDP {self.ends[0]};branch=z9hG4bK{call}{number}\r\n"
            order = f"Call-ID: {call}\r\nCSeq: {number} REGISTER\r\n"
            return f"{line}\r\n{via}{parties}{order}{header}Content-Length: 0\r\n\r\n".encode()

        register, challenge = (
            "REGISTER sip:example.com SIP/2.0",
            f'WWW-Authenticate: Digest nonce="{nonce}"\r\n',
        )
        proof = (
            f'Authorization: Digest username="{user}", nonce="{nonce}", response="{call * 2}"\r\n'
        )
        refusal = "403 Forbidden" if self.dialect % 2 else "401 Unauthorized"
        return [
            (message(register, 1), message("SIP/2.0 401 Unauthorized", 1, challenge)),
            (
                message(register, 2, proof),
                message(f"SIP/2.0 {'200 OK' if accepted else refusal}", 2),
            ),
        ]
