"""The classical methods answer a study's questions as the estimators do."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose as close

import simstudy as ss
from simstudy import methods
from simstudy.core.protocols import PosedEstimand
from simstudy.models.regression import Exponential, Weibull
from simstudy.survival import questions as q
from simstudy.survival.sample import Columns, Sample

COLUMNS = Columns(("age", "dsa", "stage"), {"stage": ("I", "II", "III")})
RISK = q.RiskQuestion(1, 3.0, 0.9)
AT = replace(RISK, at=(0.5, 1, 0, 1))
PREDICTION = q.PredictionQuestion(1, 3.0)
DSA = q.CoefficientQuestion(1, "dsa", COLUMNS)
STAGE = q.TestQuestion(1, "stage", COLUMNS, q.ModelTerms(("stage",)), grouped=True)
AGE = q.TestQuestion(1, "age", COLUMNS, q.ModelTerms(("age",)), grouped=False)


@pytest.fixture
def sample(draw):
    X, y = draw(0, n=300)
    X = np.column_stack([X, np.arange(300)[:, None] % 3 == [1, 2]])
    return Sample(ss.Outcome.of(y), X, COLUMNS, horizon=3.0)


def ask(method, sample, question):
    goal = PosedEstimand("goal", question)
    assert method.reports(goal)
    return method.fit(sample, None).answer(goal)


def y_of(sample):
    return ss.outcome(sample.time, sample.event)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (methods.KaplanMeier(), [RISK]),
        (methods.GrayTest(), [STAGE]),
        (methods.CauseSpecificCox(), [AT, PREDICTION]),
        (methods.Weibull(), [AT, PREDICTION, DSA, STAGE, AGE]),
        (methods.Cox(covariates=["stage"]), [AT, PREDICTION, STAGE]),
        (methods.FineGray(formula="I(age ** 2) + C(dsa)"), [AT, PREDICTION, AGE]),
    ],
)
def test_what_is_reported(method, expected):
    questions = [RISK, AT, PREDICTION, DSA, STAGE, AGE, None]
    assert [question for question in questions if method.reports(PosedEstimand("goal", question))] == expected


def test_risks_subgroups_and_time_lost(sample):
    y, young = y_of(sample), sample.X[:, 0] <= 0
    assert ask(methods.KaplanMeier(), sample, RISK) == ss.kaplan_meier(y).at(3, 0.9)
    question = replace(RISK, cause=2, quantity="time_lost", subgroup=(("age", -np.inf, 0),))
    assert ask(methods.AalenJohansen(), sample, question) == ss.aalen_johansen(y[young], 2).time_lost(3, 0.9)
    with pytest.raises(ss.NotEstimable, match="nobody"):
        ask(methods.AalenJohansen(), sample, replace(RISK, subgroup=(("age", 9, 10),)))


def test_contrasts_of_two_binomials():
    # 4 of 10 against 2 of 10, with no censoring.
    event = np.array([1] * 4 + [2] * 6 + [1] * 2 + [2] * 8)
    sample = Sample(
        ss.Outcome(np.ones(20), event), np.repeat([[1.0], [0.0]], 10, axis=0), Columns(("arm",)), 3.0
    )
    difference, ratio, log_ratio = (
        ask(methods.AalenJohansen(), sample, replace(RISK, arm="arm", comparison=contrast))
        for contrast in ("difference", "ratio", "log_ratio")
    )
    katz = np.sqrt(1 / 4 - 1 / 10 + 1 / 2 - 1 / 10)
    close([difference.value, difference.se, log_ratio.value, log_ratio.se], [0.2, 0.2, np.log(2), katz])
    close([ratio.value, ratio.upper, ratio.p_value], [2, 2 * np.exp(1.6448536 * katz), log_ratio.p_value])
    with pytest.raises(ss.NotEstimable, match="no events"):
        ask(methods.AalenJohansen(), sample, replace(RISK, cause=3, arm="arm", comparison="ratio"))


def test_group_tests_use_every_level(sample):
    stage = np.arange(300) % 3
    close(ask(methods.GrayTest(), sample, STAGE).p_value, ss.gray_test(y_of(sample), stage).p_value)
    close(ask(methods.Logrank(), sample, STAGE).p_value, ss.logrank_test(y_of(sample), stage).p_value)


@pytest.mark.parametrize("kind", [ss.Cox, ss.FineGray, Exponential, Weibull])
def test_regression_answers(sample, kind):
    method, y = getattr(methods, kind.__name__)(), y_of(sample)
    model, alone = kind().fit(sample.X, y), kind().fit(sample.X[:, 2:], y)
    estimate = ask(method, sample, DSA)
    close([estimate.value, estimate.se], [model.coef_[1], model.se_[1]])
    close(
        ask(method, sample, q.CoefficientQuestion(1, "stage[III]", COLUMNS, q.ModelTerms(("stage",)))).value,
        alone.coef_[1],
    )
    wald = alone.coef_ @ np.linalg.solve(alone.covariance_, alone.coef_)
    close(ask(method, sample, STAGE).p_value, np.exp(-wald / 2))
    predictor = ask(method, sample, PREDICTION)
    close(predictor.model.predict_risk(predictor.inputs(sample), 3), model.predict_risk(sample.X, 3))
    risk = ask(method, sample, AT)
    close(risk.value, model.predict_risk([AT.at], 3))
    assert 0 < risk.lower < risk.value < risk.upper < 1


def test_own_covariates_and_formulas_take_precedence(sample):
    model = ss.Cox().fit(sample.X[:, [1, 2, 3]], y_of(sample))
    for method in (methods.Cox(covariates=["stage", "dsa"]), methods.Cox(formula="stage + dsa")):
        close(ask(method, sample, replace(DSA, terms=q.ModelTerms(("dsa",)))).value, model.coef_[0])
        close(ask(method, sample, q.CoefficientQuestion(1, "stage[III]", COLUMNS)).value, model.coef_[2])
        close(ask(method, sample, STAGE).p_value, model.fit_.wald_test([1, 2]).p_value)
        close(ask(method, sample, AT).value, model.predict_risk([AT.at[1:]], 3))


def test_a_formula_keeps_the_declared_reference_level(sample):
    without_first = sample.take(sample.X[:, 2:].any(axis=1))
    with pytest.raises(ss.NotEstimable, match="collinear"):
        ask(methods.Cox(formula="stage"), without_first, q.CoefficientQuestion(1, "stage[III]", COLUMNS))


def test_censoring_groups(sample):
    model = ss.FineGray().fit(sample.X, y_of(sample), censoring_groups=np.arange(300) % 3)
    close(ask(methods.FineGray(censoring_groups="stage"), sample, DSA).se, model.se_[1])


def test_views_are_shared(sample):
    whole = replace(sample, outcome=ss.Outcome(sample.time, np.maximum(sample.event, 1)))
    sample.uncensored = lambda: replace(whole)
    options = {"data": "uncensored", "truncate": True}
    assert (
        methods.Cox(**options).view(sample).outcome.sets
        is methods.KaplanMeier(**options).view(sample).outcome.sets
    )
    cut = ss.outcome(np.minimum(whole.time, 3), whole.event * (whole.time <= 3))
    close(ask(methods.Cox(**options), sample, DSA).value, ss.Cox().fit(sample.X, cut).coef_[1])


def test_a_failure_is_kept(sample):
    fit, errors = methods.Cox().fit(sample, None), []
    for question in (replace(DSA, cause=3), replace(PREDICTION, cause=3)):
        with pytest.raises(ss.NotEstimable) as caught:
            fit.answer(PosedEstimand("goal", question))
        errors.append(caught.value)
    assert errors[0] is errors[1]


def test_missing_values(sample):
    X = sample.X.copy()
    X[:40, 1] = np.nan
    holed, rest = replace(sample, X=X, complete_X=sample.X), sample.take(np.arange(40, 300))
    arms = replace(RISK, arm="dsa")
    for kind, question in ((methods.Cox, DSA), (methods.AalenJohansen, arms)):
        assert ask(kind(missing="drop"), holed, question) == ask(kind(), rest, question)
        with pytest.raises(ss.InputError, match="values of dsa are missing"):
            ask(kind(), holed, question)
    predictor = ask(methods.Cox(missing="drop"), holed, PREDICTION)
    close(predictor.model.predict_risk(predictor.inputs(holed), 3), predictor.model.predict_risk(sample.X, 3))


@pytest.mark.parametrize(
    ("method", "source", "message"),
    [
        (methods.Cox(), {"has_missing": True}, 'missing = "drop"'),
        (methods.Cox(covariates=["agee"]), {}, "Did you mean 'age'"),
        (methods.Cox(formula="log(agee)"), {}, "Did you mean 'age'"),
        (methods.Cox(formula="ns(lg(age), 3)"), {}, "Did you mean 'log'"),
        (methods.Cox(formula="lg(center(age))"), {}, "Did you mean 'log'"),
        (methods.Cox(formula="scale(stage)"), {}, "categorical"),
        (methods.FineGray(censoring_groups="stag"), {}, "Did you mean 'stage'"),
        (methods.KaplanMeier(data="uncensored"), {}, "simulated data"),
    ],
)
def test_refused_before_running(method, source, message):
    class Stated(ss.SurvivalSource):
        columns = property(lambda self: COLUMNS)
        has_missing = property(lambda self: source.get("has_missing", False))

    with pytest.raises(ss.InputError, match=message):
        method.check(Stated(horizon=3))


def test_covariates_and_formula_exclude_each_other():
    with pytest.raises(ss.InputError, match="not both"):
        methods.Cox(covariates=["age"], formula="age")


def test_descriptions_state_the_options():
    text = methods.Cox(ties="breslow", covariates=["age"], truncate=True).describe()
    assert all(part in text for part in ("Breslow", "age", "cut at the horizon"))


def test_heavy_libraries_stay_out_of_workers():
    program = """
import sys
from simstudy import methods as m
made = [m.KaplanMeier(), m.AalenJohansen(), m.Cox(), m.FineGray(), m.GrayTest(), m.Weibull()]
assert "numba" not in sys.modules
[method.load() for method in made]
assert not {"pandas", "sklearn", "scipy.stats", "scipy.special", "formulaic"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("comparison", ["ratio", "log_ratio"])
@pytest.mark.parametrize("empty", [0, 1])
def test_an_arm_without_events_has_no_ratio_on_either_scale(sample, comparison, empty):
    emptied = replace(
        sample, outcome=ss.Outcome(sample.time, np.where(sample.X[:, 1] == empty, 0, sample.event))
    )
    with pytest.raises(ss.NotEstimable, match="an arm has no events"):
        ask(methods.AalenJohansen(), emptied, replace(RISK, arm="dsa", comparison=comparison))
