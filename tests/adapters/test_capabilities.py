"""Every fitted model says what it can do, through one interface."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest
from lifelines import AalenJohansenFitter, CoxPHFitter
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import simstudy as ss
from simstudy.adapters.estimators import capabilities_of
from simstudy.adapters.fitted import as_risk_model
from simstudy.evaluation.predictions import Predictions


class Ranker:
    def fit(self, X, y):
        return self

    def predict_ranking(self, X):
        return np.asarray(X)[:, 0]


class Stating(Ranker):
    capabilities = ss.Capabilities(horizon=5, net=True)

    def predict_risk(self, X, times):
        return np.full((len(X), 1), 0.2)


@pytest.mark.parametrize(
    ("model", "risks", "horizon", "net"),
    [
        (ss.Cox(), True, None, True),
        (ss.Exponential(), True, None, True),
        (ss.FineGray(), True, None, False),
        (ss.CauseSpecificCox(), True, None, False),
        (ss.Tree(competing="censor"), True, None, True),
        (ss.IPCW(LogisticRegression(), 5), True, 5, False),
        (ss.PseudoValue(5), True, 5, False),
        (CoxPHFitter(), True, None, True),
        (AalenJohansenFitter(calculate_variance=False), True, None, False),
        (Ranker(), False, None, None),
        (Stating(), True, 5, True),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else "",
)
def test_they_are_the_same_before_a_fit_and_after_it_however_it_is_wrapped(
    cohort, model, risks, horizon, net
):
    data, piped = cohort(150), ss.adapt(make_pipeline(StandardScaler(), model))
    search = GridSearchCV(piped, {"standardscaler__with_mean": [True]}, scoring=lambda *_: 1.0, cv=2)
    for estimator in (ss.adapt(model), search) if hasattr(model, "get_params") else (ss.adapt(model),):
        before, fitted = capabilities_of(estimator), as_risk_model(estimator.fit(data.X, data.y))
        for found in (before, fitted.capabilities):
            assert (found.risks, found.horizon, found.net) == (risks, horizon, net)
        predictions = Predictions.of(fitted, data.X, 150, 5, curves=True)
        for needs in ("ranking", "risk", "curves"):
            assert predictions.gives(needs) == before.gives(needs)


def test_missing_values_are_for_the_learner_inside_to_take():
    assert ss.IPCW(HistGradientBoostingClassifier(), 5).capabilities.takes_missing
    assert not ss.IPCW(LogisticRegression(), 5).capabilities.takes_missing
    assert not ss.PseudoValue(5).capabilities.takes_missing


def test_risks_with_times_along_the_rows_are_refused_rather_than_reshaped():
    class Transposed(ss.RiskModel):
        def predict_risk(self, X, times):
            return np.outer(times, np.ones(len(X))) / 10

    with pytest.raises(ss.InputError, match=r"shape \(30, 21\).*found \(21, 30\)"):
        Predictions.of(Transposed(), np.zeros((30, 1)), 30, 5, curves=True)


def test_a_subclass_of_a_librarys_model_is_an_answer_as_its_parent_is(cohort):
    class Mine(CoxPHFitter): ...

    def method(sample, rng):
        return {"risk": Mine().fit(sample.to_frame().assign(event=sample.event == 1), "time", "event")}

    data = cohort(150)
    sample = ss.Sample(ss.Outcome.of(data.y), data.X, ss.Columns(("a", "b", "c")), 5)
    fit = ss.methods.Python(function=method).fit(sample, np.random.default_rng(0))
    predictor = fit.answer(ss.PosedEstimand("risk", ss.PredictionQuestion(1, 5)))
    expected = ss.Cox().fit(data.X, data.y).predict_risk(data.X, [5])
    np.testing.assert_allclose(
        predictor.model.predict_risk(predictor.inputs(sample), [5]), expected, rtol=1e-4
    )


def test_only_the_adapters_ask_what_another_librarys_model_is():
    package = Path(ss.__file__).parent
    asking = re.compile(r"\b(is_a|library_of)\(|import (lifelines|sksurv)|from (lifelines|sksurv)")
    probing = re.compile(
        r"(has|get)attr\((?!self,)[\w.]+, '(predict|fit|steps|best_|get_params|horizon|feature_names)"
    )
    found = {
        path.relative_to(package).parts[0]
        for path in package.rglob("*.py")
        for code in [ast.unparse(ast.parse(path.read_text("utf-8")))]
        if asking.search(code) or probing.search(code)
    }
    assert found == {"adapters"}
