"""Dovecot and Postfix, each listening on the sandbox's one port."""

from __future__ import annotations

from pathlib import Path

from lab.case import Tls
from lab.keys import CERTIFICATE, TLS_KEY
from lab.sandbox import SERVER_NAME, Sandbox
from lab.scenarios import (
    PASSWORDS,
)


def start_mail_server(sandbox: Sandbox, protocol: str, tls: Tls) -> None:
    dovecot = f"dovecot -F -c {_dovecot_settings(sandbox, protocol, tls)}"
    if protocol != "smtp":
        sandbox.serve(dovecot)
        return
    sandbox.start(dovecot)
    sandbox.wait_until(Path("/run/dovecot/auth-smtp").exists, "Dovecot")
    sandbox.write(
        "/etc/postfix/main.cf",
        f"""
        compatibility_level = 3.6
        myhostname = {SERVER_NAME}
        alias_maps =
        maillog_file = /dev/stdout
        smtpd_peername_lookup = no
        smtpd_sasl_auth_enable = yes
        smtpd_sasl_type = dovecot
        smtpd_sasl_path = /run/dovecot/auth-smtp
        smtpd_tls_security_level = may
        smtpd_tls_wrappermode = {"yes" if tls == "tls" else "no"}
        smtpd_tls_cert_file = {CERTIFICATE}
        smtpd_tls_key_file = {TLS_KEY}
        """,
    )
    sandbox.set_up("postconf -MX smtp/inet")
    sandbox.set_up(f"postconf -M '{sandbox.port}/inet={sandbox.port} inet n - n - - smtpd'")
    sandbox.set_up("postconf -F */*/chroot=n")
    sandbox.serve("postfix start-fg")


def _dovecot_settings(sandbox: Sandbox, protocol: str, tls: Tls) -> Path:
    users = sandbox.write("users", "".join(f"{u}:{{PLAIN}}{p}\n" for u, p in PASSWORDS.items()))
    listeners = f"""
        service {protocol}-login {{
            inet_listener {protocol} {{
                port = {0 if tls == "tls" else sandbox.port}
            }}
            inet_listener {protocol}s {{
                port = {sandbox.port if tls == "tls" else 0}
            }}
        }}
        """
    return sandbox.write(
        "dovecot.conf",
        f"""
        protocols = {"none" if protocol == "smtp" else protocol}
        listen = *
        log_path = /dev/stderr
        ssl_cert = <{CERTIFICATE}
        ssl_key = <{TLS_KEY}
        disable_plaintext_auth = no
        auth_mechanisms = plain login
        mail_location = maildir:/tmp/%u
        passdb {{
            driver = passwd-file
            args = {users}
        }}
        userdb {{
            driver = static
            args = uid=nobody gid=nogroup
        }}
        # Delays that grow with each refusal would outlast Postfix's patience.
        service anvil {{
            unix_listener anvil-auth-penalty {{
                mode = 0
            }}
        }}
        service auth {{
            unix_listener auth-smtp {{
                mode = 0666
            }}
        }}
        {"" if protocol == "smtp" else listeners}
        """,
    )
