"""What single views and facts must notice, or pass over."""

import pytest

from support.verdicts import HOST, OUTSIDER, Judged, correlator_of, flagging, named, shipped
from wirewren.daemon.detection.kinds import break_in, root
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.shipping.exhibits import records_of_traffic
from wirewren.daemon.synthetic.conversations import Tcp
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.scene import Scene
from wirewren.feature_extraction.schema.services import AppProtocol

BANNER = b"Microsoft Windows [Version 10.0.19045]\r\n(c) Microsoft Corporation.\r\n\r\nC:\\>"


@pytest.mark.parametrize(
    ("speak", "signatures"),
    [
        (lambda tcp: tcp.server(BANNER).client(b"dir\r\n"), [root.BARE_SHELL]),
        (lambda tcp: tcp.client(BANNER).server(b"dir\r\n"), [root.BARE_SHELL]),
        (
            lambda tcp: tcp.client(b"GET / HTTP/1.1\r\n\r\n").server(
                b"HTTP/1.1 200 OK\r\n\r\n" + BANNER
            ),
            [],
        ),
    ],
)
def test_a_windows_prompt_is_a_shell_only_outside_any_protocol(speak, signatures):
    scene = Scene(Dice("shell"))
    speak(Tcp(scene, scene.host(OUTSIDER), scene.host(HOST), 7001, 0).open()).close()
    alerts = Scorer(shipped()).run([records_of_traffic(scene.traffic())])
    assert [alert.signature_id for alert in alerts if alert.is_closed] == signatures


@pytest.mark.parametrize(
    ("secret", "is_break_in"), [("repeated_secrets", False), ("new_secrets", True)]
)
def test_a_password_counts_with_a_refusal_that_comes_in_a_later_record(secret, is_break_in):
    judged = Judged()
    for number in range(20):
        time = (1_700_000_000 + 10 * number) * 10**9
        same = {"src_port": 2000 + number, "dest_port": 21, "start_time": time, secret: 1}
        same |= {"num_login_attempts": 1, "num_accepted_logins": 0, "repeated_accounts": 1}
        judged.talk(1, 10 * number, final=0, **same)
        judged.talk(1, 10 * number + 4, revision=1, num_failed_logins=1, **same)
    signatures = [alert.signature_id for alert in judged.login(300).alerts()]
    assert (break_in.LOGIN in signatures) == is_break_in


def test_earlier_ordinary_work_does_not_dilute_a_scan():
    shares = []

    def judge(view, readings, columns):
        shares.extend(columns["failed"] if view.name == "scan" else ())
        return flagging()(view, readings, columns)

    judged = Judged()
    for port in range(40):
        judged.talk(1, port, dest_port=30_000 + port)
    judged.scan(range(15), second=200).reports(correlator=correlator_of(judge))
    assert shares[-1] == 1


@pytest.mark.parametrize(("other_users", "alerts"), [(0, 1), (10, 0)])
def test_servers_that_many_hosts_use_are_no_lateral_movement(other_users, alerts):
    judged, smb = Judged(), {"dest_port": 445, "app_protocol": AppProtocol.smb}
    for user in range(other_users):
        for server in range(12):  # each on another day
            judged.talk(
                1,
                90_000 * (12 * user + server) / 8,
                src=f"10.1.0.{user}",
                dest=f"10.2.0.{server}",
                **smb,
            )
    for server in range(12):
        judged.talk(1, 1_400_000 + server, dest=f"10.2.0.{server}", **smb)
    assert len(judged.alerts(correlator_of(flagging(lateral=6)))) == alerts


@pytest.mark.parametrize(("server", "alerts"), [("10.0.0.1", 1), (OUTSIDER, 0)])
def test_a_popular_name_hides_nothing_that_is_done_to_a_server_of_ours(server, alerts):
    missing = {"app_protocol": AppProtocol.http, "requests": 1, "error_replies": 1}
    judged = Judged().talk(40, pause=1, dest=server, **missing, **named("www.google.com"))
    assert len(judged.alerts(correlator_of(flagging(paths=20)))) == alerts
