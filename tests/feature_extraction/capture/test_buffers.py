import numpy as np

from wirewren.feature_extraction.capture.buffers import BLOCK_BYTES, new_buffer


def test_a_buffer_is_reused_only_when_its_last_slice_is_gone():
    kept = new_buffer(BLOCK_BYTES)[:100][:50].view(np.uint16)
    address = kept.ctypes.data
    other = new_buffer(BLOCK_BYTES)
    assert other.ctypes.data != address
    del kept
    assert new_buffer(BLOCK_BYTES).ctypes.data == address
