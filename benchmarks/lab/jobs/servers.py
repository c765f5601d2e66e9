"""The lab's servers with settings drawn at random, and how an ordinary client logs in to each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from lab.case import Tls
from lab.keys import KNOWN_KEYS
from lab.sandbox import KEYS
from lab.scenarios import PASSWORDS, RIGHT
from lab.services import ftp, http, ldap, mail, mysql, postgresql, rdp, redis, smb, telnet, vnc
from lab.services.mail_servers import start_mail_server
from lab.services.ssh import servers as ssh
from lab.services.ssh.algorithms import SUITES
from lab.site import Site

CURL = "curl -sSk -m 20"


@dataclass(frozen=True)
class Service:
    port: int
    login: str = ""  # logs $u in to $h with $p, does a little work, and exits with 0 if it could
    refusal: str = ""  # what that command prints for a wrong password
    delay: float = 0.1  # about how many seconds a refusal takes


def start_ssh(site: Site, is_for_any_client: bool = False) -> str:
    """Return the options for OpenSSH's clients."""
    server = site.pick("openssh", "openssh-pam", "openssh-pam-banner", "openssh-kbd", "dropbear")
    has_suite = not is_for_any_client and site.chance(0.5)
    suite = site.pick(*SUITES) if has_suite and server != "dropbear" else ""
    if is_for_any_client and server == "dropbear":
        server = "openssh"  # Dropbear has no SFTP, and allows few connections at once
    ssh.start_server(site, server, suite, RIGHT)
    site.add_users(PASSWORDS)
    options = [f"Port={site.port}", "StrictHostKeyChecking=no", *SUITES.get(suite, [])]
    if site.chance(0.6):
        options += [f"KexAlgorithms={site.pick('curve25519-sha256', 'ecdh-sha2-nistp256')}"]
    return " ".join(f"-o {option}" for option in options)


def ssh_key(site: Site) -> str:
    return f"-i {KEYS / site.pick(*KNOWN_KEYS)}"


def ssh_work(site: Site) -> str:
    return site.pick("true", "uptime", "df", f"head -c {site.count(100, 90_000)} notes.txt")


def start_web(site: Site, tls: Tls | None = None, settings: str = "") -> str:
    """Return its URL, with {} for the host. It has /, /health and /status, which fails."""
    tls = tls or site.pick("no", "no", "tls")
    site.write("site/index.html", f"<html>{'<p>News of the day</p>' * site.count(5, 600)}</html>")
    site.write("site/health", "ok\n" * site.count(1, 60))
    settings += f"""
        Redirect {site.pick(500, 502, 503)} /status
        <Files *.html>
            ForceType text/html
        </Files>
        """
    scheme = http.start_server(site, tls, settings).partition(":")[0]
    return f"{scheme}://{{}}:{site.port}"


def _ssh(site: Site, is_for_any_client: bool = False) -> Service:
    options = f"{start_ssh(site, is_for_any_client)} -o NumberOfPasswordPrompts=1"
    login = f"sshpass -p $p ssh -n {options} $u@$h {ssh_work(site)} >/dev/null"
    return Service(site.port, login, "Permission denied|^status 5$", 2.8)


def _ftp(tls: Tls, site: Site) -> Service:
    port = ftp.start_server(site, tls)
    login = f"{CURL} {'--ssl-reqd' * (tls != 'no')} -u $u:$p ftp://$h:{port}/"
    return Service(port, login, "Access denied: 530", 3.5)


def _basic(tls: Tls, site: Site) -> Service:
    url = start_web(site, tls).format("$h")
    login = f"{CURL} -f {site.pick('--basic', '--anyauth')} -u $u:$p {url}/basic"
    return Service(site.port, login, "error: 401")


def _form(tls: Tls, site: Site) -> Service:
    site.write("site/home", "<h1>Welcome</h1>\n")
    url = start_web(site, tls).format("$h")
    login = f"{CURL} -d username=$u -d password=$p {url}/login | tee >(cat >&2) | grep -q Welcome"
    return Service(site.port, login, "Wrong user", 0.3)


def _smb(site: Site) -> Service:
    port, dialect = smb.start_server(site, "smb3"), site.pick("SMB2_10", "SMB3_11", "SMB3_11")
    work = site.pick("ls", "'get notes.txt /dev/null'")
    login = f"smbclient //$h/share -p {port} -m {dialect} -U $u%$p -c {work}"
    return Service(port, login, "LOGON_FAILURE", 0.4)


def _postgres(site: Site) -> Service:
    tls = site.pick("no", "no", "starttls")
    port = postgresql.start_server(site, site.pick("md5", "scram-sha-256"), tls)
    query = f"SELECT generate_series(1, {site.count(1, 2000)})"
    login = f"PGPASSWORD=$p psql -X -h $h -p {port} -U $u -o /dev/null -c '{query}' postgres"
    return Service(port, login, "authentication failed", 0.4)


def _mysql(site: Site) -> Service:
    port = mysql.start_server(site)
    options = f"--no-defaults --ssl={site.pick(0, 0, 1)} -h $h -P {port} -u $u -p$p"
    query = f"SELECT repeat(1, {site.count(1, 9000)})"
    return Service(port, f"mariadb {options} -e '{query}' >/dev/null", "Access denied", 0.2)


def _redis(site: Site) -> Service:
    port, work = redis.start_server(site), site.pick("PING", "INFO", "INCR visits", "GET visits")
    login = f"redis-cli -e -h $h -p {port} --user $u --pass $p {work} >/dev/null"
    return Service(port, login, "WRONGPASS")


def _mail(protocol: str, tls: Tls, site: Site) -> Service:
    port = site.choose_port(mail.PORTS[protocol][tls == "tls"])
    start_mail_server(site, protocol, tls)
    url = f"{protocol}{'s' * (tls == 'tls')}://$h:{port}/"
    login = f"{CURL} -u $u:$p {'-X NOOP' * (protocol == 'smtp')} {url}"
    return Service(port, login, "Login denied", 3.5)


def _ldap(tls: Tls, site: Site) -> Service:
    url = f"{ldap.start_server(site, tls)}://$h:{site.port}"
    options = f"-x -H {url} -D uid=$u,{ldap.BASE} -w $p -b {ldap.BASE}"
    login = f"LDAPTLS_REQCERT=never ldapsearch {options} >/dev/null"
    return Service(site.port, login, "Invalid credentials")


def _vnc(site: Site) -> Service:
    version = site.pick("3.3", "3.7", "3.8")
    return Service(vnc.start_server(site, "x11vnc", version, "no", has_password=True), delay=1.5)


SERVICES: dict[str, Callable[[Site], Service]] = {
    "ssh": _ssh,
    "openssh": partial(_ssh, is_for_any_client=True),
    "ftp": partial(_ftp, "no"),
    "ftps": partial(_ftp, "starttls"),
    "http-basic": partial(_basic, "no"),
    "https-basic": partial(_basic, "tls"),
    "http-form": partial(_form, "no"),
    "https-form": partial(_form, "tls"),
    "smb": _smb,
    "postgres": _postgres,
    "mysql": _mysql,
    "redis": _redis,
    **{protocol: partial(_mail, protocol, "no") for protocol in mail.PORTS},
    **{f"{protocol}s": partial(_mail, protocol, "tls") for protocol in mail.PORTS},
    "ldap": partial(_ldap, "no"),
    "ldaps": partial(_ldap, "tls"),
    "vnc": _vnc,
    "rdp": lambda site: Service(rdp.start_server(site), delay=2),
    "telnet": lambda site: Service(telnet.start_server(site), delay=5),
}


def log_in(service: Service) -> str:
    return f"if {service.login}; then echo ACCEPTED; else echo status $?; fi"


def was_accepted(output: str) -> bool:
    return "ACCEPTED" in output
