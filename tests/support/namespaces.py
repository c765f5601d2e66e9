"""Two network namespaces joined by a cable, with no address on it and no route out."""

import contextlib
import ctypes
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

_CLONE_NEWNET = 0x40000000


def available():
    return sys.platform == "linux" and os.geteuid() == 0 and shutil.which("ip") is not None


class Namespace:
    def __init__(self, role):
        self.name = f"wirewren-test-{os.getpid()}-{role}"

    def ip(self, command):
        subprocess.run(["ip", "-n", self.name, *command.split()], check=True)

    @contextlib.contextmanager
    def entered(self):
        """Move this thread in. Sockets and processes that it makes there stay there."""
        with (
            Path("/proc/thread-self/ns/net").open() as home,
            Path("/run/netns", self.name).open() as away,
        ):
            _enter(away)
            try:
                yield
            finally:
                _enter(home)


class Lab:
    """What `sender` puts on a cable arrives at the interface of the same name in `sensor`."""

    def __init__(self):
        self.sender, self.sensor = Namespace("sender"), Namespace("sensor")

    def add_cable(self, name):
        self.sender.ip(f"link add {name} type veth peer name {name} netns {self.sensor.name}")
        for namespace in self.sender, self.sensor:
            namespace.ip(f"link set {name} up")

    def send(self, frames, cable="cable"):
        with self.sender.entered(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as raw:
            raw.bind((cable, 0))
            for frame in frames:
                raw.send(frame.data)


@contextlib.contextmanager
def new_lab():
    """Yield a `Lab` with one cable, from inside its sensor's namespace."""
    lab = Lab()
    with contextlib.ExitStack() as stack:
        for namespace in lab.sender, lab.sensor:
            subprocess.run(["ip", "netns", "add", namespace.name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", namespace.name], check=True)
            with namespace.entered():  # or new interfaces would announce themselves
                Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
        lab.sensor.ip("link set lo up")
        lab.add_cable("cable")
        with lab.sensor.entered():
            yield lab


def _enter(namespace_file):
    if ctypes.CDLL(None, use_errno=True).setns(namespace_file.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns failed")
