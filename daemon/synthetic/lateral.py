"""A workstation that has only ever used a few servers signs in to many hosts."""

from __future__ import annotations

import functools

from wirewren.daemon.synthetic.binary_logins import Rdp, Smb, SshKey, SshPassword, Vnc, WinRm
from wirewren.daemon.synthetic.desktops import colleagues, live, workstation
from wirewren.daemon.synthetic.dice import DAY
from wirewren.daemon.synthetic.fleets import visit_all
from wirewren.daemon.synthetic.logins import Login
from wirewren.daemon.synthetic.scene import Scenario, Scene
from wirewren.daemon.synthetic.sign_ins import use_domain

_WAYS: tuple[tuple[type[Login], ...], ...] = (
    (Smb,),
    (Rdp,),
    (SshPassword, SshKey),
    (WinRm,),
    (Vnc,),
)


def lateral(services: tuple[type[Login], ...], scene: Scene) -> None:
    dice, client = scene.dice, workstation(scene, scene.insider())
    count, history = dice.size(8, 200, least=6, most=400), dice.spread(1.1 * DAY, 5 * DAY)
    times = dice.paced(count, dice.pace(max(1 / 900, count / DAY), 10))
    with dice.familiar():
        live(client, history + times[-1], 0.5)
        colleagues(client, history, dice.choice((0, 0, 2)))
        if dice.chance(0.7):
            servers = scene.several(dice.count(2, 6))
            use_domain(client, servers[:1], servers[1:], history, dice.count(4, 15))
    scene.offset += history
    hosts = [scene.inside() for _ in range(count)] if dice.chance(0.4) else scene.several(count)
    service = dice.choice(services)
    # The port is what makes it remote administration, so even unfamiliar dice keep it.
    login = service(scene, client.host, hosts[0], port=dice.choice(service.ports))
    down, refused = (dice.choice((0, dice.uniform(0, 0.25))) for _ in range(2))
    with scene.attack(f"lateral movement over {login.name}", "lateral", client.host, None):
        visit_all(login, hosts, times, down=down, refused=refused)


SCENARIOS: dict[str, Scenario] = {
    f"lateral_{way[0].name}": functools.partial(lateral, way) for way in _WAYS
}
