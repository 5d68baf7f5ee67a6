"""Simultaneous bands of a treatment's effect, and weighting for the arm and censoring alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy as ss
from simstudy.survival.treatment.arms import Arms
from simstudy.survival.treatment.bands import pointwise_level
from tests.mechanisms.build import NORMAL, binary, goal, mechanism

SOURCE = mechanism(
    {"x": NORMAL, "arm": binary(0.4) | {"effects": {"x": 0.7}}},
    {"effects": {"x": 0.5, "arm": -0.4}},
    n=600,
    censoring={"share": 0.3, "effects": {"x": 0.8}},
)


def with_influences(rows):
    return [Arms((0.2, 0.3), (0.0, 1.0), 0.0, np.array([0 * row, row])) for row in np.array(rows, float)]


def effect(method, n=600, **options):
    table = SOURCE.population().draw(np.random.default_rng(1), n).to_frame()
    y = ss.outcome(table.time, table.event)
    return ss.treatment_effect(table[["x", "arm"]], y, "arm", [2, 4, 7], method, **options)


def test_independent_times_need_sidaks_level_and_equal_ones_no_more():
    assert pointwise_level(with_influences(np.eye(5)), "difference", 0.95) == pytest.approx(
        0.95**0.2, abs=3e-4
    )
    assert pointwise_level(with_influences(np.ones((3, 4))), "ratio", 0.95) == pytest.approx(0.95, abs=2e-3)
    assert pointwise_level(with_influences([[1, 0], [0, 0]]), "difference", 0.9) == 0.9


def test_correlated_times_are_covered_together():
    rows = np.tril(np.ones((4, 4)))
    z = np.full(4, stats.norm.isf((1 - pointwise_level(with_influences(rows), "difference", 0.95)) / 2))
    correlation = rows @ rows.T / np.sqrt(np.outer(rows.sum(axis=1), rows.sum(axis=1)))
    assert stats.multivariate_normal.cdf(z, cov=correlation, lower_limit=-z) == pytest.approx(0.95, abs=2e-3)


@pytest.mark.parametrize("method", ["g_formula", "ipw", "aipw"])
def test_a_band_lies_between_the_pointwise_intervals_and_bonferronis(method):
    plain, band, widest = effect(method), effect(method, band=True), effect(method, level=1 - 0.05 / 3)
    pd.testing.assert_frame_equal(plain[["value", "se"]], band[["value", "se"]])
    compared = ["difference", "ratio"]
    assert ((plain.upper < band.upper) & (band.upper < widest.upper)).loc[compared].all()
    assert band.p_value.isna().all()


def test_a_studys_band_is_that_of_the_table():
    sample = SOURCE.population().draw(np.random.default_rng(1))
    fit = ss.methods.GFormula(band=True).at_times((2.0, 4.0, 7.0)).fit(sample, None)
    found = fit.answer(goal(SOURCE, "risk_difference", arm="arm", contrast="ate", time=4))
    assert found.upper == pytest.approx(effect("g_formula", band=True).upper["difference", 4])


@pytest.mark.parametrize("contrast", ["ate", "att"])
def test_weighting_needs_the_model_of_censoring(contrast):
    true = goal(SOURCE, "risk_difference", arm="arm", contrast=contrast).truth(SOURCE.population()).value
    right, wrong = (effect("ipw", 200_000, contrast=contrast, censoring=model) for model in ("cox", "km"))
    assert abs(right.value["difference", 7] - true) < 4 * right.se["difference", 7]
    assert abs(wrong.value["control", 7] - right.value["control", 7]) > 4 * right.se["control", 7]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: effect("iptw", band=True), "no use for band"),
        (lambda: ss.methods.AIPW(band=True, missing="chained"), "cannot be pooled"),
        (lambda: ss.methods.IPW(formula="x"), "no model of the outcome"),
    ],
)
def test_what_would_be_ignored_is_refused(make, message):
    with pytest.raises(ss.InputError, match=message):
        make()
