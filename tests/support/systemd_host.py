"""A real systemd, booted in a throw-away container that shares this machine's /usr."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from support.daemons import wait_for

_TARGET = "[Unit]\nDefaultDependencies=no\nWants=systemd-journald.service\n"
# Namespaces and a cgroup subtree of its own keep it from seeing or moving anything else.
_LAUNCH = (
    'echo $$ >"$0/cgroup.procs" && exec unshare --mount --cgroup --pid --fork --kill-child "$@"'
)
_INSIDE = 'mount -t proc proc /proc && mount -t cgroup2 none /sys/fs/cgroup && exec "$0" "$@"'


def available():
    return os.geteuid() == 0 and shutil.which("systemd-nspawn") is not None


class Host:
    """Fill `root` first. The host gets the network namespace of the thread that boots it."""

    def __init__(self, root):
        self.root = root
        self.write("etc/systemd/system/test.target", _TARGET)
        self.write("etc/os-release", "ID=debian\n")
        self.write("etc/passwd", "root:x:0:0::/root:/bin/sh\n")
        self.write("etc/group", "root:x:0:\n")
        self.write("etc/pam.d/runuser", Path("/etc/pam.d/runuser").read_text())
        self.write("etc/security/limits.conf", "")
        for name in "usr", "var/log", "opt", "etc/logrotate.d":
            (root / name).mkdir(parents=True)
        for name in "bin", "sbin", "lib", "lib64":
            (root / name).symlink_to(f"usr/{name}")
        shutil.copy("/etc/ld.so.cache", root / "etc")
        shutil.copytree("/etc/alternatives", root / "etc/alternatives", symlinks=True)
        self._init = None

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def run(self, command, check=True):
        enter = ["nsenter", "--all", "--root", "--wd", "--target", str(self._init)]
        done = subprocess.run(
            [*enter, "/bin/sh", "-c", command],
            env={"PATH": "/usr/sbin:/usr/bin"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert not check or done.returncode == 0, f"{command}: {done.stderr}{self.journal()}"
        return done.stdout.strip()

    def journal(self, *filters):
        return self.run(f"journalctl --quiet --output=cat {' '.join(filters)}", check=False)

    @contextlib.contextmanager
    def booted(self):
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        hierarchy = next(mount[1] for mount in mounts if mount[2] == "cgroup2")
        (group := Path(hierarchy, f"wirewren-test-{os.getpid()}")).mkdir()
        nspawn = ["systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--bind-ro=/usr"]
        nspawn += [
            "--console=passive",
            f"--directory={self.root}",
            "--boot",
            "--",
            "--unit=test.target",
        ]
        launcher = subprocess.Popen(
            ["sh", "-c", _LAUNCH, group, "sh", "-c", _INSIDE, *nspawn],
            env=os.environ | {"SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1", "SYSTEMD_NSPAWN_LOCK": "0"},
            stdin=subprocess.DEVNULL,
        )
        try:
            self._init = wait_for(lambda: _init_in(group), "systemd", seconds=30)
            wait_for(
                lambda: self.run("systemctl is-system-running", False) == "running", seconds=30
            )
            yield self
        finally:
            launcher.kill()
            launcher.wait()
            wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text())
            for folder, _, _ in os.walk(group, topdown=False):
                Path(folder).rmdir()


def _init_in(group):
    for processes in group.glob("**/init.scope/cgroup.procs"):
        return next(iter(processes.read_text().split()), None)
    return None
