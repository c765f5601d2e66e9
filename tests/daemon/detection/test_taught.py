"""What a user has taught an ensemble of single connections raises alerts."""

from dataclasses import replace

import pytest

from support.labelled import labelled_table, small_model
from support.verdicts import (
    HOST,
    OUTSIDER,
    START,
    Judged,
    correlator_of,
    flagging,
    outside,
    shipped,
)
from wirewren.daemon.detection.findings import Taught
from wirewren.daemon.detection.kinds.taught import CONNECTIONS
from wirewren.daemon.detection.site import Allowance, Site
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.scorer.ensembles import with_shipped_ensembles
from wirewren.feature_extraction.schema import SECOND, address_halves
from wirewren.models.classes import TrafficClass

OWN_SENSOR = Taught(sensor=True)


def alerts_of(judged, taught=OWN_SENSOR, site=None, **sizes):
    correlator = correlator_of(flagging(**sizes), site)
    correlator.taught = taught
    return judged.alerts(correlator)


@pytest.mark.parametrize("kind", ["probe", "dos", "r2l", "u2r"])
@pytest.mark.parametrize("pause", [0.1, 5], ids=["until the traffic ends", "for minutes"])
def test_many_flagged_connections_of_one_source_are_one_alert(kind, pause):
    (alert,) = alerts_of(Judged().talk(50, pause=pause, kind=kind))
    told = alert.kind, alert.signature_id, alert.severity, alert.kdd_class, alert.subject
    assert told == ("unusual", 1990041, 3, kind, HOST)
    assert alert.totals.connections == 50 and kind in alert.totals.summary


def test_a_few_are_not_nor_are_those_of_many_sources():
    assert alerts_of(Judged().talk(CONNECTIONS - 1, pause=1, kind="r2l")) == []
    judged = Judged()
    for number in range(50):
        judged.talk(1, number, kind="r2l", src=outside(number))
    assert alerts_of(judged) == []


def test_only_the_users_own_ensemble_counts_and_the_allow_list_applies():
    judged = Judged().talk(50, pause=1, kind="probe")
    assert alerts_of(judged, Taught()) == alerts_of(judged, Taught(flows=True)) == []
    for allowed, left in (TrafficClass.probe, 0), (TrafficClass.r2l, 1):
        site = Site(allowances=[Allowance(traffic_class=allowed)])
        assert len(alerts_of(judged, site=site)) == left


def test_another_alert_stands_for_it_even_one_that_comes_later():
    def kinds(judged, **sizes):
        return [alert.kind for alert in alerts_of(judged, **sizes)]

    assert kinds(Judged().scan(range(500), pause=0.5), scan=40) == ["scan"]
    assert kinds(Judged().talk(500, pause=0.01, kind="dos"), flood=200) == ["flood"]
    assert kinds(Judged().talk(90, pause=2, kind="r2l", dest=OUTSIDER), beacon=15) == ["beacon"]


def test_which_ensembles_of_a_model_were_taught():
    def taught(model):
        return Scorer(model).correlator.taught

    assert taught(small_model()) == taught(with_shipped_ensembles(small_model())) == OWN_SENSOR
    assert taught(shipped()) == taught(replace(shipped(), sensor=small_model().sensor)) == Taught()


def test_a_trained_model_gives_its_rule_as_the_reason():
    table = labelled_table(has_context=True)
    records = table.records[table.labels == "smurf"][:20].copy()
    records["src_ip"], records["dest_ip"] = address_halves(OUTSIDER), address_halves(HOST)
    for number, record in enumerate(records):
        record["start_time"] = record["end_time"] = record["sensor_time"] = (
            START + number
        ) * SECOND
    (alert,) = (alert for alert in Scorer(small_model()).run([records]) if alert.is_closed)
    assert (alert.kind, alert.kdd_class, alert.event["src_ip"]) == ("unusual", "dos", OUTSIDER)
    assert any(rule.text in alert.reasons.reason for rule in alert.reasons.rules)
