import itertools
import threading

import numpy as np
import pytest

from wirewren.feature_extraction.errors import InputError
from wirewren.models.parallel.shelf import scratch_shelf
from wirewren.models.parallel.workers import Workers


def test_tasks_overlap_and_results_keep_their_order():
    both_running = threading.Barrier(2, timeout=30)
    results = Workers(threads=2).map(lambda task: (both_running.wait(), task)[1], range(20))
    assert list(results) == list(range(20))


def test_only_a_few_tasks_run_ahead_of_their_reader():
    tasks = itertools.count()
    assert next(Workers(threads=3).map(abs, tasks)) == 0
    assert next(tasks) <= 7


def test_the_earliest_fault_is_the_one_raised():
    reading_failed = threading.Event()

    def tasks():
        yield 1
        reading_failed.set()
        raise KeyError("later")

    def work(_):
        reading_failed.wait(30)
        raise ValueError("earlier")

    with pytest.raises(ValueError, match="earlier"):
        list(Workers(threads=2).map(work, tasks()))


@pytest.mark.parametrize(
    ("parent", "shared", "mode"),
    [(0o2770, True, 0o2770), (0o2770, False, 0o700), (0o1777, True, 0o700), (0o755, True, 0o700)],
)
def test_working_files_are_private_unless_a_group_shares_the_folder(tmp_path, parent, shared, mode):
    tmp_path.chmod(parent)
    with scratch_shelf(tmp_path, shared) as shelf:
        assert shelf.folder.stat().st_mode & 0o777 == mode & 0o777


def test_a_full_disk_is_named_with_the_way_out(small_disk):
    with (
        pytest.raises(InputError, match=r"No space left.*--scratch"),
        scratch_shelf(small_disk) as shelf,
    ):
        shelf.put(np.zeros(1 << 20))
    assert not list(small_disk.iterdir())
