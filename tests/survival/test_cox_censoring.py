"""Fine-Gray and pseudo-values under a Cox model of censoring, against plain sums with case weights.

The derivative of an estimate in a subject's weight is that subject's influence.
"""

import numpy as np
import pytest
from scipy.optimize import fsolve

import simstudy as ss
from simstudy.survival.pseudo import jackknife
from simstudy.survival.weights import CensoringCovariates
from tests.mechanisms.build import NORMAL, mechanism

STEP = 1e-5


def solved(X, at_risk, cases, w):
    """Cox's score equation. `at_risk[k, j]` is subject j's weight at case k."""

    def score(coef):
        share = at_risk * w * np.exp(X @ coef)
        return w[cases] @ (X[cases] - share @ X / share.sum(axis=1, keepdims=True))

    coef = fsolve(score, np.zeros(X.shape[1]), xtol=1e-13, full_output=True)[0]
    return coef, w[cases] / (at_risk @ (w * np.exp(X @ coef)))


def censoring_hazard(X, time, event, until, w):
    """A function of a column of times, which gives every subject's cumulative hazard just before each."""
    lost = np.flatnonzero((event == 0) & (time < until))
    coef, jumps = solved(X, time >= time[lost, None], lost, w)
    return lambda t: (time[lost] < t[..., None]) @ jumps * np.exp(X @ coef)


def fine_gray(X, time, event, w):
    cases = np.flatnonzero(event == 1)
    H, at = censoring_hazard(X, time, event, time[cases].max(), w), time[cases, None]
    at_risk = np.where(time >= at, 1, (event == 2) * np.exp(H(time) - H(at)))
    return solved(X, at_risk, cases, w)[0]


def influences(estimate, n):
    return np.array([estimate(1 + STEP * row) - estimate(1 - STEP * row) for row in np.eye(n)]) / (2 * STEP)


@pytest.mark.parametrize("dependence", [0.3, 1.5])
def test_fine_gray_and_its_sandwich(cohort, dependence):
    data = cohort(90, seed=3, p=2, dependence=dependence)
    X, time, event = data.X, data.y["time"], data.y["event"]
    model = ss.FineGray(censoring="cox").fit(X, data.y)
    np.testing.assert_allclose(model.coef_, fine_gray(X, time, event, np.ones(90)), atol=1e-7)
    influence = influences(lambda w: fine_gray(X, time, event, w), 90)
    np.testing.assert_allclose(model.covariance_, influence.T @ influence, rtol=1e-5)


def test_pseudo_values_are_the_estimate_and_each_influence(cohort):
    data = cohort(70, seed=4, p=2, dependence=0.8)
    X, time, event = data.X, data.y["time"], data.y["event"]

    def risk(w):
        weights = np.exp(censoring_hazard(X, time, event, 5, w)(time))
        return np.average(weights * (event == 1) * (time <= 5), weights=w)

    found = jackknife(ss.Outcome.of(data.y), 5, 1, CensoringCovariates(X, ["a", "b"]))
    np.testing.assert_allclose(found, risk(np.ones(70)) + 70 * influences(risk, 70), atol=1e-6)


def test_fine_gray_finds_the_true_ratio_under_dependent_censoring():
    source = mechanism(
        {"x": NORMAL},
        {"kind": "fine_gray", "p": 0.4, "effects": {"x": 0.7}},
        {"risk": 0.4},
        censoring={"kind": "exponential", "by_horizon": 0.35, "effects": {"x": 1.0}},
    )
    sample = source.population().draw(np.random.default_rng(0), 500_000)
    weighted, plain = (ss.FineGray(censoring=kind).fit(sample.X, sample.y) for kind in ("cox", "km"))
    assert abs(weighted.coef_ - 0.7) < 2 * weighted.se_ < abs(plain.coef_ - 0.7) / 2


def test_pseudo_values_undo_dependent_censoring(cohort):
    data = cohort(60_000, p=2, dependence=1.0, competing=1.0)
    complete = ss.PseudoValue(5).fit(data.X, data.uncensored)
    weighted, plain = (ss.PseudoValue(5, censoring=kind).fit(data.X, data.y) for kind in ("cox", "km"))
    assert np.all(np.abs(weighted.coef_ - complete.coef_) < 2 * weighted.se_)
    assert np.any(np.abs(plain.coef_ - complete.coef_) > 2 * weighted.se_)


def test_without_censoring_there_is_nothing_to_model(cohort):
    data = cohort()
    ours, plain = (ss.FineGray(censoring=kind).fit(data.X, data.uncensored) for kind in ("cox", "km"))
    np.testing.assert_allclose(ours.covariance_, plain.covariance_)


def test_with_ties_the_fit_is_close_to_that_without(cohort):
    data = cohort(3000, p=2, dependence=0.7)
    tied = ss.outcome(np.ceil(data.y["time"] * 20) / 20, data.y["event"])
    exact, rounded = (ss.FineGray(censoring="cox").fit(data.X, y) for y in (data.y, tied))
    np.testing.assert_allclose(rounded.coef_, exact.coef_, atol=0.01)
    np.testing.assert_allclose(rounded.se_, exact.se_, rtol=0.02)
