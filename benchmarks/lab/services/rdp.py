"""RDP with network level authentication: FreeRDP's shadow server and its client."""

from __future__ import annotations

import time
from collections.abc import Iterator

from lab.case import Case, Observed
from lab.sandbox import SERVER_NAME, Sandbox
from lab.scenarios import (
    PASSWORDS,
    USUAL,
    Tries,
    as_server_says,
    cases_of,
)
from lab.screen import start_screen
from lab.terminal import Terminal


def cases() -> Iterator[Case]:
    yield from cases_of("rdp", "freerdp", "xfreerdp", "nla", USUAL, _run, "starttls")


def _run(sandbox: Sandbox, tries: Tries) -> Observed:
    port = start_server(sandbox)

    def log_in(user: str, password: str) -> str:
        options = f"/v:{SERVER_NAME}:{port} /u:{user} /p:{password} /cert:ignore /sec:nla"
        with Terminal(sandbox.on_client(f"xfreerdp {options}")) as terminal:
            terminal.expect("Local framebuffer format")
            time.sleep(2)  # for a first picture
        return terminal.screen

    logins = as_server_says(sandbox, tries, log_in, "is activated", "client authentication failure")
    return Observed(logins, SERVER_NAME)


def start_server(sandbox: Sandbox) -> int:
    port = sandbox.choose_port(3389)
    start_screen(sandbox)
    hashes = [sandbox.set_up(f"winpr-hash -u {u} -p {p} -f sam") for u, p in PASSWORDS.items()]
    users = sandbox.write("users.sam", "".join(hashes))
    server = f"freerdp-shadow-cli /port:{port} /sec:nla /sam-file:{users} +auth"
    sandbox.serve(f"env WLOG_FILTER=com.freerdp.core.peer:DEBUG stdbuf -oL {server}")
    return port
