"""A host that finds services by name and talks to them, directly or through a proxy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from wirewren.daemon.synthetic import dns, names, tls
from wirewren.daemon.synthetic.conversations import Tcp, Udp
from wirewren.daemon.synthetic.dialogues import respond
from wirewren.daemon.synthetic.dns import Result, Type
from wirewren.daemon.synthetic.scene import Host, Scene

Speech = Literal["tls", "http", "tcp", "udp"]

_USUAL_PORTS = {"tls": (443,), "http": (80,), "tcp": (), "udp": ()}
_PUBLIC_RESOLVERS = (
    ("8.8.8.8", "8.8.4.4", "1.1.1.1", "9.9.9.9", "208.67.222.222"),
    ("2001:4860:4860::8888", "2606:4700:4700::1111", "2620:fe::fe"),
)
_LARGEST_DATAGRAM, _LARGEST_QUERY, _CHUNK = 1400, 400, 1_500_000


def public_resolver(scene: Scene) -> Host:
    return scene.host(scene.dice.choice(_PUBLIC_RESOLVERS[scene.ipv6]))


class Destination:
    """Something to connect to. Without a name, clients know its address."""

    def __init__(
        self,
        scene: Scene,
        name: str | None,
        speech: Speech = "tls",
        port: int | None = None,
        hosts: Sequence[Host] = (),
    ) -> None:
        dice = self.dice = scene.dice
        self.name, self.speech = name, speech
        self.port = port or (_USUAL_PORTS[speech] or (dice.port(),))[0]
        self.hosts = hosts or [
            scene.outside() for _ in range(dice.choice((1, 1, 2, 4)) if name else 1)
        ]
        self.told_name = name  # in the TLS hello or the Host header
        self.lifetime = dice.choice((20, 60, 300, 300, 3600, math.inf))  # of a DNS answer in use
        self.style, self.path = dice.getrandbits(16), names.url_path(dice)

    def request(self, host: Host, path: str | None = None, size: int = 0) -> tuple[bytes, int]:
        """Return the payload and bulk of an HTTP request that carries `size` bytes."""
        authority = self.authority(host) + (f":{self.port}" if self.port != 80 else "")
        head = f"{path or self.path} HTTP/1.1\r\nHost: {authority}\r\nUser-Agent: Mozilla/5.0\r\n"
        if size > _LARGEST_QUERY:
            return f"POST {head}Content-Length: {size}\r\n\r\n".encode(), size
        cookie = f"Cookie: id={'c' * size}\r\n" if size else ""
        return f"GET {head}{cookie}\r\n".encode(), 0

    def authority(self, host: Host) -> str:
        return self.told_name or (f"[{host}]" if len(host.address) == 16 else str(host))


@dataclass
class Channel:
    """An open connection, on which sizes are all that a caller need give."""

    talk: Tcp | Udp
    service: Destination
    host: Host
    through_proxy: bool = False

    def exchange(
        self, sent: int, received: int, status: int = 200, path: str | None = None
    ) -> Channel:
        """Send a request and get a reply, unless `received` is 0."""
        talk, service = self.talk, self.service
        if service.speech == "http":
            assert isinstance(talk, Tcp)
            origin = f"http://{service.authority(self.host)}" if self.through_proxy else ""
            talk.client(*service.request(self.host, origin + (path or service.path), sent))
            if received:
                respond(talk, status, bulk=0 if status in (204, 304) else received)
            return self
        talk.client(*self._opaque(sent))
        if received:
            talk.wait(talk.dice.spread(3e-4, 0.05)).server(*self._opaque(received))
        return self

    def transfer(self, size: int, rate: float, *, upload: bool = True) -> Channel:
        """Move many bytes, at no more than `rate` a second."""
        for done in range(0, size, _CHUNK):
            part, brief = min(_CHUNK, size - done), 40 + self.service.style % 300
            self.exchange(*((part, brief) if upload else (brief, part))).talk.wait(part / rate)
        return self

    def at(self, time: float) -> Channel:
        self.talk.time = max(self.talk.time, time)
        return self

    def end(self) -> float:
        return (self.talk.end() if isinstance(self.talk, Tcp) else self.talk).time

    def _opaque(self, size: int) -> tuple[bytes, int]:
        if self.service.speech == "tls":
            return tls.record(size)
        size = min(size, _LARGEST_DATAGRAM) if self.service.speech == "udp" else size
        start = self.talk.dice.randbytes(min(size, 16))
        return start, size - len(start)


@dataclass
class Client:
    scene: Scene
    host: Host
    resolver: Host
    proxy: tuple[Host, int] | None = None
    shows_lookups: bool = True  # false if they are encrypted, or pass the sensor by
    asks_twice: bool = False  # for addresses of both IP versions
    edns: bool = False
    _known: dict[str, tuple[float, Host]] = field(default_factory=dict)

    @classmethod
    def drawn(cls, scene: Scene, host: Host | None = None, *, like: Client | None = None) -> Client:
        """Draw a host's settings. It shares the resolver and proxy of the one that it is `like`."""
        dice, host = scene.dice, host or scene.inside()
        resolver = scene.inside() if dice.chance(0.65) else public_resolver(scene)
        route = (like.resolver, like.proxy) if like else (resolver, None)
        return cls(scene, host, *route, dice.chance(0.88), dice.chance(0.3), dice.chance(0.4))

    def use_proxy(self) -> Host:
        self.proxy = self.scene.inside(), self.scene.dice.choice((3128, 8080, 8080, 8000, 80, 9090))
        return self.proxy[0]

    def ask(
        self,
        time: float,
        name: str,
        kind: Type = Type.A,
        result: Result = Result.OK,
        size: int = 20,
        own_port: int | None = None,
    ) -> float:
        """Ask the resolver, for records of about `size` bytes; return when it has answered."""
        records = dns.record_data(kind, size) if size and result is Result.OK else ()
        udp = Udp(self.scene, self.host, self.resolver, 53, time, own_port)
        return dns.ask(udp, name, kind, result, records, edns=self.edns).time

    def miss(self, time: float, name: str, result: Result = Result.NXDOMAIN) -> float:
        """Look for an address in vain."""
        if self.asks_twice:
            self.ask(time, name, Type.AAAA, result)
        return self.ask(time, name, Type.A, result)

    def find(self, service: Destination, time: float) -> tuple[Host, float]:
        """Return one of a service's hosts, and when it is known. The look-up is never an attack."""
        scene, name, host = self.scene, service.name, self.scene.dice.choice(service.hosts)
        if not name:
            return host, time
        asked, known = self._known.get(name, (math.inf, host))
        if 0 <= time - asked < service.lifetime:
            return known, time
        self._known[name] = time, host
        if not self.shows_lookups:
            return host, time
        kind, other = (Type.AAAA, Type.A) if scene.ipv6 else (Type.A, Type.AAAA)
        addresses = (
            [each.address for each in service.hosts] if len(service.hosts) < 5 else [host.address]
        )
        with scene.aside():
            if self.asks_twice:
                self.ask(time, name, other, size=service.style % 2)
            udp = Udp(scene, self.host, self.resolver, 53, time)
            return host, dns.ask(udp, name, kind, records=addresses, edns=self.edns).time + 1e-3

    def connect(self, service: Destination, time: float, own_port: int | None = None) -> Channel:
        scene, speech = self.scene, service.speech
        proxy = self.proxy if speech in ("tls", "http") and not service.hosts[0].is_inside else None
        host, time = (service.hosts[0], time) if proxy else self.find(service, time)
        if speech == "udp":
            return Channel(Udp(scene, self.host, host, service.port, time, own_port), service, host)
        tcp = Tcp(scene, self.host, *(proxy or (host, service.port)), time).open()
        if speech == "tls":
            if proxy:
                target = f"{service.authority(host)}:{service.port}"
                tcp.client(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
                tcp.wait(host.delay).server(b"HTTP/1.1 200 Connection established\r\n\r\n")
            tls.handshake(tcp, service.told_name, service.style)
        return Channel(tcp, service, host, bool(proxy))

    def fail(self, service: Destination, time: float, retries: int | None) -> None:
        """Try a dead service: it is silent through `retries`, or refuses if that is None."""
        host, time = self.find(service, time)
        if service.speech == "udp":
            udp = Udp(self.scene, self.host, host, service.port, time)
            Channel(udp, service, host).exchange(8 + service.style % 200, 0)
        else:
            tcp = Tcp(self.scene, self.host, host, service.port, time)
            tcp.refused() if retries is None else tcp.ignored(retries)
