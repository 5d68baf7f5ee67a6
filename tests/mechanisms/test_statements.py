"""What mechanisms and estimands accept, how they read it, and what they say of mistakes."""

import numpy as np
import pytest

import simstudy as ss
from simstudy.core.names import Variant
from simstudy.survival.sample import Columns
from simstudy.survival.terms.compiling import parse_term
from tests.mechanisms.build import NORMAL, binary, goal, mechanism, truth

STAGE = {"kind": "categorical", "levels": ["I", "II", "III"]}
COVARIATES = {"x": NORMAL, "g": binary(), "stage": STAGE, "z": {"kind": "noise", "count": 2}}
FINE_GRAY = {"kind": "fine_gray", "p": 0.4}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"failure": {"risk": 0.7}}, "risks sum to 1;"),
        ({"failure": {"observed": 0.6}, "censoring": {"share": 0.4}}, "sum to 1;"),
        ({"failure": {"risk": 15}}, r"causes\[failure\].risk: found 15"),
        ({"failure": {"risk": 0.1, "scale": 2}}, "exactly one of.*found risk, scale"),
        ({"censoring": {}}, "exactly one of share"),
        ({"failure": {"risk": 0}, "death": {"multiplier": 0}}, "every cause is switched off"),
        ({"failure": {"shap": 2}}, "Did you mean 'shape'"),
        ({"death": {"name": "failure"}}, "used twice"),
        ({"covariates": {"time": NORMAL}}, "'time' names a column of the outcome"),
        ({"covariates": COVARIATES | {"z1": NORMAL}}, "'z1' is used twice"),
        ({"covariates": {"s": STAGE | {"p": [0.5, 0.3, 0.3]}}}, "sum to 1"),
        ({"covariates": {"s": {"kind": "ordinal", "p": [0.5, 0.5], "values": [2, 1]}}}, "increase"),
        ({"correlation": -0.6}, "positive definite"),
        ({"correlation": [[1, 0], [0, 1]]}, "3 rows and columns, for x, g, stage"),
        ({"correlation": [[1, 0.2, 0], [0, 1, 0], [0, 0, 1]]}, "symmetric"),
        ({"follow_up": 5}, "follow_up: found 5"),
        ({"failure": {"effects": {"xx": 1}}}, r"causes\[failure\].effects: unknown column 'xx'"),
        ({"failure": {"effects": {"stage": 1}}}, r"stage\[II\]"),
        ({"failure": {"effects": {"stage[IV]": 1}}}, "unknown level of stage"),
        ({"failure": {"effects": {"x:z1": 1}}}, "z1 is noise"),
        ({"failure": {"effects": {"print(x)": 1}}}, "unknown function 'print'"),
        ({"failure": {"effects": {"x.real": 1}}}, "unknown column"),
        ({"failure": {"effects": {"x +": 1}}}, "ends too soon"),
        ({"failure": {"effects": {"2": 1}}}, "holds no covariate"),
        ({"failure": {"later": [{"after": 2, "effects": {"y": 1}}]}}, "unknown column 'y'"),
        ({"failure": {"kind": "piecewise", "breaks": [1], "hazards": [1]}}, "2 values"),
        ({"failure": {"kind": "gompertz", "growth": 50}}, "growth"),
        ({"failure": FINE_GRAY, "frailty": 1}, "frailty"),
        ({"failure": FINE_GRAY, "death": {"net_risk": 0.2}}, "net_risk is not defined"),
        ({"failure": FINE_GRAY | {"later": [{"after": 2, "effects": {}}]}}, "later"),
        ({"censoring": {"kind": "uniform", "share": 0.2, "effects": {"x": 1}}}, "no effects"),
        ({"censoring": {"kind": "uniform", "share": 0.2, "minimum": 7}}, "nobody can be lost"),
        ({"censoring": {"share": 0.2}, "reporting": {"every": 7}}, "nobody can be lost"),
        ({"reporting": {"every": 2}, "follow_up": 8}, "time of a visit"),
    ],
)
def test_mistakes_in_a_mechanism(keys, message):
    with pytest.raises(ss.InputError, match=message):
        mechanism(**{"covariates": COVARIATES} | keys)


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("cumulative_incidence", {"time": 8}, "end of follow-up, 7"),
        ("cumulative_incidence", {"time": [1, 1]}, "times that differ"),
        ("cumulative_incidence", {"cause": "failur"}, "Did you mean 'failure'"),
        ("cumulative_incidence", {"subgroup": {"x": 1}}, "needs a range"),
        ("cumulative_incidence", {"subgroup": {"g": 2}}, "nobody has g = 2"),
        ("cumulative_incidence", {"subgroup": {"x": {"min": 9}}}, "subgroup is empty"),
        ("cumulative_incidence", {"subgroup": {"x": {"min": 2, "max": 1}}}, "in order"),
        ("cumulative_incidence", {"subgroup": {"stage": "IV"}}, "unknown level of stage"),
        ("cumulative_incidence", {"at": {"x": 1}}, "none for g, stage"),
        ("cumulative_incidence", {"at": {"x": 1}, "subgroup": {"g": 1}}, "found both"),
        ("risk_difference", {"arm": "x"}, "values 0 and 1"),
        ("risk_difference", {"arm": "stage"}, "values 0 and 1"),
        ("risk_difference", {"arm": "g", "subgroup": {"g": 1}}, "cannot also"),
        ("log_hazard_ratio", {"covariate": "stage"}, r"name one of stage\[II\]"),
        ("log_hazard_ratio", {"covariate": "x", "adjust": ["gg"]}, "adjust: unknown covariate"),
        ("test", {"of": "hazard", "covariate": "stage[II]"}, "whole covariate"),
    ],
)
def test_mistakes_in_an_estimand(kind, keys, message):
    with pytest.raises(ss.InputError, match=message):
        truth(mechanism(COVARIATES, death={"risk": 0}), kind, **keys)


def test_a_sweep_may_switch_off_the_cause_of_an_estimand():
    source = mechanism(COVARIATES, death={"risk": 0, "effects": {"g": 1}})
    for kind, keys in (("risk_ratio", {"arm": "g"}), ("log_hazard_ratio", {"covariate": "g"})):
        found = truth(source, kind, cause="death", **keys)
        assert np.isnan(found.value) and found.note.startswith("undefined")
    assert truth(source, "test", of="incidence", covariate="g", cause="death").note == "size"


def test_net_risk_is_refused_under_fine_and_grays_mechanism():
    with pytest.raises(ss.InputError, match="fine_gray"):
        goal(mechanism({}, FINE_GRAY), "net_risk")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age:stage[T:2]", 3),
        ("I(age**2) - age^2 + age2", 5),
        ("np.log(`body mass`) / log(body mass)", 1),
        ("-age^2", -9),
        ("(age > 2) + (age2 >= 5)", 2),
        ("age > 2:age2", 5),
        ("max(age - 1, 0)^3 * 1e-1", 0.8),
    ],
)
def test_terms(text, expected):
    term = parse_term(text, Columns(("age", "age2", "stage", "body mass"), {"stage": ("T:1", "T:2")}))
    assert term.evaluate(np.array([[3.0, 5, 1, 20]])) == pytest.approx([expected])


def test_several_times_expand():
    expanded = ss.estimands.NetRisk(time=[0.5, 7]).expand(Variant("net"))
    assert {str(name): each.stated() for name, each in expanded.items()} == {
        "net[time=0.5]": ss.estimands.NetRisk(time=0.5).stated(),
        "net[time=7]": ss.estimands.NetRisk(time=7).stated(),
    }


def test_risks_of_groups_by_hand():
    effects = {"g": np.log(2), "stage[III]": np.log(3), "x": 0}
    source = mechanism(COVARIATES, {"scale": 20, "effects": effects}, {"risk": 0})

    def risk(rate, time=7):
        return 1 - np.exp(-time * rate / 20)

    at = {"x": 1, "g": 1, "stage": "III"}
    assert goal(source, "cumulative_incidence", at=at).question.at == (1, 1, 0, 1, 0, 0)
    for kind, keys, expected in (
        ("cumulative_incidence", {"at": at}, risk(6)),
        ("net_risk", {"at": at, "time": 30, "extrapolate": True}, risk(6, 30)),
        ("cumulative_incidence", {"subgroup": {"stage": "I", "z1": {"min": 0}}}, (risk(1) + risk(2)) / 2),
        ("risk_difference", {"arm": "g", "subgroup": {"stage": "III"}}, risk(6) - risk(3)),
        ("risk_ratio", {"arm": "g", "subgroup": {"stage": "II"}}, np.log(risk(2) / risk(1))),
        ("risk_ratio", {"arm": "g", "subgroup": {"stage": "II"}, "scale": "ratio"}, risk(2) / risk(1)),
        ("time_lost", {"arm": "g", "subgroup": {"stage": "I"}}, 20 * risk(1) - 10 * risk(2)),
    ):
        assert truth(source, kind, **keys).value == pytest.approx(expected, abs=1e-8), (kind, keys)


def test_when_a_log_hazard_ratio_is_the_mechanisms_own():
    def note(effects, covariate="g", adjust=None, **keys):
        source = mechanism(COVARIATES, {"effects": {"g": 0.7} | effects} | keys.pop("failure", {}), **keys)
        found = truth(source, "log_hazard_ratio", covariate=covariate, adjust=adjust)
        assert (found.value == 0.7) == (not found.note)
        return found.note

    assert not note({"x": 1}) and not note({"x^2": 0.3}) and not note({"x": 1}, adjust=["x"])
    assert not note({"x:g": 1})
    assert not note({}, adjust=[], correlation=0.5)
    for found in (
        note({"x": 1}, adjust=[]),
        note({"x^2": 0.3}, covariate="x"),
        note({}, frailty=1),
        note({}, failure={"later": [{"after": 2, "effects": {"g": 0}}]}),
    ):
        assert found == "least-false value"


def test_the_classes_build_what_a_file_states():
    m = ss.mechanisms
    built = m.Mechanism(
        n=100,
        horizon=7,
        covariates={"x": m.Normal(), "g": m.Bernoulli(p=0.5)},
        causes=[m.Weibull(name="failure", risk=0.2), m.Weibull(name="death", risk=0.3)],
        censoring=m.ExponentialCensoring(share=0.1),
    )
    assert built.stated() == mechanism({"x": NORMAL, "g": binary()}, censoring={"share": 0.1}).stated()
    assert all(getattr(m, name) for name in dir(m))
