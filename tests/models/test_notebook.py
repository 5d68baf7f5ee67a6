import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import simstudy as ss


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(4)
    table = pd.DataFrame({"age": rng.uniform(1, 3, 300), "<b>": rng.choice(["f", "m"], 300), "other": "text"})
    return table.assign(time=rng.exponential(1 / table.age), event=rng.integers(0, 3, 300))


@pytest.fixture(scope="module")
def y(table):
    return ss.outcome(table.time, table.event)


@pytest.mark.parametrize(
    "model",
    [
        ss.Cox(),
        ss.FineGray(),
        ss.CauseSpecificCox(),
        ss.Forest(random_state=1),
        ss.Boosting(random_state=1),
        ss.IPCW(LogisticRegression(), horizon=0.5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_formula_equals_its_columns(model, table, y):
    columns = np.column_stack([np.log(table.age), table["<b>"] == "m"])
    expected = clone(model).fit(columns, y).predict_risk(columns[:5], 0.5)
    fitted = clone(model).set_params(formula="log(age) + `<b>`").fit(table, y)
    np.testing.assert_allclose(fitted.predict_risk(table[:5], 0.5), expected, rtol=1e-8)


def test_a_summary_has_the_counts_and_the_log_likelihood(table, y):
    summary = ss.Cox(formula="age").fit(table, y).summary()
    theirs = CoxPHFitter().fit(table.assign(case=table.event == 1), "time", "case", formula="age")
    expected = {"n": 300, "events": (table.event == 1).sum(), "log_likelihood": theirs.log_likelihood_}
    assert {name: summary.attrs[name] for name in expected} == pytest.approx(expected)
    assert f"{theirs.log_likelihood_:.2f}" in repr(summary) and "300" in summary._repr_html_()


def test_a_column_name_stays_text_in_a_notebook(table, y):
    assert "&lt;b&gt;" in ss.FineGray(formula="`<b>`").fit(table, y).summary()._repr_html_()


def test_cause_specific_cox_tests_the_proportionality_of_each_cause(table, y):
    found = ss.CauseSpecificCox(formula="age").fit(table, y).test_proportionality()
    for cause in (1, 2):
        expected = ss.Cox(cause=cause, formula="age").fit(table, y).test_proportionality()
        np.testing.assert_allclose(found.loc[cause], expected)


def test_a_test_converts_to_a_frame(table, y):
    test = ss.gray_test(y, table["<b>"])
    assert test.to_frame().p_value.item() == test.p_value and "<table" in test._repr_html_()


def test_an_outcome_takes_words(table, y):
    words = table.event.map({0: "alive", 1: "relapse", 2: "death"})
    np.testing.assert_array_equal(ss.outcome(table.time, words, cause="relapse", censored="alive"), y)
    with pytest.raises(ss.InputError, match="relapse") as caught:
        ss.outcome(table.time, words, cause="relaps", censored="alive")
    assert "--" not in str(caught.value)
