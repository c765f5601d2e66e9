"""Single records to train on. Each is labelled by the scenario that it belongs to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wirewren.daemon.detection.admission import admitted
from wirewren.daemon.shipping.exhibits import ORDINARY, Exhibit
from wirewren.feature_extraction.schema import CONTENT, Records
from wirewren.feature_extraction.schema.absence import are_in_kdd

# The other kinds show only over time.
_CLASS_OF_KIND = {
    "scan": "probe",
    "flood": "dos",
    "guessing": "r2l",
    "exploit": "r2l",
    "root": "u2r",
}
_MOST_NORMAL, _MOST_ATTACK = 150, 60  # records taken from one exhibit
_LEAD = 8  # an attack's first few connections look like any others


class RecordLesson(NamedTuple):
    """Records of one label from one exhibit."""

    records: Records
    label: str
    publisher: str


def record_lessons(exhibit: Exhibit) -> Iterator[RecordLesson]:
    records = admitted(exhibit.records, exhibit.site)
    records = records.compress(are_in_kdd(records))
    owners, name = exhibit.owners(records), exhibit.group.lower()
    if len(ordinary := np.flatnonzero(owners == ORDINARY)):
        spread = np.linspace(0, len(ordinary) - 1, _MOST_NORMAL).round().astype(int)
        own = records.take(ordinary[np.unique(spread)])
        yield RecordLesson(own, f"normal:{name}", exhibit.publisher)
    for place, truth in enumerate(exhibit.truths):
        own, kind = records.compress(owners == place), truth.kinds[-1]
        if kind in ("exploit", "root"):  # they lie in a payload, and not in the packets around it
            own = own.compress(
                np.any([own[field.name] for field in CONTENT if field.name != "logged_in"], 0)
            )
        else:
            own = own[min(_LEAD, len(own) // 2) :]
        if len(own) and kind in _CLASS_OF_KIND:
            # An attack should be caught early, so its start is sampled more densely than the rest.
            spread = np.geomspace(4, len(own) + 3, _MOST_ATTACK).round().astype(int) - 4
            label = f"{_CLASS_OF_KIND[kind]}:{name}"
            yield RecordLesson(own.take(np.unique(spread)), label, exhibit.publisher)
