"""A server's host and a client's, joined by a cable, from which nothing can leave or persist.

`recording` starts each case as the first process of new network, mount and process namespaces.
When that process ends, the kernel ends the servers and drops every file that they wrote.
"""

from __future__ import annotations

import os
import random
import shlex
import subprocess
import textwrap
import time
from collections.abc import Callable, Sequence
from pathlib import Path

SERVER, CLIENT = "10.77.0.10", "10.77.0.20"
SERVER_NAME = "files.example.org"
PATIENCE_SECONDS = 60
ON_CLIENT = "nsenter --net=/run/netns/client"

FOLDER = Path("/run/lab")  # a case's settings and state
KEYS, PROGRAMS, OUTPUT = FOLDER / "keys", FOLDER / "programs", FOLDER / "output"
CAPTURE = FOLDER / "capture.pcap"

Command = str | Sequence[str]


class LabError(Exception):
    """A case did not yield a recording whose truth is known."""


class Sandbox:
    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self.has_offloads = self.random.random() < 0.5
        self.port = 0
        self._log = FOLDER / "server.log"

    def build(self, keys: Path, output: Path) -> None:
        if os.getpid() != 1:
            raise LabError("not in new namespaces: use benchmarks/logins.py or behaviours.py")
        self._make_files_private(keys, output)
        self._connect_hosts()
        self._address_hosts()

    def choose_port(self, standard: int) -> int:
        self.port = self.random.choice([standard, self.random.randrange(10_000, 32_000)])
        return self.port

    def write(self, name: str, text: str) -> Path:
        path = FOLDER / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def set_up(self, command: Command, stdin: str = "") -> str:
        """Run a command on the server's host. It must succeed."""
        done = _run(_words(command), stdin)
        if done.returncode:
            raise LabError(f"{command}: {done.stdout}")
        return done.stdout

    def add_users(self, passwords: dict[str, str]) -> None:
        for user, password in passwords.items():
            if not Path("/home", user).exists():
                self.set_up(f"useradd --create-home --shell /bin/sh {user}")
            self.set_up("chpasswd --crypt-method SHA512", f"{user}:{password}\n")

    def start(self, command: Command) -> subprocess.Popen[bytes]:
        """Start a program on the server's host, with its output in the server's log."""
        with self._log.open("ab") as log:
            return subprocess.Popen(
                _words(command),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def serve(self, command: Command) -> None:
        """Start a server and wait for its port, without a probe that would be recorded."""
        self.start(command)
        self.wait_until(lambda: self.set_up(f"ss -Hlntu sport = :{self.port}"), "an open port")

    def server_log(self) -> str:
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def on_client(self, command: Command) -> list[str]:
        return [*ON_CLIENT.split(), *_words(command)]

    def client(self, command: Command, stdin: str = "") -> str:
        """Run a command on the client's host, and return what it printed."""
        output = _run(self.on_client(command), stdin).stdout
        print(f"$ {command}\n{output}")
        return output

    def wait_until(self, is_ready: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_ready():
            if time.monotonic() > deadline:
                raise LabError(f"waited {PATIENCE_SECONDS} s for {what}")
            time.sleep(0.2)

    def _make_files_private(self, keys: Path, output: Path) -> None:
        self.set_up("mount -t tmpfs -o mode=755 tmpfs /run")
        programs = Path(__file__).parent / "programs"
        for source, target in (keys, KEYS), (programs, PROGRAMS), (output, OUTPUT):
            target.mkdir(parents=True)
            self.set_up(["mount", "--bind", str(source), str(target)])
        for name in "etc", "var":
            upper, work = Path("/run/upper", name), Path("/run/work", name)
            upper.mkdir(parents=True)
            work.mkdir(parents=True)
            layers = f"lowerdir=/{name},upperdir={upper},workdir={work}"
            self.set_up(f"mount -t overlay -o {layers} overlay /{name}")
        os.chdir(FOLDER)
        for folder in "/tmp", "/dev/shm":
            self.set_up(f"mount -t tmpfs tmpfs {folder}")
        self.set_up("mount -t tmpfs -o mode=755 tmpfs /home")
        # Some clients ignore $HOME, and would find root's own keys.
        accounts = Path("/etc/passwd")
        accounts.write_text(accounts.read_text().replace(":/root:", f":{FOLDER}:"))
        self.set_up("hostname files")
        for name, text in {
            "hosts": f"127.0.0.1 localhost\n{SERVER} {SERVER_NAME} files\n{CLIENT} desk\n",
            "resolv.conf": "nameserver 127.0.0.1\n",
        }.items():
            Path("/etc", name).unlink(missing_ok=True)  # it may be a link
            Path("/etc", name).write_text(text)

    def _connect_hosts(self) -> None:
        self.set_up("ip netns add client")
        self.set_up("ip link add name cable type veth peer name cable netns client")
        for prefix in "", ON_CLIENT:
            self.set_up(f"{prefix} sysctl -q net.ipv6.conf.cable.disable_ipv6=1")
            if not self.has_offloads:
                self.set_up(f"{prefix} ethtool -K cable tx off rx off tso off gso off gro off")
            self.set_up(f"{prefix} ip -batch -", "link set cable up\nlink set lo up\n")

    def _address_hosts(self) -> None:
        for prefix, address in ("", SERVER), (ON_CLIENT, CLIENT):
            self.set_up(f"{prefix} ip address add {address}/24 dev cable")


def _words(command: Command) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else list(command)


def _run(words: list[str], stdin: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        words,
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=PATIENCE_SECONDS,
    )
