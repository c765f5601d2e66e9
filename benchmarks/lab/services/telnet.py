"""Telnet: GNU's server and client, with a scenario's tries in one connection."""

from __future__ import annotations

from collections.abc import Iterator

from lab.case import Case, Observed
from lab.sandbox import SERVER, Sandbox
from lab.scenarios import (
    PASSWORDS,
    USUAL,
    Tries,
    as_transcript_says,
    cases_of,
)
from lab.terminal import Terminal


def cases() -> Iterator[Case]:
    scenarios = f"{USUAL} wrong-right unknown-user"
    yield from cases_of("telnet", "inetutils", "inetutils", "", scenarios, _run)


def _run(sandbox: Sandbox, tries: Tries) -> Observed:
    port = start_server(sandbox)
    with Terminal(sandbox.on_client(f"inetutils-telnet {SERVER} {port}")) as terminal:
        for user, password in tries:
            terminal.expect("login: ")
            terminal.type(user)
            terminal.expect("Password: ")
            terminal.type(password)
            if terminal.expect(r"Login incorrect|\$ ") == "$ ":
                terminal.type("id; exit")
                terminal.expect("Connection closed")
    return Observed(as_transcript_says(tries, terminal.screen, r"uid=\d", "Login incorrect"))


def start_server(sandbox: Sandbox) -> int:
    port = sandbox.choose_port(23)
    sandbox.add_users(PASSWORDS)
    sandbox.serve(f"socat TCP-LISTEN:{port},fork EXEC:/usr/sbin/telnetd,nofork")
    return port
