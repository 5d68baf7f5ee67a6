import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import simstudy as ss

pytestmark = pytest.mark.filterwarnings("error")


def test_constant_predictions(cohort):
    d = cohort(300, 0)
    with pytest.warns(RuntimeWarning, match="calibration_slope: the predictions are constant"):
        table = ss.score(np.full(300, 0.2), d.y, 5)
    observed = ss.aalen_johansen(d.y).at(5).value
    assert list(table.attrs["reasons"]) == list(table.index[table.value.isna()]) == ["calibration_slope"]
    assert_allclose(table.value[["auc", "uno_c", "harrell_c", "r2_d"]], [0.5, 0.5, 0.5, 0])
    assert_allclose(table.value[["ici", "emax"]], abs(observed - 0.2))
    assert_allclose(table.value.calibration_intercept, np.log(np.log1p(-observed) / np.log(0.8)))


@pytest.mark.parametrize("constant", [0.0, 1.0])
def test_the_intercept_of_a_constant_at_a_limit(cohort, constant):
    d, held = cohort(300, 0), np.clip(constant, 1e-4, 1 - 1e-4)
    value = ss.score(np.full(300, constant), d.y, 5, metrics="calibration_intercept").value.iloc[0]
    assert_allclose(value, np.log(np.log1p(-ss.aalen_johansen(d.y).at(5).value) / np.log1p(-held)))


@pytest.mark.parametrize("smoother", ["spline", "loess"])
@pytest.mark.parametrize("seed", range(5))
def test_risks_of_exactly_0_and_1(cohort, smoother, seed):
    d = cohort(400, seed)
    for risk in (1.0 * (d.risk > np.median(d.risk)), 1.0 * (d.risk > 0.5), np.clip(3 * d.risk - 0.5, 0, 1)):
        assert np.isfinite(ss.score(risk, d.y, 5, smoother=smoother, threshold=0.2).value).all()


def test_a_horizon_past_follow_up_gives_the_usable_range(cohort):
    d = cohort(200, 1)
    with pytest.warns(RuntimeWarning, match="from 0 to 8"):
        table = ss.score(np.column_stack([d.risk, d.risk]), d.y, [5, 9], threshold=0.2)
    assert table.loc[9].isna().all(axis=None) and table.loc[5].value.notna().all()
    early = (d.time < 3) & (d.event == 0)
    with pytest.warns(RuntimeWarning, match="in a censoring group"):
        assert ss.score(d.risk, d.y, 5, censoring_groups=early).value.isna().all()


def test_no_cases():
    y, risk = ss.outcome([1, 2, 6, 7], [2, 0, 0, 2]), np.array([0.1, 0.2, 0.3, 0.4])
    with pytest.warns(RuntimeWarning):
        table = ss.score(risk, y, 5, threshold=0.5)
    assert_allclose(
        table.value.dropna()[["brier", "oe_ratio", "net_benefit"]], [(0.01 + 1.5 * 0.25) / 4, 0, 0]
    )
    assert set(table.attrs["reasons"]) == set(table.index) - {"brier", "oe_ratio", "net_benefit"}


def test_separation_is_a_reason_not_a_number():
    y, risk = ss.outcome([1, 2, 3, 9, 9, 9], [1, 1, 1, 0, 0, 0]), [0.9, 0.8, 0.7, 0.3, 0.2, 0.1]
    with pytest.warns(RuntimeWarning, match="separat"):
        table = ss.score(risk, y, 5, metrics=["auc", "calibration_slope", "r2_d"])
    assert_allclose(table.value, [1, np.nan, np.nan])


def test_tiny_tied_samples_give_a_number_or_a_reason():
    rng = np.random.default_rng(0)
    for _ in range(400):
        n = rng.integers(1, 12)
        y = ss.outcome(rng.integers(0, 5, n), rng.integers(0, 3, n))
        options = {
            "smoother": rng.choice(["spline", "loess"]),
            "competing": rng.choice(["account", "censor"]),
            "censoring_groups": rng.integers(0, rng.integers(1, 3), n),
        }
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "not estimable")
            table = ss.score(rng.integers(0, 5, (n, 2)) / 4, y, 2.5, times=[1, 2.5], threshold=0.3, **options)
        assert set(table.attrs["reasons"]) == set(table.index[~np.isfinite(table.value)])


def test_series_are_paired_by_position(cohort):
    d = cohort(100, 2)
    assert_allclose(ss.score(pd.Series(d.risk, np.arange(100)[::-1]), d.y, 5), ss.score(d.risk, d.y, 5))


def test_identical_models_do_not_differ(cohort):
    d = cohort(200, 3)
    table = ss.compare(d.risk, d.risk, d.y, 5, metrics=["auc", "ici"])
    assert_allclose(table[["value", "se", "p_value"]], [[0, 0, 1], [0, np.nan, np.nan]])


def test_intervals(cohort):
    d = cohort(300, 4)
    table, found = ss.score(d.risk, d.y, 5, level=0.9), ss.aalen_johansen(d.y).at(5)
    z = np.array([-1.6448536, 1.6448536])
    assert_allclose(table.loc["auc", ["lower", "upper"]], table.value.auc + z * table.se.auc)
    want = found.value / d.risk.mean() * np.exp(z * found.se / found.value)
    assert_allclose(table.loc["oe_ratio", ["lower", "upper"]], want)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"risk": [0.1, np.nan, 0.3]}, "found nan in row 1"),
        ({"risk": [0.1, 20, 0.3]}, "risks from 0 to 1"),
        ({"risk": [0.1, np.inf, 0.3], "metrics": "auc"}, "finite"),
        ({"risk": [0.1, 0.2]}, r"shape \(3, 1\)"),
        ({"risk": ["a", "b", "c"]}, "numbers"),
        ({"horizon": [1, 2]}, r"shape \(3, 2\)"),
        ({"horizon": 0}, "above 0"),
        ({"metrics": ["breir"]}, "Did you mean 'brier'"),
        ({"metrics": "net_benefit"}, "needs a threshold"),
        ({"threshold": 20}, "from 0 to below 1"),
        ({"metrics": "integrated_brier"}, "needs risk curves"),
        ({"times": [1]}, "must include the horizon"),
        ({"risk": np.zeros((3, 2)), "times": [2, 1]}, "must increase"),
        ({"competing": "censored"}, "Did you mean 'censor'"),
        ({"smoother": "lowess"}, "Did you mean 'loess'"),
        ({"cause": 0}, "event code"),
        ({"level": 95}, "level"),
        ({"expected": [1, 1, 1]}, 'competing="censor"'),
        ({"censoring_groups": [1, 2]}, "censoring_groups"),
    ],
)
def test_mistakes_are_named(change, message):
    arguments = {"risk": [0.1, 0.2, 0.3], "y": ss.outcome([1, 2, 3], [1, 2, 0]), "horizon": 2}
    with pytest.raises(ss.InputError, match=message):
        ss.score(**arguments | change)


def test_the_slope_of_nearly_constant_predictions_is_the_same_fit_rescaled(cohort):
    d = cohort(500, 5)
    wide, narrow = (
        ss.score(-np.expm1(-np.exp(scale * d.X[:, 0] - 1.5)), d.y, 5, metrics="calibration_slope")
        for scale in (1, 1e-5)
    )
    assert_allclose(narrow * 1e-5, wide, rtol=1e-6)


def test_the_slope_is_the_lowest_minimum_of_its_loss():
    intercepts, slopes = np.meshgrid(np.linspace(-3, 3, 61), np.linspace(-1, 4, 101))
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=100)
        case = rng.random(100) < 1 / (1 + np.exp(0.3 - 0.8 * x))
        risk = np.clip(0.2 + 0.3 * x, 1e-4, 1 - 1e-4)
        hazard = np.exp(intercepts[..., None] + slopes[..., None] * np.log(-np.log1p(-risk)))
        loss = ((case + np.expm1(-hazard)) ** 2).sum(axis=-1)
        found = ss.score(risk, ss.outcome(6 - 2 * case, case), 5, metrics="calibration_slope").value.iloc[0]
        assert abs(found - slopes.flat[loss.argmin()]) < 0.11
