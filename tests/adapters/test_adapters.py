"""Other libraries' models behind our interface."""

import subprocess
import sys
from importlib import import_module

import lifelines
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import simstudy as ss
from simstudy.adapters.fitted import as_risk_model
from simstudy.survival.cox import CoxFit
from simstudy.survival.outcome import Outcome

pytestmark = pytest.mark.filterwarnings("ignore")
TIMES = [5.0, 0.0, 1.3, 5.0]


def sksurv(path, **params):
    pytest.importorskip("sksurv")
    module, name = path.split(".")
    return getattr(import_module(f"sksurv.{module}"), name)(**params)


@pytest.mark.parametrize(
    "make", [lifelines.CoxPHFitter, lambda: sksurv("linear_model.CoxPHSurvivalAnalysis")]
)
@pytest.mark.parametrize("cause", [1, 2])
def test_cox_models_give_breslows_steps(cohort, make, cause):
    data, new = cohort(), cohort(1500, seed=1).X
    exact = (
        {"fit_options": {"precision": 1e-12, "r_precision": 1e-15}} if make is lifelines.CoxPHFitter else {}
    )
    model = ss.adapt(make, cause, **exact).fit(data.X, data.y)
    expected = CoxFit(Outcome.of(data.y), data.X, cause).predict_risk(new, TIMES)
    assert np.abs(model.predict_risk(new, TIMES) - expected).max() < 1e-5
    with pytest.raises(ss.NotEstimable, match="past follow-up"):
        ss.adapt(make).fit(
            data.X, ss.outcome(np.minimum(data.y["time"], 4), data.y["event"] * (data.y["time"] < 4))
        ).predict_risk(new, 5)


@pytest.mark.parametrize(
    ("name", "params", "fit_params"),
    [
        ("WeibullAFTFitter", {}, {}),
        ("LogNormalAFTFitter", {}, {}),
        ("LogLogisticAFTFitter", {}, {"formula": "age + noise"}),
        ("PiecewiseExponentialRegressionFitter", {"breakpoints": [3]}, {}),
        ("CoxPHFitter", {"baseline_estimation_method": "spline", "n_baseline_knots": 2}, {}),
        ("CoxPHFitter", {"strata": ["stage[II]"]}, {}),
    ],
)
def test_lifelines_regressions_follow_the_net_risk(cohort, name, params, fit_params):
    data = cohort(400)
    X = pd.DataFrame(data.X, columns=["age", "stage[II]", "noise"], index=np.arange(400)[::-1] // 2)
    X["stage[II]"] = (X["stage[II]"] > 0) * 1.0
    model = ss.adapt(getattr(lifelines, name)(**params), **fit_params).fit(X, data.y)
    risk = model.predict_risk(X, TIMES)
    assert np.abs(risk[:, 0] - data.net_risk(5)).mean() < 0.08
    assert not risk[:, 1].any() and np.array_equal(risk[:, 0], risk[:, 3])


@pytest.mark.parametrize(
    ("name", "ours", "tolerance"),
    [
        ("KaplanMeierFitter", "kaplan_meier", 1e-12),
        ("AalenJohansenFitter", "aalen_johansen", 1e-12),
        ("NelsonAalenFitter", "kaplan_meier", 0.003),
        ("BreslowFlemingHarringtonFitter", "kaplan_meier", 0.003),
        ("WeibullFitter", "kaplan_meier", 0.04),
    ],
)
def test_lifelines_fitters_without_covariates(cohort, name, ours, tolerance):
    data = cohort()
    model = ss.adapt(getattr(lifelines, name), cause=2).prepare_interval(5.0, 0.9).fit(data.X, data.y)
    expected = getattr(ss, ours)(data.y, 2)
    assert np.abs(model.predict_risk(data.X[:2], TIMES) - expected.at(TIMES).value).max() < tolerance
    found, wanted = model.risk(5.0), expected.at(5.0, 0.9)
    assert found.lower < found.value < found.upper
    assert (found.lower, found.upper) == pytest.approx((wanted.lower, wanted.upper), abs=tolerance + 0.005)


@pytest.mark.parametrize(
    ("path", "params", "risks"),
    [
        ("svm.FastSurvivalSVM", {}, False),
        ("svm.FastSurvivalSVM", {"rank_ratio": 0.0, "fit_intercept": True}, False),
        ("svm.FastKernelSurvivalSVM", {"kernel": "rbf", "alpha": 0.01}, False),
        ("svm.FastKernelSurvivalSVM", {"kernel": "linear", "rank_ratio": 0.5, "fit_intercept": True}, False),
        ("svm.NaiveSurvivalSVM", {}, False),
        ("svm.HingeLossSurvivalSVM", {"pairs": "nearest"}, False),
        ("svm.MinlipSurvivalAnalysis", {}, False),
        ("linear_model.IPCRidge", {}, False),
        ("linear_model.CoxnetSurvivalAnalysis", {}, False),
        ("linear_model.CoxnetSurvivalAnalysis", {"fit_baseline_model": True, "alphas": [0.01]}, True),
        ("tree.SurvivalTree", {"max_depth": 2, "min_samples_leaf": 20}, True),
        ("ensemble.RandomSurvivalForest", {"n_estimators": 10, "random_state": 0}, True),
        ("ensemble.ExtraSurvivalTrees", {"n_estimators": 10, "low_memory": True, "random_state": 0}, False),
        ("ensemble.GradientBoostingSurvivalAnalysis", {"n_estimators": 20}, True),
        ("ensemble.GradientBoostingSurvivalAnalysis", {"n_estimators": 20, "loss": "squared"}, False),
        ("ensemble.ComponentwiseGradientBoostingSurvivalAnalysis", {"loss": "squared"}, False),
    ],
)
def test_scikit_survival_ranks_the_right_way_up(cohort, path, params, risks):
    data = cohort(150, censoring=0.01, competing=0)
    model = ss.adapt(sksurv(path, **params)).fit(data.X, data.y)
    assert hasattr(model, "predict_risk") == risks
    predictions = [model.predict_ranking(data.X)] + ([model.predict_risk(data.X, 5)[:, 0]] if risks else [])
    for values in predictions:
        assert pd.Series(values).corr(pd.Series(data.X[:, 0]), method="spearman") > 0.4


def test_aalens_additive_model_is_read_as_steps(cohort):
    data = cohort()
    model = ss.adapt(lifelines.AalenAdditiveFitter).fit(data.X, data.y)
    hazards = model.model_.cumulative_hazards_.loc[:5.0].iloc[-1]
    hazard = hazards["Intercept"] + data.X @ hazards[["x0", "x1", "x2"]].to_numpy()
    assert model.predict_risk(data.X, [5, 0]) == pytest.approx(np.outer(-np.expm1(-hazard.clip(0)), [1, 0]))


def test_scikit_survival_wrappers_keep_the_sign(cohort):
    data = cohort(150)
    timed = sksurv("svm.FastSurvivalSVM", rank_ratio=0.0, fit_intercept=True)
    cox = sksurv("linear_model.CoxPHSurvivalAnalysis")
    for wrapper in (
        sksurv("metrics.as_concordance_index_ipcw_scorer", estimator=timed),
        sksurv("meta.Stacking", meta_estimator=timed, base_estimators=[("cox", cox)]),
    ):
        ranking = ss.adapt(wrapper).fit(data.X, data.y).predict_ranking(data.X)
        assert np.corrcoef(ranking, data.X[:, 0])[0, 1] > 0.4
    scored = ss.adapt(sksurv("metrics.as_concordance_index_ipcw_scorer", estimator=cox)).fit(data.X, data.y)
    assert np.array_equal(
        scored.predict_risk(data.X, 5), ss.adapt(cox).fit(data.X, data.y).predict_risk(data.X, 5)
    )


@pytest.mark.parametrize("scoring", [None, "brier"])
def test_a_search_over_a_pipeline_keeps_its_grid(cohort, scoring):
    data = cohort(150)
    pipeline = make_pipeline(StandardScaler(), lifelines.CoxPHFitter())
    grid = {"coxphfitter__penalizer": [0.01, 1e4]}
    search = GridSearchCV(
        pipeline, grid, cv=2, scoring=scoring and ss.scorer(scoring, 5), error_score="raise"
    )
    fitted = ss.adapt(search).fit(data.X, data.y)
    assert np.all(fitted.cv_results_["mean_test_score"] > (-0.3 if scoring else 0.6))
    if scoring:
        assert fitted.best_params_ == {"coxphfitter__penalizer": 0.01}
        assert np.abs(as_risk_model(fitted).predict_risk(data.X, [5])[:, 0] - data.net_risk(5)).mean() < 0.1


def test_what_cannot_be_adapted_is_named(cohort):
    with pytest.raises(ss.InputError, match="classifier goes in IPCW"):
        ss.adapt(LogisticRegression)
    with pytest.raises(ss.InputError, match="change over time"):
        ss.adapt(lifelines.CoxTimeVaryingFitter)
    with pytest.raises(ss.InputError, match="Did you mean 'penalizer'"):
        ss.adapt(lifelines.CoxPHFitter).set_params(penaliser=1)
    data = cohort()
    with pytest.raises(ss.NotEstimable, match="no events of cause 3"):
        ss.adapt(lifelines.CoxPHFitter, cause=3).fit(data.X, data.y)
    with pytest.raises(ss.NotConverged):
        ss.adapt(lifelines.CoxPHFitter).fit(data.X[:, [0, 0]], data.y)


def test_neither_library_is_imported_unasked():
    code = "import sys, simstudy as ss; ss.adapt, ss.workflow; "
    code += "sys.exit(bool({'sksurv', 'lifelines'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
