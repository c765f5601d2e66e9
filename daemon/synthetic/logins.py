"""Signing in to services that speak in text, and to SSH. Guessers and users share these scripts."""

from __future__ import annotations

import base64
import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

from wirewren.daemon.synthetic.conversations import SERVER, Tcp
from wirewren.daemon.synthetic.dialogues import (
    BANNERS,
    everyday_commands,
    http,
    request_head,
    respond,
    shell,
    type_line,
)
from wirewren.daemon.synthetic.scene import Host, Scene

STAFF = "alice bob carol dave erin frank".split()


class Try(NamedTuple):
    user: str
    password: str
    accepted: bool = False


class Login(ABC):
    """One client's dealings with one server, whose habits stay the same between connections."""

    name: str
    ports: Sequence[int]
    most_tries = 10  # in one connection

    def __init__(
        self, scene: Scene, client: Host, server: Host, *, by_hand: bool = False, port: int = 0
    ) -> None:
        self.scene, self.dice, self.by_hand = scene, scene.dice, by_hand
        self.ends = client, server, port or self.dice.port(self.ports)
        self.penalty = self.dice.choice((0.005, 0.05, 1, 2, 3))  # seconds before a refusal
        self.dialect = self.dice.randrange(6)  # picks among the wordings of different servers

    def session(self, time: float, user: str, *, failures: int = 0, succeeds: bool = True) -> Tcp:
        """Connect, try some passwords, and leave the connection open."""
        tcp = Tcp(self.scene, *self.ends, time).open()
        self.greet(tcp)
        for accepted in [False] * failures + [True] * succeeds:
            tcp.wait(self.dice.spread(1, 6) if self.by_hand else 0)
            self.attempt(tcp, user, self.dice.randbytes(self.dice.randint(2, 6)).hex(), accepted)
        return tcp

    def between(self, client: Host, server: Host) -> Self:
        """Return the same programs on other hosts."""
        other = copy.copy(self)
        other.ends = client, server, self.ends[2]
        return other

    def play(self, time: float, tries: Sequence[Try], *, works: bool = True) -> float:
        """Make the tries, over as few connections as the server allows; return when it is over."""
        for first in range(0, len(tries), self.most_tries):
            tcp = Tcp(self.scene, *self.ends, time).open()
            self.greet(tcp)
            for one in tries[first : first + self.most_tries]:
                self.attempt(tcp.wait(self.dice.spread(1, 6) if self.by_hand else 0), *one)
            time = (self.use(tcp) if one.accepted and works else self.give_up(tcp)).time
        return time

    def give_up(self, tcp: Tcp) -> Tcp:
        return tcp.reset() if self.dialect == 5 else tcp.close(self.dialect % 2)

    def greet(self, tcp: Tcp) -> None:
        if self.ports[0] in BANNERS:
            tcp.server(BANNERS[self.ports[0]])

    @abstractmethod
    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None: ...

    @abstractmethod
    def use(self, tcp: Tcp) -> Tcp:
        """Do a little work after signing in, and sign out."""

    def _verdict(self, tcp: Tcp, accepted: bool, welcome: str, *refusals: str) -> None:
        answer = welcome if accepted else refusals[self.dialect % len(refusals)]
        tcp.wait(0.01 if accepted else self.penalty).server(f"{answer}\r\n".encode())


class Ftp(Login):
    name, ports = "ftp", (21,)

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        tcp.client(f"USER {user}\r\n".encode()).server(b"331 Password required.\r\n")
        tcp.client(f"PASS {password}\r\n".encode())
        refusals = "530 Login incorrect.", "530 User cannot log in.", "530 Authentication failed."
        self._verdict(tcp, accepted, "230 Login successful.", *refusals)

    def use(self, tcp: Tcp) -> Tcp:
        tcp.client(b"PWD\r\n").server(b'257 "/" is the current directory\r\n')
        return tcp.client(b"QUIT\r\n").server(b"221 Goodbye.\r\n").close(SERVER)


class Telnet(Login):
    name, ports, most_tries = "telnet", (23,), 5
    prompt = "[staff@files ~]$ "

    def greet(self, tcp: Tcp) -> None:
        super().greet(tcp)
        tcp.client(b"\xff\xfc\x18\xff\xfd\x01")

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        type_line(tcp.server(b"files login: "), user, by_hand=self.by_hand)
        type_line(tcp.server(b"Password: "), password, by_hand=self.by_hand, echoed=False)
        welcome = "Last login: Thu Feb 29 17:02:11 on pts/0"
        self._verdict(
            tcp, accepted, welcome, "Login incorrect", "Login incorrect", "% Login invalid"
        )
        if accepted:
            self.prompt = "root@files:~# " if user == "root" else f"{user}@files:~$ "
            tcp.server(self.prompt.encode())

    def use(self, tcp: Tcp) -> Tcp:
        shell(tcp, self.prompt, everyday_commands(self.dice), by_hand=self.by_hand)
        return type_line(tcp, "exit", by_hand=self.by_hand).close(SERVER)


class Pop3(Login):
    name, ports, most_tries = "pop3", (110,), 5

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        tcp.client(f"USER {user}\r\n".encode()).server(b"+OK\r\n")
        tcp.client(f"PASS {password}\r\n".encode())
        refusals = "-ERR [AUTH] Authentication failed.", "-ERR invalid user name or password"
        self._verdict(tcp, accepted, "+OK Logged in.", *refusals)

    def use(self, tcp: Tcp) -> Tcp:
        tcp.client(b"STAT\r\n").server(b"+OK 1 5120\r\n")
        if self.dice.chance(0.3):
            tcp.client(b"RETR 1\r\n").server(b"+OK\r\n", self.dice.count(800, 80_000))
        return tcp.client(b"QUIT\r\n").server(b"+OK Logging out.\r\n").close(SERVER)


class Imap(Login):
    name, ports, most_tries = "imap", (143,), 5

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        tag = f"a{self.dice.randint(1, 99)}"
        tcp.client(f'{tag} LOGIN "{user}" "{password}"\r\n'.encode())
        refusals = (
            f"{tag} NO [AUTHENTICATIONFAILED] Authentication failed.",
            f"{tag} NO LOGIN failed.",
        )
        self._verdict(tcp, accepted, f"{tag} OK LOGIN completed.", *refusals)

    def use(self, tcp: Tcp) -> Tcp:
        tcp.client(b"b1 SELECT INBOX\r\n").server(b"* 12 EXISTS\r\nb1 OK SELECT completed.\r\n")
        if self.dice.chance(0.2):
            tcp.client(b"b2 SELECT Drafts\r\n").server(b"b2 NO Mailbox doesn't exist.\r\n")
        return tcp.client(b"b3 LOGOUT\r\n").server(b"* BYE\r\nb3 OK LOGOUT completed.\r\n").end()


class Smtp(Login):
    name, ports = "smtp", (25, 25, 587)

    def greet(self, tcp: Tcp) -> None:
        super().greet(tcp)
        tcp.client(b"EHLO client\r\n").server(b"250-mail.example.com\r\n250 AUTH PLAIN LOGIN\r\n")

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        if self.dialect < 3:
            tcp.client(b"AUTH PLAIN " + _base64(f"\0{user}\0{password}") + b"\r\n")
        else:
            tcp.client(b"AUTH LOGIN\r\n").server(b"334 " + _base64("Username:") + b"\r\n")
            tcp.client(_base64(user) + b"\r\n").server(b"334 " + _base64("Password:") + b"\r\n")
            tcp.client(_base64(password) + b"\r\n")
        refusals = "535 5.7.8 Authentication failed", "535 Incorrect authentication data"
        self._verdict(tcp, accepted, "235 2.7.0 Authentication successful", *refusals)

    def use(self, tcp: Tcp) -> Tcp:
        tcp.client(b"MAIL FROM:<alice@example.com>\r\n").server(b"250 Ok\r\n")
        tcp.client(b"RCPT TO:<bob@example.org>\r\n").server(b"250 Ok\r\n")
        tcp.client(b"DATA\r\n").server(b"354 Go ahead\r\n")
        tcp.client(b"Subject: Minutes\r\n\r\n", self.dice.count(300, 200_000)).client(b"\r\n.\r\n")
        return (
            tcp.server(b"250 Queued\r\n").client(b"QUIT\r\n").server(b"221 Bye\r\n").close(SERVER)
        )


class HttpBasic(Login):
    name, ports, most_tries = "http", (80, 80, 8080), 50

    def greet(self, tcp: Tcp) -> None:
        if self.by_hand:  # a browser sends no password until it is challenged
            respond(tcp.client(request_head(self.dice, "/admin/") + b"\r\n"), 401, bulk=180)

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        header = f"Authorization: Basic {_base64(f'{user}:{password}').decode()}\r\n"
        tcp.client(request_head(self.dice, "/admin/", header) + b"\r\n")
        respond(tcp, 200 if accepted else 401, bulk=self.dice.count(500, 9000) if accepted else 180)

    def use(self, tcp: Tcp) -> Tcp:
        return tcp.end()


class Ssh(Login):
    name, most_tries = "ssh", 6
    ports: Sequence[int] = (22, 22, 22, 22, 2222)

    def greet(self, tcp: Tcp) -> None:
        super().greet(tcp)
        offer = (340, 650, 900, 1100, 1400, 1550)[self.dialect]
        tcp.client(b"SSH-2.0-client_1.0\r\n").client(bulk=offer).server(bulk=1080)
        tcp.client(bulk=(48, 272, 1200)[self.dialect % 3]).server(
            bulk=(500, 1100, 1560)[self.dialect % 3]
        )
        tcp.client(bulk=16).client(bulk=44).server(bulk=44)
        tcp.client(bulk=68).server(bulk=52)  # the client asks which methods there are

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        tcp.client(bulk=self.dice.choice((68, 84, 100, 148)))
        tcp.wait(0.02 if accepted else self.penalty).server(bulk=28 if accepted else 52)

    def use(self, tcp: Tcp) -> Tcp:
        tcp.client(bulk=self.dice.randint(500, 1100)).server(bulk=self.dice.randint(600, 1400))
        for _ in range(self.dice.count(10, 80) if self.by_hand else 0):
            tcp.wait(self.dice.spread(0.08, 4)).client(bulk=36).server(
                bulk=self.dice.count(36, 400)
            )
        tcp.wait(self.dice.spread(0.01, 1)).server(bulk=self.dice.count(100, 100_000))
        return tcp.client(bulk=96).close()


class HttpForm(Login):
    """The page that refuses comes with status 200, like any other."""

    name, ports, most_tries = "form", (80, 80, 8080), 50

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        head = b"POST /login HTTP/1.1\r\nHost: www.example.com\r\nUser-Agent: Mozilla/5.0\r\n"
        if self.by_hand or self.dialect < 2:  # fetch the form first, for its token
            respond(tcp.client(head.replace(b"POST", b"GET") + b"\r\n"), 200, bulk=1800)
        fields = ("username={}&password={}", "log={}&pwd={}", '{{"email":"{}","password":"{}"}}')
        body = fields[self.dialect % 3].format(user, password)
        tcp.client(head + f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        refusal = 300 + 900 * self.dialect + len(user) * (self.dialect % 2)
        respond(tcp, 302 if accepted else 200, bulk=0 if accepted else refusal)

    def use(self, tcp: Tcp) -> Tcp:
        return http(tcp, self.dice.count(1, 6), 9000).end()


class Redis(Login):
    name, ports = "redis", (6379,)

    def attempt(self, tcp: Tcp, user: str, password: str, accepted: bool) -> None:
        tcp.client(f"*2\r\n$4\r\nAUTH\r\n${len(password)}\r\n{password}\r\n".encode())
        tcp.server(b"+OK\r\n" if accepted else b"-WRONGPASS invalid username-password pair\r\n")

    def use(self, tcp: Tcp) -> Tcp:
        return tcp.client(b"*1\r\n$4\r\nPING\r\n").server(b"+PONG\r\n").close()


LOGINS: tuple[type[Login], ...] = (Ftp, Telnet, Pop3, Imap, Smtp, HttpBasic, Ssh)


def _base64(text: str) -> bytes:
    return base64.b64encode(text.encode())
