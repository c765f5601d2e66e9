"""VNC: the servers of TigerVNC and x11vnc, and TigerVNC's viewer."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial

from lab.case import Case, Observed, Tls
from lab.sandbox import FOLDER, SERVER, Sandbox
from lab.scenarios import (
    BRIEF,
    NAMELESS,
    RIGHT,
    Tries,
    as_client_says,
    cases_of,
)
from lab.screen import start_screen
from lab.terminal import Terminal


def cases() -> Iterator[Case]:
    for server, version, tls, scenarios in [
        ("tigervnc", "3.8", "no", NAMELESS),
        ("tigervnc", "3.8", "starttls", BRIEF),
        ("x11vnc", "3.3", "no", NAMELESS),
        ("x11vnc", "3.7", "no", BRIEF),
        ("x11vnc", "3.8", "no", f"{NAMELESS} anonymous"),
    ]:
        run = partial(_run, server, version, tls)
        yield from cases_of("vnc", server, "tigervnc", f"rfb{version}", scenarios, run, tls)


def _run(server: str, version: str, tls: Tls, sandbox: Sandbox, tries: Tries) -> Observed:
    port = start_server(sandbox, server, version, tls, has_password=tries != [("", "")])

    def log_in(_: str, password: str) -> str:
        viewer = f"env VNC_PASSWORD={password} xtigervncviewer {SERVER}::{port}"
        with Terminal(sandbox.on_client(viewer)) as terminal:
            report = terminal.expect("Using pixel format|Authentication fail")
            time.sleep(0.5)  # for a first picture
        return report

    tries = [("", password) for _, password in tries]
    return Observed(as_client_says(tries, log_in, "pixel format", "Authentication fail"))


def start_server(sandbox: Sandbox, server: str, version: str, tls: Tls, has_password: bool) -> int:
    port, secret = sandbox.choose_port(5900), FOLDER / "secret"
    start_screen(sandbox)
    sandbox.set_up(f"x11vnc -storepasswd {RIGHT} {secret}")
    options = f"-rfbport {port} " + f"-rfbauth {secret}" * has_password
    if server == "tigervnc":
        security = "VncAuth" if tls == "no" else "TLSVnc"
        sandbox.serve(f"Xtigervnc :2 -geometry 320x240 -SecurityTypes {security} {options}")
    else:
        sandbox.serve(f"x11vnc -forever -noshm -rfbversion {version} {options}")
    return port
