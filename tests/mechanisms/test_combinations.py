"""Options that are each simple, and easy to get wrong together."""

import math

import numpy as np
import pytest

from simstudy.core.errors import InputError
from simstudy.mechanisms import sobol, truths
from simstudy.mechanisms.gaussian import normal_cdf
from simstudy.mechanisms.space import Shaped, Space
from simstudy.mechanisms.truths import Integrals
from tests.mechanisms.build import AGE, NORMAL, binary, mechanism, truth

PAIR = {"x": NORMAL, "g": binary()}
SIZE = {"kind": "lognormal", "sdlog": 0.5}


@pytest.mark.parametrize("term", ["(age - 50) / 10", "0.1 * age - 5", "-(50 - age) / sqrt(100)"])
def test_a_rescaled_covariate_is_linear_beside_a_transformed_one(term):
    covariates, curve = {"age": AGE, "size": SIZE}, {"log(size)^2": 1}
    source = mechanism(covariates, {"effects": {term: 0.3} | curve}, correlation=0.5)
    found = truth(source, "log_hazard_ratio", covariate="age")
    assert (found.value, found.note) == (pytest.approx(0.03, rel=1e-12), "")
    # The shift stays in the hazard: at age 50 and size 1 it is the baseline's.
    source = mechanism(covariates, {"effects": {term: 0.3} | curve, "scale": 10})
    assert truth(source, "net_risk", at={"age": 50, "size": 1}).value == pytest.approx(1 - math.exp(-0.7))


@pytest.mark.parametrize("first, second", [("x:g", "g * x"), ("x^2", "I(x ** 2)"), ("x:g:x", "g:x:x")])
def test_a_later_effect_under_another_spelling_is_refused(first, second):
    with pytest.raises(InputError, match="are one term"):
        mechanism(PAIR, {"effects": {first: 1}, "later": [{"after": 1, "effects": {second: 0}}]})


def test_a_new_minimum_does_not_move_the_longest_censoring_time():
    population = mechanism(censoring={"kind": "uniform", "minimum": 2, "scale": 10}).population()
    with pytest.raises(InputError, match="new minimum needs a rate"):
        population.changed({"censoring": {"minimum": 4}})
    facts = population.changed({"censoring": {"minimum": 4, "scale": 10}}).facts()
    assert facts["censoring_by_horizon"] == pytest.approx(0.5)


def test_resampled_rows_keep_their_shares_and_their_file(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("x\n1\n5\n2\n2\n")
    source = mechanism({"rows": {"kind": "resampled", "file": file, "columns": ["x"]}})
    z = np.array([-40, -0.68, -0.67, 0.67, 0.68, 40])  # the quartiles are at 0.674
    assert source.covariates["rows"].draw(z)[:, 0].tolist() == [1, 1, 2, 2, 5, 5]
    source.check_changes({"covariates": {"rows": {"missing": 0.1}}})
    with pytest.raises(InputError, match="only `missing`"):
        source.check_changes({"covariates": {"rows": {"file": str(file)}}})


def test_least_false_values_under_many_visits(monkeypatch):
    def limit(**censoring):
        keys = {"reporting": {"every": 0.25}, "censoring": {"scale": 4} | censoring}
        source = mechanism(PAIR, {"effects": {"x": 0.5}}, {"effects": {"x": 1, "g": 1}}, **keys)
        return truth(source, "log_subhazard_ratio", covariate="g").value

    # A negligible effect on censoring gives each visit its own panel.
    assert limit() == pytest.approx(limit(effects={"g": 1e-10}), abs=1e-7)
    monkeypatch.setattr(truths, "_MOST_CELLS", 1000)
    with pytest.raises(InputError, match="28 visits are too many"):
        limit(effects={"g": 1})


def test_the_normal_distribution_function():
    z = np.append(np.random.default_rng(1).uniform(-9, 9, 40_000), [-np.inf, np.inf])
    exact = np.array([math.erfc(-x / math.sqrt(2)) / 2 for x in z])
    assert np.abs(normal_cdf(z.reshape(2, -1)).ravel() - exact).max() < 1e-15
    assert np.abs(normal_cdf(z[:-2]) / exact[:-2] - 1).max() < 1e-10


def test_the_controls_of_sobol_points_have_mean_zero():
    covariates = {"u": {"kind": "uniform", "low": 1, "high": 4}, "size": SIZE, "g": binary(0.3)}
    effects = {"effects": {"u": 0.4, "size": -0.5, "g": 1}}
    integrals = Integrals(mechanism(covariates, effects, {"effects": {"u": 1}}, correlation=0.6))
    nodes, space = integrals.nodes(), Space(integrals.joint, integrals.effects, set(), (), Shaped(), True)
    means = nodes.weights @ sobol.controls(space, nodes.X)
    assert means == pytest.approx(np.zeros(6), abs=1e-6)


def test_a_fair_coin_beside_sobol_points():
    covariates = PAIR | {"y": NORMAL}
    source = mechanism(covariates, {"effects": {"g": 1, "x > y": 1}, "scale": 20}, {"risk": 0})
    expected = 1 - np.exp(-0.35 * np.exp([0, 1, 1, 2])).mean()
    assert truth(source, "cumulative_incidence").value == pytest.approx(expected, abs=1e-4)


def test_a_later_period_with_a_far_larger_hazard():
    marker = {"kind": "ordinal", "p": [0.5, 0.5], "values": [20, 5000]}
    failure = {"effects": {"x": -0.2}, "later": [{"after": 1, "effects": {"x": 0}}]}
    sample = mechanism({"x": marker}, failure).population().draw(np.random.default_rng(1), 40_000)
    assert np.isfinite(sample.time).all()
    assert np.mean(sample.event == 1) == pytest.approx(0.2, abs=4 * 0.002)


def test_hazards_too_large_to_compute_with_are_refused():
    marker = {"kind": "ordinal", "p": [0.99, 0.01], "values": [0, 200]}
    with pytest.raises(InputError, match="1% of these subjects have a hazard too large"):
        mechanism({"x": marker}, {"effects": {"x": 2}}, {"effects": {"x": 2.1}}).prepare()
    with pytest.raises(InputError, match="hazard too large"):
        truth(mechanism(PAIR, {"effects": {"x": 1}}), "cumulative_incidence", at={"x": 1000, "g": 0})


def test_a_gompertz_hazard_far_past_follow_up():
    source = mechanism(failure={"kind": "gompertz", "growth": 1}, death={"risk": 0})
    assert truth(source, "cumulative_incidence", time=1000, extrapolate=True).value == pytest.approx(1)


def test_gaps_that_are_zero_by_structure_hold_no_rounding_error():
    def facts(**censoring):
        keys = {"frailty": 1, "censoring": {"share": 0.3} | censoring}
        return mechanism(PAIR, {"effects": {"x": 1}}, {"risk": 0}, **keys).population().facts()

    assert facts()["km_gap[failure]"] == facts()["log_ratio_gap[x]"] == 0
    assert facts(effects={"x": 1})["km_gap[failure]"] < -0.01  # those at high risk are lost first
