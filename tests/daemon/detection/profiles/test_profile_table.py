"""When profiles are read and given up, with a view that counts each source's records."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from support.verdicts import HOST, START, Judged, flagging, outside
from wirewren.daemon.detection.habits.sightings import sight
from wirewren.daemon.detection.kinds.declaration import AlertKind
from wirewren.daemon.detection.profiler import Profiler
from wirewren.daemon.detection.profiles.table import Counting, catch_up, enter, grow
from wirewren.daemon.detection.profiles.view import Topic, View, amount, counts_of
from wirewren.daemon.detection.site import Site
from wirewren.feature_extraction.jit import kernel
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import SECOND, address_text
from wirewren.models.classes import TrafficClass


@kernel()
def count(batch, table, counts):
    for number in range(len(batch.records)):
        catch_up(table, batch.records[number]["sensor_time"])
        slot = enter(table, batch.sightings[number]["source"], signed(0), batch, number)
        counts[slot]["records"] += 1
        grow(table, slot, counts[slot]["records"], batch, number)
    catch_up(table, batch.until)


TALLY = View(
    "tally", [Topic("a source")], counts_of("records"), count, [amount("usual", "its usual")],
    lambda read: {"usual": read.heads["usual"], "connections": read.counts["records"]}, str,
    floor=4, idle=100, window=1000, pace=30, limit=64,
)  # fmt: skip


def read(judged, **changes):
    """Return every reading, in order, and the profiler."""
    kind = AlertKind("tally", 1, TrafficClass.probe, (), (replace(TALLY, **changes),))
    profiler, (records, _) = Profiler([kind], flagging(tally=0)), judged.arrays()
    sightings = sight(profiler.habits, Site(), records)
    until = int(records["sensor_time"][-1]) + 10_000 * SECOND
    return profiler.count(Counting(records, sightings, profiler.habits, until), None)[0], profiler


def seconds(readings):
    return readings["time"] / SECOND - START


def sizes_of(readings, source):
    return [r["connections"] for r in readings if address_text(r["address"]) == source]


def test_a_profile_is_read_at_its_floor_at_each_doubling_and_soon_after_its_last_change():
    assert not len(read(Judged().talk(3))[0])
    readings, _ = read(Judged().talk(100, pause=0.01))
    assert readings["connections"].tolist() == [4, 8, 16, 32, 64, 100]
    assert 1 < seconds(readings)[-1] < 10


def test_no_change_waits_longer_than_the_views_pace():
    readings, _ = read(Judged().talk(900, pause=1))
    assert np.diff(seconds(readings)).max() <= TALLY.pace + 1 and len(readings) < 60


def test_a_pause_or_the_end_of_its_window_starts_a_profile_again():
    readings, _ = read(Judged().talk(10, pause=1).talk(6, second=200, pause=1))
    assert readings["connections"].tolist() == [4, 8, 10, 4, 6]
    assert readings["features"][:, 0].tolist() == [0, 0, 0, 10, 10]
    readings, _ = read(Judged().talk(250, pause=10))
    assert list({r["since"]: r["connections"] for r in readings}.values()) == [100, 100, 50]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([0, 0.5, 7, 150])), min_size=1))
def test_the_last_reading_of_each_window_has_all_that_it_counted(steps):
    judged, now, windows = Judged(), 0, {}
    for source, pause in steps * 4:
        now += pause
        judged.talk(1, now, src=outside(source))
        own = windows.setdefault(outside(source), [[]])
        if own[-1] and (now - own[-1][-1] > TALLY.idle or now - own[-1][0] >= TALLY.window):
            own.append([])
        own[-1].append(now)
    last = {(address_text(r["address"]), r["since"]): r["connections"] for r in read(judged)[0]}
    assert last == {
        (source, (START * 2 + round(times[0] * 2)) * SECOND // 2): len(times)
        for source, own in windows.items()
        for times in own
        if len(times) >= TALLY.floor
    }


def test_a_full_table_gives_up_small_profiles_and_counts_them():
    judged = Judged().talk(50, pause=0.1, src=outside(9999))
    for number in range(1000):
        judged.talk(2, 1 + number / 250, pause=0, src=outside(number))
    readings, profiler = read(judged)
    assert sizes_of(readings, outside(9999))[-1] == 50
    assert profiler.evicted == 1001 - TALLY.limit


def test_forged_sources_outside_displace_no_profile_inside():
    judged = Judged().talk(4, pause=1)
    for number in range(500):
        judged.talk(6, number / 200, pause=0, src=outside(number))
    readings, profiler = read(judged, limit=8)
    assert sizes_of(readings, HOST) == [4] and profiler.evicted > 400


def test_without_a_free_timer_a_growing_profile_is_still_read():
    judged = Judged()
    for number in range(50):
        judged.talk(200, number / 100, pause=1, src=outside(number))
    readings, _ = read(judged)
    assert all(sizes_of(readings, outside(n))[-1] >= 200 - TALLY.pace for n in range(50))
