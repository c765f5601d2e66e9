"""SMB 1 to 3: Samba and smbclient."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lab.case import Case, Observed
from lab.sandbox import SERVER, Sandbox
from lab.scenarios import (
    BRIEF,
    PASSWORDS,
    USUAL,
    Tries,
    as_client_says,
    cases_of,
)

_DIALECTS = {"nt1": "NT1", "nt1-raw": "NT1", "smb2": "SMB2_10", "smb3": "SMB3_11"}


def cases() -> Iterator[Case]:
    for variant in _DIALECTS:
        scenarios = BRIEF if variant == "nt1-raw" else f"{USUAL} unknown-user anonymous"
        yield from cases_of("smb", "samba", "smbclient", variant, scenarios, partial(_run, variant))
    for variant in "nt1-guest", "smb3-guest":  # an unknown user is let in as the guest
        run = partial(_run, variant)
        yield from cases_of("smb", "samba", "smbclient", variant, "unknown-user", run)


def _run(variant: str, sandbox: Sandbox, tries: Tries) -> Observed:
    port, dialect = start_server(sandbox, variant), _DIALECTS[variant.removesuffix("-guest")]

    def log_in(user: str, password: str) -> str:
        options = f"-p {port} -m {dialect} -U {user}%{password}"
        return sandbox.client(f"smbclient //{SERVER}/share {options} -c ls")

    return Observed(as_client_says(tries, log_in, "notes.txt", "NT_STATUS_LOGON_FAILURE"))


def start_server(sandbox: Sandbox, variant: str) -> int:
    port = sandbox.choose_port(445)
    share = sandbox.write("share/notes.txt", "Minutes of the meeting\n").parent
    sandbox.write(
        "/etc/samba/smb.conf",
        f"""
        [global]
        smb ports = {port}
        server min protocol = NT1
        client min protocol = NT1
        client use spnego = {variant != "nt1-raw"}
        raw NTLMv2 auth = yes
        map to guest = {"bad user" if variant.endswith("guest") else "never"}
        load printers = no
        [share]
        path = {share}
        guest ok = yes
        """,
    )
    Path("/run/samba").mkdir()
    sandbox.add_users(PASSWORDS)
    for user, password in PASSWORDS.items():
        sandbox.set_up(f"smbpasswd -s -a {user}", f"{password}\n" * 2)
    sandbox.serve("smbd --foreground --no-process-group --debug-stdout")
    return port
