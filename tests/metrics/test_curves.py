import numpy as np
import pytest
from numpy.testing import assert_allclose

import simstudy as ss


def test_the_area_under_the_roc_curve_is_the_auc_of_r(reference):
    curve = ss.metrics.roc_curve(reference.risk, reference.y, 5)
    area = np.trapezoid(curve.true_positive_rate, curve.false_positive_rate)
    assert_allclose(area, reference.accounted["metrics"]["auc"][0])
    assert_allclose(curve.iloc[[0, -1]], [[reference.risk.max(), 0, 0], [-np.inf, 1, 1]])


@pytest.mark.parametrize("smoother", ["spline", "loess"])
def test_the_calibration_curve_gives_the_emax_of_r(reference, smoother):
    curve = ss.metrics.calibration_curve(reference.risk, reference.y, 5, smoother=smoother)
    want = reference.accounted["metrics" if smoother == "spline" else "loess"]["emax"]
    assert_allclose(np.abs(curve.observed - curve.predicted).max(), want, atol=1e-7)
    assert_allclose(curve.predicted, np.unique(reference.risk))


def test_the_decision_curve(reference):
    curve = ss.metrics.decision_curve(reference.risk, reference.y, 5, thresholds=[0, 0.3, 0.99])
    risk = ss.aalen_johansen(reference.y).at(5).value
    assert_allclose(curve.net_benefit, [risk, reference.accounted["metrics"]["net_benefit"], 0])
    assert_allclose(curve.treat_all[1], risk - (1 - risk) * 3 / 7)


def test_a_threshold_whose_positives_are_all_lost_is_nan():
    y = ss.outcome([1, 2, 6, 7], [0, 1, 0, 0])
    with pytest.warns(RuntimeWarning, match="the lowest 0.8"):
        curve = ss.metrics.decision_curve([0.9, 0.6, 0.1, 0.1], y, 5, thresholds=[0.5, 0.8])
    assert_allclose(curve.net_benefit, [0.5, np.nan])


@pytest.mark.parametrize(
    ("competing", "estimator"), [("account", "aalen_johansen"), ("censor", "kaplan_meier")]
)
def test_calibration_groups_are_equal_in_size_and_show_each_ones_incidence(cohort, competing, estimator):
    d = cohort(500, 0)
    table = ss.metrics.calibration_groups(d.risk, d.y, 5, competing=competing)
    top = d.risk.argsort()[400:]
    found = getattr(ss, estimator)(d.y[top]).at(5)
    assert list(table.n) == [100] * 5
    want = [d.risk[top].mean(), np.median(d.risk[top]), found.value, found.se, found.lower, found.upper]
    assert_allclose(table.loc[5, "predicted":], want)


def test_calibration_groups_keep_ties_together_or_follow_labels(cohort):
    d = cohort(500, 1)
    high = d.risk > 0.3
    tied = ss.metrics.calibration_groups(0.1 + 0.3 * high, d.y, 5, groups=10)
    labelled = ss.metrics.calibration_groups(0.1 + 0.3 * high, d.y, 5, groups=np.where(high, "high", "low"))
    assert_allclose(tied, labelled.loc[["low", "high"]])
    assert list(tied.n) == [(~high).sum(), high.sum()]
