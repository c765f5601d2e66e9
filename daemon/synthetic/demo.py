"""Five minutes in a small office, with five attacks. Outside addresses are for documentation."""

from __future__ import annotations

from wirewren.daemon.synthetic.conversations import ping
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.everyday import load_page
from wirewren.daemon.synthetic.floods import Flood, send_syns
from wirewren.daemon.synthetic.intrusions import guess, root_shell
from wirewren.daemon.synthetic.logins import STAFF, Ftp, Imap
from wirewren.daemon.synthetic.scans import Scanner
from wirewren.daemon.synthetic.scene import Scene
from wirewren.daemon.synthetic.traffic import Traffic, overlay

_SECONDS = 300
_GATEWAY, _WEB, _FILES, _MAIL = "192.168.1.1", "192.168.1.10", "192.168.1.11", "192.168.1.12"


def demo_traffic() -> Traffic:
    """Return the same traffic every time."""
    starts = {_office: 0, _port_scan: 30, _guessing: 70, _sweep: 140, _flood: 190, _break_in: 220}
    parts = []
    for play, start in starts.items():
        scene = Scene(Dice(play.__name__))
        play(scene)
        parts.append(scene.traffic().delayed(start))
    return overlay(parts)


def _office(scene: Scene) -> None:
    dice, gateway, mail = scene.dice, scene.host(_GATEWAY), scene.host(_MAIL)
    sites = [scene.host(f"198.51.100.{last}") for last in range(10, 200, 3)] + [scene.host(_WEB)]
    for number, user in enumerate(STAFF):
        laptop = scene.host(f"192.168.1.{101 + number}")
        for _ in range(10):
            page = dice.sample(sites, dice.count(1, 10))
            load_page(scene, laptop, gateway, page, dice.uniform(0, _SECONDS))
        inbox = Imap(scene, laptop, mail)
        for time in dice.ticks(_SECONDS // 60, 60, dice.uniform(0, 60)):
            inbox.use(inbox.session(time, user))
    typist = Ftp(scene, laptop, scene.host(_FILES), by_hand=True)
    typist.use(typist.session(50, user, failures=1))
    for time in dice.ticks(_SECONDS // 10, 10):
        ping(scene, gateway, mail, time)


def _port_scan(scene: Scene) -> None:
    web, ports = scene.host(_WEB), scene.dice.sample(range(1, 1025), 1024)
    scanner = Scanner(scene, scene.host("203.0.113.66"), own_port=47_113, open_share=0.004)
    scanner.scan("port scan", [(web, port) for port in ports], scene.dice.ticks(len(ports), 0.005))


def _guessing(scene: Scene) -> None:
    attacker, files = scene.host("203.0.113.140"), scene.host(_FILES)
    login = Ftp(scene, attacker, files)
    login.penalty = 1
    with scene.attack("ftp password guessing", "guessing", attacker, files, succeeded=True):
        guess(login, 120, at_once=4, per_connection=3, succeeds=True)


def _sweep(scene: Scene) -> None:
    targets = [(scene.host(f"192.168.2.{last}"), 445) for last in range(1, 255)]
    scanner = Scanner(scene, scene.host("192.168.1.117"), connects=True, filtered_share=0.8)
    scanner.scan("host sweep", targets, scene.dice.ticks(len(targets), 0.04))


def _flood(scene: Scene) -> None:
    scene.victim = scene.host(_WEB)
    forged = [scene.host(f"192.0.2.{last}") for last in range(1, 255)]
    flood = Flood(scene, scene.dice.arrivals(3000, 600), lambda: scene.dice.choice(forged))
    send_syns(flood, lambda: 443, backlog=128)


def _break_in(scene: Scene) -> None:
    scene.attacker, scene.victim = scene.host("192.168.1.123"), scene.host(_MAIL)
    root_shell(scene)
