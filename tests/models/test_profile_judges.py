"""Judges whose features are no fields of a record, and whose classes are not KDD's."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.labelled import (
    PROFILES,
    READING,
    profiled_model,
    readings_like,
    small_model,
    small_profile_judge,
)
from wirewren.models.explain.explanation import explain
from wirewren.models.numeric.features import FeatureSet

FEATURES = FeatureSet.declaring(READING)


def test_declared_features_keep_their_kinds_meanings_and_categories():
    assert FEATURES.fields == READING and FEATURES.cardinalities == (2, 0, 0, 0)


@given(st.floats(allow_nan=False, width=32), st.floats(allow_nan=False, width=32))
def test_rows_lie_on_the_grid_that_rules_are_worded_in(targets, failed):
    columns = {"inside": [True], "failed": [failed], "other": [5], "targets": [targets]}
    ((topic, count, rate, inside),) = rows = FEATURES.rows_of(columns | {"topic": [1]})
    assert (topic, inside, rows.dtype) == (1, 1, np.float32)
    assert count == round(count) == pytest.approx(np.clip(targets, 0, 1e12), abs=0.5, rel=1e-6)
    assert 100 * rate == pytest.approx(round(100 * rate), abs=1e-4)
    assert rate == pytest.approx(np.clip(failed, 0, 1), abs=0.0051)


@pytest.mark.parametrize("group", PROFILES)
def test_fresh_readings_get_their_class(group):
    truth, *ranges = PROFILES[group]
    rows = FEATURES.rows_of(readings_like(200, *ranges, seed=1))
    assert np.mean(small_profile_judge().ensemble.predict(rows) == truth) > 0.98


def test_rules_and_explanations_use_the_judges_own_words():
    judge, reading = small_profile_judge(), readings_like(1, (900, 901), (0.95, 0.95))
    rules = judge.rules.fuzzy + judge.rules.apriori
    assert {"sweep"} <= {rule.traffic_class for rule in rules} <= {"normal", "sweep"}
    rows = FEATURES.rows_of(reading)
    (verdict,) = judge.ensemble.score(rows, every_detector=True)
    said = explain(FEATURES, judge.ensemble, judge.rules, reading[0], rows[0], verdict)
    assert said.traffic_class == "sweep" and "targets that failed: 95%" in said.reason


def test_a_model_borrows_only_the_judges_that_it_lacks_and_keeps_its_version():
    other = replace(small_profile_judge(), label_counts={})
    lender = replace(small_model(), profiles={"sweeps": other, "floods": other})
    model = profiled_model().borrowing_from(lender)
    assert model.profiles["sweeps"] is small_profile_judge() and model.profiles["floods"] is other
    assert model.version == profiled_model().version != small_model().version


def test_leaving_out_a_detector_reaches_the_profiles():
    assert profiled_model().without("svm").profiles["sweeps"].ensemble.left_out == "svm"
    assert small_model().without("svm").profiles is None
