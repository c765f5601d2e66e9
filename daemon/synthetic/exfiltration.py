"""A host with a past of small requests sends a great deal to a peer that it has never used."""

from __future__ import annotations

from wirewren.daemon.synthetic import names
from wirewren.daemon.synthetic.clients import Client, Destination, Speech
from wirewren.daemon.synthetic.desktops import colleagues, live
from wirewren.daemon.synthetic.dice import DAY, HOUR
from wirewren.daemon.synthetic.scene import Scene, by_name
from wirewren.daemon.synthetic.uploads import MEGABYTE, upload

_PORTS = {"tls": (443,), "http": (80, 8080), "tcp": (22, 443, 873)}


def _exfiltrate(scene: Scene, parts: int, slowest: float, fastest: float) -> None:
    dice, client = scene.dice, Client.drawn(scene, scene.insider())
    speech: Speech = dice.choice(("tls", "tls", "tls", "http", "tcp"))
    name = dice.choice(
        (None, None, names.rare_name(dice), names.rare_name(dice), names.dynamic_name(dice))
    )
    service = Destination(scene, name, speech, dice.port(_PORTS[speech], 0.3), [scene.controller()])
    size = dice.size(20, 800, least=8, most=1000) * MEGABYTE
    rate, history = dice.pace(max(slowest, size / DAY), fastest), dice.spread(3 * HOUR, 5 * DAY)
    peer = client.use_proxy() if speech != "tcp" and dice.chance(0.08) else service.hosts[0]
    with dice.familiar():
        live(client, history + size / rate, 0.6)
        colleagues(client, history, dice.choice((0, 0, 2)))
    scene.offset += history
    with scene.attack("exfiltration", "exfiltration", client.host, peer):
        upload(client, service, 0, size, rate, parts)


def bulk_exfiltration(scene: Scene) -> None:
    _exfiltrate(scene, 1, 1e5, 5e7)


def piecewise_exfiltration(scene: Scene) -> None:
    _exfiltrate(scene, scene.dice.count(3, 200), 5e3, 2e7)


SCENARIOS = by_name(bulk_exfiltration, piecewise_exfiltration)
