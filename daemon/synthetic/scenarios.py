"""Every scenario, by name."""

from __future__ import annotations

import ipaddress

from wirewren.daemon.synthetic import (
    beacons,
    desktops,
    devices,
    everyday,
    exfiltration,
    fleets,
    floods,
    generated_names,
    guessing,
    infrastructure,
    intrusions,
    lateral,
    loads,
    lookups,
    neighbours,
    outages,
    peers,
    pings,
    poisoning,
    scans,
    sign_ins,
    sweeps,
    tunnels,
    unanswered,
    uploads,
)
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.scene import Scenario, Scene
from wirewren.daemon.synthetic.traffic import Traffic


def _flood_among_clients(scene: Scene) -> None:
    infrastructure.busy_web_server(scene, scene.victim)
    scene.offset = scene.dice.uniform(0, 2)
    floods.syn_flood(scene, many=scene.dice.chance(0.7), most=5000)


def _scan_from_busy_host(scene: Scene) -> None:
    infrastructure.nat_gateway(scene, scene.attacker)
    scene.offset = scene.dice.spread(1, 20)
    scene.dice.choice((scans.port_scan, scans.small_port_scan, scans.host_sweep))(scene)


ATTACKS: dict[str, Scenario] = {
    **scans.SCENARIOS,
    **floods.SCENARIOS,
    **intrusions.SCENARIOS,
    "flood_among_clients": _flood_among_clients,
    "scan_from_busy_host": _scan_from_busy_host,
    **beacons.SCENARIOS,
    **tunnels.SCENARIOS,
    **generated_names.SCENARIOS,
    **exfiltration.SCENARIOS,
    **lateral.SCENARIOS,
    **poisoning.SCENARIOS,
    **guessing.SCENARIOS,
    **sweeps.SCENARIOS,
    **outages.SCENARIOS,
}
BENIGN: dict[str, Scenario] = {
    **everyday.SCENARIOS,
    **infrastructure.SCENARIOS,
    **desktops.SCENARIOS,
    **devices.SCENARIOS,
    **lookups.SCENARIOS,
    **pings.SCENARIOS,
    **fleets.SCENARIOS,
    **uploads.SCENARIOS,
    **loads.SCENARIOS,
    **peers.SCENARIOS,
    **sign_ins.SCENARIOS,
    **neighbours.SCENARIOS,
    **unanswered.SCENARIOS,
    "database_console": intrusions.database_console,
}

_LOSSY = {*everyday.SCENARIOS, *infrastructure.SCENARIOS}  # the sensor may miss a tenth of these
# Most other attacks leave no trace without the server's side: guessing shows no refusal.
_PLAIN_FROM_ONE_SIDE = {
    *scans.SCENARIOS,
    *floods.SCENARIOS,
    "flood_among_clients",
    "scan_from_busy_host",
}
SCENARIOS = ATTACKS | BENIGN
_WITH_ARP = {*neighbours.SCENARIOS, *poisoning.SCENARIOS, "arp_sweep"}  # IPv4, whatever is asked

IPV6_SHARE = 0.15
ONE_SIDED_SHARE = 0.12  # of scans and floods, where the sensor misses every reply


def build(
    name: str,
    seed: int,
    *,
    ipv6: bool | None = None,
    attacker: str | None = None,
    victim: str | None = None,
    unfamiliar: bool = False,
) -> Traffic:
    """Play one instance of a scenario from time 0. The same arguments give the same packets.

    The seed also decides the IP version, losses and the attack's addresses, unless they are given.
    An `unfamiliar` attack has a port, a rate and sizes from outside its usual lists and ranges.
    """
    dice = Dice(f"{name} {seed}")
    dice.unfamiliar = unfamiliar and name in ATTACKS
    versions = {
        ipaddress.ip_address(address).version == 6 for address in (attacker, victim) if address
    }
    versions |= set() if ipv6 is None else {ipv6}
    if len(versions) > 1:
        raise ValueError("a scenario is either IPv4 or IPv6")
    if name in _WITH_ARP:
        if True in versions and (attacker or victim):
            raise ValueError("ARP needs IPv4 addresses")
        versions = {False}
    scene = Scene(dice, ipv6=versions.pop() if versions else dice.chance(IPV6_SHARE))
    scene.attacker = scene.host(attacker) if attacker else scene.attacker
    scene.victim = scene.host(victim) if victim else scene.victim
    scene.retransmission = dice.choice((0, 0, 0.002, 0.02))
    scene.capture_loss = dice.choice((0, 0, 0, 0.005, 0.1 if name in _LOSSY else 0.02))
    if name in _PLAIN_FROM_ONE_SIDE:
        scene.sees_servers = not dice.chance(ONE_SIDED_SHARE)
    SCENARIOS[name](scene)
    return scene.traffic()
