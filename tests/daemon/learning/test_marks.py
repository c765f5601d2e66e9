from dataclasses import replace

import pytest

from support.periods import MONITOR, SCANNER, SERVER, adapted, capture, polling
from wirewren.daemon.alerts.store import Stored
from wirewren.daemon.learning.marks import sort_out


@pytest.fixture(scope="module")
def episode(tmp_path_factory):
    """Makes variations of a real one."""
    path = capture(tmp_path_factory.mktemp("marks") / "day.pcap", polling())
    (real,) = (each for each in adapted(path).before.episodes if each.alert.subject == MONITOR)

    def varied(name, host=MONITOR, peer=SERVER, sensor="east", ports=1, break_in=False, **changes):
        alert = replace(
            real.alert,
            id=name,
            origin={"host": sensor},
            connection=real.alert.connection._replace(attacker=host, victim=peer),
            totals=replace(real.alert.totals, port_count=ports),
            **changes,
        )
        return real._replace(alert=alert, is_break_in=break_in)

    return varied


def confirmed(episodes, true=(), false=(), ids=(), all_normal=False):
    marks = [Stored(each.alert, each in true) for each in (*true, *false)]
    return [each.alert.id for each in sort_out(episodes, marks, ids, all_normal).confirmed]


def test_a_mark_covers_only_what_is_like_it(episode):
    episodes = [
        episode("alike", peer="10.1.9.9"),
        episode("other host", host=SCANNER),
        episode("other kind", signature_id=1990021),
        episode("other sensor", sensor="west"),
        episode("marked", sensor="west"),
        episode("far more ports", ports=500),
    ]
    assert confirmed(episodes, false=[episode("marked")]) == ["alike"]


def test_a_mark_on_a_beacon_covers_only_its_peer(episode):
    episodes = [episode("vendor", kind="beacon"), episode("new", peer="192.0.2.1", kind="beacon")]
    assert confirmed(episodes, false=[episode("marked", kind="beacon")]) == ["vendor"]


def test_true_outweighs_false_and_all_normal_but_not_an_id(episode):
    episodes, true = [episode("a"), episode("b", host=SCANNER)], [episode("earlier")]
    assert confirmed(episodes, true, [episode("later")], all_normal=True) == ["b"]
    assert confirmed(episodes, true, ids={"a"}) == ["a"]
    assert confirmed(episodes, true, [episodes[0]]) == ["a"]


def test_only_its_own_id_confirms_a_break_in_or_what_its_hosts_did(episode):
    login = {"host": SCANNER, "signature_id": 1990022, "break_in": True}
    episodes = [
        episode("login", **login),
        episode("guessing", host=SCANNER),
        episode("by the victim", host=SERVER, peer="192.0.2.1"),
        episode("unrelated"),
    ]
    assert confirmed(episodes, all_normal=True) == ["unrelated"]
    assert not confirmed(episodes, false=[episode("x", **login), episode("y", host=SCANNER)])
    assert len(confirmed(episodes, ids={"login"}, all_normal=True)) == 4
