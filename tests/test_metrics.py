import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from hsilab import metrics


@given(seed=st.integers(0, 999))
def test_scores_match_scikit_learn(seed):
    ours, theirs = np.random.default_rng(seed).integers(0, 6, (2, 200))
    assert metrics.auc(ours, theirs > 3) == pytest.approx(roc_auc_score(theirs > 3, ours))
    known = (ours > 0) & (theirs > 0)
    assert metrics.adjusted_rand(ours, theirs) == pytest.approx(
        adjusted_rand_score(theirs[known], ours[known])
    )


def test_values_worked_by_hand():
    assert metrics.detection_rate(
        [9, 8, 7, 6, 5, np.nan], [1, 0, 1, 0, 1, 1], 0.5
    ) == pytest.approx(2 / 3)
    assert metrics.sad([[0, 2, np.nan], [1, 1, np.nan]], [[3, 0, 7], [0, 1, 7]]) == pytest.approx(
        np.pi / 8
    )
    assert metrics.psnr([10, 1], [10, 3]) == pytest.approx(10 * np.log10(100 / 2))
    assert metrics.majority_accuracy([1, 1, 1, 2, 2], [4, 4, 5, 5, 0]) == 0.75
    np.testing.assert_allclose(metrics.peak_abundances([0.5, 0.5], [[1, 3], [1, 0]]), [0.75, 0.25])
