"""Which records are judged, and who answers for those that came through a tunnel."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection.site import Ranges, Site, lies_in
from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.jit.hashing import copy_words
from wirewren.feature_extraction.schema import Records, Row
from wirewren.feature_extraction.schema.absence import only_answers
from wirewren.feature_extraction.schema.services import FIRST_TUNNEL, LAST_TUNNEL, AppProtocol


def admitted(records: Records, site: Site) -> Records:
    """Return the records that say something new. The batch is not changed."""
    places = np.empty(len(records), np.intp)
    count, doubted = _choose(records, site.home_ranges, places)
    if count < len(records) or doubted:
        records = records.take(places[:count])
    _blame_carriers(records if doubted else records[:0], site.home_ranges)  # compiled either way
    return records


def need_verdicts(records: Records) -> NDArray[np.bool_]:
    """Say which records may show an exploit. The other kinds are facts, or show in profiles."""
    return np.asarray((records["hot"] | records["num_compromised"]) > 0)


@step(forceinline=True)
def _is_a_working_tunnel(record: Row) -> bool:
    """What a mirror or an overlay carries is judged in its place. Teredo's sender is anyone."""
    is_tunnel = FIRST_TUNNEL <= record.app_protocol <= LAST_TUNNEL
    return bool(is_tunnel and record.tunnel_works and record.app_protocol != AppProtocol.teredo)


@step(forceinline=True)
def _may_be_forged(record: Row, home: Ranges) -> bool:
    """An outsider can write any address into a tunnel that nobody opens."""
    is_carried = record.carrier_ip[0] | record.carrier_ip[1]
    return bool(is_carried and not record.tunnel_works and not lies_in(home, record.carrier_ip))


@kernel()
def _choose(records: Records, home: Ranges, places: NDArray[np.intp]) -> tuple[int, int]:
    count = doubted = 0
    for number in range(len(records)):
        record: Row = records[number]
        if not ((record.unchanged and record.revision) or _is_a_working_tunnel(record)):
            places[count] = number
            count += 1
            doubted += _may_be_forged(record, home)
    return count, doubted


@kernel()
def _blame_carriers(records: Records, home: Ranges) -> None:
    for number in range(len(records)):
        record: Row = records[number]
        if _may_be_forged(record, home):
            copy_words(record.carrier_ip, record.dest_ip if only_answers(record) else record.src_ip)
