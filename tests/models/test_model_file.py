import hashlib
import json
import os
import pickle
import zlib
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.labelled import labelled_table, profiled_model, small_model, small_profile_judge
from wirewren.feature_extraction.errors import InputError
from wirewren.models.classes import classes_of
from wirewren.models.model_file import load_model, save_model
from wirewren.models.numeric.packing import pack
from wirewren.models.recall import with_threshold

RECORDS = labelled_table(seed=1, has_context=True).records


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "small.model"
    save_model(small_model(), path)
    return path


def rewritten(path, change, model=None):
    """Write the small model with its description changed, under a correct checksum."""
    line, _, contents = pack(model or small_model()).partition(b"\n")
    change(description := json.loads(line))
    body = zlib.compress(json.dumps(description).encode() + b"\n" + contents)
    path.write_bytes(
        f"wirewren model 1 sha256:{hashlib.sha256(body).hexdigest()}\n".encode() + body
    )
    return path


def test_a_loaded_model_is_the_saved_one(saved):
    model = load_model(saved)
    assert (model.version, model.sources, model.seed) == (
        small_model().version,
        ("a small world",),
        0,
    )
    assert model.kdd.parameters["fuzzy__max_rules"] == 12
    for has_context in (False, True):
        expected = small_model().score(RECORDS, has_context)
        assert model.score(RECORDS, has_context).tolist() == expected.tolist()


def test_a_file_of_format_1_still_opens_and_scores():
    """The file is `small_model()` as format 1 was introduced. Never write it again."""
    model, fresh = (
        load_model(Path(__file__).parents[1] / "released/version-1/small.model"),
        labelled_table(seed=1),
    )
    for has_context in (False, True):
        verdicts = model.score(fresh.records, has_context)
        assert (verdicts["class"] == classes_of(fresh.labels)).mean() > 0.99


@settings(max_examples=40)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_any_cut_or_flipped_byte_is_noticed(saved, share, cut):
    content = bytearray(saved.read_bytes())
    place = int(share**3 * len(content))
    content[place] ^= 0x10
    damaged = saved.with_name("damaged.model")
    damaged.write_bytes(content[:place] if cut else content)
    with pytest.raises(InputError, match=r"damaged\.model: "):
        load_model(damaged)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (pickle.dumps(print), "not a wirewren model file"),
        (b"wirewren model 2 blake3:00\n", "newer wirewren .* upgrade"),
        (b"wirewren model 1 sha256:00\nabc", "damaged or cut off"),
    ],
)
def test_a_file_that_is_no_model_says_why(tmp_path, content, cause):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "m")


def _detector(description, name):
    return description["kdd"]["ensemble"]["detectors"][name]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d["kdd"]["ensemble"]["labels"].update(type="|O"), "malformed"),
        (lambda d: d["kdd"]["ensemble"]["labels"].update(shape=[10**12]), "malformed"),
        (lambda d: d["kdd"].pop("features"), "malformed"),
        (lambda d: d.update(kdd=None, sensor=None), "malformed"),
        (lambda d: d["kdd"]["features"]["names"].pop(), "malformed"),
        (lambda d: _detector(d, "fuzzy")["classes"].update(shape=[1]), "malformed"),
        (lambda d: _detector(d, "svm")["svm"]["axes"].update(shape=[2]), "malformed"),
        (lambda d: d["kdd"]["features"]["names"].append("ja4"), "reads 'ja4'.* upgrade"),
    ],
)
def test_a_sound_checksum_does_not_excuse_bad_contents(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        load_model(rewritten(tmp_path / "m", change))


def learned_model():
    return replace(
        profiled_model(), profiles={"sweeps": with_threshold(small_profile_judge(), 1.5)}
    )


def test_judges_of_profiles_come_back_whole(tmp_path):
    save_model(learned_model(), tmp_path / "m")
    before, after = (
        learned_model().profiles["sweeps"],
        load_model(tmp_path / "m").profiles["sweeps"],
    )
    assert (after.features, after.classes, after.rules) == (
        before.features,
        before.classes,
        before.rules,
    )
    assert pack(after) == pack(before) and after.baseline.threshold == 0
    rows = before.memory.rows
    assert after.ensemble.score(rows).tolist() == before.ensemble.score(rows).tolist()


def test_a_model_without_them_is_written_as_the_first_release_wrote_it():
    description = json.loads(pack(small_model()).partition(b"\n")[0])
    assert "profiles" not in description and "declared" not in description["kdd"]["features"]
    assert description["kdd"].keys().isdisjoint({"classes", "baseline"})


def _as_fields(judge):
    names = ["service", "count", "serror_rate", "land"]
    judge["features"] = {"names": names, "categories": {"service": ["http", "smtp"]}}


PROFILE_FAULTS = {
    "no features": lambda j: j.pop("features"),
    "undeclared": lambda j: j["features"].pop("declared"),
    "fields of records": _as_fields,
    "one undeclared": lambda j: j["features"]["declared"].pop("targets"),
    "declared in another order": lambda j: j["features"]["names"].reverse(),
    "unknown kind": lambda j: j["features"]["declared"]["targets"].update(kind="colour"),
    "no categories": lambda j: j["features"]["categories"].clear(),
    "too few categories": lambda j: j["features"]["categories"].update(topic=[]),
    "too few classes": lambda j: j["classes"].pop(),
    "no classes": lambda j: j.pop("classes"),
    "short memory": lambda j: j["memory"]["weights"].update(shape=[3]),
    "memory of other types": lambda j: j["memory"]["from_site"].update(type="<f4"),
    "short baseline": lambda j: j["baseline"]["recalls"].update(shape=[1]),
    "baseline without memory": lambda j: j.update(memory=None),
}


@pytest.mark.parametrize("fault", PROFILE_FAULTS)
def test_a_malformed_judge_of_profiles_is_refused(tmp_path, fault):
    def change(description):
        PROFILE_FAULTS[fault](description["profiles"]["sweeps"])

    with pytest.raises(InputError, match="m: the model file is malformed"):
        load_model(rewritten(tmp_path / "m", change, learned_model()))


@pytest.mark.parametrize("profiles", [[], 7, {"sweeps": None}, {"sweeps": []}])
def test_profiles_that_are_no_judges_are_refused(tmp_path, profiles):
    with pytest.raises(InputError, match="malformed"):
        load_model(rewritten(tmp_path / "m", lambda d: d.update(profiles=profiles)))


def test_a_failed_write_leaves_the_old_model_and_no_litter(tmp_path, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "m").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        save_model(small_model(), tmp_path / "m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_replacing_a_model_keeps_its_permissions_and_links(tmp_path):
    (tmp_path / "real").touch(0o640)
    (tmp_path / "link").symlink_to("real")
    save_model(small_model(), tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").stat().st_mode & 0o777 == 0o640
    assert load_model(tmp_path / "real").version == small_model().version
