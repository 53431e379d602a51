"""What the driver relies on, for the paper's method and its competitors."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from trajseg_db.core import evaluation, methods
from trajseg_db.core.fixes import MOTION_FEATURES, NO_LABEL
from trajseg_db.core.segmenter import Training
from trajseg_db.core.tracks import make_fixes
from trajseg_db.errors import InputError

METHODS = [name for name in methods.METHODS if name != "learned"]
LABELS, FEATURES = ("slow", "fast", "unused"), (*MOTION_FEATURES, "constant", "patchy")
each_method = pytest.mark.parametrize("method", METHODS)


def two_paces(size, tracks=1):
    random = np.random.default_rng(0)
    known = np.arange(size).repeat(random.integers(12, 30, size))[:size] % 2
    lon, lat = np.cumsum(random.normal(0, 1e-4, (2, size)) + 1e-3 * known, axis=1)
    columns = {"constant": np.full(size, 0.1), "patchy": np.where(random.random(size) < 0.5, np.nan, known)}
    time = np.cumsum(random.integers(55, 65, size)) * 10**6
    return make_fixes(time, lon, lat, np.arange(size) * tracks // max(size, 1), known, columns)


@cache
def fitted(method):
    return methods.fit(method, Training(two_paces(500), LABELS, FEATURES))


def rows(found, shift=0):
    return np.column_stack(
        (found.start + shift, found.end + shift, found.landmark + shift, found.label)
    ).tolist()


@each_method
@pytest.mark.parametrize(("size", "tracks"), [(0, 1), (1, 1), (2, 1), (7, 7), (900, 3)])
def test_every_fix_is_in_one_segment_within_its_stretch(method, size, tracks):
    fixes = two_paces(900, 3).take(slice(0)) if size == 0 else two_paces(size, tracks)
    for model in (fitted(method), methods.fit(method, Training(two_paces(40), LABELS, FEATURES))):
        found = model.segment(fixes)
        assert [*found.start, size] == [0, *found.end]
        assert ((found.start <= found.landmark) & (found.landmark < found.end)).all()
        assert (fixes.stretch[found.start] == fixes.stretch[found.end - 1]).all()
        assert np.isin(found.label, (0, 1)).all()


@each_method
def test_a_stored_model_gives_the_same_result_on_any_thread_count(method, monkeypatch):
    fixes, model = two_paces(9000, 2), fitted(method)
    monkeypatch.setenv("TRAJSEG_THREADS", "1")
    expected = rows(model.segment(fixes))
    monkeypatch.setenv("TRAJSEG_THREADS", "3")
    stored = json.loads(json.dumps(model.to_data(), allow_nan=False, sort_keys=True))
    assert rows(type(model).from_data(stored).segment(fixes)) == expected


@each_method
def test_an_excerpt_gives_the_same_segments_inside_its_margins(method):
    fixes, model = two_paces(6000), fitted(method)
    whole = rows(model.segment(fixes))
    for first in (3, 10, 31):
        start, end = whole[first][0], whole[-first][1]

        def inside(segments, start=start, end=end):
            return [
                row for row in segments if start + model.margin <= row[0] and row[1] <= end - model.margin
            ]

        assert len(inside(whole)) > 20
        assert inside(rows(model.segment(fixes.take(slice(start, end))), start)) == inside(whole)


@pytest.mark.parametrize("method", ["rgrasp", "grasp-uts"])
def test_segments_last_the_minimum_duration_across_seams(method):
    fixes = two_paces(6000)
    model = methods.fit(method, Training(fixes, LABELS, ("speed",), True), {"min_duration": "20min"})
    found = model.segment(fixes)
    assert (fixes.time[found.end - 1] - fixes.time[found.start]).min() >= 20 * 60 * 10**6


@pytest.mark.parametrize("method", ["grasp-uts", "wkmeans"])
def test_without_examples_segments_have_no_label(method):
    fixes = two_paces(300).without_examples()
    found = methods.fit(method, Training(fixes, features=FEATURES)).segment(fixes)
    assert len(found.label) > 5 and (found.label == NO_LABEL).all()


@each_method
@pytest.mark.parametrize("tracks", [1, 2, 12])
def test_evaluation_tells_two_clear_paces_apart(method, tracks):
    fixes = two_paces(1500, tracks)
    partly = replace(fixes, known=np.where(np.arange(1500) % 500 < 400, fixes.known, NO_LABEL))
    result = evaluation.evaluate(method, Training(partly, LABELS, ("speed",), True))
    assert len(result.folds) == min(10, max(2, tracks))
    assert result.mean("auc") > 0.8
    assert (
        json.loads(json.dumps(evaluation.compare([result]), allow_nan=False))[0]["time_ratio"]["unused"]
        is None
    )


@pytest.mark.parametrize("method", methods.METHODS)
def test_shuffling_the_test_labels_changes_no_prediction(method):
    fixes = two_paces(900, 3)
    known = fixes.known.copy()
    np.random.default_rng(0).shuffle(known[300:])
    first, second = (
        evaluation.predict_fold(method, Training(data, LABELS, FEATURES), next(evaluation.folds(data)), None)
        for data in (fixes, replace(fixes, known=known))
    )
    assert np.array_equal(first, second)


def test_folds_deal_the_labelled_tracks_in_turn():
    fixes = two_paces(130, 13)
    fixes = replace(fixes, known=np.where(fixes.track == 1, NO_LABEL, fixes.known))
    fold = next(evaluation.folds(fixes))
    assert set(fold.train.track) == {0, 11}
    assert set(fold.test.track) == {*range(2, 11), 12}


def test_outliers_take_the_segment_before_them_in_their_stretch_else_after():
    fixes = two_paces(600, 2)
    border = fitted("rgrasp").segment(fixes).start[3]
    is_outlier = np.isin(np.arange(600), (0, border, 300, 599))
    found = evaluation.predict(fitted("rgrasp"), replace(fixes, is_outlier=is_outlier), LABELS)
    assert (found.segment[[0, border, 300, 599]] == found.segment[[1, border - 1, 301, 598]]).all()
    assert found.segment[300] != found.segment[299]


def test_evaluation_without_examples_is_refused():
    with pytest.raises(InputError, match="too few"):
        evaluation.evaluate("spd", Training(two_paces(50).without_examples()))
