"""LDAP: OpenLDAP's server and ldapsearch."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lab.case import Case, Observed, Tls
from lab.keys import CERTIFICATE, TLS_KEY
from lab.sandbox import FOLDER, SERVER_NAME, Sandbox
from lab.scenarios import (
    BRIEF,
    PASSWORDS,
    USUAL,
    Tries,
    as_client_says,
    cases_of,
)

BASE = "dc=example,dc=org"


def cases() -> Iterator[Case]:
    for method, tls, scenarios in [
        ("simple", "no", f"{USUAL} unknown-user anonymous"),
        ("simple", "starttls", BRIEF),
        ("simple", "tls", BRIEF),
        ("digest-md5", "no", USUAL),
        ("scram-sha-256", "no", BRIEF),
    ]:
        run = partial(_run, method, tls)
        yield from cases_of("ldap", "openldap", "ldapsearch", method, scenarios, run, tls)


def _run(method: str, tls: Tls, sandbox: Sandbox, tries: Tries) -> Observed:
    url = f"{start_server(sandbox, tls)}://{SERVER_NAME}:{sandbox.port}"

    def log_in(user: str, password: str) -> str:
        bind = f"-x -D uid={user},{BASE}" if method == "simple" else f"-Y {method} -U {user}"
        bind = f"{bind} -w {password}" if user else "-x"
        options = f"-H {url} {'-ZZ' * (tls == 'starttls')} {bind} -b {BASE}"
        return sandbox.client(f"env LDAPTLS_CACERT={CERTIFICATE} ldapsearch {options} uid")

    logins = as_client_says(tries, log_in, "result: 0 Success", "Invalid credentials")
    return Observed(logins, SERVER_NAME if tls != "no" else "")


def start_server(sandbox: Sandbox, tls: Tls) -> str:
    """Return the scheme of its URL."""
    scheme, standard = ("ldaps", 636) if tls == "tls" else ("ldap", 389)
    url = f"{scheme}://:{sandbox.choose_port(standard)}"
    settings = sandbox.write(
        "slapd.conf",
        f"""
        include /etc/ldap/schema/core.schema
        include /etc/ldap/schema/cosine.schema
        moduleload /usr/lib/ldap/back_mdb
        TLSCertificateFile {CERTIFICATE}
        TLSCertificateKeyFile {TLS_KEY}
        authz-regexp uid=([^,]*),.*cn=auth uid=$1,{BASE}
        database mdb
        suffix {BASE}
        directory {FOLDER}
        """,
    )
    entries = f"dn: {BASE}\nobjectClass: domain\n\n" + "".join(
        f"dn: uid={user},{BASE}\nobjectClass: account\nobjectClass: simpleSecurityObject\n"
        f"userPassword: {password}\n\n"
        for user, password in PASSWORDS.items()
    )
    sandbox.set_up(f"slapadd -f {settings}", entries)
    sandbox.serve(f"slapd -d stats -f {settings} -h {url}")
    return scheme
