"""A scorer that is restored goes on as if it had never stopped."""

import dataclasses
import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.batches import records_of
from wirewren.daemon.detection.kinds import KINDS
from wirewren.daemon.detection.profiles.view import Topic, counts_of
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.scorer.rows import filled_rows, put_rows, take_rows
from wirewren.daemon.scorer.snapshot import SnapshotReader, SnapshotWriter
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.synthetic.scenarios import build
from wirewren.daemon.synthetic.traffic import overlay
from wirewren.models.model_file import load_model

HOST = "10.20.30.40"  # it does them all, so that its alerts are linked
STORIES = {
    "controlled": ("tls_beacon", "random_dga", "lateral_smb", "bulk_exfiltration"),
    "tunnels": ("dns_tunnel", "icmp_tunnel", "two_way_poisoning"),
    "break-in": ("patient_sweep", "paced_ftp_guessing", "host_spraying", "web_path_scan"),
    "flood": ("small_syn_flood", "tcp_beacon"),
}


@pytest.fixture(scope="module")
def model():
    return load_model(SHIPPED_MODEL)


@functools.cache
def story(name):
    return records_of(overlay(build(each, 1, attacker=HOST) for each in STORIES[name]))


def stored(scorer):
    writer = SnapshotWriter()
    writer.add_outline(writer.add(scorer.correlator))
    return writer.pack()


def restored(snapshot, model, **options):
    reader, scorer = SnapshotReader(snapshot), Scorer(model, **options)
    reader.restore(scorer.correlator, reader.outline)
    return scorer


def events(alerts):
    return [alert.event for alert in alerts]


@pytest.mark.parametrize("name", STORIES)
@pytest.mark.parametrize("seed", range(3))
def test_restoring_at_any_cut_changes_no_alert_and_no_table(model, name, seed):
    records, steady, resumed, found = story(name), Scorer(model), Scorer(model), []
    cuts = np.sort(np.random.default_rng(seed).integers(len(records), size=6))
    for part in np.split(records, cuts):
        steady.feed(part)
        found += resumed.feed(part)
        resumed = restored(stored(resumed), model)
    ours, theirs = (SnapshotReader(stored(each)).arrays("") for each in (resumed, steady))
    assert ours.keys() == theirs.keys()
    assert [name for name in ours if not np.array_equal(ours[name], theirs[name])] == []
    assert events(found + resumed.finish()) == events(Scorer(model).run([records]))
    assert len({alert.kind for alert in found}) > 1


def test_alerts_on_both_sides_of_a_cut_are_linked(model):
    scorer = Scorer(model)
    scorer.feed(story("tunnels"))
    hosts = restored(stored(scorer), model).correlator.dossiers.hosts
    assert hosts == scorer.correlator.dossiers.hosts and hosts[HOST]


def with_view(name, change):
    def views_of(kind):
        views = (change(view) if view.name == name else view for view in kind.views)
        return tuple(filter(None, views))

    return [dataclasses.replace(kind, views=views_of(kind)) for kind in KINDS]


def recounted(view, change):
    return dataclasses.replace(view, counts=counts_of(" ".join(change(view.counts.names))))


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        (lambda view: recounted(view, lambda names: names[:0:-1]), True),
        (lambda view: recounted(view, lambda names: [*names, "new"]), False),
        (lambda view: dataclasses.replace(view, limit=view.limit // 2), False),
        (lambda view: dataclasses.replace(view, topics=(Topic("new"), *view.topics)), False),
        (lambda view: dataclasses.replace(view, name="new"), False),
        (lambda view: None, False),
    ],
    ids=["fewer counts", "more counts", "limit", "topics", "renamed", "gone"],
)
def test_a_release_with_other_views_at_worst_restarts_those(model, change, is_kept):
    old = Scorer(model)
    old.feed(story("tunnels"))
    new = restored(stored(old), model, kinds=with_view("dns_tunnel", change))
    assert new.correlator.slots.tolist() == old.correlator.slots.tolist() != []
    before, after = old.correlator.profiler, new.correlator.profiler
    assert np.array_equal(before.habits.inside, after.habits.inside)
    assert len(filled_rows(before.counts["dns_tunnel"]))
    for view, counts in after.counts.items():
        if view in ("dns_tunnel", "new") and not is_kept:
            assert not len(filled_rows(counts)) + len(filled_rows(after.tables[view].heads))
            continue
        for name in counts.dtype.names:
            assert np.array_equal(
                counts[name], before.counts[view][name].astype(counts[name].dtype)
            )


@given(
    seed=st.integers(0, 1000),
    dtype=st.sampled_from(["?", "i8", "u4,u4,u8", "i8,(700,)i8"]),
    share=st.sampled_from([0, 0.002, 0.5, 1]),
)
def test_the_filled_rows_are_the_whole_table(seed, dtype, share):
    dice = np.random.default_rng(seed)
    table, copy = np.zeros((2, dice.integers(1, 1500)), dtype)
    wanted = np.flatnonzero(dice.random(len(table)) < share)
    table.view(np.uint8)[
        wanted * table.itemsize + dice.integers(table.itemsize, size=len(wanted))
    ] = 1
    rows = filled_rows(table)
    put_rows(copy, rows, take_rows(table, rows))
    assert rows.tolist() == wanted.tolist() and copy.tobytes() == table.tobytes()
