"""Gives a generated attack's hosts other things to do, so that being idle is no sign of one."""

from __future__ import annotations

from wirewren.daemon.synthetic.conversations import Tcp, ping
from wirewren.daemon.synthetic.dialogues import web_visit
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.everyday import load_page
from wirewren.daemon.synthetic.scene import Scene
from wirewren.daemon.synthetic.traffic import Traffic, overlay

_BUSY_SHARE = 0.5  # of attackers and victims


def with_ordinary_life(traffic: Traffic, dice: Dice) -> Traffic:
    if len(traffic.attacks) != 1 or traffic.attacks[0].kind not in (
        "scan",
        "flood",
        "guessing",
        "exploit",
        "root",
    ):
        return traffic
    attack, lead = traffic.attacks[0], dice.spread(5, 300)
    scene = Scene(dice, ipv6=":" in (attack.attacker or attack.victim or ""))
    end = lead + traffic.duration + 60

    def moment() -> float:
        return lead + dice.uniform(-5, 10) if dice.chance(0.3) else dice.uniform(0, end)

    if attack.attacker and dice.chance(_BUSY_SHARE):
        attacker, hosts = scene.host(attack.attacker), [scene.outside() for _ in range(40)]
        for _ in range(dice.count(2, 20)):
            load_page(scene, attacker, hosts[0], dice.sample(hosts, dice.count(1, 12)), moment())
        for _ in range(dice.count(1, 40) if dice.chance(0.3) else 0):
            ping(scene, attacker, scene.outside(), moment(), answered=False)
    if attack.victim and dice.chance(_BUSY_SHARE):
        victim, clients = scene.host(attack.victim), [scene.anywhere() for _ in range(20)]
        clients = clients[: dice.count(1, 20)]
        clients += [scene.host(attack.attacker)] if attack.attacker else []
        for _ in range(dice.count(5, 100)):
            web_visit(scene, dice.choice(clients), victim, dice.choice((80, 443, 993)), moment())
    if attack.victim and attack.kdd_class != "dos" and dice.chance(_BUSY_SHARE):
        # On the Internet, strangers keep knocking at a host's closed ports while it is attacked.
        knocks = dice.arrivals(80, dice.spread(0.2, 3), lead - 5)
        for time in (time for time in knocks if time < end):
            port = dice.choice((22, 23, 445, 3389))
            Tcp(scene, scene.outside(), scene.host(attack.victim), port, time).refused()
    return overlay([traffic.delayed(lead), scene.traffic()])
