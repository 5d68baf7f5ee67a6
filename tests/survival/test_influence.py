"""Under every combination of fields, a robust SE is that of the numerical derivative in the weights."""

from functools import partial
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import simstudy as ss
from simstudy.core.protocols import PosedEstimand

N = 70
close = partial(np.testing.assert_allclose, rtol=1e-6, atol=1e-8)


def registry(tied, n=N):
    rng = np.random.default_rng(3 + tied)
    X = pd.DataFrame({"age": rng.normal(size=n)})
    X["a"] = 1.0 * (rng.logistic(size=n) < 0.6 * X.age)
    latent = rng.exponential(10, (n, 4)) * np.exp(-np.outer(X.age, [0.2, 0.4, -0.2, 0])) * [1.2, 0.9, 2, 1.6]
    time = latent.min(axis=1)
    entry = time * rng.random(n) * (rng.random(n) < 0.4)
    fields = {
        "entry": np.floor(entry) if tied else entry,
        "weights": rng.uniform(0.4, 2, n),
        "strata": np.array(["north", "south"])[rng.integers(2, size=n)],
        "cluster": rng.integers(15, size=n),
    }
    time = np.ceil(time) if tied else time

    def y(names, rows=slice(None), **changed):
        given = {name: fields[name] for name in names} | changed
        return ss.outcome(time, latent.argmin(axis=1), **given)[rows]

    return SimpleNamespace(X=X, y=y, fields=fields, risk=1 / (1 + np.exp(1 - 0.6 * X.age.to_numpy())))


@pytest.fixture(params=[False, True], ids=["untied", "tied"])
def d(request):
    return registry(request.param)


def subsets(*names):
    every = [part for size in range(len(names) + 1) for part in combinations(names, size)]
    return pytest.mark.parametrize("names", every, ids=lambda part: "+".join(part) or "weights")


def assert_sandwich(d, names, estimate):
    """`estimate(y)` gives values and their SEs."""
    weights, step = d.fields["weights"], 1e-4
    units = d.fields["cluster"] if "cluster" in names else np.arange(N)

    def nudged(unit, by):
        return np.asarray(estimate(d.y(names, weights=weights * (1 + by * (units == unit))))[0])

    slopes = np.array([(nudged(unit, step) - nudged(unit, -step)) / (2 * step) for unit in np.unique(units)])
    se = estimate(d.y(names, weights=weights))[1]
    assert np.all(np.asarray(se) > 0)
    close(se, np.linalg.norm(slopes, axis=0), rtol=2e-5)


def both(*estimates):
    return np.hstack([one.value for one in estimates]), np.hstack([one.se for one in estimates])


@subsets("entry", "strata", "cluster")
@pytest.mark.parametrize("estimator", [ss.kaplan_meier, ss.aalen_johansen])
def test_curves(d, names, estimator):
    assert_sandwich(d, names, lambda y: both(estimator(y).at([2, 4]), estimator(y).time_lost(4.5)))


MODELS = [
    ss.Cox(),
    ss.Cox(ties="breslow"),
    ss.FineGray(),
    ss.CauseSpecificCox(),
    ss.Weibull(),
    ss.Exponential(),
]


@subsets("entry", "strata", "cluster")
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_coefficients_and_risks(d, names, model):
    def estimate(y):
        fit = model.fit(d.X.to_numpy(), y).fit_
        risk = fit.risk_at([0.5, 1], 4, stratum="south" if "strata" in names else None)
        return both(ss.Estimate(model.coef_, model.se_), risk)

    assert_sandwich(d, names, estimate)


@pytest.mark.parametrize("names", [(), ("entry", "cluster"), ("strata", "cluster")])
def test_fine_gray_with_censoring_groups(d, names):
    model = ss.FineGray()
    assert_sandwich(d, names, lambda y: (model.fit(d.X, y, censoring_groups=d.X.a).coef_, model.se_))


@subsets("cluster")
@pytest.mark.parametrize(
    "model", [ss.FineGray(censoring="cox"), ss.BinomialRegression(4, censoring="cox")], ids=repr
)
def test_a_cox_model_of_censoring(names, model):
    d = registry(tied=False)
    assert_sandwich(d, names, lambda y: (model.fit(d.X, y).coef_, model.se_))


@subsets("entry", "cluster")
def test_binomial_regression(d, names):
    model = ss.BinomialRegression(4)
    assert_sandwich(
        d,
        names,
        lambda y: both(ss.Estimate(model.fit(d.X, y).coef_, model.se_), model.fit_.risk_at([1, 0], 4)),
    )


@subsets("cluster")
@pytest.mark.parametrize(("contrast", "on"), [("ate", "risk"), ("att", "time_lost")])
@pytest.mark.parametrize(
    "options",
    [
        {"method": "g_formula"},
        {"method": "iptw"},
        {},
        {"censoring": "cox"},
        {"method": "ipw"},
        {"method": "ipw", "censoring": "cox"},
    ],
    ids=str,
)
def test_treatment_effects(d, names, contrast, on, options):
    def estimate(y):
        return both(ss.treatment_effect(d.X, y, "a", 4, contrast=contrast, on=on, **options))

    assert_sandwich(d, names, estimate)


def test_the_g_formula_where_hazards_sum_to_more_than_1():
    d = registry(tied=True)
    last = d.y(())["time"].max()
    assert_sandwich(d, (), lambda y: both(ss.treatment_effect(d.X, y, "a", last, "g_formula")))


@subsets("cluster")
@pytest.mark.parametrize("contrast", ["ate", "att"])
@pytest.mark.parametrize("method", [ss.methods.Cox, ss.methods.FineGray])
def test_weighted_marginal_ratios(d, names, contrast, method):
    columns = ss.Columns(("age", "a"), values={"a": (0, 1)})
    posed = PosedEstimand("ratio", ss.CoefficientQuestion(1, "a", columns, contrast=contrast))

    def estimate(y):
        sample = ss.Sample(ss.Outcome.of(y), d.X.to_numpy(), columns, 4)
        return both(method(propensity="age", covariates=["a"]).fit(sample, None).answer(posed))

    assert_sandwich(d, names, estimate)


@subsets("entry", "cluster")
def test_metrics(d, names):
    metrics = ["auc", "brier", "ipa"] + (
        ["oe_ratio"] if "entry" in names else ["integrated_brier", "harrell_c"]
    )
    curves = np.outer(d.risk, [0.5, 1])
    assert_sandwich(d, names, lambda y: both(ss.score(curves, y, 4, metrics=metrics, times=[2, 4])))


@subsets("entry", "cluster")
def test_metrics_with_censoring_groups_and_their_differences(d, names):
    options = {"metrics": ["auc", "brier", "oe_ratio"], "censoring_groups": d.X.a}
    assert_sandwich(d, names, lambda y: both(ss.compare(d.risk, d.risk * (1 - d.X.a / 2), y, 4, **options)))


@subsets("entry", "cluster")
def test_the_poisson_calibration(d, names):
    model, metrics = ss.Cox().fit(d.X, d.y(())), ["calibration_intercept", "calibration_slope"]
    options = {"competing": "censor", "expected": ss.metrics.expected_events(model, d.X, d.y(names), 4)}
    assert_sandwich(d, names, lambda y: both(ss.score(d.risk, y, 4, metrics=metrics, **options)))


def repeated(d, names):
    """An outcome with whole weights, some of them 0; its rows repeated instead; and those rows."""
    counts = np.arange(N) % 4
    rows = np.repeat(np.arange(N), counts)
    return d.y(names, weights=counts), d.y(names, rows), rows


@subsets("entry", "strata")
def test_whole_weights_are_repeated_rows(d, names):
    weighted, plain, rows = repeated(d, names)
    for estimator in (ss.kaplan_meier, ss.aalen_johansen):
        close(estimator(weighted).at([2, 4]).value, estimator(plain).at([2, 4]).value)
        close(estimator(weighted).at_risk([0, 2, 4]), estimator(plain).at_risk([0, 2, 4]))
    strata = d.fields["strata"] if "strata" in names else None
    for model in MODELS[1:]:
        close(
            model.fit(d.X, weighted).predict_risk(d.X, [2, 4], strata),
            model.fit(d.X.iloc[rows], plain).predict_risk(d.X, [2, 4], strata),
        )


@subsets("entry")
def test_whole_weights_are_repeated_rows_for_metrics(d, names):
    weighted, plain, rows = repeated(d, names)
    curves, options = np.outer(d.risk, [0.5, 1]), {"times": [2, 4], "threshold": 0.3}
    found = ss.score(curves, weighted, 4, **options).value
    assert {"auc", "brier", "oe_ratio", "calibration_slope", "ici"} <= set(found.index)
    # Under delayed entry the weights are not whole, so quantiles and the knots at them differ a little.
    exact = [name for name in found.index if not (names and ss.metrics.METRICS[name].is_distance)]
    close(found[exact], ss.score(curves[rows], plain, 4, **options).value[exact], rtol=1e-5)
    close(
        ss.metrics.decision_curve(d.risk, weighted, 4, thresholds=[0.2, 0.3]),
        ss.metrics.decision_curve(d.risk[rows], plain, 4, thresholds=[0.2, 0.3]),
    )


@pytest.mark.parametrize("method", ["g_formula", "iptw", "ipw", "aipw"])
def test_whole_weights_are_repeated_rows_for_treatment_effects(d, method):
    weighted, plain, rows = repeated(d, ())
    effect = partial(ss.treatment_effect, arm="a", times=4, method=method)
    close(effect(d.X, weighted).value, effect(d.X.iloc[rows], plain).value)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_the_weights_does_not_matter(d, scale):
    def everything(y):
        fits = [(model.fit(d.X, y).coef_, model.se_) for model in (*MODELS, ss.BinomialRegression(4))]
        curve, tests = ss.aalen_johansen(y).at(4), ss.Cox().fit(d.X, y).test_proportionality().statistic
        scores = ss.score(d.risk, y, 4).fillna(0)
        return np.hstack(
            [
                np.ravel(fits),
                curve.value,
                curve.se,
                ss.logrank_test(y, d.X.a).statistic,
                tests,
                np.ravel(scores),
            ]
        )

    close(
        everything(d.y(["entry"], weights=scale * d.fields["weights"])), everything(d.y(["entry", "weights"]))
    )


@subsets("weights")
def test_fine_gray_without_covariates_is_aalen_johansen(d, names):
    y = d.y(["entry", *names])
    fit = ss.FineGray().fit(np.empty((N, 0)), y).fit_
    times, first = np.unique(fit.case_times, return_index=True)
    risk = 1 - np.cumprod(1 - np.add.reduceat(fit.solution.jumps, first))
    close(risk, ss.aalen_johansen(y).at(times).value, rtol=1e-12)


def test_the_weibull_likelihood_with_entry_weights_and_strata(d):
    y = d.y(["entry", "weights", "strata"])
    X, south = d.X.to_numpy(), (y["strata"] == "south").astype(int)

    def loss(theta):
        shape, log_rate = np.exp(theta[2:4])[south], theta[4:][south] + X @ theta[:2]
        log_hazard = log_rate + np.log(shape) + (shape - 1) * np.log(y["time"])
        exposure = np.exp(log_rate) * (y["time"] ** shape - y["entry"] ** shape)
        return y["weights"] @ (exposure - (y["event"] == 1) * log_hazard)

    best, model = (
        minimize(loss, np.zeros(6), method="BFGS", jac="3-point", tol=1e-9).x,
        ss.Weibull().fit(X, y),
    )
    shapes, scales = (np.array([each["north"], each["south"]]) for each in (model.shape_, model.scale_))
    close(np.hstack([model.coef_, np.log(shapes), -shapes * np.log(scales)]), best, atol=1e-6)
