"""What a site's habits become when its sensor's clock is set back."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.detection.episodes.correlator import Correlator
from wirewren.daemon.detection.habits.contacts import CONTACT, seconds_of
from wirewren.daemon.scorer.rows import filled_rows, put_rows, take_rows
from wirewren.feature_extraction.schema import Records


def hand_down_habits(old: Correlator, new: Correlator, now: int) -> None:
    """Give a new correlator what a finished one has learned. `now` is on the new clock."""
    profiler = new.profiler = old.profiler
    reported = filled_rows(old.table.habits)
    put_rows(new.table.habits, reported, take_rows(old.table.habits, reported))
    for table in (*profiler.habits, new.table.habits):
        if table.dtype == CONTACT:
            _set_back(table, int(seconds_of(now)), int(seconds_of(old.now) - seconds_of(now)))
    connections = profiler.habits.open_connections
    connections[filled_rows(connections)] = 0
    for profiles in profiler.tables.values():  # each window ends, but what is usual stays known
        profiles.heads["latest"][filled_rows(profiles.heads)] = now - profiles.settings["idle"] - 1


def _set_back(contacts: Records, now: int, seconds: int) -> None:
    """Times that now lie ahead keep their age. Earlier ones may be from before the clock erred."""
    rows = filled_rows(contacts)
    cells = take_rows(contacts, rows)
    for name in "first", "last":
        times = cells[name].astype(np.int64)
        cells[name] = np.where(times > now, np.clip(times - seconds, 1, now), times)
    cells["first"] = np.where(
        cells["last"], np.minimum(cells["first"], cells["last"]), cells["first"]
    )
    put_rows(contacts, rows, cells)
