"""Hand-solved samples, identities, and awkward data for the regression models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose as close

import simstudy as ss
from simstudy.models.regression import Exponential, Weibull
from simstudy.survival.cause_specific import product_limit

SEMIPARAMETRIC = [ss.Cox, ss.FineGray, ss.CauseSpecificCox]
ALL = [*SEMIPARAMETRIC, Exponential, Weibull]
SEEDS = range(6)


def test_cox_by_hand():
    # With r = exp(coef), the likelihood 1/(r + 2) * r/(r + 1) peaks at r = sqrt(2).
    model, r = ss.Cox().fit([[0], [1], [0]], ss.outcome([1, 2, 3], [1, 1, 0])), np.sqrt(2)
    close(model.coef_, np.log(r))
    close(model.se_**-2, 2 * r / (r + 2) ** 2 + r / (r + 1) ** 2)
    close(model.baseline([0.5, 1, 2]), [0, 1 / (r + 2), 1 / (r + 2) + 1 / (r + 1)])


def test_ties_by_hand():
    # Two tied cases, x = 1 and 0, and a censored 0. Breslow: r/(r + 2)^2. Efron: r/((r + 2)(r + 3)/2).
    X, y = [[1], [0], [0]], ss.outcome([1, 1, 1], [1, 1, 0])
    close(np.exp(ss.Cox(ties="breslow").fit(X, y).coef_), 2)
    close(np.exp(ss.Cox().fit(X, y).coef_), np.sqrt(6))


def test_fine_gray_by_hand():
    # The competing event keeps the weight 2/3 after the censoring.
    X, y = [[1], [0], [1], [0]], ss.outcome([1, 2, 3, 4], [2, 0, 1, 1])
    # The likelihood is r/(5r/3 + 1) * 1/(2r/3 + 1), which peaks at r^2 = 9/10.
    close(np.exp(2 * ss.FineGray().fit(X, y).coef_), 0.9, rtol=1e-6)


def test_exponential_by_hand():
    # Rates 2/6 and 1/9; the event at time 0 counts.
    model = Exponential().fit([[1], [1], [1], [0], [0]], ss.outcome([0, 2, 4, 4, 5], [1, 1, 2, 1, 0]))
    close([*model.coef_, *model.se_, model.scale_], [np.log(3), np.sqrt(1 / 2 + 1), 9], rtol=1e-6)


def test_lifelines_agrees(draw):
    from lifelines import CoxPHFitter

    X, y = draw(1)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "time": y["time"], "case": y["event"] == 1})
    theirs = CoxPHFitter().fit(table, "time", "case", fit_options={"precision": 1e-12, "r_precision": 1e-15})
    ours = ss.Cox().fit(table[["a", "b"]], y).summary()
    names = ["coef", "se(coef)", "coef lower 95%", "coef upper 95%"]
    names += ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]
    close(ours, theirs.summary[names], rtol=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_without_competing_events_fine_gray_is_breslow_cox(draw, seed):
    X, y = draw(seed, causes=1)
    fine_gray, cox = ss.FineGray().fit(X, y), ss.Cox(ties="breslow").fit(X, y)
    close(fine_gray.predict_risk(X, [1, 3]), cox.predict_risk(X, [1, 3]))
    close(fine_gray.dfbeta(), cox.dfbeta(), atol=1e-14)
    close(fine_gray.test_proportionality(), cox.test_proportionality())


@pytest.mark.parametrize("seed", SEEDS)
def test_without_covariates_cause_specific_cox_is_aalen_johansen(draw, seed):
    X, y = draw(seed, causes=3)
    risk = ss.CauseSpecificCox(cause=2).fit(X[:, :0], y).predict_risk(X[:1, :0], [4, 0, 2, 4])
    close(risk[0], ss.aalen_johansen(y, cause=2).at([4, 0, 2, 4]).value)


@pytest.mark.parametrize("causes", [1, 2, 3, 6])
def test_product_limit_equals_a_step_for_each_event(causes):
    rng = np.random.default_rng(causes)
    relative = np.exp(rng.normal(scale=3, size=(causes, 300)))  # wide enough that many jumps are capped
    jumps = rng.exponential(1e-3, (causes, 900)) * rng.choice([0, 1, 50], (causes, 900), p=[0.49, 0.5, 0.01])
    total = jumps.T @ relative
    alive = np.cumprod(np.vstack([np.ones(300), np.maximum(1 - total, 0)]), axis=0)[:-1]
    risk = np.cumsum(alive * np.outer(jumps[0], relative[0]) / np.maximum(total, 1), axis=0)
    close(product_limit(relative, jumps, np.array([1, 400, 900])), risk[[0, 399, 899]].T, atol=1e-11)


def test_cause_specific_risks_rise_and_sum_to_at_most_one(draw):
    X, y = draw(1)
    extreme = np.column_stack([np.linspace(-2000, 2000, 401) ** 3 / 4e6, np.ones(401)])
    risks = [ss.CauseSpecificCox(cause).fit(X, y).predict_risk(extreme, [0, 1, 3, 6]) for cause in (1, 2)]
    assert (np.diff(risks) >= 0).all() and (sum(risks) <= 1 + 1e-10).all()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", SEMIPARAMETRIC)
def test_row_order_is_irrelevant(draw, kind, seed):
    X, y = draw(seed)
    rows = np.random.default_rng(seed).permutation(len(y))
    one, other = kind().fit(X, y), kind().fit(X[rows], y[rows])
    close(one.covariance_, other.covariance_, rtol=1e-10)
    close(one.predict_risk(X, [0, 3]), other.predict_risk(X, [0, 3]), rtol=1e-10)


def test_dfbeta_approximates_leaving_a_row_out(draw):
    X, y = draw(2, n=2000)
    y = ss.outcome(
        np.minimum(y["time"], 4), y["event"] * (y["time"] <= 4)
    )  # first order needs large risk sets
    site = np.arange(2000) % 3
    model = ss.FineGray().fit(X, y, censoring_groups=site)
    without = [ss.FineGray().fit(*(np.delete(a, i, 0) for a in (X, y, site))).coef_ for i in range(20)]
    close(model.dfbeta()[:20], model.coef_ - without, rtol=0.02, atol=2e-5)


@pytest.mark.parametrize("kind", ALL)
def test_units_and_origins_only_rescale(draw, kind):
    X, y = draw(0)
    moved = X * [1e9, 1] + [0, 2020]
    plain, model = kind().fit(X, y), kind().fit(moved, y)
    close([model.coef_ * [1e9, 1], model.se_ * [1e9, 1]], [plain.coef_, plain.se_])
    close(model.predict_risk(moved, [0, 3]), plain.predict_risk(X, [0, 3]))


@pytest.mark.parametrize("kind", ALL)
def test_rank_deficiency_names_the_columns(draw, kind):
    X, y = draw(0)
    table = pd.DataFrame({"age": X[:, 0], "dsa": X[:, 1]})
    with pytest.raises(ss.NotEstimable, match=": year$"):
        kind().fit(table.assign(year=2020.1), y)
    with pytest.raises(ss.NotEstimable, match=": age, months$"):
        kind().fit(table.assign(months=12 * table.age + 1), y)


@pytest.mark.parametrize("n", [60, 5000])
@pytest.mark.parametrize("kind", ALL)
def test_separation_is_flagged(draw, kind, n):
    X, y = draw(0, n)
    table = pd.DataFrame({"age": X[:, 0], "dsa": X[:, 1]})
    for flag in (X[:, 1] * (y["event"] != 1), y["event"] == 1):
        with pytest.raises(ss.NotConverged, match="monotone likelihood .* for flag$"):
            kind().fit(table.assign(flag=flag), y)


def test_separation_by_one_early_case_or_by_a_continuous_covariate():
    y = ss.outcome(np.arange(1, 3001), np.ones(3000))
    for x in (np.arange(3000) == 0, np.arange(3000)):
        with pytest.raises(ss.NotConverged, match="x0"):
            ss.Cox().fit(x[:, None], y)


@pytest.mark.parametrize("kind", [ss.Cox, ss.FineGray])
@pytest.mark.parametrize("size", [3e3, 2e4])
def test_an_outlier_that_fails_first_and_overflows_changes_no_coefficient(draw, kind, size):
    # It is alone in its risk set, to rounding, so it adds nothing to the score or the information.
    X, y = draw(0, censored=False)
    plain = kind().fit(X, y)
    outlier = [size / plain.coef_[0], 0]
    model = kind().fit(np.vstack([X, outlier]), ss.outcome([*y["time"], 0], [*y["event"], 1]))
    np.testing.assert_allclose([model.coef_, model.se_], [plain.coef_, plain.se_], rtol=1e-6)
    for ask in (lambda: model.predict_risk(X, 1), lambda: model.baseline(1)):
        with pytest.raises(ss.NotEstimable, match="outlier"):
            ask()


def test_overshoot_converges():
    # The two exposed fail first and third: r^2 / ((2r + n - 2)(r + n - 2)(r + n - 3)).
    n = 5000
    x = np.isin(np.arange(n), [0, 2])[:, None]
    r = np.exp(ss.Cox().fit(x, ss.outcome(np.arange(n), np.ones(n))).coef_)
    close(2 * r / (2 * r + n - 2) + r / (r + n - 2) + r / (r + n - 3), 2)


@pytest.mark.parametrize("shape", [0.1, 0.3, 5, 30])
def test_weibull_shapes_far_from_one(draw, shape):
    X, y = draw(0)
    plain, model = Weibull().fit(X, y), Weibull().fit(X, ss.outcome(y["time"] ** (1 / shape), y["event"]))
    close(
        [*model.coef_, *model.se_, model.shape_ / shape], [*plain.coef_, *plain.se_, plain.shape_], rtol=1e-6
    )


def test_weibull_refuses_events_at_time_zero(draw):
    with pytest.raises(ss.NotEstimable, match="time 0"):
        Weibull().fit(*draw(1))


@pytest.mark.parametrize("kind", ALL)
def test_no_events(draw, kind):
    with pytest.raises(ss.NotEstimable, match="no events of cause 3"):
        kind(cause=3).fit(*draw(0))


@pytest.mark.parametrize("kind", SEMIPARAMETRIC)
def test_prediction_past_follow_up(draw, kind):
    X, y = draw(0)
    model = kind().fit(X, ss.outcome(np.minimum(y["time"], 4), y["event"] * (y["time"] <= 4)))
    with pytest.raises(ss.NotEstimable, match="from 0 to 4"):
        model.predict_risk(X, [1, 4.5])


def test_a_failure_for_a_competing_cause_says_so(draw):
    X, y = draw(0)
    with pytest.raises(ss.NotConverged, match="competing cause 2"):
        ss.CauseSpecificCox().fit(X * np.column_stack([np.ones(len(y)), y["event"] != 2]), y)


@pytest.mark.parametrize("seed", range(4))
def test_without_covariates_the_cause_specific_se_is_aalen_johansens(draw, seed):
    X, y = draw(seed, causes=3, censored=seed < 2)
    fit = ss.CauseSpecificCox(cause=3).fit(X[:, :0], y).fit_
    for time in (0, 2, y["time"].max()):
        ours, expected = fit.risk_at([], time), ss.aalen_johansen(y, 3).at(time)
        close([ours.se, ours.lower, ours.upper], [expected.se, expected.lower, expected.upper])


@pytest.mark.parametrize("model", [ss.Cox(), ss.FineGray(), ss.CauseSpecificCox()], ids=str)
def test_equal_subjects_tie_wherever_they_stand(draw, model):
    X, y = draw(2)
    risks = model.fit(X, y).predict_risk(np.tile(X[:7], (143, 1)), [1, 4]).reshape(143, 7, 2)
    assert (risks == risks[0]).all()
