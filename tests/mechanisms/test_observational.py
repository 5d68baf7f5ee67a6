"""Logistic covariates, delayed entry and clusters: against algebra, quadrature and very large samples."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import simstudy as ss
from simstudy.core.protocols import PosedEstimand
from tests.mechanisms.build import AGE, NORMAL, binary, goal, mechanism, truth

N = 300_000
Z = 4  # standard errors allowed


def logistic(p=0.3, **effects):
    return binary(p) | {"effects": effects}


def draw(source, n=N):
    return source.population().draw(np.random.default_rng(1), n)


def column(sample, name):
    return sample.X[:, sample.names.index(name)]


def over_normal(function):
    return integrate.quad(lambda x: function(x) * stats.norm.pdf(x), -9, 9, epsabs=1e-12)[0]


def answer(method, sample, posed):
    return method.fit(sample, None).answer(PosedEstimand("it", posed.question))


CONFOUNDED = mechanism(
    {"x": NORMAL, "a": logistic(x=0.9)},
    failure={"scale": 20, "effects": {"x": 0.6, "a": -0.5}},
    death={"scale": 15, "effects": {"x": 0.3, "a": 0.3}},
)


def test_the_intercept_and_the_contrasts_are_scipys():
    intercept = CONFOUNDED.population().facts()["intercept[a]"]

    def chance(x):
        return special.expit(intercept + 0.9 * x)

    def risk(x, a):
        own, other = np.exp(0.6 * x - 0.5 * a) / 20, np.exp(0.3 * x + 0.3 * a) / 15
        return own / (own + other) * -np.expm1(-7 * (own + other))

    assert over_normal(chance) == pytest.approx(0.3, abs=1e-8)
    expected = {
        "ate": over_normal(lambda x: risk(x, 1) - risk(x, 0)),
        "att": over_normal(lambda x: chance(x) * (risk(x, 1) - risk(x, 0))) / 0.3,
        "observed": over_normal(lambda x: chance(x) * risk(x, 1) / 0.3 - (1 - chance(x)) * risk(x, 0) / 0.7),
    }
    for contrast, value in expected.items():
        assert truth(CONFOUNDED, "risk_difference", arm="a", contrast=contrast).value == pytest.approx(
            value, abs=1e-7
        )


def test_a_stated_intercept_gives_the_share():
    source = mechanism({"g": binary(0.25), "a": {"kind": "bernoulli", "intercept": -1, "effects": {"g": 1}}})
    assert source.population().facts()["share[a]"] == pytest.approx(0.75 * special.expit(-1) + 0.25 * 0.5)


def test_a_mediator_responds_to_the_arm():
    source = mechanism(
        {"a": {"kind": "arm"}, "m": {"kind": "bernoulli", "intercept": -1, "effects": {"a": 2}}},
        failure={"scale": 7, "effects": {"m": 1}},
        death={"risk": 0},
    )
    expected = (special.expit(1) - special.expit(-1)) * (np.exp(-1) - np.exp(-np.e))
    assert truth(source, "risk_difference", arm="a", contrast="ate").value == pytest.approx(expected)
    with pytest.raises(ss.InputError, match="a acts on m"):
        goal(source, "risk_difference", arm="a", contrast="ate", subgroup={"m": 1})


TANGLED = {
    "few": {"x": AGE, "g": binary(0.4), "a": logistic(**{"x": 0.05, "g": 0.7, "g:x": -0.02})},
    "many": {
        "x": AGE,
        "u": {"kind": "uniform", "count": 6},
        "g": logistic(0.4, u1=2, u2=-1, u3=1),
        "a": logistic(**{"x": 0.05, "g": 0.7, "u4": 1, "u5**2": 1, "u6": -1}),
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("covariates", TANGLED)
def test_every_estimator_of_an_effect_finds_its_truth(covariates):
    effects = {"effects": {"x": 0.04, "g": 0.6, "a": -0.5}}
    source = mechanism(
        TANGLED[covariates],
        effects,
        {"effects": {"x": 0.02, "a": 0.3}},
        correlation=0.2,
        censoring={"share": 0.2},
    )
    sample, propensity = draw(source), " + ".join(source.covariates["a"].effects).replace("u5**2", "I(u5**2)")
    assert abs(column(sample, "a").mean() - 0.3) < Z * 0.46 / N**0.5
    few = sample.take(np.arange(8000))
    for contrast in ("ate", "att"):
        checks = [
            *(
                (ss.methods.AalenJohansen(propensity=propensity), sample, kind, {"arm": "a"})
                for kind in ("risk_difference", "time_lost")
            ),
            (ss.methods.Cox(propensity=propensity), sample, "log_hazard_ratio", {"covariate": "a"}),
            (ss.methods.FineGray(propensity=propensity), sample, "log_subhazard_ratio", {"covariate": "a"}),
            (ss.methods.GFormula(), few, "time_lost", {"arm": "a"}),
            (
                ss.methods.AIPW(propensity=propensity, formula="a"),
                few,
                "risk_ratio",
                {"arm": "a", "subgroup": {"g": 1}},
            ),
        ]
        for method, subjects, kind, keys in checks:
            posed = goal(source, kind, contrast=contrast, **keys)
            found = answer(method, subjects, posed)
            assert abs(found.value - posed.truth(source.population()).value) < Z * found.se, (kind, contrast)


@pytest.mark.slow
def test_matching_finds_the_effect_among_the_treated():
    source = mechanism({"x": NORMAL, "a": logistic(0.1, x=0.6)}, {"effects": {"x": 1, "a": -0.7}})
    sample = draw(source)
    for method, kind, key in [
        (ss.methods.AalenJohansen, "risk_difference", "arm"),
        (ss.methods.FineGray, "log_subhazard_ratio", "covariate"),
    ]:
        posed = goal(source, kind, contrast="att", **{key: "a"})
        found = answer(method(matching=True), sample, posed)
        assert abs(found.value - posed.truth(source.population()).value) < Z * found.se


@pytest.mark.parametrize(
    ("covariates", "adjust", "holds"),
    [
        ({"a": logistic(x=1)}, [], False),
        ({"a": logistic(x=1)}, ["x"], True),
        ({"a": logistic(y=1)}, [], True),
        ({"a": logistic(x=0)}, [], True),
        ({"b": logistic(x=1), "a": logistic(b=1)}, [], False),
        ({"b": logistic(x=1), "a": logistic(b=1)}, ["b"], True),
        ({"a": binary(), "b": logistic(a=1, x=1)}, [], True),
        ({"a": binary(), "b": logistic(a=1, x=1)}, ["b"], False),  # a collider
    ],
)
def test_nulls_follow_the_paths_through_a_logistic_covariate(covariates, adjust, holds):
    source = mechanism({"x": NORMAL, "y": NORMAL} | covariates, {"effects": {"x": 1}})
    assert truth(source, "test", of="hazard", covariate="a", adjust=adjust).value == holds


def test_the_share_who_are_truncated_by_algebra():
    causes = {"failure": {"scale": 10}, "death": {"scale": 20}, "censoring": {"scale": 20}}
    facts = mechanism(**causes, entry={"maximum": 4, "at_start": 0.25}).population().facts()
    assert 1 - facts["truncated"] == pytest.approx(0.25 + 0.75 * -np.expm1(-0.8) / 0.8)
    solved = mechanism(**causes, entry={"truncated": facts["truncated"], "at_start": 0.25})
    assert solved.population().facts()["entry_scale"] == pytest.approx(4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "data",
    [
        {"entry": {"maximum": 9, "at_start": 0.2}},
        {"entry": {"kind": "weibull", "shape": 0.5, "truncated": 0.3}, "follow_up": np.inf},
        {
            "entry": {"truncated": 0.4, "at_start": 0.1},
            "clusters": {"size": 4, "frailty": 0.8},
            "follow_up": 9,
        },
    ],
    ids=str,
)
def test_samples_under_delayed_entry_show_the_computed_rates_and_limits(data):
    later = {"effects": {"x": 1}, "later": [{"after": 2, "effects": {"x": 0}}]}
    source = mechanism({"x": NORMAL}, later, {"effects": {"x": 0.5}}, censoring={"share": 0.2}, n=N, **data)
    sample, facts = draw(source), source.population().facts()
    assert len(sample) == N and (sample.outcome.entry < sample.time).all()
    assert facts["risk[failure]"] == pytest.approx(0.2)
    assert facts["truncated"] == pytest.approx(data["entry"].get("truncated", facts["truncated"]), abs=1e-6)
    for name, seen in source.observe(sample).items():
        size = N if "events" in name or name == "at_risk" else 1
        assert abs(seen - facts[name]) / size < Z * 0.7 / N**0.5, name
    risk = ss.aalen_johansen(sample.y).at(7)
    assert abs(risk.value - 0.2) < Z * risk.se
    for model, name in [(ss.Cox(), "log_hazard_ratio[x]"), (ss.FineGray(), "log_subhazard_ratio[x]")]:
        assert abs(model.fit(sample.X, sample.y).coef_[0] - facts[name]) < Z * model.se_[0]


def test_a_least_false_truth_is_that_before_truncation_and_says_so():
    failure = {"effects": {"x": 1}, "later": [{"after": 2, "effects": {"x": 0}}]}
    plain, late = (mechanism({"x": NORMAL}, failure, **more) for more in ({}, {"entry": {"maximum": 5}}))
    before = truth(plain, "log_hazard_ratio", covariate="x").value
    assert truth(late, "log_hazard_ratio", covariate="x").value == pytest.approx(before)
    posed = goal(late, "log_hazard_ratio", covariate="x")
    assert "under delayed entry" in posed.departure(ss.methods.Cox().aim(posed), late).note


def test_clusters_share_a_gamma_frailty_and_their_own_covariates():
    source = mechanism(
        {
            "x": NORMAL,
            "site": NORMAL | {"by_cluster": True},
            "arm": {"kind": "arm", "p": 0.3, "by_cluster": True},
            "policy": logistic(site=1) | {"by_cluster": True},
            "idle": {"kind": "noise", "count": 1, "by_cluster": True},
        },
        failure={"scale": 10},
        death={"scale": 20},
        correlation=0.6,
        clusters={"size": 2, "frailty": 1.5},
    )
    sample = draw(source)
    assert np.array_equal(sample.outcome.cluster, np.arange(N) // 2)
    assert np.array_equal(sample.X[::2, 1:], sample.X[1::2, 1:]) and column(sample, "arm").mean() == 0.3
    assert np.corrcoef(sample.X[:, :2].T)[0, 1] == pytest.approx(0.6, abs=0.006)
    assert column(sample, "x").std() == pytest.approx(1, abs=0.006)
    alive = (sample.event == 0).reshape(-1, 2)
    for found, members in [(alive[:, 0], 1), (alive.all(axis=1), 2)]:
        assert found.mean() == pytest.approx((1 + 1.5 * members * 1.05) ** (-1 / 1.5), abs=0.005)
    assert truth(source, "cumulative_incidence").value == pytest.approx(
        (1 - (1 + 1.5 * 1.05) ** (-1 / 1.5)) * 2 / 3
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            {"covariates": {"a": logistic(x=1), "x": NORMAL}},
            "covariates.a.effects: found 'x'.*stated before a",
        ),
        ({"covariates": {"a": logistic(a=1)}}, "stated before a"),
        ({"covariates": {"x": NORMAL, "a": logistic(z=1)}}, "unknown .* 'z'"),
        ({"covariates": {"x": NORMAL, "a": {"kind": "arm", "effects": {"x": 1}}}}, "an arm is randomised"),
        ({"covariates": {"a": binary() | {"intercept": 1}}}, "p or intercept"),
        ({"covariates": {"x": NORMAL | {"by_cluster": True}}}, "by_cluster needs clusters"),
        (
            {"covariates": {"x": NORMAL, "a": logistic(x=1) | {"by_cluster": True}}, "clusters": {"size": 5}},
            "cannot depend on x",
        ),
        ({"clusters": {"size": 5, "frailty": 1}, "frailty": 1}, "found both"),
        ({"clusters": {"size": 100}}, "less than n"),
        ({"entry": {}}, "exactly one of maximum and truncated"),
        ({"entry": {"truncated": 0.8, "at_start": 0.3}}, "sum to less than 1"),
        ({"entry": {"maximum": 1e6}}, "under 1 in 1,000"),
        ({"entry": {"maximum": 2}, "reporting": {"every": 1}}, "cannot be combined"),
    ],
)
def test_mistakes_are_named(data, message):
    with pytest.raises(ss.InputError, match=message):
        mechanism(**data).population()
