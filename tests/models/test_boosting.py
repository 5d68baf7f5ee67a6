import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simstudy as ss

TIMES = np.linspace(0, 6, 40)


def rmse(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2))


@pytest.mark.parametrize("seed", range(8))
def test_without_trees_it_is_aalen_johansen(draw, seed):
    X, y = draw(seed, causes=3)
    rng = np.random.default_rng(seed)
    fields = {"weights": rng.uniform(0.2, 3, len(y))} if seed % 4 > 1 else {}
    if seed > 3:
        y["time"] += 1
        fields["entry"] = y["time"] * rng.random(len(y)) * (rng.random(len(y)) < 0.5)
    y = ss.outcome(y["time"], y["event"], **fields)
    risks = ss.Boosting(n_estimators=0).fit(X, y).predict_risks(X[:1], TIMES)[0]
    for cause in (1, 2, 3):
        assert_allclose(risks[cause - 1], ss.aalen_johansen(y, cause).at(TIMES).value, atol=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_risks_rise_with_time_and_sum_to_at_most_one_even_when_overfitted(draw, seed):
    X, y = draw(seed, causes=1 + seed % 3, censored=seed < 4)
    model = ss.Boosting(
        early_stopping=False, n_estimators=60, learning_rate=1, max_depth=5, min_events_leaf=0.1
    )
    risks = model.fit(X, y).predict_risks(3 * X, np.linspace(0, y["time"].max(), 200))
    assert (np.diff(risks, axis=2) >= 0).all()
    assert risks.min() >= 0
    assert risks.sum(axis=1).max() <= 1 + 1e-12


def test_it_nears_the_true_risks_when_censoring_depends_on_the_covariates(cohort):
    data, new = cohort(8000, dependence=0.8), cohort(2000, seed=1)
    risk = ss.Boosting().fit(data.X, data.y).predict_risk(new.X, [5])[:, 0]
    assert rmse(risk, new.risk(5)) < 0.2 * new.risk(5).std()
    assert abs(np.mean(risk - new.risk(5))) < 0.012


def test_yearly_ties_and_delayed_entry_leave_no_bias():
    """Two groups with hazards far apart, whose risks at whole years are known."""
    rng, n = np.random.default_rng(0), 40_000
    x = rng.random(n) < 0.5
    time, entry = np.ceil(rng.exponential(1 / np.where(x, 0.8, 0.1))), rng.integers(0, 2, n) * x
    seen = time > entry
    y = ss.outcome(np.minimum(time, 5)[seen], (time <= 5)[seen], entry[seen])
    risks = ss.Boosting().fit(x[seen, None], y).predict_risk([[0], [1]], [1, 2, 4])
    assert_allclose(risks, -np.expm1(-np.outer([0.1, 0.8], [1, 2, 4])), atol=0.015)


def test_it_learns_hazards_that_cross():
    rng = np.random.default_rng(0)
    x = rng.random(6000) < 0.5
    y = ss.outcome(rng.weibull(np.where(x, 2.0, 0.7)), np.ones(6000))
    risks = ss.Boosting().fit(x[:, None], y).predict_risk([[0], [1]], times := np.array([0.3, 1, 1.8]))
    assert_allclose(risks, -np.expm1(-(times ** np.array([[0.7], [2.0]]))), atol=0.03)


def test_early_stopping_learns_little_from_noise(cohort):
    data, noise = cohort(600), np.random.default_rng(9).normal(size=(600, 3))
    stopped, unstopped = ss.Boosting(), ss.Boosting(early_stopping=False, n_estimators=200)
    spreads = [model.fit(noise, data.y).predict_risk(noise, [5]).std() for model in (stopped, unstopped)]
    assert spreads[0] < spreads[1] / 3
    assert unstopped.n_estimators_ == {1: 200, 2: 200}
    assert ss.Boosting(n_estimators=7).fit(data.X, data.y).n_estimators_[1] == 7


@pytest.mark.parametrize("seed", range(4))
def test_neither_the_order_of_rows_nor_the_cause_of_interest_changes_the_model(draw, seed):
    X, y = draw(seed, n=400)
    rows = np.random.default_rng(0).permutation(400)
    risks = ss.Boosting(subsample=0.8).fit(X, y).predict_risks(X, TIMES)
    assert_array_equal(
        risks[:, 1], ss.Boosting(2, subsample=0.8).fit(X[rows], y[rows]).predict_risk(X, TIMES)
    )


def test_whole_weights_act_as_copies_of_rows(draw):
    """With a mean of 1, since the ridge and the smallest leaf are counts."""
    X, y = draw(0, n=300)
    X, copies = X.round(), np.tile([0, 1, 2], 100)
    model = ss.Boosting(early_stopping=False, n_estimators=20)
    weighted = model.fit(X, y, sample_weight=copies).predict_risks(X[copies > 0], TIMES)
    assert_allclose(
        weighted,
        model.fit(X.repeat(copies, 0), y.repeat(copies)).predict_risks(X[copies > 0], TIMES),
        atol=1e-9,
    )


def test_censoring_the_other_causes_gives_the_net_risk(cohort):
    data = cohort(4000)
    model = ss.Boosting(competing="censor").fit(data.X, data.y)
    assert model.capabilities.net
    assert abs(np.mean(model.predict_risk(data.X, [8])[:, 0] - data.net_risk(8))) < 0.02


def test_small_and_odd_inputs():
    y = ss.outcome([1, 2, 3, 4], [0, 3, 0, 3])
    for X in (np.empty((4, 0)), np.ones((4, 1)), pd.DataFrame({"site": list("abab")})):
        assert_allclose(ss.Boosting(3).fit(X, y).predict_risk(X, [0, 2, 9]), [[0, 1 / 3, 1]] * 4)
    with pytest.raises(ss.NotEstimable, match="no events of cause 1"):
        ss.Boosting().fit(np.ones((4, 1)), y)
    with pytest.raises(ss.NotEstimable, match="past follow-up"):
        ss.Boosting().fit(np.ones((3, 1)), ss.outcome([1, 2, 3], [1, 1, 0])).predict_risk([[1]], 4)
    with pytest.raises(ss.InputError, match="strata"):
        ss.Boosting().fit(np.ones((3, 1)), ss.outcome([1, 2, 3], [1, 1, 0], strata=[1, 1, 2]))
    with pytest.raises(ss.InputError, match="learning_rate"):
        ss.Boosting(learning_rate=0).fit(np.ones((4, 1)), y)


@pytest.mark.filterwarnings("ignore")
def test_a_hazardous_model_gives_its_own_risks_through_adapt(draw, capsys):
    from hazardous import SurvivalBoost

    X, y = draw(0, n=300)
    y["event"][y["event"] == 2] = 5
    options = {"n_iter": 3, "random_state": 0, "ipcw_strategy": "kaplan-meier"}
    adapted = ss.adapt(SurvivalBoost(**options), cause=5).fit(X, y)
    risks = adapted.predict_risk(X, [1, 4])
    assert not capsys.readouterr().err
    assert adapted.capabilities.net is False
    own = SurvivalBoost(**options).fit(X, {"event": y["event"], "duration": y["time"]})
    assert_allclose(risks, own.predict_cumulative_incidence(X, np.array([1.0, 4.0]))[:, 2])
