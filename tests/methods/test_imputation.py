"""Imputation around the methods of a study."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import t

import simstudy as ss
from simstudy.core.protocols import Replicate
from simstudy.core.seeds import Streams
from simstudy.survival.imputation import imputing
from tests.mechanisms.build import NORMAL, binary, goal, mechanism
from tests.project import needs_r

R = json.loads((Path(__file__).parents[1] / "reference/imputation.json").read_text("utf-8"))
GAPS = {"missing": {"intercept": -0.5, "effects": {"z": 1}}}
STUDY = """
seed = 3
replicates = 12
[data]
n = 300
horizon = 5
causes = [{ name = "a", risk = 0.4, effects = { x = 0.7 } }, { name = "b", risk = 0.2 }]
covariates.x = { kind = "normal", missing = { share = 0.4, effects = { event = 0.5 } } }
covariates.z = { kind = "bernoulli", p = 0.5, missing = 0.2 }
[estimands]
mean = { kind = "known", value = 0 }
[methods]
"""
MEAN = """
import simstudy as ss

def own(sample, rng):
    x = sample.X[:, 0]
    return {"mean": ss.Estimate(x.mean(), se=x.std(ddof=1) / len(x) ** 0.5)}
"""


def as_in_r(square, n=400):
    first = {"scale": 12, "effects": {"x": 0.7, "z": 0.5} | ({"x^2": square} if square else {})}
    second = {"scale": 15, "effects": {"x": 0.3, "z": 0.5}}
    data = {"n": n, "horizon": 10, "correlation": 0.5, "censoring": {"scale": 20}}
    return mechanism({"x": NORMAL | GAPS, "z": NORMAL}, first, second, **data)


def replicate(population, number=0):
    streams = Streams(1, "")
    return Replicate(number, population.draw(streams.rng("data", number)), population, streams)


def measures(source, method, posed, truth, count):
    """The bias, coverage and mean SE, and their Monte Carlo errors."""
    population = source.population()
    answers = [method.fit_in(replicate(population, k)).answer(posed) for k in range(count)]
    rows = np.array(
        [
            (one.value - truth, abs(one.value - truth) < t.ppf(0.975, one.df) * one.se, one.se)
            for one in answers
        ]
    )
    return rows.mean(axis=0), rows.std(axis=0, ddof=1) / count**0.5


@pytest.mark.slow
@pytest.mark.parametrize("missing", ["chained", "compatible"])
@pytest.mark.parametrize("design", ["linear", "quadratic"])
def test_bias_and_coverage_are_those_of_r(design, missing):
    source, term, truth = (as_in_r(0), "x", 0.7) if design == "linear" else (as_in_r(-0.4), "x^2", -0.4)
    method = ss.methods.Cox(missing=missing, formula="x + z" + " + x^2" * (design == "quadratic"))
    found, mcse = measures(source, method, goal(source, "log_hazard_ratio", covariate=term), truth, 200)
    theirs = R[design][missing]
    assert (np.abs(found - theirs["value"]) < 3 * np.hypot(mcse, theirs["mcse"])).all()


@pytest.mark.slow
def test_a_square_biases_chained_imputation_alone():
    source = as_in_r(-0.4, n=3000)
    posed = goal(source, "log_hazard_ratio", covariate="x^2")
    for missing in ("chained", "compatible"):
        method = ss.methods.Cox(missing=missing, imputations=3, formula="x + x^2 + z")
        (bias, *_), (mcse, *_) = measures(source, method, posed, -0.4, 40)
        assert bias > 0.1 if missing == "chained" else abs(bias) < 3 * mcse < 0.03


@pytest.mark.slow
def test_imputation_that_is_compatible_with_fine_gray_is_unbiased():
    gaps = {"missing": {"share": 0.5, "effects": {"z": 1, "event == 1": -1}}}
    first = {"kind": "fine_gray", "p": 0.5, "risk": 0.35, "effects": {"x": 1, "z": 0.5}}
    source = mechanism({"x": NORMAL | gaps, "z": binary()}, first, n=1000, censoring={"share": 0.25})
    posed = goal(source, "log_subhazard_ratio", covariate="x")
    (bias, coverage, _), (mcse, *_) = measures(
        source, ss.methods.FineGray(missing="compatible"), posed, 1, 150
    )
    assert abs(bias) < 3 * mcse < 0.025 and coverage > 0.9


def test_answers_are_pooled_on_their_scales():
    covariates = {
        "x": NORMAL | {"missing": 0.3},
        "arm": binary(),
        "g": {"kind": "categorical", "levels": [*"abc"]},
    }
    source = mechanism(covariates, {"effects": {"x": 0.5, "arm": -0.5}}, n=500)
    one, method, plain = replicate(source.population()), ss.methods.Cox(missing="chained"), ss.methods.Cox()
    fit = method.fit_in(one)
    samples = [one.sample.with_values(X) for X in fit._fitted(None)[0].matrices]

    def each(method, posed):
        answers = [method.fit(sample, None).answer(posed) for sample in samples]
        return np.array([[answer.value, answer.se] for answer in answers]).T

    posed = goal(source, "log_hazard_ratio", covariate="x")
    expected, found = ss.pool(*each(plain, posed), (one.sample.event == 1).sum() - 4), fit.answer(posed)
    assert (found.value, found.se, found.df) == pytest.approx((expected.value, expected.se, expected.df))
    test = goal(source, "test", of="hazard", covariate="x", adjust=["arm", "g"])
    assert fit.answer(test).p_value == pytest.approx(expected.p_value)

    posed = goal(source, "cumulative_incidence", subgroup={"x": {"min": 0}})
    risks, ses = each(ss.methods.AalenJohansen(), posed)
    expected = ss.pool(np.log(-np.log(1 - risks)), -ses / ((1 - risks) * np.log(1 - risks)))
    found = ss.methods.AalenJohansen(missing="chained").fit_in(one).answer(posed)
    np.testing.assert_allclose(
        np.log(-np.log(1 - np.array([found.value, found.upper]))), [expected.value, expected.upper]
    )

    posed, new = goal(source, "prediction"), replicate(source.population(), 1).sample
    predictor = fit.answer(posed)
    risks = [
        plain.fit(sample, None).answer(posed).model.predict_risk(new.complete_X, [7]) for sample in samples
    ]
    np.testing.assert_allclose(
        predictor.model.predict_risk(predictor.inputs(new), [7]), np.mean(risks, axis=0)
    )


def test_methods_with_the_same_settings_share_their_imputations(monkeypatch):
    made, original = [], imputing.Imputations
    monkeypatch.setattr(imputing, "Imputations", lambda *given: made.append(given[1]) or original(*given))
    source = as_in_r(0)
    one, posed = replicate(source.population()), goal(source, "prediction")
    for kind in (ss.methods.Cox, ss.methods.FineGray, ss.methods.CauseSpecificCox):
        for missing in ("chained", "compatible"):
            kind(missing=missing).fit_in(one).answer(posed)
    assert [(plan.method, plan.cause) for plan in made] == [
        ("chained", None),
        ("compatible", None),
        ("compatible", 1),
    ]


def test_with_nothing_missing_imputation_changes_no_estimate():
    source = mechanism({"x": NORMAL}, {"effects": {"x": 0.5}})
    one, posed = replicate(source.population()), goal(source, "log_hazard_ratio", covariate="x")
    plain, imputed = (
        ss.methods.Cox(missing=how).fit_in(one).answer(posed) for how in ("refuse", "compatible")
    )
    assert (imputed.value, imputed.se) == pytest.approx((plain.value, plain.se))


@pytest.mark.slow
def test_a_users_function_is_pooled_and_no_number_depends_on_the_workers(project):
    project.write("study.toml", STUDY)
    project.add_method("own", MEAN, ', vary = { missing = ["chained", "compatible", "drop"] }')
    with project.study.open("a") as file:
        file.write('full = { kind = "python", function = "own.py:own", data = "complete" }\n')
    one, two = (project.run(project.folder / f"out{count}", workers=count).rows(0) for count in (1, 2))
    assert one.equals(two)
    found = one.groupby("method", observed=True).estimate.mean()
    assert (one.status == "ok").all() and found["own[missing=drop]"] < found["full"] - 0.02
    for name in ("chained", "compatible"):
        assert found[f"own[missing={name}]"] == pytest.approx(found["full"], abs=0.04)


@needs_r
@pytest.mark.slow
def test_a_function_in_r_gets_the_same_imputations(project):
    project.write("study.toml", STUDY + 'r = { kind = "r", function = "own.R:own", missing = "chained" }\n')
    project.write(
        "own.R",
        "own <- function(sample) list(mean = list(value = mean(sample$x), se = sd(sample$x) / sqrt(300)))",
    )
    project.add_method("own", MEAN, ', missing = "chained"')
    rows = project.run().rows(0)
    for name in ("estimate", "se"):
        np.testing.assert_allclose(rows[rows.method == "r"][name], rows[rows.method == "own"][name])


@pytest.mark.parametrize(
    ("method", "data", "message"),
    [
        ({"missing": "compatible", "pmm": True}, {}, "pmm needs"),
        ({"missing": "chained", "imputation_formula": "x"}, {}, "need missing"),
        ({"missing": "chained", "data": "complete"}, {}, "nothing to impute"),
        ({"missing": "compatible", "imputation_formula": "w"}, {}, "'w'"),
        ({"missing": "chained"}, {"clusters": {"size": 5}}, "which imputation cannot use"),
        ({}, {}, '"chained" or "compatible" to impute'),
    ],
)
def test_mistakes_are_named(method, data, message):
    study = tomllib.loads(STUDY)
    study["data"] |= data
    study["estimands"] = {"b": {"kind": "log_hazard_ratio", "covariate": "x"}}
    with pytest.raises(ss.InputError, match=message):
        ss.Study.parse(study | {"methods": {"cox": {"kind": "cox"} | method}}).compile()
