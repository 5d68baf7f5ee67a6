"""The learners as a study's methods."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import simstudy as ss
from simstudy.adapters.estimators import seed_and_confine
from simstudy.core.external import files_relative_to
from simstudy.core.protocols import PosedEstimand
from simstudy.engine.keys import ingredients_of
from simstudy.mechanisms.mechanism import Mechanism
from simstudy.methods import METHODS
from simstudy.survival.questions import CoefficientQuestion, ModelTerms, PredictionQuestion, RiskQuestion
from simstudy.survival.sample import Columns

COLUMNS = Columns(("age", "frail", "stage"), {"stage": ("I", "II", "III")})
LOGISTIC = "sklearn.linear_model.LogisticRegression"
TREES = "sklearn.ensemble.RandomForestClassifier"
FEW = {"n_estimators": 5, "min_samples_leaf": 30}
STEPS = [["fill", {"model": "sklearn.impute.SimpleImputer"}], ["trees", {"model": TREES, "params": FEW}]]
SEARCH = {
    "estimator": {"model": "simstudy.Forest", "params": {"n_estimators": 5}},
    "param_grid": {"min_samples_leaf": [20, 40]},
    "scoring": {"model": "simstudy.scorer", "params": {"metric": "brier"}},
    "cv": {"model": "sklearn.model_selection.KFold", "params": {"n_splits": 2, "shuffle": True}},
}
RANDOM = [
    {"kind": "forest", "n_estimators": 10},
    {"kind": "forest", "n_estimators": 10, "workflow": {"select": "expert+elastic_net", "expert": ["stage"]}},
    {"kind": "ipcw", "classifier": TREES, "params": FEW, "censoring": "cox"},
    {"kind": "ipcw", "classifier": LOGISTIC, "weighting": "bootstrap", "n_resamples": 2},
    {"kind": "ipcw", "classifier": "sklearn.pipeline.Pipeline", "params": {"steps": STEPS}},
    {"kind": "ipcw", "classifier": RandomForestClassifier(random_state=1), "params": FEW},
    {"kind": "pseudo_value", "regressor": "sklearn.ensemble.ExtraTreesRegressor", "params": FEW},
    {"kind": "model", "model": "sklearn.model_selection.GridSearchCV", "params": SEARCH},
    {"kind": "model", "model": "simstudy.IPCW", "params": {"classifier": RandomForestClassifier(**FEW)}},
    {"kind": "model", "model": lambda: ss.Forest(n_estimators=10)},
]
FIXED = [
    {"kind": "tree", "max_depth": 2},
    {"kind": "pseudo_value", "formula": "age + frail"},
    {
        "kind": "ipcw",
        "classifier": LOGISTIC,
        "categories": "labels",
        "workflow": {"tune": {"classifier__C": [1]}},
    },
    {"kind": "model", "model": ss.FineGray(), "categories": "labels"},
    {"kind": "model", "model": "lifelines.CoxPHFitter", "params": {"penalizer": 0.01}},
]


def mechanism(missing=0.0):
    return Mechanism(
        n=400,
        horizon=5,
        covariates={
            "age": {"kind": "normal"},
            "frail": {"kind": "normal", "missing": missing},
            "stage": {"kind": "categorical", "levels": ["I", "II", "III"], "p": [0.5, 0.3, 0.2]},
        },
        causes=[
            {"name": "failure", "risk": 0.3, "effects": {"age": 1}},
            {"name": "death", "risk": 0.3, "effects": {"frail": 1}},
        ],
        censoring={"kind": "exponential", "share": 0.2},
    )


@pytest.fixture(scope="module")
def population():
    return mechanism().population(mechanism().prepare())


@pytest.fixture(scope="module")
def sample(population):
    return population.draw(np.random.default_rng(0))


def ready(table, source=None):
    method = METHODS.parse(table, "methods.mine")
    method.check(source or mechanism())
    method = pickle.loads(pickle.dumps(method))
    method.load()
    return method


def predictions(method, sample, seed, *questions):
    fit = method.fit(sample, np.random.default_rng(seed))
    answers = [fit.answer(PosedEstimand("p", PredictionQuestion(cause, time))) for cause, time in questions]
    return answers[-1].model.predict_risk(answers[-1].inputs(sample), [questions[-1][1]])[:, 0]


@pytest.mark.parametrize("table", RANDOM + FIXED)
def test_an_answer_follows_the_question_and_the_seed_alone(table, population, sample):
    method = ready(table)
    alone = predictions(method, sample, 1, (2, 3.0))
    assert np.corrcoef(alone, population.true_risk(sample.X, 2, np.array([3.0]))[:, 0])[0, 1] > 0.6
    assert np.array_equal(alone, predictions(method, sample, 1, (1, 5.0), (2, 5.0), (2, 3.0)))
    assert np.array_equal(alone, predictions(method, sample, 2, (2, 3.0))) == any(table is t for t in FIXED)
    assert "{" not in method.describe()


def test_every_nested_learner_gets_its_own_seed_and_one_thread():
    forests = [RandomForestClassifier(n_jobs=-1) for _ in range(3)]
    voting = VotingClassifier([("a", forests[0]), ("b", make_pipeline(forests[1]))], n_jobs=4)
    search = GridSearchCV(voting, {"a": [forests[2]]}, cv=KFold(shuffle=True), n_jobs=2)
    seed_and_confine(ss.IPCW(search, 5), 0)
    assert len({part.random_state for part in (*forests, search.cv)} - {None}) == 4
    assert {part.n_jobs for part in (*forests, voting, search)} == {1}


@pytest.mark.parametrize("path", ["xgboost.XGBClassifier", "lightgbm.LGBMClassifier"])
def test_boosting_libraries(path, sample):
    pytest.importorskip(path.partition(".")[0])
    params = {"n_estimators": 5, "colsample_bytree": 0.5}
    method = ready({"kind": "ipcw", "classifier": path, "params": params})
    risks = [predictions(method, sample, seed, (1, 5.0)) for seed in (1, 1, 2)]
    assert np.array_equal(risks[0], risks[1]) and not np.array_equal(risks[0], risks[2])
    fit = method.fit(sample, np.random.default_rng(0))
    assert fit.answer(PosedEstimand("p", PredictionQuestion(1, 5.0))).model.classifiers_[0].n_jobs == 1
    ready({"kind": "ipcw", "classifier": path}, mechanism(missing=0.1))
    with pytest.raises(ss.InputError, match="Did you mean 'learning_rate'"):
        ready({"kind": "ipcw", "classifier": path, "params": {"learnig_rate": 0.1}})


def test_a_ranking_model_in_the_registry_workflow(sample):
    pytest.importorskip("sksurv")
    workflow = {"select": "elastic_net", "tune": {"alpha": [0.1, 1]}, "folds": 2}
    method = ready({"kind": "model", "model": "sksurv.svm.FastSurvivalSVM", "workflow": workflow})
    predictor = method.fit(sample, np.random.default_rng(0)).answer(
        PosedEstimand("p", PredictionQuestion(1, 5.0))
    )
    assert not predictor.model.capabilities.risks
    assert np.corrcoef(predictor.model.predict_ranking(predictor.inputs(sample)), sample.X[:, 0])[0, 1] > 0.8
    with pytest.raises(ss.InputError, match="only ranks"):
        ready(
            {
                "kind": "model",
                "model": "sksurv.svm.FastSurvivalSVM",
                "workflow": workflow | {"metric": "brier"},
            }
        )


@pytest.mark.parametrize(
    ("fitter", "kind", "question", "fields"),
    [
        ("KaplanMeierFitter", "kaplan_meier", RiskQuestion(2, 4.0, 0.9), ("value",)),
        ("CoxPHFitter", "cox", CoefficientQuestion(2, "stage[II]", COLUMNS), ("value", "se", "p_value")),
        ("CoxPHFitter", "cox", CoefficientQuestion(1, "age", COLUMNS, ModelTerms(("age",))), ("value", "se")),
    ],
)
def test_lifelines_answers_as_our_own_methods_do(sample, fitter, kind, question, fields):
    goal, method = PosedEstimand("g", question), ready({"kind": "model", "model": f"lifelines.{fitter}"})
    assert method.reports(goal) and not ready(
        {"kind": "model", "model": "lifelines.WeibullAFTFitter"}
    ).reports(goal)
    theirs, ours = (
        method.fit(sample, np.random.default_rng(0)).answer(goal),
        ready({"kind": kind}).fit(sample, None).answer(goal),
    )
    assert [getattr(theirs, f) for f in fields] == pytest.approx([getattr(ours, f) for f in fields], abs=1e-4)


def test_a_formula_for_lifelines_decides_its_coefficients(sample):
    goal = PosedEstimand("g", CoefficientQuestion(1, "frail:age", COLUMNS, ModelTerms(formula="frail:age")))
    theirs = ready(
        {"kind": "model", "model": "lifelines.CoxPHFitter", "fit_params": {"formula": "age * frail"}}
    )
    ours = ready({"kind": "cox", "formula": "age * frail"}).fit(sample, None).answer(goal)
    assert theirs.reports(goal) and not theirs.reports(
        PosedEstimand("g", CoefficientQuestion(1, "stage[II]", COLUMNS))
    )
    assert theirs.fit(sample, np.random.default_rng(0)).answer(goal).value == pytest.approx(
        ours.value, abs=1e-4
    )


def test_the_gee_gives_coefficients_and_risks_at_covariates(sample):
    model = ss.PseudoValue(5).fit(sample.X, ss.outcome(sample.time, sample.event))
    fit = ready({"kind": "pseudo_value"}).fit(sample, np.random.default_rng(0))
    coefficient = fit.answer(PosedEstimand("b", CoefficientQuestion(1, "frail", COLUMNS)))
    assert (coefficient.value, coefficient.se) == (model.coef_[1], model.se_[1])
    risk = fit.answer(PosedEstimand("r", RiskQuestion(1, 5.0, 0.95, at=(0, 0, 0, 0))))
    limits = model.intercept_ + np.array([-1, 0, 1]) * 1.959964 * model.intercept_se_
    assert [risk.lower, risk.value, risk.upper] == pytest.approx(-np.expm1(-np.exp(limits)))


@pytest.mark.parametrize(
    ("table", "takes"),
    [
        ({"kind": "forest"}, False),
        ({"kind": "ipcw", "classifier": LOGISTIC}, False),
        ({"kind": "ipcw", "classifier": TREES, "censoring": "cox"}, False),
        ({"kind": "model", "model": "lifelines.CoxPHFitter"}, False),
        ({"kind": "tree", "workflow": {}}, True),
        ({"kind": "tree", "missing": "drop"}, True),
        ({"kind": "ipcw", "classifier": TREES, "params": FEW}, True),
        ({"kind": "ipcw", "classifier": "sklearn.pipeline.Pipeline", "params": {"steps": STEPS}}, True),
    ],
)
def test_missing_values_go_only_where_they_are_taken(table, takes):
    source = mechanism(missing=0.2)
    if takes:
        sample = source.population(source.prepare()).draw(np.random.default_rng(0))
        assert np.isfinite(predictions(ready(table, source), sample, 0, (1, 5.0))).all()
    else:
        with pytest.raises(ss.InputError, match="missing values"):
            ready(table, source)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": "forest", "min_sample_leaf": 5}, "Did you mean 'min_samples_leaf'"),
        ({"kind": "forest", "max_features": 9}, "only 4 columns"),
        (
            {"kind": "ipcw", "classifier": TREES, "params": {"min_sample_leaf": 5}},
            "Did you mean 'min_samples_leaf'",
        ),
        (
            {"kind": "ipcw", "classifier": LogisticRegression(), "params": {"max_itre": 5}},
            "Did you mean 'max_iter'",
        ),
        (
            {"kind": "ipcw", "classifier": TREES, "params": {"min_samples_leaf": -1}},
            "'min_samples_leaf' parameter",
        ),
        ({"kind": "ipcw", "classifier": TREES[:-1]}, "Did you mean 'RandomForestClassifier'"),
        ({"kind": "ipcw", "classifier": "sklearn.neighbors.KNeighborsClassifier"}, "bootstrap"),
        (
            {"kind": "ipcw", "classifier": LOGISTIC, "censoring": "cox", "censoring_covariates": ["ag"]},
            "'age'",
        ),
        ({"kind": "pseudo_value", "params": {"alpha": 1}}, "none is named"),
        (
            {"kind": "model", "model": "lifelines.CoxPHFitter", "params": {"penaliser": 1}},
            "Did you mean 'penalizer'",
        ),
        ({"kind": "model", "model": LOGISTIC}, "classifier goes in IPCW"),
        ({"kind": "model", "model": "simstudy.Forest", "params": {"max_depth": 0}}, "max_depth: found 0"),
        ({"kind": "tree", "workflow": {"select": "expert", "expert": ["stag"]}}, "Did you mean 'stage'"),
        ({"kind": "tree", "workflow": {"tune": {"depth": [1]}}}, "Did you mean 'max_depth'"),
    ],
)
def test_mistakes_come_out_before_the_run(table, message):
    with pytest.raises(ss.InputError, match=message):
        METHODS.parse(table, "methods.mine").check(mechanism())


def test_a_model_that_states_another_cause_or_time_is_not_scored(sample):
    with pytest.raises(ss.InputError, match="has cause=2"):
        predictions(ready({"kind": "model", "model": ss.Cox(cause=2)}), sample, 0, (1, 5.0))
    with pytest.raises(ss.InputError, match="only at its horizon"):
        predictions(ready({"kind": "model", "model": ss.PseudoValue(4)}), sample, 0, (1, 5.0))


def test_nested_code_enters_the_cache_key(tmp_path):
    def key(depth):
        (tmp_path / "mine.py").write_text(
            f"import lifelines\ndepth = {depth}\ndef make(): return lifelines, depth\n", "utf-8"
        )
        with files_relative_to(tmp_path):
            params = {"steps": [["last", {"model": "mine.py:make"}]]}
            return ingredients_of(ss.methods.Model(model="sklearn.pipeline.Pipeline", params=params))

    assert key(1) == key(1) != key(2)
    assert {"lifelines", "scikit-learn"} <= key(1)["versions"].keys()


def test_trees_and_the_gee_need_neither_scikit_learn_nor_pandas():
    code = """
import sys, simstudy as ss
methods = [ss.methods.Forest(), ss.methods.Tree(), ss.methods.PseudoValue()]
assert "numba" not in sys.modules
for method in methods:
    method.load()
assert not {"sklearn", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
