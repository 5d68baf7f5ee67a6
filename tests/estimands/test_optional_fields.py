"""A source's optional fields reach every refit and metric with their own rows, or are refused."""

from dataclasses import replace

import numpy as np
import pytest

import simstudy as ss
from simstudy.core.protocols import Replicate, ScenarioContext
from simstudy.core.seeds import Streams
from simstudy.mechanisms.population import Population

DATA = {
    "n": 80,
    "horizon": 5,
    "covariates": {"x": {"kind": "normal"}},
    "causes": [{"name": "a", "risk": 0.4}],
}


class BySign(Population):
    """Its weights say which subjects have a positive covariate."""

    def draw(self, rng, n=None):
        sample = super().draw(rng, n)
        return replace(sample, outcome=replace(sample.outcome, weights=1.0 + (sample.X[:, 0] > 0)))


class Sign(ss.RiskModel):
    def predict_risk(self, X, times):
        return np.tile(X > 0, len(times))


class Weighted(ss.SurvivalMethod):
    supports = ("weights",)

    def answer(self, fit, question):
        assert np.array_equal(fit.view.outcome.weights - 1, fit.view.X[:, 0] > 0)
        return ss.Predictor(Sign())


class Matched(ss.Metric):
    supports = ("weights",)

    def compute(self, scores):
        return np.mean(scores.risk == scores.observed.outcome.weights - 1)


def record(estimand):
    source, streams = ss.mechanisms.Mechanism(**DATA), Streams(1, "")
    population = BySign(source, source.prepare()["log_scales"])
    replicate = Replicate(0, population.draw(streams.rng("data")), population, streams)
    posed = estimand.pose("estimand", ScenarioContext(source, 0.95, lambda _: None))
    return posed.record(replicate.fit(Weighted(truncate=True)), posed.target(replicate))


@pytest.mark.parametrize("scheme", ["apparent", "split", "k_fold", "bootstrap"])
@pytest.mark.parametrize("as_validate", [False, True])
def test_they_follow_their_rows_through_every_scheme(scheme, as_validate):
    options = {"resamples": 20, "test_n": 50, "target": "net_risk", "as_validate": as_validate}
    found = record(ss.estimands.Validation(metric=Matched, scheme=scheme, **options))
    assert found["estimate"] == found["true"] == 1


def test_metrics_against_true_risks_refuse_them_too():
    with pytest.raises(ss.InputError, match="weights, which the metric bias cannot use"):
        record(ss.estimands.Prediction(test_n=50))
