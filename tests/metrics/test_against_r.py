import numpy as np
import pytest
from numpy.testing import assert_allclose

import simstudy as ss

VIEWS = pytest.mark.parametrize(("view", "competing"), [("accounted", "account"), ("censored", "censor")])


@VIEWS
def test_every_metric_and_its_standard_error(reference, view, competing):
    times = np.array([1, 2, 4, 5])
    curves = np.outer(reference.risk, times / 5)
    table = ss.score(curves, reference.y, 5, competing=competing, times=times, threshold=0.3)
    assert list(table.index) == list(ss.metrics.METRICS)
    for name, want in getattr(reference, view)["metrics"].items():
        value, *se = np.atleast_1d(want)
        assert_allclose(table.value[name], value, atol=1e-7, err_msg=name)
        if se:
            assert_allclose(table.se[name], se, rtol=1e-6, err_msg=name)


@VIEWS
def test_paired_differences(reference, view, competing):
    want = getattr(reference, view)["other_minus_risk"]
    table = ss.compare(reference.other, reference.risk, reference.y, 5, metrics=want, competing=competing)
    assert_allclose(table[["value", "se"]], list(want.values()), rtol=1e-6)


@VIEWS
def test_loess(reference, view, competing):
    want = getattr(reference, view)["loess"]
    table = ss.score(reference.risk, reference.y, 5, metrics=want, competing=competing, smoother="loess")
    assert_allclose(table.value, list(want.values()), atol=1e-7)


def test_the_spline_takes_censoring_groups_as_crr_does(reference):
    table = ss.score(reference.risk, reference.y, 5, metrics="ici", censoring_groups=reference.group)
    assert_allclose(table.value.ici, reference.ici_by_group, atol=1e-7)


def test_poisson_calibration(reference):
    X, want = np.column_stack([reference.risk, reference.other]), reference.poisson
    model = ss.Cox().fit(X[:100], reference.y[:100])
    X, y = X[want["rows"]], reference.y[want["rows"]]
    expected = ss.metrics.expected_events(model, X, y, 5)
    names = ["calibration_intercept", "calibration_slope"]
    table = ss.score(model.predict_risk(X, [5]), y, 5, metrics=names, competing="censor", expected=expected)
    assert_allclose(table[["value", "se"]], [want[name] for name in names], atol=1e-6)
