"""Where tasks leave arrays for later tasks: in memory, or in files that any worker can open."""

from __future__ import annotations

import contextlib
import mmap
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.errors import InputError


class Held(NamedTuple):
    array: NDArray[Any]

    def view(self) -> NDArray[Any]:
        view = self.array.view()
        view.flags.writeable = False  # as a mapped file is, so that kernels compile once
        return view

    def read(self, start: int, stop: int) -> NDArray[Any]:
        return self.array[start:stop]

    def discard(self) -> None:
        pass


class Filed(NamedTuple):
    path: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def view(self) -> NDArray[Any]:
        """Map the file, so that only the pages in use are read."""
        with Path(self.path).open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(self.shape, self.dtype, mapped)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        return np.fromfile(self.path, self.dtype, stop - start, offset=start * self.dtype.itemsize)

    def discard(self) -> None:
        Path(self.path).unlink()


Shelved: TypeAlias = Held | Filed


class Shelf(NamedTuple):
    folder: Path | None = None

    def put(self, array: NDArray[Any]) -> Shelved:
        if self.folder is None or not array.size:
            return Held(array)
        # The name is new each time, so a task that is run again never meets its half-written file.
        path = self.folder / secrets.token_hex(12)
        try:
            path.write_bytes(np.ascontiguousarray(array).view(np.uint8).data)
        except OSError as error:
            raise _unusable(self.folder.parent, error) from None
        return Filed(str(path), array.dtype, array.shape)


@contextlib.contextmanager
def scratch_shelf(parent: Path, shared: bool = False) -> Iterator[Shelf]:
    """A new folder, removed at the end. If `shared`, it admits a group that shares its parent."""
    try:
        folder = Path(tempfile.mkdtemp(prefix="wirewren-scratch-", dir=parent)).resolve()
    except OSError as error:
        raise _unusable(parent, error) from None
    try:
        if shared:
            mode = parent.stat().st_mode
            folder.chmod(0o700 | (mode & 0o2070 if mode & 0o020 and not mode & 0o002 else 0))
        yield Shelf(folder)
    finally:
        with contextlib.suppress(OSError):  # under a new name, no running task can add to it
            shutil.rmtree(folder.rename(f"{folder}-done"))


def _unusable(parent: Path, error: OSError) -> InputError:
    return InputError(
        f"{parent}: no working files can be written here: {error.strerror}; "
        "name another folder with --scratch"
    )
