import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import simstudy as ss
from simstudy.adapters.fitted import as_risk_model


class Ranker(BaseEstimator):
    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict_ranking(self, X):
        return 10 * X[:, 0]


class Distorted(BaseEstimator):
    """Takes the true risk as its only covariate."""

    def __init__(self, power=1.0, noise=0.0):
        self.power, self.noise = power, noise

    def fit(self, X, y):
        return self

    def predict_risk(self, X, times):
        factor = np.exp(self.noise * np.random.default_rng(0).normal(size=X.shape))
        return -np.expm1(np.log1p(-(X**self.power)) * factor * np.asarray(times) / 5)


@pytest.mark.parametrize("metric", ss.metrics.METRICS)
def test_a_search_prefers_the_true_model(cohort, metric):
    d = cohort(6000, 0)
    grid = [{"noise": [1.5], "power": [0.5, 2.5]}, {"noise": [0.0]}]
    search = GridSearchCV(
        Distorted(), grid, scoring=ss.scorer(metric, 5, threshold=0.25), cv=2, error_score="raise"
    )
    assert search.fit(d.risk[:, None], d.y).best_params_ == {"noise": 0.0}


def test_scorers_see_through_pipelines_and_take_the_models_cause(cohort):
    d = cohort(400, 1)
    pipeline = make_pipeline(StandardScaler(), ss.FineGray(cause=2))
    want = [
        -ss.score(
            ss.FineGray(cause=2).fit(d.X[a], d.y[a]).predict_risk(d.X[b], [5]), d.y[b], 5, 2, "brier"
        ).value.brier
        for a, b in KFold(2).split(d.X)
    ]
    assert_allclose(cross_val_score(pipeline, d.X, d.y, scoring=ss.scorer("brier", 5), cv=2), want)


def test_a_search_inside_a_pipeline_is_unwrapped(cohort):
    d = cohort(400, 2)
    inner = make_pipeline(SelectKBest(lambda X, y: np.array([2, 1])), make_pipeline(ss.Cox()))
    search = GridSearchCV(inner, {"selectkbest__k": [1]}, scoring=ss.scorer("auc", 5), cv=2)
    model = as_risk_model(make_pipeline(StandardScaler(), search).fit(d.X, d.y))
    assert_allclose(model.predict_risk(d.X, [5]), ss.Cox().fit(d.X[:, :1], d.y).predict_risk(d.X[:, :1], [5]))


def test_a_model_that_only_ranks(cohort):
    d = cohort(200, 3)
    pipeline = make_pipeline(StandardScaler(), Ranker()).fit(d.X, d.y)
    assert not as_risk_model(pipeline).capabilities.risks
    assert_allclose(
        ss.scorer("uno_c", 5)(pipeline, d.X, d.y), ss.score(d.X[:, 0], d.y, 5, metrics="uno_c").value
    )
    with pytest.raises(ss.InputError, match="only ranks"):
        ss.scorer("brier", 5)(pipeline, d.X, d.y)


def test_mistakes_come_out_before_any_search():
    for options in (
        {"metric": "c"},
        {"competing": "no"},
        {"horizon": -1},
        {"metric": "net_benefit"},
        {"cause": 0},
    ):
        with pytest.raises(ss.InputError):
            ss.scorer(**{"metric": "auc", "horizon": 5} | options)
    with pytest.raises(ss.InputError, match="StandardScaler"):
        as_risk_model(StandardScaler())


def test_expected_events_refuses_hazards_that_are_not_proportional(cohort):
    d = cohort(200, 4)
    with pytest.raises(ss.InputError, match="not proportional"):
        ss.metrics.expected_events(ss.CauseSpecificCox().fit(d.X, d.y), d.X, d.y, 5)


def test_expected_events_at_two_horizons_with_a_risk_that_rounds_to_1(cohort):
    d = cohort(300, 5)
    model = ss.Cox().fit(d.X, d.y)
    X = np.vstack([d.X[:-1], [8, 0]])
    assert model.predict_risk(X[-1:], [5]) == 1
    baseline = -np.log1p(-model.predict_risk([[0, 0]], np.minimum.outer(d.time, [2, 5]).ravel()))
    want = np.exp(X @ model.coef_)[:, None] * baseline.reshape(-1, 2)
    assert_allclose(ss.metrics.expected_events(model, X, d.y, [2, 5]), want)
