"""An archive, as its readers see it."""

import numpy as np

from support.batches import same
from wirewren.feature_extraction.record_files.reader import read_records
from wirewren.feature_extraction.schema import RECORD


def files_of(root, sensor="*"):
    return sorted(root.glob(f"sensor={sensor}/date=*/*.parquet"))


def archived(root, sensor="s"):
    parts = [table.records for file in files_of(root, sensor) for table in read_records(file)]
    return np.concatenate([np.zeros(0, RECORD), *parts], dtype=RECORD)


def finals(records):
    return records[records["final"] == 1]


def holds(root, records, sensor="s"):
    """Say whether it has just the final ones of these records, in their order."""
    return same(archived(root, sensor), finals(records))
