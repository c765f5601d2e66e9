"""IMAP and POP3 from Dovecot, and SMTP from Postfix, which asks Dovecot about passwords.

Python's clients make a scenario's tries in one connection, and curl makes one for each.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lab.case import Case, Observed, Tls
from lab.keys import CERTIFICATE
from lab.sandbox import PROGRAMS, SERVER_NAME, Sandbox
from lab.scenarios import (
    BRIEF,
    USUAL,
    Tries,
    as_client_says,
    as_transcript_says,
    cases_of,
)
from lab.services.mail_servers import start_mail_server

PORTS = {"imap": (143, 993), "pop3": (110, 995), "smtp": (587, 465)}  # the second is for TLS
_REPLIES = {  # accepted and refused, as curl shows them
    "imap": (r"< A\d+ OK .*Logged in", "AUTHENTICATIONFAILED"),
    "pop3": (r"< \+OK Logged in", r"< -ERR \[AUTH\]"),
    "smtp": ("< 235 ", "< 535 "),
}


def cases() -> Iterator[Case]:
    for protocol in PORTS:
        server = "postfix" if protocol == "smtp" else "dovecot"
        for client, method, tls, scenarios in [
            ("python", "login", "no", f"{USUAL} wrong-right"),
            ("python", "plain", "no", f"{USUAL} wrong-right"),
            ("python", "login", "starttls", f"{BRIEF} wrong-right"),
            ("python", "plain", "tls", f"{BRIEF} wrong-right"),
            ("curl", "plain", "no", BRIEF),
            ("curl", "login", "no", BRIEF),
            ("curl", "plain", "tls", BRIEF),
        ]:
            if (protocol, client, method) == ("pop3", "python", "plain"):
                if tls == "no":
                    continue  # poplib has only USER and PASS
                method = "login"
            run = partial(_run, protocol, client, method, tls)
            yield from cases_of(protocol, server, client, method, scenarios, run, tls)


def _run(
    protocol: str, client: str, method: str, tls: Tls, sandbox: Sandbox, tries: Tries
) -> Observed:
    port, name = sandbox.choose_port(PORTS[protocol][tls == "tls"]), SERVER_NAME * (tls != "no")
    start_mail_server(sandbox, protocol, tls)
    if client == "python":
        command = f"{PROGRAMS}/mail_client.py {protocol} {SERVER_NAME} {port} {tls} {method}"
        script = "".join(f"{user} {password}\n" for user, password in tries)
        output = sandbox.client(f"/usr/bin/python3 {command}", script)
        refused = "^refused.*[Aa]uthentication failed"
        return Observed(as_transcript_says(tries, output, "^accepted", refused), name)

    def log_in(user: str, password: str) -> str:
        url = f"{protocol}{'s' * (tls == 'tls')}://{SERVER_NAME}:{port}/"
        options = f"--login-options AUTH={method.upper()} -u {user}:{password}"
        return sandbox.client(f"curl -sv --cacert {CERTIFICATE} {options} {url}")

    return Observed(as_client_says(tries, log_in, *_REPLIES[protocol]), name)
