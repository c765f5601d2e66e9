"""Redis and redis-cli, with a scenario's tries in one connection."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lab.case import Case, Observed
from lab.sandbox import SERVER, Sandbox
from lab.scenarios import (
    NAMELESS,
    PASSWORDS,
    RIGHT,
    USUAL,
    Tries,
    as_transcript_says,
    cases_of,
)

_COMMANDS = {
    "auth": "AUTH {password}",
    "auth-user": "AUTH {user} {password}",
    "hello": "HELLO 3 AUTH {user} {password}",
}


def cases() -> Iterator[Case]:
    for variant in _COMMANDS:
        scenarios = f"{NAMELESS if variant == 'auth' else USUAL} wrong-right"
        run = partial(_run, variant)
        yield from cases_of("redis", "redis", "redis-cli", variant, scenarios, run)
    yield from cases_of("redis", "redis", "redis-cli", "", "no-login", partial(_run, "auth"))


def _run(variant: str, sandbox: Sandbox, tries: Tries) -> Observed:
    port = start_server(sandbox)
    if variant == "auth":
        tries = [("", password) for _, password in tries]
    lines = [_COMMANDS[variant].format(user=user, password=password) for user, password in tries]
    output = sandbox.client(f"redis-cli -h {SERVER} -p {port}", "\n".join([*lines, "PING\n"]))
    return Observed(as_transcript_says(tries, output, "^OK|^server", "WRONGPASS"))


def start_server(sandbox: Sandbox) -> int:
    port = sandbox.choose_port(6379)
    users = "".join(f"user {u} on >{p} ~* +@all\n" for u, p in PASSWORDS.items())
    settings = sandbox.write("redis.conf", f"port {port}\nrequirepass {RIGHT}\n{users}")
    sandbox.serve(f"redis-server {settings}")
    return port
