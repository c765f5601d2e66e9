"""HTTP: Apache and curl, with Basic and Digest authentication and a login form."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from functools import partial

from lab.case import Case, Observed, Tls
from lab.keys import CERTIFICATE, TLS_KEY
from lab.sandbox import FOLDER, PROGRAMS, SERVER_NAME, LabError, Sandbox
from lab.scenarios import (
    BRIEF,
    PASSWORDS,
    USUAL,
    Tries,
    as_client_says,
    cases_of,
)

_MODULES = (
    "mpm_prefork authn_core authn_file authz_core authz_user auth_basic auth_digest cgi ssl"
    " alias dir"
)
_REQUESTS = {  # a path, and curl's options
    "basic": ("basic", "--basic -u {user}:{password}"),
    "basic-challenged": ("basic", "--anyauth -u {user}:{password}"),  # asks without it first
    "digest": ("digest", "--digest -u {user}:{password}"),
    "form": ("login", "-d username={user} -d password={password}"),
    "json": ("login", """--json '{{"username": "{user}", "password": "{password}"}}'"""),
}


def cases() -> Iterator[Case]:
    for variant in _REQUESTS:
        run = partial(_run, variant, "no")
        yield from cases_of("http", "apache", "curl", variant, f"{USUAL} wrong-right", run)
    for variant in "basic", "form":
        run = partial(_run, variant, "tls")
        yield from cases_of("http", "apache", "curl", variant, BRIEF, run, "tls")
    yield from cases_of("http", "apache", "curl", "challenge", "no-login", _run_challenge)


def _run(variant: str, tls: Tls, sandbox: Sandbox, tries: Tries) -> Observed:
    site, (path, options) = start_server(sandbox, tls), _REQUESTS[variant]

    def log_in(user: str, password: str) -> str:
        login = options.format(user=user, password=password)
        return sandbox.client(f"curl -sS --cacert {CERTIFICATE} {login} {site}/{path}")

    logins = as_client_says(tries, log_in, "Welcome", "401 Unauthorized|Wrong user or password")
    return Observed(logins, SERVER_NAME)


def _run_challenge(sandbox: Sandbox, _: Tries) -> Observed:
    site = start_server(sandbox, "no")
    if sandbox.client(f"curl -sS {site}/basic {site}/digest").count("401 Unauthorized") != 2:
        raise LabError("the server did not ask for a password")
    return Observed(name=SERVER_NAME)


def start_server(sandbox: Sandbox, tls: Tls, further_settings: str = "") -> str:
    scheme, standard = ("http", 80) if tls == "no" else ("https", 443)
    port = sandbox.choose_port(standard)
    for path in "basic", "digest":
        sandbox.write(f"site/{path}", "<h1>Welcome</h1>\n")
    sandbox.set_up(f"install {PROGRAMS}/login_form.py {FOLDER}/site/login")
    basic = [sandbox.set_up(f"htpasswd -nb {u} {p}") for u, p in PASSWORDS.items()]
    digest = [
        f"{user}:staff:{hashlib.md5(f'{user}:staff:{password}'.encode()).hexdigest()}\n"
        for user, password in PASSWORDS.items()
    ]
    settings = "".join(
        f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n"
        for name in _MODULES.split()
    )
    for kind, users in ("basic", basic), ("digest", digest):
        settings += f"""
            <Location /{kind}>
                AuthType {kind}
                AuthName staff
                AuthUserFile {sandbox.write(f"{kind}.users", "".join(users))}
                Require valid-user
            </Location>
            """
    sandbox.write("form.users", "".join(f"{u}:{p}\n" for u, p in PASSWORDS.items()))
    settings += f"""
        ServerName {SERVER_NAME}
        Listen {port}
        User www-data
        Group www-data
        StartServers 1
        PidFile {FOLDER}/apache.pid
        ErrorLog {FOLDER}/server.log
        DocumentRoot {FOLDER}/site
        <Location /login>
            SetHandler cgi-script
            Options ExecCGI
        </Location>
        SSLEngine {"off" if tls == "no" else "on"}
        SSLCertificateFile {CERTIFICATE}
        SSLCertificateKeyFile {TLS_KEY}
        {further_settings}
        """
    sandbox.serve(f"apache2 -D FOREGROUND -f {sandbox.write('apache.conf', settings)}")
    return f"{scheme}://{SERVER_NAME}:{port}"
