"""How kernels are compiled and cached.

A `kernel` is called from Python and cached on disk; a `step` is called only from compiled code.
Neither may allocate: callers own every array, which spares reference counting on each call.
Indexing is bounds-checked unless a function opts out, which none that reads packet bytes does.
"""

from __future__ import annotations

import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from wirewren.feature_extraction.numba_shortcuts import QuickCache, StepDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE_ROOT = Path(__file__).parent.parent
_OWN_IMPORT = re.compile(r"^from wirewren\.([\w.]+) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)
_OPTIONS = {"_nrt": False, "error_model": "numpy", "boundscheck": True, "no_cfunc_wrapper": True}


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a function that Python calls. `options` go to `numba.njit`."""

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(**{**_OPTIONS, "nogil": True, **options})(function)
        # Numba reads its cache folder from this global when caching is switched on.
        users_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(_cache_folder(Path(function.__code__.co_filename)))
        try:
            if options.get("_nrt"):
                dispatcher.enable_caching()
            else:
                dispatcher._cache = QuickCache(function)
        finally:
            numba.config.CACHE_DIR = users_folder
        return cast(Function, dispatcher)

    return decorate


def step(**options: Any) -> Callable[[Function], Function]:
    """Compile a function that only kernels call. Hot ones pass `forceinline=True`."""
    return functools.partial(
        StepDispatcher, options={**_OPTIONS, "no_cpython_wrapper": True, **options}
    )


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the one long wait that a user will meet."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("wirewren"):
            self.told = True
            logging.getLogger(__name__).info("compiling once; later runs start at once")

    def on_end(self, _ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@functools.cache
def _cache_folder(source: Path) -> Path:
    """Name a folder after all the code that a kernel can contain.

    Numba alone watches only the kernel's own file, and would run old code from the others.
    """
    sources, waiting = {source}, [source]
    while waiting:
        found = _own_imports(waiting.pop()) - sources
        sources |= found
        waiting += found
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources)))
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("NUMBA_CACHE_DIR") or home, "wirewren", digest.hexdigest()[:16])


@functools.cache
def _own_imports(source: Path) -> set[Path]:
    paths = set()
    for module, wrapped, plain in _OWN_IMPORT.findall(source.read_text(encoding="utf-8")):
        place = _PACKAGE_ROOT / module.replace(".", "/")
        if place.is_dir():
            paths |= {place / f"{name}.py" for name in re.findall(r"\w+", wrapped + plain)}
        else:
            paths.add(place.with_suffix(".py"))
    return {path for path in paths if path.is_file()}
