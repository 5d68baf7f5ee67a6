import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import simstudy as ss


def risks(classifier, data, y=None, **options):
    return ss.IPCW(classifier, 5, **options).fit(data.X, data.y if y is None else y).predict(data.X)


def by_decile(values, truth):
    return values[np.argsort(truth)].reshape(10, -1).mean(axis=1)


@pytest.mark.parametrize("yearly", [False, True])
@pytest.mark.parametrize("cause", [1, 2])
@pytest.mark.parametrize(
    ("competing", "estimator"), [("account", "aalen_johansen"), ("censor", "kaplan_meier")]
)
def test_intercept_only_equals_the_nonparametric_estimate(cohort, yearly, cause, competing, estimator):
    data = cohort()
    time = np.ceil(data.y["time"]) if yearly else data.y["time"]
    y = ss.outcome(np.minimum(time, 5), data.y["event"] * (time <= 5))  # follow-up ends at the horizon
    expected = getattr(ss, estimator)(y, cause).at(5).value
    assert risks(DummyClassifier(), data, y, cause=cause, competing=competing) == pytest.approx(
        expected, abs=1e-12
    )
    model = ss.IPCW(LogisticRegression(), 5, cause, competing=competing).fit(data.X[:, :0], y)
    assert model.predict(data.X[:, :0]) == pytest.approx(expected, abs=1e-12)


def test_weights_undo_heavy_censoring_in_every_decile_and_the_naive_baselines_do_not(cohort):
    data = cohort(40_000, censoring=0.4)
    assert np.mean((data.y["event"] == 0) & (data.y["time"] < 5)) > 0.6
    target = risks(LogisticRegression(), data, data.uncensored)

    def gaps(weighting):
        found = risks(LogisticRegression(), data, weighting=weighting, random_state=0)
        return by_decile(found - target, data.risk(5))

    assert np.abs(gaps("sample_weight")).max() < 0.015
    assert np.abs(gaps("bootstrap")).max() < 0.015
    assert gaps("drop").min() > 0.03
    assert gaps("ignore").max() < -0.03


def test_cox_weights_undo_censoring_that_depends_on_a_covariate(cohort):
    data = cohort(40_000, censoring=0.12, dependence=0.8)
    target = risks(LogisticRegression(), data, data.uncensored)

    def worst(**options):
        return np.abs(by_decile(risks(LogisticRegression(), data, **options) - target, data.risk(5))).max()

    assert worst(censoring="cox") < 0.015
    assert worst(censoring="cox", censoring_covariates=["x0"]) < 0.015
    assert worst(censoring="km") > 0.04
    assert worst(censoring="cox", censoring_covariates=["x2"]) > 0.04


@pytest.mark.parametrize("times", ["untied", "tied"])
def test_cox_weights_match_r(reference, times):
    X = np.column_stack([reference["x1"], reference["x2"]])
    y = ss.outcome(reference[times]["time"], reference["event"])
    model = ss.IPCW(DummyClassifier(), reference["horizon"], censoring="cox").fit(X, y)
    assert model.weights_ == pytest.approx(reference[times]["cox_weights"], rel=1e-7)


def test_cox_weights_without_censoring_are_one(cohort):
    data = cohort()
    assert np.all(ss.IPCW(DummyClassifier(), 5, censoring="cox").fit(data.X, data.uncensored).weights_ == 1)


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.classes_, self.weights_ = np.array([0, 1]), sample_weight
        return self

    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)


def test_weights_reach_the_classifier_and_the_scorer_of_a_search_without_the_zeros(cohort):
    data, scored = cohort(), []

    def scoring(estimator, X, y, sample_weight=None):
        scored.append(sample_weight.sum())
        return 0.0

    pipeline = make_pipeline(StandardScaler(), make_pipeline(Spy()))
    search = GridSearchCV(pipeline, {"standardscaler__with_std": [True]}, scoring=scoring, cv=3)
    model = ss.IPCW(search, 5).fit(data.X, data.y)
    assert 0 in model.weights_
    assert np.array_equal(
        model.classifiers_[0].best_estimator_[-1][-1].weights_, model.weights_[model.weights_ > 0]
    )
    assert sum(scored) == pytest.approx(len(data.y))
    assert not hasattr(search, "best_estimator_")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "classifier",
    [
        KNeighborsClassifier(),
        BaggingClassifier(LogisticRegression(), 2, bootstrap=False),
        SVC(probability=True),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        GridSearchCV(SVC(probability=True), {"C": [1]}, cv=2),
        GridSearchCV(
            make_pipeline(LogisticRegression()), {"logisticregression": [SVC(probability=True)]}, cv=2
        ),
        VotingClassifier([("a", LogisticRegression()), ("b", SVC(probability=True))], voting="soft"),
    ],
)
def test_a_classifier_that_would_lose_the_weights_points_to_the_bootstrap(cohort, classifier):
    data = cohort(200)
    with pytest.raises(ss.InputError, match='weighting="bootstrap"'):
        risks(classifier, data)
    found = risks(classifier, data, weighting="bootstrap", n_resamples=3, random_state=0)
    assert np.corrcoef(found, data.risk(5))[0, 1] > 0.5


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "voting", "calibrated"])
def test_other_classifiers_use_the_weights(cohort, library):
    classifier = {
        "xgboost": lambda: pytest.importorskip("xgboost").XGBClassifier(
            n_estimators=20, max_depth=1, n_jobs=1
        ),
        "lightgbm": lambda: pytest.importorskip("lightgbm").LGBMClassifier(max_depth=1, n_jobs=1, verbose=-1),
        "voting": lambda: VotingClassifier([("a", make_pipeline(LogisticRegression()))], voting="soft"),
        "calibrated": lambda: CalibratedClassifierCV(RidgeClassifier()),
    }[library]()
    data = cohort(5000, censoring=0.4)
    assert abs(np.mean(risks(classifier, data) - data.risk(5))) < 0.03
    assert np.mean(risks(classifier, data, weighting="drop") - data.risk(5)) > 0.08


@pytest.mark.parametrize("weighting", ["sample_weight", "bootstrap", "drop", "ignore"])
def test_one_class_gives_its_constant(cohort, weighting):
    data = cohort()
    assert np.all(risks(LogisticRegression(), data, cause=3, weighting=weighting) == 0)
    everyone = ss.outcome(np.linspace(1, 2, 300), np.ones(300))
    assert np.all(risks(LogisticRegression(), data, everyone, weighting=weighting) == 1)


def test_tables_reach_a_pipeline_as_they_are_and_others_coded(cohort):
    data = cohort()
    table = pd.DataFrame(
        {"age": data.X[:, 0], "sex": np.where(data.X[:, 1] > 0, "m", "f")}, index=np.arange(300)[::-1]
    )
    coder = make_column_transformer(("passthrough", ["age"]), (OneHotEncoder(drop="first"), ["sex"]))
    piped = ss.IPCW(make_pipeline(coder, LogisticRegression()), 5).fit(table, data.y)
    plain = ss.IPCW(LogisticRegression(), 5).fit(table, data.y)
    assert piped.predict(table[["sex", "age"]]) == pytest.approx(plain.predict(table))
    with pytest.raises(ss.InputError, match="'sex'.*'x'"):
        plain.predict(table.assign(sex="x"))


def test_missing_values_are_for_the_classifier_to_take(cohort):
    data = cohort()
    data.X[::5, 2] = np.nan
    assert np.isfinite(risks(HistGradientBoostingClassifier(max_iter=3), data)).all()
    with pytest.raises(ss.InputError, match="missing.*x2"):
        risks(HistGradientBoostingClassifier(), data, censoring="cox")


def test_tuning_and_cross_validation(cohort):
    data, brier = cohort(), ss.scorer("brier", 5)
    search = GridSearchCV(ss.IPCW(LogisticRegression(), 5), {"classifier__C": [1e-6, 1]}, scoring=brier, cv=3)
    assert search.fit(data.X, data.y).best_params_ == {"classifier__C": 1}
    assert cross_val_score(search.best_estimator_, data.X, data.y, cv=3).mean() > 0.65


def test_mistakes_are_named(cohort):
    data = cohort()
    model = ss.IPCW(LogisticRegression(), 5).fit(data.X, data.y)
    assert model.predict_risk(data.X, [5, 5.0]).shape == (300, 2)
    with pytest.raises(ss.InputError, match="only at its horizon, 5; fit another for time 4.5"):
        model.predict_risk(data.X, [5, 4.5])
    with pytest.raises(ss.InputError, match="Did you mean 'bootstrap'"):
        risks(LogisticRegression(), data, weighting="boostrap")
    with pytest.raises(ss.InputError, match="no predict_proba"):
        risks(RidgeClassifier(), data)
    with pytest.raises(ss.InputError, match="would do nothing"):
        risks(LogisticRegression(), data, weighting="drop", censoring="cox")
    with pytest.raises(ss.NotEstimable, match="from 0 to 3"):
        risks(LogisticRegression(), data, ss.outcome(np.linspace(1, 3, 300), np.arange(300)[::-1] % 2))
