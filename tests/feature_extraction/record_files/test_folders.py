import gzip

import numpy as np
import pytest

from support.labelled import kdd_text, labelled_table, records_like
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.record_files import binary, folders
from wirewren.feature_extraction.record_files.folders import RecordFiles
from wirewren.feature_extraction.record_files.from_arrow import EVERYTHING, Needs
from wirewren.feature_extraction.record_files.writer import write_records


def write(path, numbers):
    path.parent.mkdir(parents=True, exist_ok=True)
    records = records_like(len(numbers))
    records["duration"] = numbers
    with write_records(path) as writer:
        writer.write(records)
    return path


def numbers_in(files, needs=EVERYTHING):
    tables = (unparsed.table() for file in files for unparsed in file.read(needs))
    return [number for table in tables for number in table.records["duration"].tolist()]


def test_a_folder_is_its_record_files_in_the_order_of_their_names(tmp_path):
    for number, name in enumerate(["a/part9.parquet", "a/part10.arrow", "b.csv", "c.jsonl"]):
        write(tmp_path / name, [number])
    for hidden in (".draft.parquet", "_temporary/x.parquet"):
        write(tmp_path / hidden, [99])
    (tmp_path / "corrected").write_bytes(gzip.compress(kdd_text(labelled_table()).encode()))
    (tmp_path / "README.txt").write_text("Last week's records.\n")
    found = RecordFiles([tmp_path])
    assert numbers_in(found.files) == [0, 1, 2, 3] + [0] * 2280
    (cause,) = found.passed_over
    assert "README.txt: not a record file" in cause


def test_a_damaged_file_in_a_folder_is_a_fault(tmp_path):
    path = write(tmp_path / "x.parquet", [1])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"x\.parquet: the Parquet file is cut off"):
        numbers_in(RecordFiles([tmp_path]).files)


def test_a_folder_without_records_is_a_fault(tmp_path):
    with pytest.raises(InputError, match="the folder holds no record file"):
        RecordFiles([tmp_path])


@pytest.mark.parametrize("suffix", [".parquet", ".arrow", ".csv"])
@pytest.mark.parametrize("portion_bytes", [3000, 50_000, 10**9])
def test_portions_hold_every_record_once_and_in_order(tmp_path, monkeypatch, suffix, portion_bytes):
    monkeypatch.setattr(binary, "PARQUET_ROW_GROUP", 100)
    monkeypatch.setattr(binary, "ARROW_BATCH", 100)
    monkeypatch.setattr(folders, "PORTION_BYTES", portion_bytes)
    for number, part in enumerate(np.split(np.arange(1000), [3, 5, 900])):
        write(tmp_path / f"{number}{suffix}", part)
    portions = RecordFiles([tmp_path]).portions()
    assert [n for portion in portions for n in numbers_in(portion)] == list(range(1000))
    assert (len(portions) > 4) == (suffix != ".csv" and portion_bytes < 10**9)


def test_only_an_archive_may_lose_a_file_while_it_is_read(tmp_path):
    archived = [write(tmp_path / f"sensor=a%2Fb/date=2024-03-01/{n}.parquet", [n]) for n in (1, 2)]
    plain = write(tmp_path / "x.parquet", [3])
    files = RecordFiles([tmp_path]).files
    assert [file.sensor for file in files] == ["a/b", "a/b", None]
    archived[0].unlink()
    assert numbers_in(files) == [2, 3]
    plain.unlink()
    with pytest.raises(InputError, match="No such file"):
        numbers_in(files)


def test_the_identity_is_read_only_if_needed(tmp_path):
    (file,) = RecordFiles([write(tmp_path / "x.parquet", [1])]).files
    for needed in (True, False):
        assert [each.table().has_identity for each in file.read(Needs(needed))] == [needed]
