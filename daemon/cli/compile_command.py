"""`wirewren compile`: fills the cache of compiled kernels."""

from __future__ import annotations

from wirewren.daemon.cli.terminal import remark


def compile_kernels() -> None:
    """Compile every kernel now, so that no later command or service has to."""
    from wirewren.daemon.cli.compiling_aside import compiling_aside
    from wirewren.daemon.cli.rehearsal import rehearse_everything
    from wirewren.feature_extraction.jit import cache

    cache.check_writable()
    with compiling_aside("scorer"):
        rehearse_everything()
    remark(f"the compiled kernels are in {cache.root()}")
