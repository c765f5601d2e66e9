"""Records of the demo's traffic, and batches to carry records in."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from wirewren.daemon.kafka.wire.batch import NO_RECORDS, Batch, Envelope
from wirewren.daemon.synthetic.demo import demo_traffic
from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.schema import FIELDS, RECORD, SECOND


def records_of(traffic):
    with tempfile.TemporaryDirectory() as folder:
        traffic.write_pcap(capture := Path(folder, "traffic.pcap"))
        return np.concatenate(list(Extractor().run(CaptureFile(capture).blocks())), dtype=RECORD)


@functools.cache
def demo_records():
    return records_of(demo_traffic())


def shifted(records, seconds):
    records = records.copy()
    for name in "start_time", "end_time", "sensor_time":
        records[name] += seconds * SECOND
    return records


def batch(records=NO_RECORDS, sequence=0, **envelope):
    return Batch(Envelope(**{"sensor": "s", "run": "r", "sequence": sequence, **envelope}), records)


def same(records, others):
    return all(np.array_equal(records[name], others[name]) for name in FIELDS)
