"""PostgreSQL and psql."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lab.case import Case, Observed, Tls
from lab.keys import CERTIFICATE, TLS_KEY
from lab.sandbox import SERVER_NAME, Sandbox
from lab.scenarios import (
    BRIEF,
    PASSWORDS,
    USUAL,
    Tries,
    as_server_says,
    cases_of,
)
from lab.terminal import Terminal

_AS_OWNER = "setpriv --reuid postgres --regid postgres --clear-groups"


def cases() -> Iterator[Case]:
    for client, method, ssl_mode, tls, scenarios in [
        ("psql", "scram-sha-256", "prefer", "no", f"{USUAL} unknown-user"),
        ("psql", "md5", "disable", "no", USUAL),
        ("psql", "password", "disable", "no", USUAL),
        ("psql", "trust", "disable", "no", "anonymous"),
        ("psql", "scram-sha-256", "require", "starttls", USUAL),
        ("psql", "scram-sha-256", "prefer", "starttls", BRIEF),  # retries without TLS if refused
        ("psql-prompt", "scram-sha-256", "disable", "no", BRIEF),  # hangs up to ask its user
    ]:
        run, variant = partial(_run, client, method, ssl_mode, tls), f"{method}-{ssl_mode}"
        yield from cases_of("postgresql", "postgresql", client, variant, scenarios, run, tls)


def _run(
    client: str, method: str, ssl_mode: str, tls: Tls, sandbox: Sandbox, tries: Tries
) -> Observed:
    port = start_server(sandbox, method, tls)

    def log_in(user: str, password: str) -> str:
        target = f"host={SERVER_NAME} port={port} dbname=postgres sslmode={ssl_mode} user={user}"
        command = f"psql -X -P pager=off '{target}' -c 'SELECT 1'"
        if client == "psql":
            return sandbox.client(f"env PGPASSWORD={password} {command}")
        with Terminal(sandbox.on_client(command)) as terminal:
            terminal.expect("Password")
            terminal.type(password)
            return terminal.expect("1 row|FATAL")

    tries = [(user or "alice", password) for user, password in tries]
    refused = "FATAL: +password authentication failed"
    logins = as_server_says(sandbox, tries, log_in, "connection authorized", refused)
    return Observed(logins, SERVER_NAME if tls != "no" else "")


def start_server(sandbox: Sandbox, method: str, tls: Tls) -> int:
    port = sandbox.choose_port(5432)
    programs, data = max(Path("/usr/lib/postgresql").glob("*/bin")), "/tmp/data"
    sandbox.set_up(f"{_AS_OWNER} {programs}/initdb --no-sync {data}")
    sandbox.write(f"{data}/pg_hba.conf", f"host all all all {method}\n")
    sandbox.set_up(f"install -o postgres -m 600 {TLS_KEY} {data}/server.key")
    sandbox.set_up(f"install {CERTIFICATE} {data}/server.crt")
    postgres = f"{_AS_OWNER} {programs}/postgres"
    storage = "md5" if method == "md5" else "scram-sha-256"
    users = "".join(f"CREATE USER {u} PASSWORD '{p}'\n" for u, p in PASSWORDS.items())
    sandbox.set_up(f"{postgres} --single -D {data} -c password_encryption={storage}", users)
    options = f"-h * -p {port} -k /tmp -c log_connections=on -c ssl={tls != 'no'}"
    sandbox.serve(f"{postgres} -D {data} {options}")
    sandbox.wait_until(lambda: "ready to accept" in sandbox.server_log(), "PostgreSQL")
    return port
