import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from support import namespaces

# The first example compiles kernels, so no deadline can hold.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

MAX_WORKERS = 8  # each may start a broker


def pytest_xdist_auto_num_workers(config):
    """The whole suite runs in parallel, with a worker to spare since service tests mostly wait."""
    is_whole = config.args_source is config.ArgsSource.TESTPATHS and not config.option.keyword
    return min(os.cpu_count() + 1, MAX_WORKERS) if is_whole else 0


def pytest_collection_modifyitems(items):
    def seconds(item):
        return next((mark.args[0] for mark in item.iter_markers("lengthy")), 0)

    items.sort(key=seconds, reverse=True)


@pytest.fixture(scope="session")
def require():
    """Skip a test for want of something, but fail it in CI, where nothing may be missing."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def data(require):
    """The folder of public data sets."""
    folder = os.environ.get("WIREWREN_TEST_DATA")
    require(folder and Path(folder).is_dir(), "the public data sets: set WIREWREN_TEST_DATA")
    return Path(folder)


@pytest.fixture
def lab(require):
    """Two private network namespaces. The test runs inside the sensor's."""
    require(namespaces.available(), "root and iproute2, to make network namespaces")
    with namespaces.new_lab() as made:
        yield made


@pytest.fixture(autouse=True)
def _private_state(tmp_path_factory, monkeypatch):
    """Keep the tests' alerts out of the user's own store."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def small_disk(require, tmp_path):
    """A folder on a file system of one megabyte."""
    (folder := tmp_path / "small").mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1M", "small", folder], check=False)
    require(mount.returncode == 0, "root, to mount a small file system")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
