"""The scikit-learn interface, DataFrames and formulas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose as close
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import simstudy as ss
from simstudy.models.regression import Weibull
from simstudy.survival.formula import Design

KINDS = [ss.Cox, ss.FineGray, ss.CauseSpecificCox, Weibull]


@pytest.fixture
def cohort(draw):
    X, y = draw(0)
    stage = np.array(["I", "II", "III"])[np.arange(len(y)) % 3]
    return pd.DataFrame(
        {"age": X[:, 0], "stage": stage, "dsa": X[:, 1] > 0}, index=np.arange(len(y))[::-1]
    ), y


@pytest.mark.parametrize("kind", KINDS)
def test_clone_pipeline_and_pickle(draw, kind):
    X, y = draw(0)
    model = kind(cause=2).fit(X, y)
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(X, y)
    close(pipeline.predict(X), model.predict(X), atol=1e-12)
    close(pickle.loads(pickle.dumps(model)).se_, model.se_)
    close(cross_val_score(pipeline, X, y, cv=2)[0], kind(cause=2).fit(X[75:], y[75:]).score(X[:75], y[:75]))
    with pytest.raises(NotFittedError):
        clone(model).predict_risk(X, [1])


def test_grid_search(cohort):
    search = GridSearchCV(ss.Cox(), {"ties": ["efron", "breslow"]}, cv=3, error_score="raise").fit(*cohort)
    close(search.best_estimator_.coef_, ss.Cox().fit(*cohort).coef_)


def test_score_is_harrells_c(draw):
    from lifelines.utils import concordance_index

    X, y = draw(0, causes=1)
    model = ss.Cox().fit(X, y)
    close(model.score(X, y), concordance_index(y["time"], -model.predict(X), y["event"]))


def test_categories_are_coded_as_at_the_fit(cohort):
    table, y = cohort
    model = ss.Cox().fit(table, y)
    assert model.names_ == ("age", "stage[II]", "stage[III]", "dsa")
    assert list(model.feature_names_in_) == ["age", "stage", "dsa"]
    by_hand = np.column_stack([table.age, table.stage == "II", table.stage == "III", table.dsa])
    close(model.coef_, ss.Cox().fit(by_hand, y).coef_)
    late = (table.stage == "III").to_numpy()
    new = table[late].astype({"stage": "category"}).assign(extra="x").iloc[:, ::-1]
    close(model.predict_risk(new, 3), model.predict_risk(table, 3)[late])


def test_a_categorical_keeps_its_order_and_loses_unused_levels(cohort):
    table, y = cohort
    table["stage"] = pd.Categorical(table.stage, ["IV", "III", "II", "I"])
    assert ss.Cox().fit(table, y).names_[1:3] == ("stage[II]", "stage[I]")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(stage="IV"), "column 'stage': unknown level 'IV'"),
        (lambda t: t.drop(columns="age"), "'age'"),
        (lambda t: t.assign(age="old"), "'age' must hold numbers"),
        (lambda t: t.assign(age=t.age.where(t.index != 3)), r"age \(1 of 150 rows"),
        (lambda t: t.assign(stage=t.stage.where(t.index != 3)), "missing .* stage"),
        (lambda t: t.assign(age=pd.Timestamp("2020")), "'age' holds datetime"),
        (lambda t: np.zeros((2, 4)), "must be a DataFrame"),
    ],
)
def test_bad_new_rows(cohort, change, message):
    with pytest.raises(ss.InputError, match=message):
        ss.FineGray().fit(*cohort).predict_risk(change(cohort[0]), 3)


def test_bad_fits(draw):
    X, y = draw(0)
    mixed = pd.DataFrame({"age": ["?", *X[1:, 0]]})
    for bad, message in [
        (X[1:], "149 rows"),
        (X[:, 0], "shape"),
        (X * [1, np.nan], "x1"),
        (mixed, "mixes numbers with text"),
        (pd.DataFrame(X, columns=["a", "a"]), "named 'a'"),
    ]:
        with pytest.raises(ss.InputError, match=message):
            ss.Cox().fit(bad, y)
    with pytest.raises(ss.InputError, match="Did you mean 'efron'"):
        ss.Cox(ties="Efron").fit(X, y)


def test_a_failed_refit_leaves_no_stale_model(draw):
    X, y = draw(0)
    model = ss.Cox().fit(X, y)
    with pytest.raises(ss.NotEstimable):
        model.fit(X * 0, y)
    with pytest.raises(NotFittedError):
        model.predict_risk(X, 1)


def test_formula_columns(cohort):
    table, _ = cohort
    design = Design("age * stage + I(age ** 2)", table)
    assert design.variables == ("age", "stage")
    assert design.names == (
        "age",
        "stage[II]",
        "stage[III]",
        "I(age ** 2)",
        "age:stage[II]",
        "age:stage[III]",
    )
    assert (design.terms["age:stage"], design.reads["I(age ** 2)"]) == ([4, 5], ("age",))
    close(design.matrix[:, 5], table.age * (table.stage == "III"))


def test_formula_remembers_its_encoding(cohort):
    table = cohort[0].rename(columns={"dsa": "has dsa"})
    design = Design("bs(age, df=4) + center(age):`has dsa` + stage", table)
    close(design(table[2::3]), design.matrix[2::3])
    assert np.isfinite(design(table.assign(age=table.age.max() + 0.1))).all()


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("agee", {}, "Did you mean 'age'"),
        ("bs(agee, df=4)", {}, "Did you mean 'age'"),
        ("dsa ~ age", {}, "right-hand side"),
        ("stage - 1", {}, "right-hand side"),
        ("age +", {}, "formula 'age \\+'"),
        ("log(age)", {}, r"log\(age\)"),
        ("stage", {"stage": "IV"}, "column 'stage': unknown level 'IV'"),
        ("stage", {"stage": None}, "column 'stage' is missing"),
        ("C(dsa)", {"dsa": 2}, "column 'dsa': unknown level 2"),
        ("C(dsa + 1)", {"dsa": 2}, r"C\(dsa \+ 1\)"),
        ("I(age > 0)", {"age": np.nan}, "column 'age' is missing"),
    ],
)
def test_formula_mistakes(cohort, formula, change, message):
    with pytest.raises(ss.InputError, match=message):
        Design(formula, cohort[0])(cohort[0].assign(**change))
