"""Readings are labelled by their scenario, and what is set aside stays out of training."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

from wirewren.daemon.shipping.lessons import Instance, lessons_of
from wirewren.daemon.shipping.profile_training import train_view, training_rows
from wirewren.daemon.shipping.recipe import OWN_LAB, training_recordings
from wirewren.daemon.shipping.recordings import lab_recordings, public_recordings

LAB = Path(__file__).parents[3] / "benchmarks" / "lab" / "records"


def profile_lessons(scenario, seeds=(1000, 1001, 1002)):
    return [each for seed in seeds for each in lessons_of(Instance(scenario, seed)).of_profiles]


@pytest.mark.parametrize(
    ("scenario", "views"),
    [
        ("port_scan", {"scan"}),
        ("web_path_scan", {"paths"}),
        ("dns_tunnel", {"dns_tunnel"}),
        ("tls_beacon", {"beacon"}),
        ("spoofed_syn_flood", {"flood"}),
        ("office", set()),
    ],
)
def test_only_the_view_of_a_scenarios_kind_is_taught_an_attack(scenario, views):
    lessons = profile_lessons(scenario)
    assert lessons and {each.view for each in lessons if each.is_attack} == views


def test_a_long_attack_weighs_no_more_than_a_short_one():
    attacks = [each for each in profile_lessons("port_scan") if each.is_attack]
    named = [each._replace(group=str(place)) for place, each in enumerate(attacks)]
    ordinary = [each for each in profile_lessons("torrent") if each.view == "scan"]
    taught = training_rows(named + ordinary, 0)
    weights = np.bincount(taught.groups, taught.weights * taught.classes)
    assert len({each.sizes.max() for each in attacks}) > 1
    assert weights[weights > 0] == pytest.approx(1 / len(attacks), rel=0.25)


def test_a_judge_learns_from_the_labs_records():
    recordings = [
        each for each in lab_recordings(LAB, OWN_LAB) if each.job.startswith(("dig", "tunnel-d"))
    ]
    lessons = [each for recording in recordings for each in lessons_of(recording).of_profiles]
    judge = train_view("dns_tunnel", lessons + profile_lessons("cdn_names"), 0)
    tunnels = [each for each in lessons if each.view == "dns_tunnel" and each.is_attack]
    assert len(tunnels) >= 4 and judge.classes == ("normal", "tunnel")
    assert all(judge.ensemble.score(each.rows)["class"].any() for each in tunnels)


def test_a_third_of_the_publishers_is_never_trained_on(data):
    intrusions = [each for each in public_recordings(data) if each.name.startswith("intrusions/")]
    folders = {each.name.split("/")[1] for each in intrusions}
    third = sorted(folders, key=lambda name: hashlib.sha256(name.encode()).digest())[::3]
    taught = {
        each.name.split("/")[1] for each in training_recordings(data, LAB) if each in intrusions
    }
    assert folders - taught == set(third)
