"""Verdicts that are only just on the side of an attack."""

import numpy as np

from support.verdicts import PROBES, Judged, correlator_of, flagging, shipped
from wirewren.daemon.detection.episodes.subjects import CUSTOMARY
from wirewren.daemon.detection.kinds import VIEWS
from wirewren.daemon.detection.profiler import judging_by
from wirewren.models.recall import with_threshold


def doubting(below):
    """A judge of scans that is sure only from a size."""
    plain = flagging(scan=PROBES)

    def judge(view, readings, columns):
        verdicts = plain(view, readings, columns)
        verdicts["score"] = np.where(readings.heads["size"] < below, 0.9, 1.1) * view.sure
        return verdicts

    return correlator_of(judge)


def sweeps(hosts, targets=40):
    judged = Judged()
    for host in range(hosts):
        for target in range(targets):
            second, dest = (
                4000 * host + target / 100,
                f"10.{host + 1}.{target // 200}.{target % 200}",
            )
            judged.add("probe", second, f"10.0.0.{host + 1}", dest, dest_port=161, failed=1)
    return judged


def test_an_alert_in_doubt_has_the_lowest_severity_and_says_why():
    (alert,) = Judged().scan(range(50)).alerts(doubting(below=100))
    assert alert.severity == 3 and "Ordinary work can look like this" in alert.reasons.reason


def test_it_is_reported_again_as_soon_as_the_doubt_ends():
    reports = Judged().scan(range(300)).reports(correlator=doubting(below=100))
    assert [report.severity for report in reports[:2]] == [3, 2]
    assert reports[1].episode["connections"] < 300 and reports[-1].severity == 2


def test_what_several_hosts_were_doubted_for_is_the_sites_custom():
    assert len(sweeps(8).alerts(doubting(below=100))) == CUSTOMARY


def test_no_custom_excuses_a_clear_attack():
    assert len(sweeps(8).alerts(doubting(below=0))) == 8


def test_nor_one_that_is_far_larger():
    judged = sweeps(CUSTOMARY)
    for target in range(250):
        judged.add(
            "probe", 90_000 + target / 100, dest=f"10.99.0.{target}", dest_port=161, failed=1
        )
    assert len(judged.alerts(doubting(below=10_000))) == CUSTOMARY + 1


def test_being_unlike_the_training_data_is_not_enough():
    judge = with_threshold(shipped().profiles["scan"], -20.0)  # so that novelty alone suffices
    columns = dict(zip(judge.features.names, judge.memory.columns, strict=True))
    is_only_novel = judge.ensemble.score(judge.memory.rows)["novelty_only"]
    verdicts = judging_by({"scan": judge})(VIEWS["scan"][1], None, columns)
    assert is_only_novel.any() and not verdicts["class"][is_only_novel].any()
    assert verdicts["class"][~is_only_novel].any()
