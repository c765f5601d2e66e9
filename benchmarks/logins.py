"""Record logins to real servers, and check the sensor's counts against what really happened.

    sudo .venv/bin/python benchmarks/logins.py record FOLDER [--only '^ssh/']
    uv run python benchmarks/logins.py check FOLDER [--only '^ssh/']

`record` needs Linux and root. Each server and its client run in their own namespaces, with no
route out. It writes a capture and a transcript for each case, and TRUTH.tsv. In that file a login
without a password (a key, a guest, an anonymous user) counts as accepted if the server let it in.
`check` needs only the folder. Both exit with 1 if a case fails.

`record` needs these packages of Debian 12. To keep them from starting their daemons, first make
/usr/sbin/policy-rc.d a script that exits with 101.

    apt-get install --no-install-recommends iproute2 procps ethtool tcpdump openssl curl socat \\
        openssh-server openssh-client dropbear-bin putty-tools python3-paramiko libssh-4 \\
        samba smbclient mariadb-server postgresql redis-server slapd ldap-utils libsasl2-modules \\
        krb5-kdc krb5-admin-server krb5-user mosquitto mosquitto-clients kamailio sipsak \\
        xvfb x11vnc tigervnc-standalone-server tigervnc-viewer \\
        freerdp2-shadow-x11 freerdp2-x11 winpr-utils apache2 tinyproxy-bin vsftpd tnftp \\
        inetutils-telnetd inetutils-telnet dovecot-imapd dovecot-pop3d postfix \\
        dnsmasq-base bind9-dnsutils
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from pathlib import Path

from lab.checking import check
from lab.recording import record
from lab.services import CASES
from lab.truth import read_truth


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["record", "check"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for a case's path")
    parser.add_argument("--jobs", type=int, default=6, help="cases to record at once")
    options = parser.parse_args()
    if options.step == "check":
        rows = [row for row in read_truth(options.folder) if options.only.search(row["path"])]
        if not rows:
            parser.error(f"no such case in {options.folder}/TRUTH.tsv: run `record` first")
        sys.exit(check(options.folder, rows) > 0)
    if sys.platform != "linux" or os.geteuid() != 0:
        parser.error("`record` makes namespaces, so it needs Linux and root")
    if not (paths := [path for path in CASES if options.only.search(path)]):
        parser.error(f"--only {options.only.pattern} matches no case's path")
    summary = "{refused} refused, {accepted} accepted"
    sys.exit(record("lab.worker", paths, options.folder, options.jobs, summary) > 0)


if __name__ == "__main__":
    main()
