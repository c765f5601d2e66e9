import os
import shutil
import subprocess
import sys

from wirewren.feature_extraction import jit, numba_shortcuts

HEADER = "from wirewren.feature_extraction.jit import kernel, step\n"
SOURCES = {
    "inner": HEADER + "@step()\ndef answer():\n    return 41\n",
    "middle": "from wirewren.feature_extraction.inner import (\n    answer,\n)\n",
    "outer": HEADER + "from wirewren.feature_extraction import middle\n"
    "@kernel()\ndef ask():\n    return middle.answer()\n",
}
PROGRAM = (
    "from wirewren.feature_extraction.outer import ask; print(ask(), len(ask.stats.cache_hits))"
)


def test_a_kernel_is_cached_until_a_file_that_it_imports_changes(tmp_path):
    package = tmp_path / "wirewren/feature_extraction"
    package.mkdir(parents=True)
    shutil.copy(jit.__file__, package)
    shutil.copy(numba_shortcuts.__file__, package)
    (package / "__init__.py").touch()
    for name, source in SOURCES.items():
        (package / f"{name}.py").write_text(source)

    def answer_and_hits():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert answer_and_hits() == ["41", "0"]
    assert answer_and_hits() == ["41", "1"]
    (package / "inner.py").write_text(SOURCES["inner"].replace("41", "42"))
    assert answer_and_hits() == ["42", "0"]


def test_a_cached_kernel_loads_without_the_compiler():
    program = (
        "import sys, numpy; from wirewren.models.repeats import find_repeats; "
        "find_repeats(numpy.ones((2, 2), 'f4')); print('numba.np.arraymath' in sys.modules)"
    )
    subprocess.check_output([sys.executable, "-c", program])
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
