import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_auc_score

from trajseg_db.core import metrics
from trajseg_db.core.tracks import make_fixes


def codes(text):
    return np.array(["ABC".find(letter) for letter in text])


def scores(truth, predicted, segments=None, track=None):
    size = len(truth)
    fixes = make_fixes(np.arange(size) * 10**6, np.zeros(size), np.zeros(size), track, codes(truth))
    return metrics.score(fixes, codes(segments or predicted), codes(predicted), 3)


def test_purity_and_coverage_match_the_worked_example():
    found = scores("AAAABB", "AAABBB")
    assert (found.purity, found.coverage) == pytest.approx((5 / 6, 0.875))
    assert (found.true_s.tolist(), found.predicted_s.tolist()) == ([3, 2, 0], [2, 3, 0])


def test_auc_and_confusion_equal_scikit_learn():
    truth, predicted = ("".join(row) for row in np.random.default_rng(0).choice(list("AABC"), (2, 200)))
    found = scores(truth, predicted)
    assert found.auc == pytest.approx(balanced_accuracy_score(codes(truth), codes(predicted)))
    assert (found.confusion == confusion_matrix(codes(truth), codes(predicted))).all()
    truth, predicted = codes(truth) % 2, codes(predicted) % 2
    assert metrics.auc(truth, predicted) == pytest.approx(roc_auc_score(truth, predicted))


def test_segments_count_even_when_neighbours_share_a_label():
    assert scores("AAAA", "AAAA", segments="AABB").segment_ratio == 2


def test_unlabelled_fixes_are_not_scored():
    found = scores("AA??AABB", "AABBAABB")
    assert (found.auc, found.segment_ratio, found.boundary_f1, found.confusion.sum()) == (1, 1, 1, 6)


def test_a_border_matches_once_within_the_tolerance_and_its_stretch():
    assert scores("AAAAABBBBB", "AAABBBBBBB").boundary_f1 == 1
    assert scores("AAAAABBBBB", "AABBBBBBBB").boundary_f1 == 0
    assert scores("AAAAABBBBB", "AAAABCCCCC").boundary_f1 == pytest.approx(2 / 3)
    assert scores("AAAABAAAAA", "AAAAABAAAA", track=np.arange(10) // 5).boundary_f1 == 0


@pytest.mark.parametrize("folds", range(2, 11))
def test_the_t_test_equals_scipy(folds):
    first, second = np.random.default_rng(0).random((2, folds))
    assert metrics.paired_t_test(first, second) == pytest.approx(tuple(ttest_rel(first, second)))
    assert metrics.paired_t_test(first, first) == (None, None)
