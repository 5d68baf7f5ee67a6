"""Arithmetic, rates, blocks, any cause, endless follow-up and censoring-complete data."""

import numpy as np
import pytest

import simstudy as ss
from simstudy.core.arithmetic import calculated
from tests.mechanisms.build import binary, mechanism, truth

EXPONENTIAL = {"failure": {"shape": 1, "rate": 0.1}, "death": {"shape": 1, "rate": 0.3}}


def stated(covariates=None, failure=None, death=None, **data):
    causes = [
        {"name": "failure", **(failure or {"risk": 0.2})},
        {"name": "death", **(death or {"risk": 0.3})},
    ]
    return {"n": 100, "horizon": 7, "covariates": covariates or {}, "causes": causes} | data


def drawn(source, n):
    return source.population().draw(np.random.default_rng(1), n)


def study(data, estimands=None, methods=None, **keys):
    estimands = estimands or {"risk": {"kind": "cumulative_incidence"}}
    methods = methods or {"aj": {"kind": "aalen_johansen"}}
    return ss.Study(**{"seed": 1, "replicates": 20} | keys, data=data, estimands=estimands, methods=methods)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("log(2)", np.log(2)),
        ("-2^2", -4),
        ("1/3", 1 / 3),
        ("logit(0.75)", np.log(3)),
        ("2 * (1 + 1e-1)", 2.2),
    ],
)
def test_arithmetic(text, value):
    assert calculated(text) == pytest.approx(value)


@pytest.mark.parametrize("text", ["age + sex", "log(age)", "().__class__", "'a' * 3", "first cause"])
def test_other_text_stays(text):
    assert calculated(text) == text


@pytest.mark.parametrize(
    ("text", "message"), [("1/0", "has no value"), ("9^9^9", "has no value"), ("lg(2)", "function 'lg'")]
)
def test_bad_arithmetic_is_named(text, message):
    with pytest.raises(ss.InputError, match=message):
        study(stated(failure={"rate": text})).compile()


def test_arithmetic_on_factors_and_text_that_only_looks_like_it(tmp_path):
    data = stated(
        failure={"shape": 1, "rate": "log(2) / $median", "name": "1/2"}, death={"rate": 0}, n="50 * 2"
    )
    design = study(data, factors={"median": [7, "7/2"]})
    assert list(ss.run(design, tmp_path, workers=1, report=False).table().truth.unique()) == pytest.approx(
        [0.5, 0.75]
    )


def test_rate_is_the_factor_on_the_baseline():
    source = mechanism(causes=[{"name": "failure", "shape": 2, "rate": 0.01}])
    assert truth(source, "cumulative_incidence").value == pytest.approx(1 - np.exp(-0.01 * 49))


def test_any_cause():
    source = mechanism(**stated(**EXPONENTIAL))
    assert truth(source, "cumulative_incidence", cause="any").value == pytest.approx(1 - np.exp(-2.8))
    alike = {name: keys | {"effects": {"x": 0.4}} for name, keys in EXPONENTIAL.items()}
    source = mechanism(**stated({"x": binary()}, **alike))
    assert truth(source, "log_hazard_ratio", covariate="x", cause="any").value == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("correlation", "far"), [({"ar1": 0.6}, 0.36), ({"exchangeable": 0.6}, 0.6), (0.6, 0.6)], ids=str
)
def test_blocks(correlation, far):
    block = {"kind": "normal", "count": 3, "correlation": correlation}
    sample = drawn(mechanism({"z": block, "other": {"kind": "normal"}}, {"effects": {"z2": 0.5}}), 200_000)
    assert sample.names == ("z1", "z2", "z3", "other")
    np.testing.assert_allclose(np.corrcoef(sample.X.T)[0], [1, 0.6, far, 0], atol=0.01)
    assert np.mean(sample.event == 1) == pytest.approx(0.2, abs=0.004)


def test_endless_follow_up():
    sample = drawn(mechanism(**stated(**EXPONENTIAL, follow_up=np.inf)), 100_000)
    assert sample.event.all()
    assert (sample.time.mean(), np.mean(sample.event == 1)) == pytest.approx((2.5, 0.25), rel=0.02)
    with pytest.raises(ss.InputError, match="never have an event"):
        causes = [{"name": "failure", "kind": "gompertz", "growth": -1, "risk": 0.2}]
        study(stated(causes=causes, follow_up=np.inf)).compile()


@pytest.mark.slow
def test_they_all_run_without_bias(tmp_path):
    data = stated(
        {"z": {"kind": "normal", "count": 2, "correlation": {"ar1": 0.5}}},
        {"kind": "fine_gray", "p": 0.4, "shape": 1, "rate": 0.2, "effects": {"z1": 0.5, "z2": "-1/4"}},
        {"shape": 1, "rate": 0.2},
        n=600,
        horizon=3,
        follow_up=np.inf,
        censoring={"kind": "exponential", "rate": 0.1},
    )
    estimands = {
        "shr": {"kind": "log_subhazard_ratio", "covariate": "all"},
        "hr": {"kind": "log_hazard_ratio", "covariate": "all", "cause": "any"},
        "either": {"kind": "cumulative_incidence", "cause": "any"},
    }
    methods = {
        "complete": {"kind": "cox", "data": "censoring_complete", "estimands": ["shr"]},
        "weighted": {"kind": "fine_gray", "censoring": "cox", "estimands": ["shr"]},
        "cox": {"kind": "cox", "estimands": ["hr"]},
        "km": {"kind": "kaplan_meier"},
        "share": {"kind": "incidence_proportion", "data": "uncensored"},
    }
    results = ss.run(study(data, estimands, methods, replicates=150), tmp_path, workers=1, report=False)
    bias = results.table().query("measure == 'bias'")
    assert len(bias) == 8
    assert (bias.value.abs() < 3.5 * bias.mcse).all()
    assert list(bias.query("method == 'complete'").truth) == pytest.approx([0.5, -0.25])
