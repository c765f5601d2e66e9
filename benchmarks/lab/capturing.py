"""Capture what crosses the sandbox's cable."""

from __future__ import annotations

import contextlib
import subprocess
import time
from collections.abc import Iterator

from lab.sandbox import CAPTURE, LabError

WHOLE = 65600  # a snap length that cuts nothing, even with offloads


@contextlib.contextmanager
def capturing(snap_length: int = WHOLE, is_immediate: bool = True) -> Iterator[None]:
    """An immediate capture can be read while it grows, but its ring is too small for bursts."""
    buffering = "-B 16384 --immediate-mode -U" if is_immediate else "-B 49152"
    command = f"tcpdump -i cable -Z root -s {snap_length} {buffering} -w {CAPTURE}"
    tcpdump = subprocess.Popen(command.split(), stderr=subprocess.PIPE, text=True)
    assert tcpdump.stderr
    if "listening on" not in (greeting := tcpdump.stderr.readline()):
        raise LabError(greeting)
    yield
    time.sleep(1 if is_immediate else 3)  # for the closing packets, and the ring's last block
    tcpdump.terminate()
    if "\n0 packets dropped by kernel" not in (counts := tcpdump.stderr.read()):
        raise LabError(f"the capture is incomplete: {counts}")
