"""MySQL's protocol: MariaDB and its client."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lab.case import Case, Observed, Tls
from lab.keys import CERTIFICATE, TLS_KEY
from lab.sandbox import FOLDER, SERVER, Sandbox
from lab.scenarios import (
    BRIEF,
    PASSWORDS,
    USUAL,
    Tries,
    as_client_says,
    cases_of,
)


def cases() -> Iterator[Case]:
    for tls, scenarios in ("no", f"{USUAL} unknown-user"), ("starttls", USUAL):
        run = partial(_run, tls, "")
        yield from cases_of("mysql", "mariadb", "mariadb", "native", scenarios, run, tls)
    # The client begins with another method, as MySQL 8's does, and is told to switch.
    run = partial(_run, "no", "--default-auth=caching_sha2_password")
    yield from cases_of("mysql", "mariadb", "mariadb", "switch", BRIEF, run)


def _run(tls: Tls, option: str, sandbox: Sandbox, tries: Tries) -> Observed:
    port = start_server(sandbox)

    def log_in(user: str, password: str) -> str:
        options = f"{option} --ssl={int(tls != 'no')} -h {SERVER} -P {port} -u {user} -p{password}"
        return sandbox.client(f"mariadb --no-defaults {options} -e 'SELECT current_user()'")

    return Observed(as_client_says(tries, log_in, "^alice@%", "Access denied"))


def start_server(sandbox: Sandbox) -> int:
    port = sandbox.choose_port(3306)
    users = "".join(f"CREATE USER {u} IDENTIFIED BY '{p}';\n" for u, p in PASSWORDS.items())
    common = f"--no-defaults --user=root --datadir={FOLDER}/data --innodb-log-file-size=4M"
    sandbox.set_up(f"mariadb-install-db {common} --skip-test-db")
    sandbox.serve(
        f"mariadbd {common} --port={port} --socket={FOLDER}/socket --skip-name-resolve"
        f" --init-file={sandbox.write('users.sql', users)}"
        f" --ssl-cert={CERTIFICATE} --ssl-key={TLS_KEY}"
    )
    return port
