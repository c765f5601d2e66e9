import os
from pathlib import Path

import pytest
from hypothesis import settings

# The first example compiles kernels, so no deadline can hold.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
