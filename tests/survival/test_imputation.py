"""The samplers and Rubin's rules, against mice, smcfcs and integrals."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy as ss
from simstudy.survival.imputation import rejection
from simstudy.survival.imputation.chained import outcome_predictors
from simstudy.survival.imputation.conditionals import MeanMatching
from simstudy.survival.imputation.filling import Variable
from simstudy.survival.imputation.likelihood import Likelihood
from simstudy.survival.imputation.pooling import pooled_chi_squared, pooled_wald_test
from simstudy.survival.outcome import Outcome

R = json.loads((Path(__file__).parents[1] / "reference/imputation.json").read_text("utf-8"))
TABLE = pd.DataFrame(R["table"]).pipe(lambda table: table.mask(table.isna()))
X, Y = TABLE[["x", "z", "b", "g"]], ss.outcome(TABLE.time, TABLE.event)


def test_pooling_is_that_of_mice():
    given = R["pooling"]
    estimates, covariances = np.array(given["estimates"]), np.array([*given["covariances"].values()])
    found = ss.pool(estimates, np.sqrt(covariances.diagonal(axis1=1, axis2=2)), given["complete_df"])
    for name in ("value", "se", "df", "lower", "p_value"):
        np.testing.assert_allclose(getattr(found, name), given[name], rtol=1e-7)
    assert pooled_wald_test(estimates[:, 3:], covariances[:, 3:, 3:]) == pytest.approx(given["d1"])
    assert pooled_chi_squared(np.array(given["statistics"]), 2) == pytest.approx(given["d2"])


def test_equal_estimates_pool_to_the_normal_interval():
    found = ss.pool([1, 1, 1], [0.5, 0.5, 0.5])
    assert (found.se, found.df, found.upper) == pytest.approx((0.5, np.inf, 1 + 0.5 * stats.norm.ppf(0.975)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], [1]), "at least 2 imputations"),
        (([1, 2], [1, 1, 1]), "one shape"),
        (([1, np.nan], [1, 1]), "imputation 1 has a value that is missing"),
        (([1, 2], [1, -1]), "negative SE"),
        ((["a", 2], [1, 1]), "must hold numbers"),
        (([1, 2], [1, 1], 0), "complete_df"),
    ],
)
def test_pool_refuses(arguments, message):
    with pytest.raises(ss.InputError, match=message):
        ss.pool(*arguments)


@pytest.mark.parametrize("name", ["chained", "pmm", "compatible"])
def test_coefficients_vary_over_imputations_as_in_r(name):
    m, theirs = 300, R["on_table"][name]
    copies = ss.impute(X, Y, name.replace("pmm", "chained"), imputations=m, pmm=name == "pmm", seed=1)
    coefficients = np.array([ss.Cox().fit(copy, Y).coef_ for copy in copies])
    error = np.sqrt(1 / m + 1 / theirs["m"])
    assert (np.abs(coefficients.mean(axis=0) - theirs["mean"]) < 3.5 * error * np.array(theirs["sd"])).all()
    assert (np.abs(np.log(coefficients.std(axis=0, ddof=1) / theirs["sd"])) < 3.5 * error / 2**0.5).all()


@pytest.mark.parametrize("draw", [rejection.by_rejection, rejection.under_tangent])
@pytest.mark.parametrize("mean", [0.0, 6.0])
def test_a_value_is_drawn_from_its_posterior(draw, mean, cohort):
    """For the first event, a censoring and the last event. The density is integrated on a grid."""
    data, rng = cohort(200, p=2), np.random.default_rng(1)
    outcome, variable, sd = Outcome.of(data.y), Variable("x", slice(0, 1), None), 1.5
    likelihood = Likelihood(outcome, np.asarray, ["x", "z"], data.X)
    likelihood.draw_parameters(rng)
    by_time, grid = outcome.time.argsort(), np.linspace(-10, 16, 20_001)
    events = by_time[outcome.event[by_time] > 0]
    for row in (events[0], by_time[outcome.event[by_time] == 0][10], events[-20]):
        logs = likelihood.log_hazards(np.full(len(grid), row), variable, grid[:, None])
        own = logs[outcome.event[row] - 1] if outcome.event[row] else 0
        cdf = (stats.norm.pdf(grid, mean, sd) * np.exp(own - np.exp(logs).sum(axis=0))).cumsum()
        values = draw(likelihood, variable, np.full(1500, row), np.full(1500, mean), sd, rng)[:, 0]
        assert stats.kstest(np.interp(values, grid, cdf / cdf[-1]), "uniform").pvalue > 1e-3


def test_a_sampler_that_accepts_nothing_fails(cohort):
    data, rng = cohort(200, p=2), np.random.default_rng(1)
    likelihood = Likelihood(Outcome.of(data.y), np.asarray, ["x", "z"], data.X)
    likelihood.draw_parameters(rng)
    with pytest.raises(ss.NotConverged, match="accepted none of 1,000,000 proposals for a value of x"):
        rejection.by_rejection(
            likelihood, Variable("x", slice(0, 1), None), np.array([3]), np.array([50.0]), 1.0, rng
        )


def test_the_hazards_are_nelson_and_aalens_with_ties():
    rows = outcome_predictors(Outcome(np.array([2.0, 1, 2, 2, 3]), np.array([1, 2, 1, 0, 2])))
    for row, expected in zip(rows[1::2], ([0.5, 0, 0.5, 0.5, 0.5], [0.2, 0.2, 0.2, 0.2, 1.2]), strict=True):
        np.testing.assert_allclose(row, stats.zscore(expected))
    assert rows[::2].tolist() == [[1, 0, 1, 0, 0], [0, 1, 0, 0, 1]]


@pytest.mark.parametrize(
    ("means", "at", "expected"),
    [
        (range(12), 5.2, range(3, 8)),
        (range(12), -4, range(5)),
        (range(12), 40, range(7, 12)),
        (range(3), 1, range(3)),
        ([0] * 9 + [5] * 3, 0.1, range(9)),
    ],
)
def test_donors_are_the_five_nearest_or_all_who_tie(means, at, expected):
    model = MeanMatching(np.ones(1), np.array(means, float), np.arange(len(means), dtype=float))
    values, counts = np.unique(
        model.draw(np.full((1, 9000), at), np.random.default_rng(1)), return_counts=True
    )
    assert values.tolist() == list(expected) and stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("method", ["chained", "compatible"])
def test_copies_keep_what_was_observed_with_its_types(method):
    table = X.assign(
        g=pd.Categorical(X.g, ["n", "m", "l", "unused"], ordered=True),
        two=np.where(TABLE.index % 7, 3 + 2 * (TABLE.index % 2), np.nan),
        whole=TABLE.index % 11,
    ).set_axis(TABLE.index[::-1] // 2)
    before, copies = table.copy(), ss.impute(table, Y, method, seed=1)
    pd.testing.assert_frame_equal(table, before)
    for copy in copies:
        assert not copy.isna().any(axis=None) and set(copy.two) == {3, 5}
        pd.testing.assert_frame_equal(copy.where(table.notna().to_numpy()), table)
    assert not copies[0].equals(copies[1])
    assert ss.impute(table, Y, method, imputations=2, seed=1)[1].equals(copies[1])


@pytest.mark.parametrize("method", ["chained", "compatible"])
def test_units_change_nothing(method):
    plain, scaled = (ss.impute(table, Y, method, seed=2)[0] for table in (X, X.assign(x=1e6 * X.x + 5)))
    np.testing.assert_allclose((scaled.x - 5) / 1e6, plain.x, atol=1e-6)


def test_a_value_for_which_the_formula_has_none_is_never_imputed():
    copies = ss.impute(X.assign(x=np.exp(X.x)), Y, "compatible", formula="log(x)", seed=1)
    assert min(copy.x.min() for copy in copies) > 0


def test_separation_and_a_repeated_column_leave_chained_imputation_finite():
    table = X.assign(b=np.where(X.b.isna(), np.nan, X.z > 0), again=X.z)
    copy = ss.impute(table, Y, seed=1)[0]
    assert np.isfinite(copy.x).all() and (copy.b == (X.z > 0))[X.b.isna()].mean() > 0.85


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (X.assign(x=np.nan), {}, "every value of x is missing"),
        (X.assign(x=X.z.where(X.index < 4)), {}, "4 observed values of x are too few"),
        (X.assign(z=np.inf), {}, "z"),
        (X, {"method": "mice"}, "chained"),
        (X, {"imputations": 1}, "imputations"),
        (X, {"formula": "x"}, "are for the method"),
        (X, {"method": "compatible", "formula": "w"}, "'w'"),
        (X, {"method": "compatible", "model": "fine_gray", "cause": 3}, "no events of cause 3"),
        (X[:10], {}, "rows"),
    ],
)
def test_impute_refuses(table, options, message):
    with pytest.raises((ss.InputError, ss.NotEstimable), match=message):
        ss.impute(table, Y, **options)
