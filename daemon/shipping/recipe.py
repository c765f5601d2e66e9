"""What the shipped model is trained on, and with which settings."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from wirewren.daemon.detection.kinds import VIEWS
from wirewren.daemon.shipping.exhibits import GENERATED
from wirewren.daemon.shipping.lessons import INSTANCES, Lessons, gather_lessons
from wirewren.daemon.shipping.profile_training import train_view
from wirewren.daemon.shipping.record_lessons import RecordLesson
from wirewren.daemon.shipping.recordings import Recording, lab_recordings, public_recordings
from wirewren.daemon.synthetic.scenarios import SCENARIOS
from wirewren.feature_extraction.record_files.reader import read_records
from wirewren.feature_extraction.schema import CONTEXT_FEATURES
from wirewren.feature_extraction.schema.table import RecordTable
from wirewren.models.ensemble.classifier import Progress
from wirewren.models.model import Model
from wirewren.models.numeric.arrays import Floats
from wirewren.models.settings import FLOW_NAMES, PRESETS, Recipe, Settings
from wirewren.models.training import train_model

# KDD's traffic features say more about how busy a link or server is than about one connection.
# The context features take their place.
_SENSOR_FEATURES = (
    "duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes", "land",
    "wrong_fragment", "hot", "num_failed_logins", "logged_in", "num_compromised", "root_shell",
    "su_attempted", "num_shells", "num_access_files", "is_host_login",
    *(feature.name for feature in CONTEXT_FEATURES),
)  # fmt: skip
SENSOR = Recipe(_SENSOR_FEATURES, {"unseen_share": 0.15})
FLOWS = Recipe(FLOW_NAMES, {"unseen_share": 0.15})
KDD_FILE = "kdd/kddcup.data_10_percent.gz"
# Never trained on, so that the tests of the shipped model are of traffic that it has not seen.
KEPT_OUT = ("attacks/ppa/", "attacks/stopddos/")
OWN_LAB = "own-lab"
_ATTACK_WEIGHT, _NORMAL_WEIGHT, _LOOK_ALIKE = 20.0, 5.0, 16.0


def training_recordings(data: Path, lab: Path) -> list[Recording]:
    public = (each for each in public_recordings(data) if not each.is_set_aside)
    kept = [each for each in public if not each.name.startswith(KEPT_OUT)]
    return [*kept, *lab_recordings(lab, OWN_LAB)]


def build_shipped_model(data: Path, lab: Path, seed: int, progress: Progress) -> Model:
    """`kdd` learns from KDD'99 and our records of the public captures."""
    recordings = training_recordings(data, lab)
    lessons = gather_lessons(recordings, seed, lambda what, done: progress(what, 0.5 * done))
    progress("training the judges of records and profiles", 0.5)
    model = train_detection(lessons, seed)

    progress("training the kdd ensemble", 0.85)
    public = lessons.without([GENERATED, OWN_LAB]).of_records
    kdd_tables = list(read_records(data / KDD_FILE))
    origins = ["KDD'99"] * len(kdd_tables) + [lesson.publisher for lesson in public]
    tables = kdd_tables + [_table(lesson) for lesson in public]
    kdd = train_model(
        tables, replace(PRESETS["default"], sensor=None, flows=None), seed, origins=origins
    )
    publishers = {each.publisher for each in recordings} - {OWN_LAB}
    sources = (
        "KDD Cup 1999, 10 % file",
        f"{INSTANCES} generated instances each of {len(SCENARIOS)} scenarios",
        f"{sum(each.publisher == OWN_LAB for each in recordings)} recordings of our own lab",
        *(f"recordings published by {name}" for name in sorted(publishers)),
    )
    return replace(model, kdd=kdd.kdd, sources=sources)


def train_detection(lessons: Lessons, seed: int) -> Model:
    """Train all that raises alerts. `flows` learns from logs, real or as they would have been."""
    model = train_model(
        [_table(lesson) for lesson in lessons.of_records],
        Settings(None, SENSOR, FLOWS),
        seed,
        weights=[_record_weights(lesson) for lesson in lessons.of_records],
        origins=[lesson.publisher for lesson in lessons.of_records],
    )
    return replace(
        model, profiles={name: train_view(name, lessons.of_profiles, seed) for name in VIEWS}
    )


def _table(lesson: RecordLesson) -> RecordTable:
    return RecordTable(lesson.records, np.full(len(lesson.records), lesson.label))


def _record_weights(lesson: RecordLesson) -> Floats | float:
    """Each attack counts the same, whatever its size; normal traffic by the root of its size.

    A normal record that matches an attack pattern is rare, and is what exploits are told from.
    """
    if lesson.label.startswith("normal"):
        rarity = np.where(lesson.records["hot"] > 0, _LOOK_ALIKE, 1.0)
        return np.asarray(rarity * _NORMAL_WEIGHT * len(lesson.records) ** -0.5)
    return _ATTACK_WEIGHT / len(lesson.records)
