"""The default method and its parts, on simulated tracks, with brute force as the decoder's oracle."""

import json
from dataclasses import replace
from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest

from tests.real_data import labelled_set
from trajseg_db.core import evaluation, methods, metrics
from trajseg_db.core.arrays import run_bounds
from trajseg_db.core.fixes import MOTION_FEATURES, NO_LABEL
from trajseg_db.core.learning import windows
from trajseg_db.core.learning.decoding import Decoder
from trajseg_db.core.learning.experts import catalogue
from trajseg_db.core.learning.validation import assign_folds
from trajseg_db.core.segmenter import Training
from trajseg_db.core.simulation import simulate
from trajseg_db.core.tracks import make_fixes

MINUTE = 60 * 10**6


def simulated(size, n_labels=2, tracks=1, noise=0.2, seed=0):
    """Each label has its own pace. `depth` gives the label away, and `static` says nothing."""
    random = np.random.default_rng(seed)
    known = random.permutation(n_labels)[np.arange(size) % n_labels].repeat(random.integers(8, 40, size))[
        :size
    ]
    pace = 1e-4 * (1 + known + random.normal(0, noise, size))
    heading = np.cumsum(random.normal(0, 0.3, size))
    columns = {"depth": known + random.random(size), "static": random.random(size)}
    lon, lat = np.cumsum(pace * np.cos(heading)), np.cumsum(pace * np.sin(heading))
    return make_fixes(np.arange(size) * MINUTE, lon, lat, np.arange(size) * tracks // size, known, columns)


def fit(fixes, features=MOTION_FEATURES, settings=None, n_labels=None, **options):
    labels = tuple(f"label {i}" for i in range(n_labels or fixes.known.max() + 1))
    return methods.fit("learned", Training(fixes, labels, features, **options), settings)


def labels_of(model, fixes):
    found = model.segment(fixes.without_examples())
    return np.repeat(found.label, found.end - found.start)


def accuracy(model, fixes):
    return metrics.auc(fixes.known, labels_of(model, fixes))


@cache
def noisy_model():
    return fit(simulated(3000, tracks=6, noise=2.5))


@cache
def sensor_model():
    return fit(simulated(1200, tracks=4, noise=0.8), (*MOTION_FEATURES, "depth", "static"))


def price(labels, costs, fixes, decoder):
    """The total cost by the definition, or infinity if a rule is broken."""
    if ((fixes.known != NO_LABEL) & (fixes.known != labels)).any():
        return np.inf
    bounds = run_bounds(fixes.stretch, labels)
    for start, end in pairwise(bounds):
        is_exempt = start in fixes.bounds or end in fixes.bounds or (fixes.known[start:end] != NO_LABEL).any()
        if not is_exempt and fixes.time[end - 1] - fixes.time[start] < decoder.shortest:
            return np.inf
    return costs[np.arange(len(labels)), labels].sum() + decoder.switch * (len(bounds) - len(fixes.bounds))


@pytest.mark.parametrize("seed", range(60))
def test_decoding_is_as_cheap_as_brute_force(seed):
    random = np.random.default_rng(seed)
    n_labels, size = (2, 9) if seed % 2 else (3, 6)
    fixes = replace(
        simulated(size),
        time=np.cumsum(random.integers(1, 5, size)),
        stretch=np.cumsum(random.random(size) < 0.1),
        known=np.where(random.random(size) < 0.2, random.integers(n_labels, size=size), NO_LABEL),
    )
    costs = random.integers(30, size=(size, n_labels)).astype(np.int16)
    decoder = Decoder(int(random.integers(12)), int(random.integers(7)))
    best = min(price(np.array(one), costs, fixes, decoder) for one in product(range(n_labels), repeat=size))
    assert price(decoder.labels(costs, fixes), costs, fixes, decoder) == best < np.inf


def test_no_feature_looks_past_its_reach_or_across_a_gap():
    fixes = simulated(1400, tracks=2)
    patchy = np.where(np.arange(1400) % 7 < 5, np.nan, fixes.columns["depth"])
    fixes = replace(fixes, columns={"depth": patchy, "course": 360 * patchy}, angles=frozenset({"course"}))
    features = catalogue((*MOTION_FEATURES, "depth", "course", windows.CLOCK), fixes.angles)
    plan = windows.Plan(features)
    whole = plan.describe(fixes, np.arange(1400))
    np.testing.assert_array_equal(plan.describe(fixes, np.arange(333, 340)), whole[:, 333:340])
    np.testing.assert_array_equal(plan.describe(fixes.take(slice(700, None)), np.arange(700)), whole[:, 700:])


def test_features_are_the_same_across_180_degrees():
    fixes, features = simulated(300), catalogue(MOTION_FEATURES, ())
    moved = replace(fixes, lon=(fixes.lon - fixes.lon[150]) % 360 - 180)
    here, there = (windows.Plan(features).describe(one, np.arange(300)) for one in (fixes, moved))
    np.testing.assert_allclose(there, here, rtol=1e-3, atol=1e-3)


def test_an_excerpt_gives_the_same_segments_and_confidence_inside_its_margins():
    fixes, model = simulated(windows.BLOCK + 3000, noise=2.5, seed=1).without_examples(), noisy_model()
    whole = model.segment(fixes)
    for first in (3, 50, 301):
        start, end = whole.start[first], whole.start[-first // 8]

        def inside(found, shift, start=start, end=end):
            rows = np.column_stack(found) + np.array([shift, shift, 0, shift, 0, 0])
            return rows[(rows[:, 0] >= start + model.margin) & (rows[:, 1] <= end - model.margin)]

        assert len(inside(whole, 0)) > 50
        np.testing.assert_array_equal(
            inside(model.segment(fixes.take(slice(start, end))), start), inside(whole, 0)
        )


def test_training_depends_on_no_thread_count_or_track_number(monkeypatch):
    fixes = simulated(600, n_labels=3, tracks=4, noise=1)
    monkeypatch.setenv("TRAJSEG_THREADS", "1")
    expected = fit(fixes).to_data()
    monkeypatch.setenv("TRAJSEG_THREADS", "3")
    assert fit(replace(fixes, track=90 - 7 * fixes.track, stretch=-fixes.stretch)).to_data() == expected


def test_a_stored_model_gives_the_same_result():
    model, fixes = sensor_model(), simulated(500, seed=2).without_examples()
    stored = type(model).from_data(json.loads(json.dumps(model.to_data(), allow_nan=False, sort_keys=True)))
    np.testing.assert_array_equal(stored.segment(fixes), model.segment(fixes))
    assert stored.summary() == model.summary()


def test_examples_override_the_model_and_the_minimum_duration():
    model, fixes = fit(simulated(600), settings={"min_duration": "15min"}), simulated(600, seed=3)
    contrary = np.where(np.arange(600) % 97 == 50, 1 - fixes.known, NO_LABEL)
    found = model.segment(replace(fixes, known=contrary))
    assert (np.repeat(found.label, found.end - found.start) == contrary)[contrary != NO_LABEL].all()
    is_free = np.maximum.reduceat(contrary, found.start) == NO_LABEL
    lasts = (fixes.time[found.end - 1] - fixes.time[found.start])[1:-1]
    assert lasts[is_free[1:-1]].min() >= 15 * MINUTE > lasts.min()


def test_one_example_of_each_label_is_enough():
    fixes = simulated(400)
    bounds = run_bounds(fixes.known)
    is_shown = np.isin(np.searchsorted(bounds, np.arange(400), "right"), (3, 8))
    model = fit(replace(fixes, known=np.where(is_shown, fixes.known, NO_LABEL)))
    assert accuracy(model, simulated(2000, seed=4)) > 0.9
    assert model.summary()["validated_on"] == "other parts of the same trajectories"


def test_twenty_labels_are_told_apart():
    assert accuracy(fit(simulated(2500, 20, tracks=3)), simulated(2000, 20, seed=5)) > 0.8


def test_a_rare_label_is_found():
    fixes = simulated(3000, 3, tracks=5)
    hidden = np.flatnonzero(fixes.known == 2)[12:]
    model = fit(replace(fixes, known=np.where(np.isin(np.arange(3000), hidden), NO_LABEL, fixes.known)))
    other = simulated(2000, 3, seed=6)
    assert (labels_of(model, other)[other.known == 2] == 2).mean() > 0.8


@pytest.mark.parametrize("known", [[0, 2], [0, 0, 2], [2, 0, 0, 2], [2], [2, 2, 2]])
@pytest.mark.parametrize("alone", [False, True])
def test_tiny_examples_give_a_model_that_answers_only_in_their_labels(known, alone):
    size = len(known)
    fixes = replace(simulated(size, tracks=size if alone else 1), known=np.array(known))
    model = fit(fixes, is_evaluation=True, n_labels=4)
    json.dumps(model.to_data(), allow_nan=False)
    for other in (simulated(50, tracks=30), simulated(1), simulated(1).take(slice(0))):
        found = model.segment(other.without_examples())
        assert [*found.start, len(other)] == [0, *found.end]
        assert ((found.start <= found.landmark) & (found.landmark < found.end)).all()
        assert set(found.label) <= set(known)


def test_the_one_useful_column_is_found():
    assert accuracy(sensor_model(), simulated(2000, noise=0.8, seed=7)) > 0.99
    shares = sensor_model().summary()["feature_shares"]
    assert shares["depth"] > 0.7 > 0.05 > shares.get("static", 0)


def test_motion_stands_in_where_a_column_is_missing_and_confidence_drops():
    fixes = simulated(2000, noise=0.8, seed=8)
    failing = replace(
        fixes, columns={"depth": np.where(np.arange(2000) < 1000, fixes.columns["depth"], np.nan)}
    )
    right = labels_of(sensor_model(), failing) == fixes.known
    assert right[:1000].mean() > 0.99 and right[1000:].mean() > 0.85
    assert accuracy(sensor_model(), replace(fixes, columns={})) > 0.85
    found = sensor_model().segment(failing.without_examples())
    assert found.confidence[found.end < 1000].mean() > found.confidence[found.start > 1000].mean() + 0.02


def test_named_features_are_the_only_ones_read():
    model = fit(simulated(600, tracks=3), ("static",), features_are_fixed=True)
    assert model.features == ("static",) and set(model.summary()["feature_shares"]) <= {"static"}
    assert accuracy(model, simulated(3000, seed=9)) < 0.6


def test_the_estimate_and_confidence_match_accuracy_on_new_tracks():
    """One seed's error has a standard deviation of 0.023, so this averages over twelve."""
    errors = []
    for seed in range(12):
        fixes = simulated(20_000, noise=2.5, seed=1100 + seed)
        model = fit(simulated(3000, tracks=6, noise=2.5, seed=100 + seed))
        found = model.segment(fixes.without_examples())
        confidence = np.repeat(found.confidence, found.end - found.start)
        right = labels_of(model, fixes) == fixes.known
        is_sure = confidence > np.median(confidence)
        assert right[is_sure].mean() > right[~is_sure].mean() + 0.03
        estimate = model.summary()["estimated_auc"]
        errors.append((estimate - accuracy(model, fixes), confidence.mean() - right.mean()))
    assert np.mean(errors, axis=0) == pytest.approx([0, 0], abs=0.025)


def test_labels_that_mean_nothing_are_estimated_near_chance():
    fixes = replace(simulated(3000, tracks=6), known=simulated(3000, seed=11).known)
    summary = fit(fixes).summary()
    assert summary["estimated_auc"] < 0.6 and "guessing" in summary["caution"]


def test_a_few_scattered_examples_of_noisy_tracks_do_not_leave_one_label_for_everything():
    fixes, labels = labelled_set("seals")
    seen, unseen = (fixes.take(fixes.track % 8 == part).without_outliers() for part in (2, 1))
    bounds, ratios = run_bounds(seen.stretch, seen.known), []
    for seed in range(5):
        is_shown = (np.random.default_rng(seed).permutation(len(bounds) - 1) < 20).repeat(np.diff(bounds))
        model = fit(replace(seen, known=np.where(is_shown, seen.known, NO_LABEL)))
        ratios.append(
            metrics.score(unseen, *evaluation.predict(model, unseen, model.labels), len(labels)).segment_ratio
        )
    assert min(ratios) > 0.15 and np.mean(ratios) > 0.4


def test_semantic_landmarks_are_whole_examples_of_their_label():
    fixes, model = simulated(3000, tracks=6, noise=2.5), noisy_model()
    landmarks = model.semantic_landmarks()
    assert len({landmark.fixes for landmark in landmarks}) == 6
    for landmark in landmarks:
        assert set(fixes.known[slice(*landmark.fixes)]) == {model.labels.index(landmark.label)}
        assert set(landmark.fixes) <= set(run_bounds(fixes.stretch, fixes.known))


def test_every_fold_leaves_each_label_to_learn_from():
    track, label = np.repeat([0, 1, 2, 3], 10), np.repeat([0, 1, 0, 2], [12, 6, 21, 1])
    fold, by_track = assign_folds(track, label, label)
    assert not by_track
    assert all(set(label[fold != number]) == {0, 1, 2} for number in range(4))


@pytest.mark.parametrize(("name", "least"), [("hurricanes", 0.98), ("fishing", 0.79), ("pots", 0.74)])
def test_accuracy_on_real_tracks(name, least):
    fixes, labels = labelled_set(name)
    result = evaluation.evaluate("learned", Training(fixes, labels, (*MOTION_FEATURES, *fixes.columns)))
    assert result.mean("auc") > least
    assert 0.6 < result.mean("segment_ratio") < 1.5


def test_corrected_time_is_closer_to_the_truth_on_seals():
    fixes, labels = labelled_set("seals")
    fold = next(evaluation.folds(fixes))
    model = methods.fit("learned", Training(fold.train.without_outliers(), labels, MOTION_FEATURES))
    scores = metrics.score(fold.test, *evaluation.predict(model, fold.test, labels), 2)
    shares = np.array(
        [[model.summary()["time_correction"][found][true] for true in labels] for found in labels]
    )
    assert shares.sum(axis=1) == pytest.approx(1)
    raw, corrected = (
        abs(time - scores.true_s).sum() for time in (scores.predicted_s, scores.predicted_s @ shares)
    )
    assert corrected < raw / 2


def test_scattered_long_examples_do_not_teach_that_short_segments_are_errors():
    fixes, labels = labelled_set("delivery")
    fold = next(evaluation.folds(fixes))
    bounds = run_bounds(fold.train.stretch, fold.train.known)
    is_shown = np.repeat((np.diff(bounds) > 15) & (np.arange(len(bounds) - 1) % 4 == 0), np.diff(bounds))
    shown = replace(fold.train, known=np.where(is_shown, fold.train.known, NO_LABEL))
    model = methods.fit("learned", Training(shown.without_outliers(), labels, MOTION_FEATURES))
    scores = metrics.score(fold.test, *evaluation.predict(model, fold.test, labels), 2)
    assert scores.auc > 0.88 and scores.segment_ratio > 0.7


def test_confirming_segments_of_one_label_does_not_shred_the_others():
    boats = simulate(6, 5760)
    is_example = (np.arange(len(boats.time)) <= 1200) | ((boats.track == 1) & (boats.label == 0))
    fixes = make_fixes(
        boats.time, boats.lon, boats.lat, boats.track, np.where(is_example, boats.label, NO_LABEL)
    )
    found = fit(fixes).segment(fixes.without_examples())
    assert len(found.start) < 1.1 * len(run_bounds(boats.track, boats.label))


def test_training_says_when_its_estimate_misses_a_label_or_nothing_varies():
    fixes = simulated(600)
    assert "caution" not in fit(fixes).summary()
    assert "label 2" in fit(replace(fixes, known=np.append(fixes.known[:-1], 2))).summary()["caution"]
    still = replace(fixes, lon=0 * fixes.lon, lat=0 * fixes.lat)
    assert "no feature varies" in fit(still, features_are_fixed=True).summary()["caution"]
