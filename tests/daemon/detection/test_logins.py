"""Which login is a break-in."""

import pytest

from support.verdicts import DAY, HOUR, OUTSIDER, SERVER, START, Judged, correlator_of, flagging
from wirewren.daemon.detection.kinds import break_in, exploit, root
from wirewren.feature_extraction.schema import SECOND, MadeFrom
from wirewren.feature_extraction.schema.services import SERVICES

WON = [(break_in.LOGIN, SERVER)]
STALE = {"new_secrets": 0, "repeated_secrets": 1}


def successes(judged, **sizes):
    """The signature and victim of each success, with a judge that flags only what is named."""
    alerts = judged.alerts(correlator_of(flagging(**sizes)))
    signatures = (break_in.LOGIN, exploit.THEFT, root.SHELL)
    return [(a.signature_id, a.event["dest_ip"]) for a in alerts if a.signature_id in signatures]


def test_a_login_after_guessing_is_its_own_alert_at_once():
    first, *others = Judged().guess(20).login(20.5).reports()
    won = next(report for report in others if report.episode["id"] != first.episode["id"])
    assert (first.signature.id, won.signature.id, won.severity) == (1990021, break_in.LOGIN, 1)
    assert won.time == START * SECOND + 20_500_000_000
    totals = (won.episode[name] for name in ("connections", "refused_logins", "start_time"))
    assert list(totals) == [21, 20, START * SECOND]


def test_no_verdict_vetoes_a_fact_and_its_alert_names_no_detector():
    judged = Judged().guess(9, pause=120).login(2000)
    judged.add("normal", 1, dest="10.0.0.2", root_shell=1, num_root=1)
    judged.add("r2l", 2, dest="10.0.0.3", hot=1, num_compromised=1, num_root=1)
    assert successes(judged) == [(root.SHELL, "10.0.0.2"), (exploit.THEFT, "10.0.0.3"), *WON]
    alerts = judged.alerts(correlator_of(flagging()))
    assert [(a.reasons.detectors, a.reasons.rules) for a in alerts] == [(None, [])] * 3
    assert "refused 9 times" in alerts[2].reasons.reason


def test_a_login_after_slow_guessing():
    assert successes(Judged().guess(12, pause=1200).login(12 * 1200)) == WON


def test_refusals_are_forgotten_after_a_pause():
    assert successes(Judged().guess(20).login(DAY)) == []


def spray(hosts):
    judged = Judged()
    for host in range(hosts):
        judged.guess(1, 10 + host, dest=f"10.0.1.{host}", **STALE)
    return judged


def test_a_login_after_spraying_across_hosts():
    assert successes(spray(12).login(30)) == WON
    assert successes(spray(4).login(30)) == []


def test_a_sprayers_usual_login_and_one_at_another_service_are_honest():
    assert successes(spray(12).login(0).login(30)) == []
    assert successes(spray(12).login(30, dest_port=110)) == []


@pytest.mark.parametrize(
    "elsewhere", [{"dest": "10.0.0.2"}, {"dest_port": 110}, {"src": "10.0.0.8"}]
)
def test_a_login_elsewhere_is_no_success(elsewhere):
    assert successes(Judged().guess(20).login(21, **elsewhere)) == []


def test_a_session_from_before_the_guessing_is_no_success():
    session = {"src_port": 999, "start_time": START * SECOND, "final": 0}
    judged = Judged().login(0, **session).guess(20, second=10)
    assert successes(judged.login(60, revision=1, **session)) == []


def test_slips_of_the_finger_do_not_add_up():
    judged = Judged()
    for minute in range(30):
        judged.guess(1, 60 * minute).login(60 * minute + 9, num_failed_logins=2)
    assert successes(judged) == []


def test_people_behind_one_address_may_mistype_at_many_servers():
    judged = Judged()
    for person in range(60):
        ends = {"src": OUTSIDER, "dest": f"10.0.1.{person % 12}"}
        judged.guess(person % 3 == 0, 20 * person, **ends).login(20 * person + 30, **ends)
    assert successes(judged) == []


@pytest.mark.parametrize("pause", [1, 300])
def test_a_client_that_kept_trying_an_old_password_may_be_given_the_new_one(pause):
    judged = Judged().guess(1).guess(100, 1, pause, **STALE)
    assert successes(judged.login(100 * pause + 5)) == []


def test_so_may_a_slow_one_whose_password_is_salted_if_it_once_worked():
    judged = Judged().login(0).guess(100, HOUR, 300, new_secrets=0, repeated_accounts=0)
    assert successes(judged.login(HOUR + 30_000)) == []


def test_a_guesser_cannot_hide_behind_its_own_account():
    judged = Judged()
    for minute in range(5):
        judged.guess(6, 60 * minute).login(60 * minute + 9)
    assert successes(judged) == WON


def test_a_few_refusals_suffice_from_a_source_that_guesses_elsewhere_too():
    few = Judged().guess(5, second=50).login(60)
    assert successes(few) == []
    assert successes(few.guess(5, dest="10.0.0.2")) == WON


def test_a_web_request_is_no_login():
    web = {"service": SERVICES.index("http"), "logged_in": 1}
    assert (
        successes(Judged().talk(20, pause=1, num_failed_logins=1, **web).talk(1, 21, **web)) == []
    )


@pytest.mark.parametrize(("reply_bytes", "won"), [(2400, []), (9000, WON)])
def test_in_a_log_a_longer_ssh_session_after_guessing_is_taken_for_a_login(reply_bytes, won):
    ssh = {"dest_port": 22, "made_from": MadeFrom.netflow}
    judged = Judged().talk(20, pause=1, dst_bytes=2300, **ssh)
    judged.talk(1, 21, dst_bytes=reply_bytes, **ssh)
    assert (successes(judged, guessing=0), successes(judged)) == (won, [])
