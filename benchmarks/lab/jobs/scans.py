"""Scans of ports, hosts and paths."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lab.job import SECONDS, Job, Plan
from lab.jobs.servers import SERVICES, start_web
from lab.site import Site

_USUAL_PORTS = [21, 22, 23, 25, 80, 110, 135, 139, 443, 445, 1433, 3306, 3389, 5432, 5900, 8080]
_TECHNIQUES = {
    "syn": "S",
    "connect": "T",
    "udp": "U",
    "ack": "A",
    "fin": "F",
    "xmas": "X",
    "null": "N",
}
_NMAP_EVIDENCE = "Scanning"  # a slow scan may be stopped before its report
_PATHS = Path("/usr/share/dirb/wordlists/common.txt")


def jobs() -> Iterator[Job]:
    scan = partial(Job, kinds="scan", may_be_outside=True)
    for name, letter in _TECHNIQUES.items():
        yield scan(f"nmap-{name}", prepare=partial(_nmap_host, letter), may_use_ipv6=True)
    for name in "syn", "connect", "udp":
        yield scan(f"nmap-{name}-subnet", prepare=partial(_nmap_subnet, _TECHNIQUES[name]))
    yield scan("nmap-versions", prepare=_nmap_versions)
    yield scan("nmap-protocols", prepare=_nmap_protocols)
    yield scan("nmap-ping", prepare=_nmap_ping, may_use_ipv6=True)
    yield scan("masscan-host", prepare=partial(_masscan, False))
    yield scan("masscan-subnet", prepare=partial(_masscan, True))
    yield scan("nc-host", prepare=_nc_host, may_use_ipv6=True)
    yield scan("nc-subnet", prepare=_nc_subnet)
    for tool in "nmap-arp", "arp-scan":
        yield Job(tool, "scan", partial(_arp, tool))
    for tool in "dirb", "gobuster", "ffuf":
        yield Job(f"paths-{tool}", "scan,exploit", partial(_paths, tool), may_be_outside=True)


def _open_ports(site: Site, hosts: list[str]) -> list[int]:
    """Open a few ports, each on some of the hosts. A firewall may hide the others."""
    ports = [*site.random.sample(_USUAL_PORTS, site.count(1, 5)), site.count(9000, 32_000)]
    for site.port in ports:
        site.serve(f"socat TCP6-LISTEN:{site.port},fork,backlog=128,ipv6only=0 PIPE")
        if lacking := site.random.sample(hosts, int(len(hosts) * site.random.random())):
            family = "ip6" if site.is_ipv6 else "ip"
            match = f"{family} daddr {{ {', '.join(lacking)} }} tcp dport {site.port}"
            site.filter(f"{match} reject with tcp reset")
    if site.chance(0.4):
        verdict = site.pick("drop", "drop", site.refusal())
        protocols = "tcp" if "tcp" in verdict else "{ tcp, udp }"
        site.filter(f"meta l4proto {protocols} th dport != {{ {_joined(ports)} }} {verdict}")
    return ports


def _joined(ports: list[int]) -> str:
    return ",".join(map(str, ports))


def _nmap(site: Site, probes: int) -> str:
    """The command's start, at a pace that fits the time."""
    pace = f"-T{site.pick(3, 4, 5)}"
    if probes < 150 and site.chance(0.5):
        pace = "-T2"
    elif site.chance(0.5):
        pace += f" --max-rate {site.between(max(probes / SECONDS, 2), 2000)}"
    return f"nmap -v -n {'-6' * site.is_ipv6} {pace}"


def _nmap_host(letter: str, site: Site) -> Plan:
    host = site.add_host()
    _open_ports(site, [host])
    count, first = site.count(25, 2000), site.pick(1, site.count(1, 60_000))
    ports = site.pick(f"--top-ports {count}", f"-p {first}-{first + count}")
    command = f"{_nmap(site, count)} -s{letter} {site.pick('', '-Pn')} {ports} {host}"
    return Plan(command, [host], r"Scanning .* \[\d\d+ ports\]")


def _few_ports(site: Site, open_ports: list[int]) -> list[int]:
    choices = {*open_ports, *site.random.sample(_USUAL_PORTS, 3), site.count(1025, 65_000)}
    return site.random.sample(sorted(choices), site.count(1, 4))


def _nmap_subnet(letter: str, site: Site) -> Plan:
    network = site.inside_network()
    ports = _few_ports(site, _open_ports(site, site.populate(network)))
    if letter == "U":
        ports = site.random.sample([53, 69, 123, 137, 161, 500, 1900, 5060], len(ports))
    options = f"-s{letter} {site.pick('', '-Pn')} -p {_joined(ports)}"
    return Plan(f"{_nmap(site, 1500)} {options} {network}", [network], _NMAP_EVIDENCE)


def _nmap_versions(site: Site) -> Plan:
    names = ["ssh", "ftp", site.pick("http-basic", "https-basic"), "redis", "imap", "ldap", "smb"]
    ports = [SERVICES[name](site).port for name in site.random.sample(names, site.count(3, 6))]
    hosts = site.add_hosts(site.inside_network(), site.count(1, 6))
    options = f"-sV --version-intensity {site.count(3, 9)} -Pn -p {_joined(ports)}"
    return Plan(f"{_nmap(site, 200)} {options} {' '.join(hosts)}", hosts, "Service scan")


def _nmap_protocols(site: Site) -> Plan:
    host = site.add_host()
    return Plan(f"{_nmap(site, 512)} -sO -Pn {host}", [host], "IPProto Scan")


def _nmap_ping(site: Site) -> Plan:
    site.populate(site.routed)
    probes = site.pick("", "-PE", f"-PE -PS{site.pick(*_USUAL_PORTS)}")
    return Plan(f"{_nmap(site, 1000)} -sn {probes} {site.routed}", [site.routed], _NMAP_EVIDENCE)


def _arp(tool: str, site: Site) -> Plan:
    site.populate(site.link)
    if tool == "nmap-arp":
        return Plan(f"{_nmap(site, 512)} -sn -PR {site.link}", [site.link], "ARP Ping Scan")
    options = f"-I cable --interval {site.count(1, 50)} --retry {site.count(1, 3)}"
    return Plan(f"arp-scan {options} {site.link}", [site.link], "hosts scanned")


def _masscan(is_wide: bool, site: Site) -> Plan:
    hosts = site.populate(site.routed)
    few, count = _few_ports(site, _open_ports(site, hosts)), site.count(100, 2500)
    first = site.pick(1, site.count(1, 60_000))
    target, ports = (
        (site.routed, _joined(few)) if is_wide else (hosts[0], f"{first}-{first + count}")
    )
    rate = site.count(70, 3000)
    options = f"-e cable --router-mac {site.gateway_mac} --rate {rate} -p {ports}"
    seconds = 6 + (256 * len(few) if is_wide else count) // rate  # on a silent link it never ends
    return Plan(
        f"timeout --foreground -s KILL {seconds} masscan {options} {target}",
        [target],
        "100.00% done",
    )


def _nc_host(site: Site) -> Plan:
    host, first = site.add_host(), site.pick(1, 20, site.count(1, 30_000))
    _open_ports(site, [host])
    return Plan(f"nc -nvz -w 1 {host} {first}-{first + site.count(30, 1200)}", [host], "connect")


def _nc_subnet(site: Site) -> Plan:
    port = _few_ports(site, _open_ports(site, site.populate(site.routed)))[0]
    probe = f"nc -nvz -w 1 {site.routed.removesuffix('0/24')}{{}} {port}"
    command = f"seq {site.count(60, 254)} | xargs -P {site.count(5, 60)} -I{{}} {probe}"
    return Plan(command, [site.routed], "connect")


def _paths(tool: str, site: Site) -> Plan:
    host, known = site.add_host(), _PATHS.read_text(errors="replace").split()
    words = sorted(site.random.sample(known, site.count(150, 3000)))
    for word in [word for word in words if word.isalnum()][:: site.count(40, 400)]:
        site.write(f"site/{word}", "A page\n" * site.count(3, 300))
    settings = f"KeepAlive {site.pick('On', 'On', 'Off')}"
    url = start_web(site, settings=settings).format(site.refer_to(host))
    listed, threads = site.write_list("paths", words), site.count(2, 40)
    rate = site.count(len(words) / 25, 600)
    command = {
        "dirb": f"dirb {url}/ {listed} -S -r -z {1000 // rate}",
        "gobuster": f"gobuster dir -k -z -u {url} -w {listed} -t {threads}"
        f" --delay {1000 * threads // rate}ms",
        "ffuf": f"ffuf -u {url}/FUZZ -w {listed} -t {threads} -p {threads / rate:.3f}",
    }[tool]
    return Plan(command, [host], "CODE:200|Status: 200")
