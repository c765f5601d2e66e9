"""No unconfirmed attack is taught as ordinary. A plain threshold stands in for the judges."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from support.periods import MONITOR, SCANNER, SERVER, polling, port_scan, probes, requests
from wirewren.daemon.learning.marks import sort_out
from wirewren.daemon.learning.period import Period
from wirewren.daemon.learning.sampling import Sampler
from wirewren.daemon.learning.survey import Survey
from wirewren.daemon.learning.trial import Observer, run_trials
from wirewren.daemon.settings import load_settings
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.synthetic import scenarios
from wirewren.daemon.synthetic.traffic import overlay
from wirewren.models.ensemble.scoring import VERDICT
from wirewren.models.model import Baseline
from wirewren.models.model_file import load_model

NEVER = np.inf


@functools.cache
def shipped():
    return load_model(SHIPPED_MODEL)


def blind():
    return replace(shipped().with_threshold(1e9), profiles={}, taught=())


class BySize(Observer):
    """Sets one field of the verdict on each reading that is large enough for its view."""

    def __init__(self, observer, sizes, field):
        self.observer, self.sizes, self.field, self.see = observer, sizes, field, observer.see

    def judging(self, stream, _):
        def judge(view, readings, _columns):
            verdicts = np.zeros(len(readings.heads), VERDICT)
            verdicts[self.field] = readings.heads["size"] >= self.sizes.get(view.name, NEVER)
            return verdicts

        return self.observer.judging(stream, judge)


@pytest.fixture
def sample(tmp_path):
    def sampled(traffic, model=None, field="class", confirm=(), allow=(), **sizes):
        overlay(traffic).write_pcap(tmp_path / "period.pcap")
        period = Period([tmp_path / "period.pcap"], load_settings(None, allow=list(allow)))
        survey = Survey(model := model or blind())

        def run(observer):
            streams = period.judged(model, lambda _: None)
            return run_trials([model], streams, BySize(observer, sizes, field))[0].episodes

        episodes = sorted(run(survey), key=lambda each: each.opened)
        ids = {episodes[place].alert.id for place in confirm}
        run(sampler := Sampler(survey, sort_out(episodes, [], ids, False), [], 0))
        return episodes, sampler.views

    return sampled


def ordinary(lessons):
    return sum(len(lesson.ordinary.rows) for lesson in lessons.values())


def test_an_inside_host_that_nothing_flags_is_taught(sample):
    episodes, lessons = sample([port_scan()])
    assert not episodes and len(lessons["scan"].ordinary.rows) > 3


def test_an_alert_is_left_out_with_its_early_readings_and_those_of_other_views(sample):
    episodes, lessons = sample([port_scan()], scan=250)
    assert len(episodes) == 1 and not ordinary(lessons)
    assert not any(len(lesson.confirmed.rows) for lesson in lessons.values())


def test_what_a_suspect_did_hours_earlier_is_left_out_but_not_what_others_did(sample):
    traffic = [polling(SCANNER), port_scan(start=4 * 3600)]
    assert not ordinary(sample(traffic, scan=250)[1])
    among_suspects, alone = sample([*traffic, polling()], scan=250), sample([polling()])
    assert len(among_suspects[1]["scan"].ordinary.rows) == len(alone[1]["scan"].ordinary.rows) > 0


def test_episodes_in_a_digest_are_left_out(sample):
    sources = [f"10.{70 + n // 200}.{n % 200}.9" for n in range(1040)]
    targets = [(SERVER, port) for port in range(1, 21)]
    episodes, lessons = sample([probes(each, targets) for each in sources], scan=12)
    assert 0 < len(episodes) < len(sources) and not len(lessons["scan"].ordinary.rows)


def test_a_habit_is_left_out_even_if_its_first_episode_is_confirmed(sample):
    beacon = probes(SCANNER, [("203.0.113.9", 8443)] * 40, pause=600)
    days = [beacon, beacon.delayed(2 * 86_400)]
    assert len(sample(days)[1]["beacon"].ordinary.rows)
    episodes, lessons = sample(days, confirm=[0], beacon=16)
    assert len(episodes) == 1 and not ordinary(lessons)
    first_day = sample([beacon], confirm=[0], beacon=16)[1]["beacon"].confirmed.rows
    assert 0 < len(lessons["beacon"].confirmed.rows) == len(first_day)


def test_what_another_alert_covers_is_not_confirmed_with_it(sample):
    beacon = probes(SCANNER, [(SERVER, 8443)] * 24, start=45, pause=5)
    assert [each.alert.kind for each in sample([beacon], beacon=8)[0]] == ["beacon"]
    flood = probes(SCANNER, [(SERVER, 80)] * 400, pause=0.001)
    episodes, lessons = sample([flood, beacon], confirm=[0], flood=250, beacon=8)
    assert [each.alert.kind for each in episodes] == ["flood"] and not ordinary(lessons)
    assert len(lessons["flood"].confirmed.rows) and not len(lessons["beacon"].confirmed.rows)


@pytest.mark.parametrize("entry", [{}, {"class": "probe"}, {"class": "dos"}, {"port": 8}])
def test_what_the_allow_list_covers_is_left_out(sample, entry):
    episodes, lessons = sample([port_scan()], allow=[{"network": SCANNER, **entry}])
    assert not episodes and not ordinary(lessons)


def test_probing_from_outside_is_left_out_though_nothing_flags_it(sample):
    episodes, lessons = sample([port_scan("203.0.113.66")])
    assert not episodes and not ordinary(lessons)


@pytest.mark.parametrize("detector", ["fuzzy", "svm", "apriori"])
def test_a_profile_that_one_detector_flags_is_left_out(sample, detector):
    episodes, lessons = sample([port_scan()], field=detector, scan=250)
    assert not episodes and not len(lessons["scan"].ordinary.rows)


def test_what_only_a_raised_threshold_keeps_quiet_is_left_out(sample):
    judge = replace(shipped().profiles["scan"], baseline=Baseline(0.5, np.zeros(0)))
    model = replace(blind(), profiles={"scan": judge})
    episodes, lessons = sample([port_scan()], model, field="score", scan=250)
    assert not episodes and not ordinary(lessons)


def test_a_profile_of_flagged_connections_is_left_out(sample):
    episodes, lessons = sample([port_scan()], blind().with_threshold(-1e9).without_predetection())
    assert not episodes and not ordinary(lessons)


def test_a_host_with_too_few_exploits_for_an_alert_is_left_out(sample, monkeypatch):
    def flag_requests(_, records):
        verdicts = np.zeros(len(records), VERDICT)
        verdicts["class"], verdicts["novelty_only"] = 4 * (records["hot"] > 0), True
        return verdicts

    monkeypatch.setattr(type(blind()), "score", flag_requests)
    assert ordinary(sample([polling(), requests(MONITOR, "/index.html", 1)])[1])
    episodes, lessons = sample([polling(), requests(MONITOR, "/../../etc/passwd", 1)])
    assert not episodes and not ordinary(lessons)


def test_the_sources_of_a_flood_are_left_out(sample):
    flood = scenarios.build("syn_flood", 1, attacker=SCANNER, victim=SERVER)
    assert ordinary(sample([flood])[1])
    episodes, lessons = sample([flood], flood=64)
    assert episodes and not ordinary(lessons)


def test_confirming_an_episode_teaches_no_other_of_the_same_host(sample):
    alone = sample([polling()], confirm=[0], scan=20)[1]["scan"].confirmed.rows
    traffic = [polling(), port_scan(MONITOR, start=3000)]
    episodes, lessons = sample(traffic, confirm=[0], scan=20)
    assert len(episodes) == 2 and not ordinary(lessons)
    assert sorted(lessons["scan"].confirmed.rows.tolist()) == sorted(alone.tolist()) != []


def test_what_no_model_can_overrule_is_not_taught(sample):
    _, lessons = sample([port_scan(ports=9000)], confirm=[0], scan=20)
    assert not len(lessons["scan"].confirmed.rows)
