"""A suspicion: a reading that was judged an attack, with all that its episode needs of it."""

from __future__ import annotations

import zlib

import numpy as np

from wirewren.daemon.detection.ends import ends_of_all, is_reflected
from wirewren.daemon.detection.profiles.view import Columns, Readings, View
from wirewren.feature_extraction.schema import Records, Row
from wirewren.models.ensemble.evidence import DETECTORS

MOST_FEATURES = 40
TOTALS = ("connections", "packets", "refused_logins")
DISTINCT_TOTALS = ("attackers", "victims", "ports")
_GIVEN = (
    *TOTALS,
    *DISTINCT_TOTALS,
    "group",
    "subnet",
    "signature",
    "address",
    "is_extreme",
    "does_harm",
)

SUSPICION = np.dtype(
    [
        ("address", "2u8"),  # the attacker's
        *(
            (name, "i8")
            for name in ("time", "place", "profile", "since", "peer", "group", "subnet")
        ),
        *((name, "i8") for name in ("start_time", "end_time", *TOTALS, *DISTINCT_TOTALS)),
        ("features", "f4", MOST_FEATURES),
        ("size", "f4"),
        ("signature", "i4"),
        ("layout", "u4"),  # of `features`; 0 in an episode that has no suspicion
        ("agreed", "u1", len(DETECTORS)),
        ("about", "u1"),
        *((name, "?") for name in ("may_be_a_habit", "is_extreme", "does_harm")),
        ("is_in_doubt", "?"),
        ("from_home", "?"),
        ("to_home", "?"),
    ],
    align=True,
)


def layout_of(view: View) -> int:
    """A checkpoint may outlive the release whose features it holds."""
    return zlib.crc32(" ".join([view.name, *(each.name for each in view.features)]).encode()) or 1


def features_of(view: View, suspicion: Row) -> Columns:
    return dict(zip((each.name for each in view.features), suspicion["features"], strict=False))


def suspicions_of(
    view: View, readings: Readings, columns: Columns, verdicts: Records, is_flood: bool
) -> Records:
    """Describe every reading as if it were one."""
    heads, sightings, samples = readings.heads, readings.sightings, readings.samples
    rows = np.zeros(len(heads), SUSPICION)
    rows["address"], rows["signature"] = ends_of_all(samples, is_flood).attacker, view.signature
    for name in columns.keys() & _GIVEN:
        rows[name] = columns[name]
    for place, field in enumerate(view.features):
        rows["features"][:, place] = columns[field.name]
    for name in "since", "start_time", "end_time", "size":
        rows[name] = heads[name]
    rows["time"], rows["place"] = readings.when["time"], readings.when["place"]
    rows["profile"], rows["peer"], rows["layout"] = (
        heads["key"][:, 0],
        sightings["peer"],
        layout_of(view),
    )
    rows["about"] = np.take([topic.about for topic in view.topics], heads["subject"])
    rows["may_be_a_habit"] = np.take([t.may_be_a_habit for t in view.topics], heads["subject"])
    backwards = is_reflected(samples, is_flood)
    rows["from_home"] = np.where(backwards, sightings["to_home"], sightings["from_home"])
    rows["to_home"] = np.where(backwards, sightings["from_home"], sightings["to_home"])
    for place, name in enumerate(DETECTORS):
        rows["agreed"][:, place] = verdicts[name] > 0
    is_close = (verdicts["score"] > 0) & (verdicts["score"] < view.sure)
    rows["is_in_doubt"] = (is_close | columns.get("is_in_doubt", False)) & ~rows["is_extreme"]
    return rows
