import numpy as np
import pytest

from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.schema import are_complete


@pytest.fixture
def extract(tmp_path):
    def complete_records(traffic):
        traffic.write_pcap(tmp_path / "traffic.pcap")
        blocks = CaptureFile(tmp_path / "traffic.pcap").blocks()
        records = np.concatenate(list(Extractor().run(blocks)))
        return records[are_complete(records)]

    return complete_records
