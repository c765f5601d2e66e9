"""A sandbox whose server side plays a whole site, and the world outside it.

The client's default route ends in the server's namespace, which has no link but the cable.
"""

from __future__ import annotations

import math
import string
from collections.abc import Iterable
from ipaddress import ip_network
from pathlib import Path
from typing import TypeVar

from lab.sandbox import FOLDER, ON_CLIENT, Sandbox

T = TypeVar("T")

_DOCUMENTATION = ["192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"]
_HOST_WORDS = "app build data docs git intranet mail portal reports shop store wiki".split()


class Site(Sandbox):
    """Its networks have 256 addresses each.

    `link` is the client's own. `routed` is inside, and `outside` is not. Both are behind the
    gateway. `crowd` is behind the client, for further clients.
    """

    def __init__(self, seed: str, may_be_outside: bool, may_use_ipv6: bool) -> None:
        super().__init__(seed)
        self.is_outside = may_be_outside and self.chance(0.35)
        self.is_ipv6 = may_use_ipv6 and self.chance(0.15)
        inside, public = self._draw_networks()
        self.routed, self.outside = inside[0], public[0]
        self.link = public[1] if self.is_outside else inside[1]
        self.crowd = self.pick(public[2], inside[2])
        self._free = {}
        for network in self.routed, self.outside, self.link, self.crowd:
            self._free[network] = [str(address) for address in ip_network(network)][2:-1]
            self.random.shuffle(self._free[network])
        self.gateway = str(ip_network(self.link)[1])
        (self.client_address,) = self.unused(self.link, 1)
        self.standard_port_share = 0.65
        self._hosts_on_link = 0

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def between(self, low: float, high: float) -> float:
        """Log-uniform."""
        return round(math.exp(self.random.uniform(math.log(low), math.log(high))), 3)

    def count(self, low: float, high: float) -> int:
        return round(self.between(low, high))

    def word(self, low: int, high: int) -> str:
        return "".join(self.random.choices(string.ascii_lowercase, k=self.count(low, high)))

    def choose_port(self, standard: int) -> int:
        is_taken = self.set_up(f"ss -Hlntu sport = :{standard}")
        is_standard = self.chance(self.standard_port_share) and not is_taken
        self.port = standard if is_standard else self.count(1025, 32_000)
        return self.port

    def write_list(self, name: str, lines: Iterable[object]) -> Path:
        return self.write(name, "".join(f"{line}\n" for line in lines))

    def write_noise(self, name: str, size: int) -> Path:
        path = self.write(name, "")
        path.write_bytes(self.random.randbytes(size))
        return path

    def unused(self, network: str, count: int) -> list[str]:
        """Addresses at which nothing answers."""
        return [self._free[network].pop() for _ in range(count)]

    def inside_network(self) -> str:
        is_near = not (self.is_outside or self.is_ipv6) and self.chance(0.3)
        return self.link if is_near else self.routed

    def add_host(self, network: str = "") -> str:
        return self.add_hosts(network or self.inside_network(), 1)[0]

    def add_hosts(self, network: str, count: int) -> list[str]:
        """Every host has every server that listens on all addresses."""
        addresses = self.unused(network, count)
        if network == self.link:
            for address in addresses:
                self._plug_in(address)
        else:
            self.ip(f"route add local {address} dev lo" for address in addresses)
        return addresses

    def _plug_in(self, address: str) -> None:
        """Put a host on the link, with a MAC address of its own that it also sends from."""
        self._hosts_on_link += 1
        device, table = f"host{self._hosts_on_link}", 1000 + self._hosts_on_link
        self.ip(
            [
                f"link add {device} link cable up address {self.draw_mac()} type macvlan",
                f"address add {address}/32 dev {device}",
                f"route add {self.link} dev {device} table {table}",
                f"route add default via {self.client_address} dev {device} table {table}",
                f"rule add from {address} table {table}",
            ]
        )

    def populate(self, network: str) -> list[str]:
        """Fill a network with hosts that are up, refusing or silent. Return those that are up."""
        up = self.add_hosts(network, self.count(3, 60 if network == self.link else 180))
        if self.chance(0.6):
            refusing = ", ".join(self.add_hosts(network, self.count(1, 50)))
            family = "ip6" if self.is_ipv6 else "ip"
            self.filter(f"{family} daddr {{ {refusing} }} {self.refusal()}")
        if network != self.link and self.chance(0.25):
            self.ip([f"route add unreachable {network}"])  # the gateway reports absent hosts
        return up

    def refusal(self) -> str:
        return self.pick("reject with tcp reset", "reject with icmpx admin-prohibited", "reject")

    def filter(self, rule: str) -> None:
        """Add a rule of nftables for what the server side takes in."""
        chain = f"chain input {{ type filter hook input priority 0; {rule}; }}"
        self.set_up("nft -f -", f"table inet site {{\n{chain}\n}}\n")

    def add_clients(self, count: int) -> list[str]:
        addresses = self.unused(self.crowd, count)
        self.ip((f"address add {address} dev lo" for address in addresses), ON_CLIENT)
        return addresses

    def limit_rate(self, bits_per_second: float) -> None:
        for prefix in "", ON_CLIENT:
            bucket = f"tbf rate {bits_per_second:.0f} burst 80k latency 100ms"
            self.set_up(f"{prefix} tc qdisc replace dev cable root {bucket}")

    def start_resolver(self, options: str = "") -> str:
        """Start the client's resolver, which knows /etc/hosts and asks nobody else."""
        address, self.port, port = self.add_host(self.routed), 53, self.port
        self.serve(f"dnsmasq -d --conf-file=/dev/null --no-resolv --local=/#/ {options}")
        self.port = port
        self.write("/etc/resolv.conf", f"nameserver {address}\n")
        return address

    def name(self, address: str, name: str = "") -> str:
        """Give a host a name. A client inside mostly has to ask its resolver for it."""
        name = name or f"{self.pick(*_HOST_WORDS)}.example.{self.pick('com', 'net', 'org')}"
        if not self.is_outside and self.chance(0.7):
            self.start_resolver(f"--host-record={name},{address}")
        else:
            with Path("/etc/hosts").open("a") as hosts:
                hosts.write(f"{address} {name}\n")
        return name

    def refer_to(self, address: str) -> str:
        """A host's name or its address, as people use both. Either fits in a URL."""
        return self.name(address) if self.is_ipv6 or self.chance(0.5) else address

    def ip(self, commands: Iterable[str], prefix: str = "") -> None:
        script = "".join(f"{command}\n" for command in commands)
        self.set_up(f"{prefix} ip -{6 if self.is_ipv6 else 4} -batch -", script)

    def draw_mac(self) -> str:
        return f"02:{self.random.randbytes(5).hex(':')}"

    def _draw_networks(self) -> tuple[list[str], list[str]]:
        """Three private networks, and three that are reserved for documentation."""
        numbers, site = self.random.sample(range(256), 3), self.random.randrange(16, 32)
        if self.is_ipv6:
            inside = [
                f"fd{site:x}:{self.random.randrange(1, 65536):x}:{n:x}::/120" for n in numbers
            ]
            return inside, [f"2001:db8:{number:x}::/120" for number in numbers]
        prefix = self.pick(f"10.{self.random.randrange(100, 256)}", f"172.{site}", "192.168")
        return [f"{prefix}.{n}.0/24" for n in numbers], self.random.sample(_DOCUMENTATION, 3)

    def _address_hosts(self) -> None:
        self.gateway_mac, self.client_mac = self.draw_mac(), self.draw_mac()
        ends = (
            ("", self.gateway, self.gateway_mac),
            (ON_CLIENT, self.client_address, self.client_mac),
        )
        for (prefix, address, mac), (_, peer, peer_mac) in ends, ends[::-1]:
            settings = "ipv4.conf.all.arp_ignore=1 ipv4.conf.all.arp_announce=2"
            settings += " ipv4.conf.all.rp_filter=0 ipv4.conf.cable.rp_filter=0"
            settings += " ipv4.conf.default.rp_filter=0 ipv6.conf.default.disable_ipv6=1"
            settings += f" ipv6.conf.cable.disable_ipv6={int(not self.is_ipv6)}"
            settings += f" ipv4.ip_default_ttl={self.pick(64, 64, 128, self.count(45, 63))}"
            settings += f" ipv4.tcp_timestamps={self.pick(1, 1, 0)}"
            if not prefix:
                settings += " ipv4.ip_forward=1 ipv6.conf.all.forwarding=1 ipv6.ip_nonlocal_bind=1"
                settings += f" ipv4.icmp_ratelimit={self.pick(1000, 1000, 20, 0)}"
            self.set_up(f"{prefix} sysctl -q {' '.join(f'net.{s}' for s in settings.split())}")
            length = ip_network(self.link).prefixlen
            commands = [
                f"link set cable address {mac}",
                f"address add {address}/{length} dev cable {'nodad' * self.is_ipv6}",
            ]
            if self.is_outside or self.is_ipv6:  # a site never sees a stranger's ARP
                commands += [f"neighbour replace {peer} lladdr {peer_mac} dev cable"]
            self.ip(commands, prefix)
        self.ip([f"route add default via {self.gateway}"], ON_CLIENT)
        self.ip(
            ["route add blackhole default", f"route add {self.crowd} via {self.client_address}"]
        )
        (FOLDER / "inbox").mkdir()
