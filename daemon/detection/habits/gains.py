"""What a record adds to the earlier records of its connection."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection.credits import OWNER, fingerprint, row_of
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.schema import Records, Row

GAINS = 10
(
    SENT_PACKETS, ANSWER_PACKETS, SENT_BYTES, ANSWER_BYTES, REQUESTS, ERRORS, HOT, ATTEMPTS,
    REFUSED, ACCEPTED,
) = range(GAINS)  # fmt: skip
OPEN_CONNECTION = np.dtype([*OWNER, ("totals", "f4", GAINS)])


@step(forceinline=True)
def _fill(record: Row, totals: NDArray[np.float32]) -> None:
    totals[SENT_PACKETS], totals[ANSWER_PACKETS] = record.src_packets, record.dst_packets
    totals[SENT_BYTES], totals[ANSWER_BYTES] = record.src_bytes, record.dst_bytes
    totals[REQUESTS], totals[ERRORS] = record.requests, record.error_replies
    totals[HOT], totals[ATTEMPTS] = record.hot, record.num_login_attempts
    totals[REFUSED], totals[ACCEPTED] = record.num_failed_logins, record.num_accepted_logins


@step(forceinline=True)
def find_gains(known: Records, record: Row, is_local: bool, gains: NDArray[np.float32]) -> None:
    """Inside and outside have a half of `known` each."""
    _fill(record, gains)
    # A flood's lone packets are not worth a row: counting one twice is no harm.
    is_open = not record.final and not (record.failed and record.src_packets < 4)
    if record.record_type or not (record.revision or is_open):
        return
    connection = fingerprint(record)
    row: Row = known[row_of(known, int(is_local), len(known) // 2, connection)]
    is_known = record.revision and row.connection == connection
    for at in range(GAINS):
        total = gains[at]
        if is_known:
            gains[at] = max(total - row.totals[at], 0)
        elif record.revision > 1:  # its row was given up
            gains[at] = 0
        if is_open:
            row.totals[at] = total
    if is_open:
        row.connection, row.touched = connection, record.sensor_time
    elif is_known:
        row.connection = row.touched = 0
