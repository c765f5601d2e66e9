import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from wirewren.feature_extraction import jit
from wirewren.feature_extraction.jit import kernel

HEADER = "from wirewren.feature_extraction.jit import kernel, step\n"
SOURCES = {
    "inner": HEADER + "@step()\ndef answer():\n    return 41\n",
    "middle": "from wirewren.feature_extraction.inner import (\n    answer,\n)\n",
    "outer": HEADER + "from wirewren.feature_extraction import middle\n"
    "@kernel()\ndef ask(numbers):\n    return middle.answer() + numbers[1]\n",
}
PROGRAM = """
import sys, numpy
from wirewren.feature_extraction.outer import ask
print(ask(numpy.zeros(2, int)), "compiled" if "numba" in sys.modules else "loaded")
try:
    ask(numpy.zeros(1, int))
except IndexError:
    print("checked")
"""


@pytest.fixture
def ask(tmp_path):
    """Run a kernel of three files in a new process; return the words that it printed."""
    package = tmp_path / "wirewren/feature_extraction"
    shutil.copytree(Path(jit.__file__).parent, package)
    for name, source in SOURCES.items():
        (package / f"{name}.py").write_text(source)

    def run(**variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), **variables}
        command = [sys.executable, "-B", "-c", PROGRAM]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        return (done.stdout + done.stderr).decode().split()

    return run


def test_a_kernel_is_loaded_without_numba_until_a_file_that_it_imports_changes(ask, tmp_path):
    assert ask() == ["41", "compiled", "checked"]
    assert ask() == ["41", "loaded", "checked"]
    inner = tmp_path / "wirewren/feature_extraction/inner.py"
    inner.write_text(SOURCES["inner"].replace("41", "42"))
    assert ask() == ["42", "compiled", "checked"]


def test_a_damaged_binary_or_another_switch_compiles_anew(ask, tmp_path):
    ask()
    (binary,) = (tmp_path / "cache/wirewren").iterdir()
    binary.write_bytes(binary.read_bytes()[:-1])
    assert ask() == ["41", "compiled", "checked"]
    assert ask(NUMBA_BOUNDSCHECK="1") == ["41", "compiled", "checked"]


def test_a_cache_that_cannot_be_written_is_only_a_warning(ask, tmp_path):
    (tmp_path / "cache").touch()
    words = ask()
    assert words[:3] == ["41", "compiled", "checked"]
    assert "NUMBA_CACHE_DIR" in words


class Scaled(NamedTuple):
    table: np.ndarray
    factor: float


@kernel()
def corner(scaled):
    return scaled.table[0, 1] * scaled.factor


def test_each_type_and_layout_gets_its_own_code():
    table = np.arange(12).reshape(3, 4)
    for form in table, table.T, table[:, ::2], table.astype("f4"):
        for factor in 2, 0.5:
            assert corner(Scaled(form, factor)) == form[0, 1] * factor


LARGE = np.ones(1 << 20)


@kernel()
def read_large(at):
    return LARGE[at]


def test_code_that_holds_an_address_of_this_process_is_refused():
    with pytest.raises(TypeError, match="large global array"):
        read_large(0)
