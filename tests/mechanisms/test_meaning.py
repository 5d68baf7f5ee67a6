"""Which truth an estimand has: the mechanism's own coefficient, a model's limit, or a contrast of arms."""

import numpy as np
import pytest
from scipy import integrate, stats

import simstudy as ss
from simstudy.core.errors import InputError
from simstudy.core.names import Variant
from tests.mechanisms.build import NORMAL, binary, goal, mechanism, truth

PAIR = {"z": NORMAL, "x": binary()}
FINE_GRAY = {"kind": "fine_gray", "p": 0.3, "scale": 1}
GRADE = {"kind": "ordinal", "p": [0.5, 0.3, 0.2], "values": [1, 2, 3]}


@pytest.mark.parametrize(("kind", "cause"), [("log_hazard_ratio", {}), ("log_subhazard_ratio", FINE_GRAY)])
@pytest.mark.parametrize(
    ("effects", "keys", "own"),
    [
        ({"x": 0.7, "z^2": 0.6}, {"covariate": "x"}, 0.7),
        ({"x": 0.7, "z^2": 0.6}, {"covariate": "I(z**2)"}, 0.6),
        ({"x": 0.7, "z^2": 0.6}, {"covariate": "x", "formula": "x + bs(z, df=4)"}, 0.7),
        ({"x": 0.7, "z": 0.6}, {"covariate": "x", "formula": "x + ns(z, df=3)"}, 0.7),
        ({"x": 0.7, "z": 0.3, "x:z": 0.5}, {"covariate": "x"}, 0.7),
        ({"x": 0.7, "z": 0.3, "x:z": 0.5}, {"covariate": "z:x"}, 0.5),
        ({"x": 0.7, "z": 0.3, "x * z": 0.5}, {"covariate": "x:z", "formula": "z * x"}, 0.5),
        ({"x": 0.7, "z": 0.3}, {"covariate": "x:z"}, 0),
        ({"z": 0.3, "x:z": 0.5}, {"covariate": "x"}, 0),
        ({"x": 0.7, "x:(z - 1)": 0.5}, {"covariate": "x", "formula": "x * z"}, 0.2),
        ({"z": 0.3, "(z - 1)^2": 0.1}, {"covariate": "z", "formula": "z + z^2"}, 0.1),
        ({"z": 0.3}, {"covariate": "z / 10"}, 3),
        ({"grade": 0.4}, {"covariate": "C(grade)[3]", "formula": "factor(grade)"}, 0.8),
    ],
)
def test_the_mechanisms_own_coefficient(kind, cause, effects, keys, own):
    found = truth(
        mechanism(PAIR | {"grade": GRADE}, cause | {"effects": effects}, {"scale": 1}), kind, **keys
    )
    assert (found.value, found.note, found.scale) == (own, "", "log")


@pytest.mark.parametrize(
    ("formula", "term"),
    [("x + z", "x"), ("x * z", "x:z"), ("x + ns(z, df=3)", "x"), ("x + max(z, 0) + w + noise1", "max(z, 0)")],
)
@pytest.mark.parametrize(
    ("kind", "method"), [("log_hazard_ratio", "Cox"), ("log_subhazard_ratio", "FineGray")]
)
def test_a_stated_formula_has_the_limit_of_a_large_sample(formula, term, kind, method):
    covariates = PAIR | {"w": NORMAL, "noise": {"kind": "noise", "count": 1}}
    effects = {"effects": {"x": 0.7, "z^2": 0.3, "x:z": 0.6, "w": 0.4}}
    source = mechanism(
        covariates, effects, {"effects": {"z": 0.5}}, correlation=0.4, censoring={"share": 0.2}
    )
    posed, population = goal(source, kind, covariate=term, formula=formula), source.population()
    found = posed.truth(population)
    sample = population.draw(np.random.default_rng(2), 300_000)
    fitted = getattr(ss.methods, method)().fit(sample, None).answer(posed)
    assert found.note == "least-false value" and found.error < 2e-3
    assert fitted.value == pytest.approx(found.value, abs=4 * fitted.se)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"covariate": "x:z", "formula": "x + z"},
            "x:z is no coefficient of the terms x \\+ z; allowed: x, z",
        ),
        ({"covariate": "z", "formula": "x + ns(z, 3)"}, "allowed: x$"),
        ({"covariate": "x", "formula": "x + y"}, "unknown column 'y'"),
        ({"covariate": "x", "formula": "x", "adjust": []}, "not both"),
    ],
)
def test_mistakes_in_a_coefficient(keys, message):
    with pytest.raises(InputError, match=message):
        goal(mechanism(PAIR), "log_hazard_ratio", **keys)


def test_a_list_of_coefficients_or_all():
    source = mechanism(PAIR | {"stage": {"kind": "categorical", "levels": ["I", "II"]}})
    listed = ss.estimands.LogHazardRatio(covariate=["z", "x:z"]).expand(Variant("b"))
    assert list(map(str, listed)) == ["b[covariate=z]", "b[covariate=x:z]"]
    everything = ss.estimands.LogHazardRatio(covariate="all").expand_for(Variant("b"), source)
    assert [each.covariate for each in everything.values()] == ["z", "x", "stage[II]"]
    crossed = ss.estimands.LogHazardRatio(covariate="all", formula="x * z").expand_for(Variant("b"), source)
    assert [each.covariate for each in crossed.values()] == ["x", "z", "x:z"]


def risk_given(x, z):
    own, other = np.exp(-0.5 * x + 0.7 * z + 0.3 * x * z) / 20, np.exp(0.2 * x + 0.3 * z) / 15
    return own / (own + other) * -np.expm1(-7 * (own + other))


@pytest.mark.parametrize("lowest", [-9, 0.5])
def test_contrasts_of_a_confounded_arm_by_another_quadrature(lowest):
    failure = {"scale": 20, "effects": {"x": -0.5, "z": 0.7, "x:z": 0.3}}
    death = {"scale": 15, "effects": {"x": 0.2, "z": 0.3}}
    source = mechanism({"z": NORMAL, "x": binary(0.3)}, failure, death, correlation=0.6)

    def treated(z):
        return stats.norm.cdf((stats.norm.ppf(0.3) + 0.6 * z) / 0.8)

    def mean(x, weight):
        total = integrate.quad(lambda z: weight(z) * stats.norm.pdf(z), lowest, 9)[0]
        return (
            integrate.quad(lambda z: risk_given(x, z) * weight(z) * stats.norm.pdf(z), lowest, 9)[0] / total
        )

    expected = {
        "ate": (mean(1, np.ones_like), mean(0, np.ones_like)),
        "att": (mean(1, treated), mean(0, treated)),
        "observed": (mean(1, treated), mean(0, lambda z: 1 - treated(z))),
    }
    for contrast, (one, zero) in expected.items():
        keys = {"arm": "x", "contrast": contrast, "subgroup": {"z": {"min": lowest}} if lowest > 0 else {}}
        assert truth(source, "risk_difference", **keys).value == pytest.approx(one - zero, abs=1e-6)
        assert truth(source, "risk_ratio", **keys).value == pytest.approx(np.log(one / zero), abs=1e-5)


@pytest.mark.parametrize("kind", ["risk_difference", "risk_ratio", "time_lost"])
def test_an_arm_that_depends_on_others_needs_a_contrast(kind):
    effects = {"effects": {"z": 0.7}}
    confounded = mechanism(PAIR, effects, correlation=0.6)
    with pytest.raises(InputError, match='x depends on z.*"ate".*"att".*"observed"'):
        goal(confounded, kind, arm="x")
    assert truth(confounded, kind, arm="x", contrast="ate").value == pytest.approx(0, abs=1e-12)
    randomised = mechanism(PAIR | {"a": {"kind": "arm"}}, effects, correlation=0.6)
    assert truth(randomised, kind, arm="a").value == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("multiplied", ["failure", "death"])
def test_a_rate_stated_for_another_population_holds_there(multiplied):
    source = mechanism(PAIR, **{multiplied: {"multiplier": 2.5, "effects": {"z": 0.5}}})
    changed = source.population().changed({"causes": {"failure": {"risk": 0.22}}})
    assert changed.facts()["risk[failure]"] == pytest.approx(0.22, abs=1e-7)


def test_events_and_censoring_over_all_follow_up():
    """Events at the rates 1/20 and 1/10, and loss that is uniform from 7 to 17, until time 12."""
    censoring = {"kind": "uniform", "minimum": 7, "scale": 17}
    facts = (
        mechanism({}, {"scale": 20}, {"scale": 10}, follow_up=12, censoring=censoring).population().facts()
    )
    lost = (np.exp(-0.15 * 7) - np.exp(-0.15 * 12)) / 0.15 / 10
    censored = lost + np.exp(-0.15 * 12) / 2
    assert facts["censoring_share"] == pytest.approx(0, abs=1e-9)
    assert [facts["follow_up_lost"], facts["follow_up_censored"]] == pytest.approx([lost, censored])
    assert facts["follow_up_events[failure]"] == pytest.approx(100 * (1 - censored) / 3)


@pytest.mark.parametrize("between", [0, 0.4])
def test_the_limits_of_cox_and_fine_gray_allow_for_coarse_visits(between):
    failure, death = {"risk": 0.55, "effects": {"z": 1}}, {"risk": 0.25, "effects": {"z": 0.6}}
    reporting = {"every": 3.5, "between": between}
    population = mechanism(
        {"z": NORMAL}, failure, death, reporting=reporting, censoring={"share": 0.1}
    ).population()
    sample, facts = population.draw(np.random.default_rng(3), 400_000), population.facts()
    y = ss.outcome(sample.time, sample.event)
    assert facts["log_hazard_ratio[z]"] < 0.9
    for model, name in ((ss.Cox(), "log_hazard_ratio[z]"), (ss.FineGray(), "log_subhazard_ratio[z]")):
        model.fit(sample.X, y)
        assert model.coef_[0] == pytest.approx(facts[name], abs=4 * model.se_[0])
