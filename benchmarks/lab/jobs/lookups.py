"""Ordinary DNS in bulk."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lab.job import Job, Plan, loop, repeat
from lab.site import Site

_WORDS = (
    "api app auth blog cache cloud data desk docs edge files forum green home images lake mail"
    " maps market media news north office photo print river shop static store travel video www"
).split()


def jobs() -> Iterator[Job]:
    for subject in "domains", "hosts", "addresses":
        yield Job(f"dig-{subject}", "", partial(_bulk, subject))
    yield Job("dig-health", "", _health)


def _bulk(subject: str, site: Site) -> Plan:
    """Names in many domains or in one, or the names of a network's addresses. Some are missing."""
    count, missing = site.count(60, 250 if subject == "addresses" else 700), site.between(0.02, 0.4)
    entries, questions = [], []
    for number in range(count):
        first, second, third = site.random.sample(_WORDS, 3)
        name = f"{first}-{site.count(1, 99)}.{site.pick('office', 'lab')}.example.org"
        if subject == "domains":
            name = f"{site.pick('www', first)}.{second}{third}.{site.pick('com', 'net', 'org')}"
        network = site.outside if subject == "domains" else site.routed
        address = network.replace("0/24", str(number % 250 + 2))
        entries += [f"{address} {name}"] * (not site.chance(missing))
        kind = site.pick("A", "A", "A", "AAAA", "MX", "TXT")
        questions.append(f"-x {address}" if subject == "addresses" else f"{name} {kind}")
    resolver = site.start_resolver(f"--addn-hosts={site.write_list('zone', entries)}")
    listed = site.write_list("questions", questions)
    paced = loop(
        site, f"i in $(seq {count})", f"dig $(sed -n ${{i}}p {listed})", site.between(2, 20) / count
    )
    return Plan(site.pick(paced, f"dig -f {listed}"), [resolver], "status: NOERROR")


def _health(site: Site) -> Plan:
    name = f"{site.pick(*_WORDS)}.example.org"
    resolver = site.start_resolver(f"--host-record={name},{site.unused(site.routed, 1)[0]}")
    return Plan(repeat(site, f"dig {name}", 15, 100), [resolver], "status: NOERROR")
