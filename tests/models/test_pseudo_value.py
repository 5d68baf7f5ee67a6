import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import simstudy as ss


@pytest.mark.parametrize("times", ["untied", "tied"])
@pytest.mark.parametrize("unit", [1, 1e9])
def test_gee_matches_geepack(reference, times, unit):
    X = np.column_stack([reference["x1"], reference["x2"]]) * [unit, 1]
    model = ss.PseudoValue(reference["horizon"]).fit(
        X, ss.outcome(reference[times]["time"], reference["event"])
    )
    coef = np.array(reference[times]["coef"]) / [1, unit, 1]
    assert [model.intercept_, *model.coef_] == pytest.approx(coef, rel=1e-7, abs=0)
    se = np.array(reference[times]["se"]) / [1, unit, 1]
    assert [model.intercept_se_, *model.summary()["se"]] == pytest.approx(se, rel=1e-7, abs=0)
    assert model.predict(X) == pytest.approx(-np.expm1(-np.exp(coef[0] + X @ coef[1:])), rel=1e-6)


def test_a_saturated_model_gives_each_groups_mean_pseudo_value(cohort):
    data = cohort()
    group, pseudo = data.X[:, :1] > 0, ss.pseudo_values(data.y, 5, cause=2)
    expected = [pseudo[~group[:, 0]].mean(), pseudo[group[:, 0]].mean()]
    for regressor in (None, LinearRegression()):
        assert ss.PseudoValue(5, 2, regressor).fit(group, data.y).predict([[0], [1]]) == pytest.approx(
            expected
        )


def test_gee_solves_its_equations_in_many_samples(cohort):
    for seed in range(40):
        data = cohort(200, seed)
        risk = ss.PseudoValue(5).fit(data.X, data.y).predict(data.X).clip(max=1 - 1e-16)
        terms = (ss.pseudo_values(data.y, 5) - risk) * (1 - risk) * np.log1p(-risk)
        assert np.abs([terms.sum(), *terms @ data.X]).max() < 1e-8


def test_a_regressors_predictions_are_risks(cohort):
    data = cohort()
    model = ss.PseudoValue(5, regressor=LinearRegression()).fit(data.X, data.y)
    assert model.predict([[-20, 0, 0], [20, 0, 0]]).tolist() == [0, 1]


def test_failures_are_named(cohort):
    data = cohort()
    with pytest.raises(ss.NotEstimable, match="collinear: x0, x2"):
        ss.PseudoValue(5).fit(data.X[:, [0, 1, 0]], data.y)
    with pytest.raises(ss.NotEstimable, match="risk is 0"):
        ss.PseudoValue(5, cause=3).fit(data.X, data.y)
    for y in (data.y, data.uncensored):
        with pytest.raises(ss.NotConverged):
            ss.PseudoValue(5).fit((y["event"] == 2)[:, None], y)
    with pytest.raises(ss.InputError, match="only at its horizon"):
        ss.PseudoValue(5).fit(data.X, data.y).predict_risk(data.X, 3)
    with pytest.raises(ss.InputError, match="must be a scikit-learn regressor"):
        ss.PseudoValue(5, regressor=LogisticRegression()).fit(data.X, data.y)
