"""A term means one thing, in `effects` and in every formula."""

import json
from pathlib import Path

import lifelines
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose as close

import simstudy as ss
from simstudy.survival.categories import indicators
from simstudy.survival.formula import Design
from simstudy.survival.sample import Columns
from simstudy.survival.terms.compiling import parse_term

R = json.loads((Path(__file__).parents[1] / "reference" / "terms.json").read_text("utf-8"))
ROWS, NEW = pd.DataFrame(R["rows"]), pd.DataFrame(R["new"])
LEVELS = {"stage": ("I", "II", "III"), "sex": ("F", "M")}
AGE, DOSE, MALE = ROWS.age.to_numpy(), ROWS.dose.to_numpy(), (ROWS.sex == "M").to_numpy()


@pytest.mark.parametrize("formula", R["formulas"])
def test_matrices_are_those_of_r(formula):
    design = Design(formula, ROWS)
    close(design.matrix, R["formulas"][formula]["fitted"], rtol=1e-9, atol=1e-10)
    close(design(NEW), R["formulas"][formula]["new"], rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(
            (square, AGE**2)
            for square in ("age^2", "age**2", "I(age^2)", "I(age ** 2)", "{age**2}", "age:age")
        ),
        ("(age - 50)^2", (AGE - 50) ** 2),
        ("(age - 50) / 10", (AGE - 50) / 10),
        ("age / 10:dose", AGE / 10 * DOSE),
        ("(age - dose)", AGE - DOSE),
        ("(age / dose)", AGE / DOSE),
        ("1 / dose", 1 / DOSE),
        ("dose^-0.5", DOSE**-0.5),
        ("age > 60", AGE > 60),
        ("max(age - 60, 0)^3", np.maximum(AGE - 60, 0) ** 3),
        ("np.log(dose)", np.log(DOSE)),
        ("np.floor(dose)", np.floor(DOSE)),
        ("np.clip(age, 50, 60)", AGE.clip(50, 60)),
        ("sqrt(dose):sex[M]", np.sqrt(DOSE) * MALE),
        ("I(sex == 'M')", MALE),
        ("I(!(sex != 'M') | age > 60)", MALE | (AGE > 60)),
        ("Q('age')", AGE),
        ("ns(age, knots = c(50, 60), Boundary.knots = c(45, 65))[2]", None),
    ],
)
def test_a_term_is_the_same_in_effects_and_in_a_formula(text, expected):
    if expected is None:
        expected = np.array(R["formulas"][text.removesuffix("[2]")]["fitted"])[:, 1]
    X = indicators(ROWS, {name: list(levels) for name, levels in LEVELS.items()})
    close(parse_term(text, Columns(tuple(ROWS), LEVELS)).evaluate(X), expected, atol=1e-10)
    close(Design(text, ROWS).matrix, np.c_[expected], atol=1e-10)


def test_nothing_that_was_written_vanishes():
    close(Design("age + age^2 + age^3", ROWS).matrix, AGE[:, None] ** [1, 2, 3])
    close(Design("age * age", ROWS).matrix, AGE[:, None] ** [1, 2])
    close(Design("dose * age / 10", ROWS).matrix, np.c_[DOSE, AGE / 10, DOSE * AGE / 10])
    assert Design("age^2 + I(age**2) + age:age", ROWS).names == ("age^2",)
    with pytest.raises(ss.NotEstimable, match="sex has only the level F"):
        Design("age + sex", ROWS.assign(sex="F"))


@pytest.mark.parametrize("formula", ["stage:sex", "cr(age, df=3)", "cc(age, df=3)", "age:stage:sex + age"])
def test_no_column_repeats_the_constant_or_another(formula):
    matrix = np.c_[np.ones(len(ROWS)), Design(formula, ROWS).matrix]
    assert np.linalg.matrix_rank(matrix) == matrix.shape[1] > 3


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("age - dose", r"I\(a - b\)"),
        ("age - 50", r"\(age - 50\)"),
        ("age / dose", r"I\(age / dose\) for the one, or age \+ age:dose"),
        ("(age + dose + sex)^2", r"age \* dose \+ age \* sex \+ dose \* sex"),
        ("sex + age > 60", "in brackets"),
        ("stage^2", r"categorical; name one level, as in stage\[II\]"),
        ("ns(age, df=3, intercept=TRUE)", "unknown setting 'intercept'"),
        ("ns(age, df=1e9)", "from 1 to 50"),
        ("log(ns(age, 3))", "several columns"),
        (" * ".join(f"log(age + {k})" for k in range(40)), "more than 5,000 terms"),
        ("(" * 500 + "age" + ")" * 500, "nested"),
    ],
)
def test_what_is_ambiguous_or_endless_is_refused(formula, advice):
    with pytest.raises(ss.InputError, match=advice):
        Design(formula, ROWS)


@pytest.mark.parametrize(
    "code",
    [
        "I(age + 0 * open('marker', 'w').write('ran'))",
        "I(age + open('marker', 'w'))",
        "np.save('marker', age)",
        "age.to_csv('marker')",
        "I(__import__('os').mkdir('marker'))",
        "ns(age, df=open('marker', 'w'))",
        "C(stage, open('marker', 'w'))",
        "np.add(age, age, age)",
    ],
)
def test_a_formula_computes_on_columns_and_does_nothing_else(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = ss.outcome(AGE, MALE.astype(int))
    with pytest.raises(ss.InputError):
        Design(f"dose + {code}", ROWS)
    with pytest.raises(ss.InputError):
        ss.adapt(lifelines.CoxPHFitter(), formula=f"dose + {code}").fit(ROWS, y)
    assert not list(tmp_path.iterdir())


def test_a_formula_for_lifelines_is_ours(draw):
    X, y = draw(0, n=300)
    table = pd.DataFrame(X, columns=["age", "has dsa"])
    theirs = ss.adapt(lifelines.CoxPHFitter(), formula="age + age^2 + `has dsa`").fit(table, y)
    matrix = np.c_[X[:, 0], X[:, 0] ** 2, X[:, 1]]
    ours = ss.Cox().fit(matrix, y)
    close(theirs.model_.params_[["age", "age^2", "has dsa"]], ours.coef_, atol=1e-4)
    close(theirs.predict_risk(table[:5], [3]), ours.predict_risk(matrix[:5], [3]), atol=1e-4)
