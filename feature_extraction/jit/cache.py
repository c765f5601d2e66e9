"""The cache of compiled kernels on disk.

An *entry* is a folder that holds Numba's files for one form of one kernel, and is named after all
that went into it. Numba checks nothing that it loads, and two processes that add to one of its
indexes can mix their files up. So an entry is filled under another name, gets a checksum, and is
never changed once it has its own.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from wirewren.feature_extraction.errors import InputError

ADVICE = "name another folder in NUMBA_CACHE_DIR"
MAX_ENTRIES = 500  # about ten versions of every kernel; the least recently used go first

miss_listeners: list[Callable[[str], None]] = []  # each may wait for the entry that is named

_CHECKSUM = "checksum"
_ENTRY_NAME = re.compile(r"(\.\w+\.)?[\w<>]+-[0-9a-f]{24}")  # hidden until it is complete


def root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("NUMBA_CACHE_DIR") or home, "wirewren")


def check_writable() -> None:
    try:
        root().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root()).close()
    except OSError as error:
        raise InputError(f"{root()}: {error.strerror}; {ADVICE}") from None


def find(name: str) -> Path | None:
    """Return an entry's folder, unless it is missing or damaged."""
    entry = root() / name
    try:
        if (entry / _CHECKSUM).read_bytes() != _checksum(entry):
            return None
    except OSError:
        return None
    with contextlib.suppress(OSError):  # a read-only cache still serves
        os.utime(entry / _CHECKSUM)
    return entry


def is_being_made(name: str) -> bool:
    """By another process, or by one that was killed meanwhile."""
    return any(root().glob(f".*.{name}"))


@contextlib.contextmanager
def new_entry(name: str) -> Iterator[Path]:
    """Yield an empty folder, which then becomes the entry."""
    entry, draft = root() / name, root() / f".{secrets.token_hex(8)}.{name}"
    draft.mkdir(parents=True)
    try:
        yield draft
        (draft / _CHECKSUM).write_bytes(_checksum(draft))
        if not find(name):
            _remove(entry)
        with contextlib.suppress(OSError):  # another process was faster
            draft.rename(entry)
    finally:
        _remove(draft)
    _prune()


def _checksum(entry: Path) -> bytes:
    digest = hashlib.sha256()
    for file in sorted(entry.iterdir()):
        if file.name != _CHECKSUM:
            digest.update(os.fsencode(file.name) + file.read_bytes())
    return digest.hexdigest().encode()


def _prune() -> None:
    with contextlib.suppress(OSError):  # another process is at it
        entries = [path for path in root().iterdir() if _ENTRY_NAME.fullmatch(path.name)]
        for entry in sorted(entries, key=_last_use)[:-MAX_ENTRIES]:
            _remove(entry)


def _last_use(entry: Path) -> float:
    return (entry / _CHECKSUM if (entry / _CHECKSUM).exists() else entry).stat().st_mtime


def _remove(entry: Path) -> None:
    shutil.rmtree(entry, ignore_errors=True)
    with contextlib.suppress(OSError):
        entry.unlink()  # version 0.1.0 kept a plain file for each kernel
