"""Hands kernels and steps to Numba. Nothing imports this before a kernel is called."""

from __future__ import annotations

import functools
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from numba.core.caching import InTreeCacheLocator
from numba.extending import typeof_impl

from wirewren.feature_extraction.jit import cache, instructions
from wirewren.feature_extraction.jit.fingerprint import fingerprint
from wirewren.feature_extraction.jit.functions import StepFunction

_OPTIONS = {
    "error_model": "numpy",
    "boundscheck": True,
    "fastmath": False,  # unless these two are given, a step takes them from its first caller
    "forceinline": False,
    "_nrt": False,  # no reference counts
    "no_cfunc_wrapper": True,  # entry points that nothing uses take long to compile
}
_STEP_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True}
_KERNEL_OPTIONS = _OPTIONS | {"nogil": True}
_NUMBAS_LOCATORS = (
    "UserProvidedCacheLocator,InTreeCacheLocator,UserWideCacheLocator,IPythonCacheLocator,"
    "ZipCacheLocator"
)

_types: dict[object, Any] = {}  # Numba is slow to work out a structured array's

log = logging.getLogger(__name__)


def is_disabled() -> bool:
    return bool(numba.config.DISABLE_JIT)


def compiled(
    kernel: StepFunction, arguments: tuple[Any, ...], form: tuple[object, ...]
) -> Callable[..., Any]:
    """Load or compile a kernel for these arguments, whose types `form` tells apart."""
    name = f"{kernel.function.__name__.strip('_')}-{fingerprint(kernel, repr(form), _toolchain())}"
    for key, argument in zip(form, arguments, strict=True):
        if key not in _types:
            _types[key] = numba.typeof(argument)
    signature = tuple(_types[key] for key in form)
    jit = functools.partial(numba.njit, signature, **_KERNEL_OPTIONS | kernel.options)
    try:
        if not (folder := cache.find(name)):
            _explain_the_wait()
            for listener in cache.miss_listeners:
                listener(name)
        if folder := folder or cache.find(name):
            return _with_cache(jit, kernel.function, name, folder)
        with cache.new_entry(name) as folder:
            return _with_cache(jit, kernel.function, name, folder)
    except OSError:
        _warn_unwritable(cache.root())
        return jit()(kernel.function)  # type: ignore[no-any-return]


@functools.cache
def _compiled_step(step: StepFunction) -> Any:
    return numba.njit(**_STEP_OPTIONS | step.options)(step.function)


typeof_impl.register(StepFunction, lambda step, _context: numba.typeof(_compiled_step(step)))


def _with_cache(
    jit: Callable[..., Any], function: Any, name: str, folder: Path
) -> Callable[..., Any]:
    """Let Numba cache a function in this folder, under a name that no other code has."""
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = name.replace("-", "_")
    vars(copy)["cache_folder"] = folder
    theirs = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator,{theirs or _NUMBAS_LOCATORS}"
    try:
        return jit(cache=True)(copy)  # type: ignore[no-any-return]
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = theirs


class Locator(InTreeCacheLocator):  # type: ignore[misc]
    """Numba's hook for where a function is cached. It leaves all but kernels to other locators."""

    def __init__(self, function: Any, file: str) -> None:
        super().__init__(function, file)
        self._folder = str(function.cache_folder)

    @classmethod
    def from_function(cls, function: Any, file: str) -> Locator | None:
        return cls(function, file) if hasattr(function, "cache_folder") else None

    def get_cache_path(self) -> str:
        return self._folder

    def get_source_stamp(self) -> str:
        return ""  # the folder's name says it all

    def get_disambiguator(self) -> str:
        return ""


@functools.cache
def _toolchain() -> str:
    """Digest all that decides the machine code, besides the kernel itself."""
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    processor = get_host_cpu_name(), get_host_cpu_features().flatten()
    switches = {k: v for k, v in os.environ.items() if k.startswith("NUMBA_") and "CACHE" not in k}
    ours = _STEP_OPTIONS, _KERNEL_OPTIONS, instructions.DEFINITIONS
    return fingerprint(versions, processor, sorted(switches.items()), ours)


@functools.cache
def _explain_the_wait() -> None:
    log.info("compiling once; later runs start at once")


@functools.cache
def _warn_unwritable(folder: Path) -> None:
    log.warning("%s cannot be written, so every run compiles; %s", folder, cache.ADVICE)
