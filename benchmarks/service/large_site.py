"""The records of a large site, made with NumPy: far quicker than through packets."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wirewren.feature_extraction.schema import (
    FIELDS,
    IPV4_MAPPED,
    NAME_BYTES,
    RECORD,
    SECOND,
    NameSource,
    Records,
)

START, SLICE = 1_709_251_200, 300  # seconds
PERIODS = (900, 1800, 3600, 7200)  # of each host's periodic peers
_POPULAR = ("google.com", "microsoft.com", "apple.com", "wikipedia.org", "github.com", "zoom.us")
_RARE_DOMAINS, _VENDORS, _SERVERS = 200_000, 200, 100
_FAVOURITES = 20  # rare domains, to which a host makes half its visits
_SERVICES = ((445, "smb"), (389, "ldap"), (88, "kerberos"), (22, "ssh"))
_HOSTS, _INSIDE_SERVERS, _OUTSIDE = 0x0A010000, 0x0A000010, 0x2D000000
_AN_HOUR = {"popular": 6, "rare": 1, "inside": 3, "arp": 1, "ping": 0.2}  # for each host
_WORDS = """
    able acorn bay bird blue book city cloud craft data day east farm fast field fire food
    garden gold green hill home house lake land life light line map market media moon net news north
    oak park point print river road rock shop sky sport star stone sun team town trade tree
""".split()


class LargeSite:
    def __init__(self, hosts: int, seed: int = 0) -> None:
        self.hosts, self._dice = hosts, np.random.default_rng(seed)
        parts = self._dice.choice(_WORDS, (_RARE_DOMAINS, 4)).tolist()
        domains = [*_POPULAR, *("".join(each) + ".com" for each in parts)]
        self._names = np.array([f"www.{each}" for each in domains], f"S{NAME_BYTES}")
        self._lengths = np.array([len(each) for each in domains])
        self._phases = self._dice.uniform(0, PERIODS, (hosts, len(PERIODS)))
        self._vendors = len(_POPULAR) + self._dice.integers(_VENDORS, size=self._phases.shape)
        self._favourites = self._rare((hosts, _FAVOURITES))

    def ordinary(self, start: int, end: int) -> Iterator[Records]:
        """Times are seconds from the start."""
        for at in range(start, end, SLICE):
            yield _in_order(list(self._slice(at)))

    def forged(self, start: int, sources: int) -> Iterator[Records]:
        """Each sends one SYN: half of them to one server, and half to any host."""
        for second, first in enumerate(range(0, sources, 20_000)):
            count, dice = min(sources - first, 20_000), self._dice
            anyone = _HOSTS + dice.integers(self.hosts, size=count)
            victims = np.where(dice.random(count) < 0.5, _INSIDE_SERVERS, anyone)
            times = start + second + dice.random(count)
            forged = 0x30000000 + 1021 * (first + np.arange(count))
            unanswered = {"dst_packets": 0, "src_bytes": 0, "dst_bytes": 0, "src_packets": 1}
            records = self._made(times, forged, victims, 443, "unknown", failed=1, **unanswered)
            yield _in_order([_set(records, conn_state="S0", flag="S0")])

    def check_ins(self, hosts: Any, peer: int, times: Any) -> Records:
        """The last periodic peer is inside; the others are vendors, whom some hosts share."""
        if peer == len(PERIODS) - 1:
            return self._made(times, _HOSTS + hosts, _INSIDE_SERVERS + 1, 10051, "unknown")
        return self._visits(times, hosts, self._vendors[hosts, peer])

    def _slice(self, at: int) -> Iterator[Records]:
        dice = self._dice
        for peer, period in enumerate(PERIODS):
            waits = (self._phases[:, peer] - at) % period
            hosts = np.flatnonzero(waits < SLICE)
            yield self.check_ins(hosts, peer, at + waits[hosts])
        for activity, hourly in _AN_HOUR.items():
            count = dice.poisson(hourly * self.hosts * SLICE / 3600)
            hosts, times = dice.integers(self.hosts, size=count), at + SLICE * dice.random(count)
            if activity == "popular":
                yield from self._browsing(times, hosts, dice.integers(len(_POPULAR), size=count))
            elif activity == "rare":
                own = self._favourites[hosts, dice.integers(_FAVOURITES, size=count)]
                domains = np.where(dice.random(count) < 0.5, own, self._rare(count))
                yield from self._browsing(times, hosts, domains)
            elif activity == "inside":
                yield from self._sessions(times, hosts)
            else:
                records = self._made(times, _HOSTS + hosts, _INSIDE_SERVERS - 1, 0, "unknown")
                protocol, number = ("arp", 0) if activity == "arp" else ("icmp", 1)
                yield _set(
                    records, protocol_type=protocol, ip_proto=number, opening="request",
                    src_port=8 * number, src_mac=hosts + 1, src_bytes=56, dst_bytes=56,
                    icmp_payload_bytes=56 * number, src_packets=1, dst_packets=1,
                )  # fmt: skip

    def _rare(self, shape: Any) -> Any:
        """By Zipf's law."""
        return len(_POPULAR) + (_RARE_DOMAINS ** self._dice.random(shape)).astype(int) - 1

    def _browsing(self, times: Any, hosts: Any, domains: Any) -> Iterator[Records]:
        questions = self._made(times, _HOSTS + hosts, _INSIDE_SERVERS + 2, 53, "dns")
        yield _set(
            self._named(questions, domains, NameSource.question), record_type="question",
            protocol_type="udp", ip_proto=17, opening="datagram", src_packets=1, dst_packets=1,
            src_bytes=40, dst_bytes=56, dns_type=1, dns_answer_bytes=4,
        )  # fmt: skip
        yield self._visits(times, hosts, domains)

    def _visits(self, times: Any, hosts: Any, domains: Any) -> Records:
        records = self._made(times, _HOSTS + hosts, _OUTSIDE + 37 * domains, 443, "tls")
        return self._named(records, domains, NameSource.tls)

    def _sessions(self, times: Any, hosts: Any) -> Iterator[Records]:
        services = self._dice.integers(len(_SERVICES), size=len(hosts))
        for number, (port, protocol) in enumerate(_SERVICES):
            own = hosts[services == number]
            servers = (own + number + 7 * self._dice.integers(2, size=len(own))) % _SERVERS
            refused = self._dice.random(len(own)) < 0.02
            yield self._made(
                times[services == number], _HOSTS + own, _INSIDE_SERVERS + servers, port, protocol,
                num_login_attempts=1 + refused, num_failed_logins=refused, num_accepted_logins=1,
            )  # fmt: skip

    def _named(self, records: Records, domains: Any, source: NameSource) -> Records:
        records["name"] = self._names[domains].view(np.uint8).reshape(-1, NAME_BYTES)
        lengths = self._lengths[domains]
        return _set(records, domain_length=lengths, subdomain_length=3, name_source=source)

    def _made(
        self, times: Any, sources: Any, targets: Any, port: int, protocol: str, **more: Any
    ) -> Records:
        records, dice = np.zeros(len(times), RECORD), self._dice
        records["src_ip"][:, 1], records["dest_ip"][:, 1] = (
            IPV4_MAPPED + sources,
            IPV4_MAPPED + targets,
        )
        began = START * SECOND + (times * SECOND).astype(np.int64)
        sent, answered = dice.lognormal((7, 9), 1, (len(times), 2)).T
        _set(
            records, start_time=began, end_time=began + SECOND, sensor_time=began + 3 * SECOND,
            src_port=dice.integers(32768, 61000, len(times)), dest_port=port, app_protocol=protocol,
            src_bytes=sent, dst_bytes=answered, src_packets=5 + sent // 1400, duration=1,
            dst_packets=5 + answered // 1400, final=1, ip_proto=6, known_port=1,
        )  # fmt: skip
        return _set(records, **more)


def _set(records: Records, **values: Any) -> Records:
    for name, value in values.items():
        records[name] = FIELDS[name].categories.index(value) if isinstance(value, str) else value
    return records


def _in_order(parts: list[Records]) -> Records:
    whole = np.concatenate([part.view(f"V{RECORD.itemsize}") for part in parts]).view(RECORD)
    return whole.take(np.argsort(whole["sensor_time"], kind="stable"))
