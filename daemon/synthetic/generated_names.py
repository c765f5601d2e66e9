"""A compromised host looks for its controller among names that an algorithm makes up."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from wirewren.daemon.synthetic import names
from wirewren.daemon.synthetic.clients import public_resolver
from wirewren.daemon.synthetic.desktops import cover, workstation
from wirewren.daemon.synthetic.dice import DAY, HOUR, Dice
from wirewren.daemon.synthetic.dns import Result
from wirewren.daemon.synthetic.scene import Scene, by_name

_SUFFIXES = [*dict.fromkeys(names.SUFFIXES), "su", "pw", "ws", "to", "so", "tk", "click"]


def _lengths(dice: Dice, shortest: int, longest: int) -> Callable[[], int]:
    least, more = dice.size(shortest, longest, least=5, most=50), dice.choice((0, 0, 3, 8))
    return lambda: least + dice.randint(0, more)


def _search(scene: Scene, label: Callable[[], str]) -> None:
    dice, client = scene.dice, workstation(scene, scene.insider())
    suffixes = (
        dice.sample(_SUFFIXES, dice.count(2, 15))
        if dice.chance(0.55)
        else [dice.choice(names.SUFFIXES)]
    )
    if dice.chance(0.07):
        suffixes = dice.sample(names.DYNAMIC_DNS, dice.count(1, 4))
    count, each = dice.size(15, 2000, least=10, most=4000), len(suffixes) if dice.chance(0.2) else 1
    labels = [label() for _ in range(0, count, each)]
    domains = [f"{one}.{suffix}" for one in labels for suffix in dice.sample(suffixes, each)][
        :count
    ]
    times = dice.paced(count, dice.pace(max(1 / 600, count / (2 * DAY)), 100))
    # It goes through its list again after a rest.
    rounds, period = (
        dice.count(1, max(1, min(8, 1000 // count))),
        times[-1] + dice.spread(10, 6 * HOUR),
    )
    taken, broken = dice.choice((0, 0, 0.01, dice.spread(0.01, 0.25))), dice.choice((0, 0.01, 0.08))
    fates = dice.choices(
        (Result.OK, Result.SERVFAIL, Result.SILENCE, Result.NXDOMAIN),
        (taken, broken, broken / 2, 1),
        k=count,
    )
    asker = (
        dataclasses.replace(client, resolver=public_resolver(scene))
        if dice.chance(0.15)
        else client
    )
    local = names.local_domain(dice) if dice.chance(0.12) else None
    prefix = "www." if dice.chance(0.08) else ""
    with (
        cover(client, (rounds - 1) * period + times[-1]),
        scene.attack("generated names", "dga", client.host, asker.resolver),
    ):
        own_port = client.host.next_port() if dice.chance(0.2) else None
        for start in range(rounds):
            for domain, fate, time in zip(domains, fates, times, strict=True):
                time += start * period
                if own_port:
                    asker.ask(time, prefix + domain, result=fate, own_port=own_port)
                else:
                    time = asker.miss(time, prefix + domain, fate)
                if local and fate is Result.NXDOMAIN:
                    asker.miss(time, f"{prefix}{domain}.{local}")


def random_dga(scene: Scene) -> None:
    dice, length = scene.dice, _lengths(scene.dice, 7, 26)
    alphabet = dice.choice((names.LETTERS, names.LETTERS, names.LETTERS[:-1], names.BASE36))
    fixed = dice.choice(names.WORDS) if dice.chance(0.1) else ""
    _search(scene, lambda: dice.text(alphabet, length()) + fixed)


def hex_dga(scene: Scene) -> None:
    length = _lengths(scene.dice, 8, 34)
    _search(scene, lambda: scene.dice.text(names.HEX, length()))


def pronounceable_dga(scene: Scene) -> None:
    length = _lengths(scene.dice, 7, 16)
    _search(scene, lambda: names.pronounceable(scene.dice, length()))


def word_list_dga(scene: Scene) -> None:
    dice = scene.dice
    words, joint = dice.choice((2, 2, 3, 4)), dice.choice(("", "", "", "-"))
    _search(scene, lambda: joint.join(dice.sample(names.WORDS, words)))


SCENARIOS = by_name(random_dga, hex_dga, pronounceable_dga, word_list_dga)
