"""What applications say. Encrypted protocols keep only their sizes and rhythm."""

from __future__ import annotations

import struct

from wirewren.daemon.synthetic.conversations import Tcp, Udp
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.scene import Host, Scene

_PATHS = "/ /index.html /news /api/items?page=2 /static/app.js /img/logo.png /search?q=wren".split()
_STATUS = {
    200: "OK", 302: "Found", 304: "Not Modified", 400: "Bad Request", 401: "Unauthorized",
    204: "No Content", 301: "Moved Permanently", 500: "Internal Server Error",
    403: "Forbidden", 404: "Not Found", 503: "Service Unavailable",
}  # fmt: skip
_NAMES = "www mail cdn api static login updates time files chat".split()

BANNERS = {
    21: b"220 FTP server ready.\r\n",
    22: b"SSH-2.0-OpenSSH_9.6\r\n",
    23: b"\xff\xfd\x18\xff\xfb\x01\r\nDebian GNU/Linux 12\r\n",
    25: b"220 mail.example.com ESMTP\r\n",
    110: b"+OK POP3 server ready\r\n",
    143: b"* OK IMAP4rev1 server ready\r\n",
}


def request_head(dice: Dice, path: str | None = None, headers: str = "") -> bytes:
    """Return an HTTP request without its closing blank line."""
    line = f"GET {path or dice.choice(_PATHS)} HTTP/1.1\r\n"
    cookie = f"Cookie: id={'c' * dice.count(8, 500)}\r\n" if dice.chance(0.5) else ""
    return f"{line}Host: www.example.com\r\nUser-Agent: Mozilla/5.0\r\n{cookie}{headers}".encode()


def respond(tcp: Tcp, status: int, body: bytes = b"", bulk: int = 0) -> Tcp:
    challenge = 'WWW-Authenticate: Basic realm="staff"\r\n' if status == 401 else ""
    length = f"Content-Length: {len(body) + bulk}\r\n"
    head = f"HTTP/1.1 {status} {_STATUS[status]}\r\nServer: httpd\r\n{challenge}{length}\r\n"
    return tcp.wait(tcp.dice.spread(3e-4, 0.05)).server(head.encode() + body, bulk)


def http(tcp: Tcp, requests: int = 1, largest: int = 60_000) -> Tcp:
    dice = tcp.dice
    for _ in range(requests):
        status = dice.choice((200, 200, 200, 200, 200, 302, 304, 404))
        size = {200: dice.count(20, largest), 304: 0}.get(status, 160)
        respond(tcp.client(request_head(dice) + b"\r\n"), status, bulk=size)
        tcp.wait(dice.spread(0.001, 0.5))
    return tcp


def tls(tcp: Tcp, requests: int = 1, largest: int = 60_000) -> Tcp:
    dice = tcp.dice
    tcp.client(b"\x16\x03\x01", dice.choice((250, 514, 514, 1800)))
    tcp.server(b"\x16\x03\x03", dice.choice((160, 2900, 4300, 5600))).client(
        bulk=dice.randint(64, 130)
    )
    for _ in range(requests):
        tcp.client(bulk=dice.count(60, 2500)).wait(dice.spread(0.001, 0.2))
        tcp.server(bulk=dice.count(60, largest)).wait(dice.spread(0.001, 1))
    return tcp


def web_visit(scene: Scene, client: Host, server: Host, port: int, time: float) -> Tcp:
    """Play one whole connection of a browser or app: plain on ports 80 and 8080, else TLS."""
    dice, tcp = scene.dice, Tcp(scene, client, server, port, time).open()
    if not dice.chance(0.06):  # browsers open some connections that they never use
        (http if port in (80, 8080) else tls)(
            tcp, dice.count(1, 3), dice.choice((3000, 3000, 90_000))
        )
    return tcp.wait(dice.spread(0.001, 0.2) if dice.chance(0.6) else dice.spread(1, 90)).end()


def dns_query(dice: Dice) -> bytes:
    labels = (f"{dice.choice(_NAMES)}{dice.count(1, 9999)}", "example", "com", "")
    name = b"".join(bytes([len(label)]) + label.encode() for label in labels)
    return dice.randbytes(2) + struct.pack("!5H", 0x0100, 1, 0, 0, 0) + name + b"\0\1\0\1"


def look_up(udp: Udp, *, answered: bool = True, largest: int = 400) -> Udp:
    dice, query = udp.dice, dns_query(udp.dice)
    udp.client(query)
    if answered:
        answer = query[:2] + b"\x81\x80" + query[4:]
        udp.wait(dice.spread(1e-4, 0.08)).server(answer, dice.count(16, largest))
    return udp


def quic(udp: Udp, packets: int) -> Udp:
    dice = udp.dice
    udp.client(b"\xc3\0\0\0\1", 1245).server(b"\xc3\0\0\0\1", 1245).client(bulk=dice.count(80, 900))
    gap, acknowledge_every = dice.spread(2e-4, 0.02), dice.choice((2, 10, 20))
    for index in range(1, packets + 1):
        udp.wait(gap).server(bulk=1250)
        if index % acknowledge_every == 0:
            udp.client(bulk=35)
    return udp


def type_line(tcp: Tcp, line: str, *, by_hand: bool, echoed: bool = True) -> Tcp:
    """Send a line to a terminal: whole, as a program does, or a keystroke at a time."""
    if by_hand:
        for key in line:
            tcp.wait(tcp.dice.spread(0.06, 0.4)).client(key.encode())
            if echoed:
                tcp.server(key.encode())
        line = ""
    return tcp.client(f"{line}\r\n".encode()).server(f"{line * echoed}\r\n".encode())


def shell(tcp: Tcp, prompt: str, steps: list[tuple[str, str]], *, by_hand: bool = True) -> Tcp:
    """Run each (command, output), from a prompt that is already showing."""
    for command, output in steps:
        type_line(tcp.wait(tcp.dice.spread(0.3, 5)), command, by_hand=by_hand)
        lines = "".join(f"{line}\r\n" for line in output.splitlines())
        tcp.server(f"{lines}{prompt}".encode())
    return tcp


def everyday_commands(dice: Dice) -> list[tuple[str, str]]:
    steps = [
        ("ls", "notes.txt  reports  src"),
        ("cd reports", ""),
        ("uptime", " 09:14:02 up 41 days,  2 users,  load average: 0.08, 0.03, 0.01"),
        ("df -h /", "Filesystem Size Used Avail Use% Mounted on\n/dev/sda1 40G 12G 28G 30% /"),
        ("mkdir drafts", ""),
        ("cp notes.txt notes.old", ""),
        ("cat todo", "cat: todo: No such file or directory"),
        ("sl", "bash: sl: command not found"),
        ("gcc -o report report.c", ""),
        ("./report", "3 pages written"),
        ("grep staff /etc/passwd", "staff:x:1001:1001::/home/staff:/bin/sh"),
        ("make", "cc -O2 -o report report.c"),
        ("ps ax", "  PID TTY STAT TIME COMMAND\n    1 ?   Ss   0:09 /sbin/init"),
        ("ls -l /tmp", "drwx------ 2 root root 4096 Mar  1 08:00 cache"),
    ]
    return dice.sample(steps, dice.count(1, 7))
