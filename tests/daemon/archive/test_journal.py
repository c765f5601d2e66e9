import itertools
import os
import tempfile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow.dataset
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.archives import archived, files_of, finals, holds
from support.batches import batch, demo_records, same
from wirewren.daemon.archive import entries
from wirewren.daemon.archive.journal import Excerpt, Journal
from wirewren.daemon.archive.layout import DAY, sensor_folder
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.record_files.writer import write_records


class Killed(BaseException):
    pass


def journal_in(root, sensor="s"):
    return Journal(sensor_folder(root, sensor))


def excerpt(start, end, records=None, **envelope):
    records = demo_records() if records is None else records
    return Excerpt.of(batch(records[start:end], start, **envelope))


def at_times(times):
    records = np.resize(finals(demo_records()), len(times))
    records["sensor_time"] = times
    return records


def test_a_file_is_what_extract_writes(tmp_path):
    journal = journal_in(tmp_path)
    journal.add([excerpt(0, None)])
    assert all(file.name.startswith(".") for file in journal.folder.iterdir())
    (file,) = journal.roll()
    with write_records(tmp_path / "extract.parquet") as writer:
        writer.write(finals(demo_records()))
    ours, theirs = (pyarrow.parquet.ParquetFile(f) for f in (file, tmp_path / "extract.parquet"))
    assert ours.read().equals(theirs.read(), check_metadata=True)
    assert len(finals(demo_records())) < len(demo_records())
    assert file.parent == tmp_path / "sensor=s/date=2024-03-01"


@settings(max_examples=25)
@given(st.lists(st.tuples(*map(st.integers, (0, 0, 1, 0), (1, 300, 300, 3))), max_size=8))
def test_two_writers_that_repeat_each_other_archive_each_record_once(steps):
    with tempfile.TemporaryDirectory() as name:
        journals, end = [journal_in(Path(name)) for _ in range(2)], 0
        for writer, back, count, rolls in steps:
            start = max(end - back, 0)
            cuts = start, start + count // 2, start + count
            journals[writer].add([excerpt(*pair) for pair in itertools.pairwise(cuts)])
            end = max(end, start + count)
            if not rolls:
                journals[writer].roll()
        journal_in(Path(name)).roll()
        assert holds(Path(name), demo_records()[:end])


def test_a_torn_entry_is_dropped_and_its_replay_taken(tmp_path):
    journal = journal_in(tmp_path)
    journal.add([excerpt(0, 100)])
    synced = journal.size
    journal.add([excerpt(100, 200)])
    whole = (path := journal.folder / ".journal").read_bytes()
    for length in synced + 1, synced + 12, synced + 40, len(whole) - 1:
        for filling in 0, len(whole) - length:  # a power cut may leave zeros
            path.write_bytes(whole[:length] + bytes(filling))
            if path.read_bytes() != whole:
                added = journal_in(tmp_path).add([excerpt(0, 300)])
                assert added == len(finals(demo_records()[100:300]))
    journal_in(tmp_path).roll()
    assert holds(tmp_path, demo_records()[:300])


def test_a_roll_may_be_cut_short_at_any_step(tmp_path, monkeypatch):
    def fsync(_descriptor):
        if next(steps) == fatal:
            raise Killed

    records = at_times(DAY + np.arange(-100, 200))
    for fatal in itertools.count():
        (root := tmp_path / str(fatal)).mkdir()
        journal_in(root).add([excerpt(0, 200, records)])
        steps = itertools.count()
        with monkeypatch.context() as patches:
            patches.setattr(os, "fsync", fsync)
            try:
                journal_in(root).roll()
                break
            except Killed:
                assert holds(root, records[: len(archived(root))])
        (journal := journal_in(root)).add([excerpt(150, 300, records)])
        journal.roll()
        assert holds(root, records)
    assert fatal >= 8


def test_paths_sort_by_traffic_time_and_days_stay_apart(tmp_path):
    """The last run came first, and a flood's records can share one time over several files."""
    early, late = at_times([DAY - 1, *[DAY] * 29]), at_times([3 * DAY] * 10)
    journal = journal_in(tmp_path)
    for start in range(0, 30, 10):
        journal.add([excerpt(start, start + 10, late, run="late")])
        journal.add([excerpt(start, start + 10, early, run="early")])
        journal.roll()
    assert same(archived(tmp_path), np.concatenate([early, late]))
    assert [file.parent.name[-2:] for file in files_of(tmp_path)] == ["01", "02", "02", "02", "04"]


def test_records_without_numbers_are_all_taken_and_a_setback_starts_a_file(tmp_path):
    later, earlier = at_times([DAY // 2] * 5), at_times([DAY // 4] * 5)
    journal = journal_in(tmp_path)
    journal.add([Excerpt.of(batch(records, None)) for records in (later, earlier, earlier)])
    assert len(journal.roll()) == 2
    assert same(archived(tmp_path), np.concatenate([earlier, earlier, later]))


@pytest.mark.parametrize("name", ["../../etc", "/", ".", "a=b/c%41", "Zürich 1", "x\\y:*?[1]"])
def test_any_name_stays_inside_and_is_read_back(tmp_path, name):
    journal = journal_in(tmp_path, name)
    journal.add([excerpt(0, 50, sensor=name)])
    (file,) = journal.roll()
    assert file.resolve().parents[2] == tmp_path
    assert unquote(file.parents[1].name) == f"sensor={name}"
    table = pyarrow.dataset.dataset(tmp_path, partitioning="hive").to_table()
    assert set(table["sensor"].to_pylist()) == {name}


def test_names_too_long_for_a_folder_stay_apart(tmp_path):
    for name in "/" * 127 + "a", "/" * 127 + "b", "港" * 128:
        sensor_folder(tmp_path, name).mkdir()


def test_a_newer_journal_is_left_alone(tmp_path, monkeypatch):
    journal_in(tmp_path).add([excerpt(0, 50)])
    before = (path := tmp_path / "sensor=s/.journal").read_bytes()
    monkeypatch.setattr(entries, "VERSION", 0)
    with pytest.raises(InputError, match="a newer wirewren"):
        journal_in(tmp_path).roll()
    assert path.read_bytes() == before
