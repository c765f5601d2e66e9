"""An output file that replaces its predecessor only once it is complete."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from wirewren.feature_extraction.errors import InputError

_BUFFER_BYTES = 1 << 16
_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


@contextlib.contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Open a file for writing; `-` is standard output. Devices and pipes are written directly."""
    if str(path) in ("-", "/dev/stdout"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.parent in _DESCRIPTOR_FOLDERS or (path.exists() and not path.is_file()):
        with _open(path, "ab", path) as file:
            yield file
    else:
        with _replacing(path) as file:
            yield file


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()  # a link keeps pointing at the new file
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{path}: {os.strerror(errno.EACCES)}")
    draft = target.with_name(f".wirewren-{secrets.token_hex(6)}.part")
    file = _open(draft, "xb", path)
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _open(path: Path, mode: str, shown: Path) -> BinaryIO:
    try:
        return cast(BinaryIO, path.open(mode, _BUFFER_BYTES))
    except OSError as error:
        raise InputError(f"{shown}: {error.strerror}") from None
