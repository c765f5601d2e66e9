"""FTP: vsftpd, with tnftp for several tries in a connection and curl for one each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lab.case import Case, Observed, Tls
from lab.keys import CERTIFICATE, TLS_KEY
from lab.sandbox import SERVER, SERVER_NAME, Sandbox
from lab.scenarios import (
    BRIEF,
    PASSWORDS,
    USUAL,
    Tries,
    as_client_says,
    as_transcript_says,
    cases_of,
)


def cases() -> Iterator[Case]:
    for client, tls, scenarios in [
        ("tnftp", "no", f"{USUAL} wrong-right"),
        ("curl", "no", f"{USUAL} anonymous"),
        ("curl", "starttls", BRIEF),
    ]:
        yield from cases_of("ftp", "vsftpd", client, "", scenarios, partial(_run, client, tls), tls)


def _run(client: str, tls: Tls, sandbox: Sandbox, tries: Tries) -> Observed:
    port, has_tls = start_server(sandbox, tls), tls != "no"
    if client == "tnftp":
        script = "".join(f"user {user} {password}\n" for user, password in tries)
        output = sandbox.client(f"tnftp -nv {SERVER} {port}", f"{script}pwd\nbye\n")
        return Observed(as_transcript_says(tries, output, "^230 ", "^530 Login incorrect"))

    def log_in(user: str, password: str) -> str:
        options = f"-u {user}:{password}" * bool(user) + " --ssl-reqd" * has_tls
        url = f"ftp://{SERVER_NAME}:{port}/"
        return sandbox.client(f"curl -sv --cacert {CERTIFICATE} {options} {url}")

    return Observed(as_client_says(tries, log_in, "< 230 ", "< 530 "), SERVER_NAME * has_tls)


def start_server(sandbox: Sandbox, tls: Tls) -> int:
    port, has_tls = sandbox.choose_port(21), tls != "no"
    sandbox.add_users(PASSWORDS)
    Path("/run/vsftpd/empty").mkdir(parents=True)
    settings = sandbox.write(
        "vsftpd.conf",
        f"""
        listen=YES
        listen_port={port}
        local_enable=YES
        anonymous_enable=YES
        pam_service_name=vsftpd
        max_login_fails=10
        ssl_enable={"YES" if has_tls else "NO"}
        rsa_cert_file={CERTIFICATE}
        rsa_private_key_file={TLS_KEY}
        """,
    )
    sandbox.serve(f"vsftpd {settings}")
    return port
