"""Every kind of covariate, effect, hazard and censoring against a very large sample of itself."""

from functools import cache

import numpy as np
import pytest
from scipy import special

import simstudy as ss
from tests.mechanisms.build import AGE, NORMAL, binary, mechanism, truth

pytestmark = pytest.mark.slow

N = 400_000
Z = 4  # standard errors allowed

PAIR = {"x": NORMAL, "g": binary(0.3)}
FAILURE, DEATH = {"effects": {"x": 0.6, "g": 0.8}}, {"effects": {"x": 0.9, "g": -0.5}}
STAGE = {"kind": "categorical", "levels": ["I", "II", "III"], "p": [0.5, 0.3, 0.2]}
CASES = {
    "weibull": {"failure": {"shape": 0.4}, "death": {"shape": 4, "net_risk": 0.4}},
    "multiplier": {"death": {"multiplier": 3}, "censoring": {"by_horizon": 0.4, "multiplier": 0.5}},
    "gompertz": {
        "failure": {"kind": "gompertz", "growth": -0.5},
        "death": {"kind": "gompertz", "growth": 0.4},
    },
    "piecewise": {
        "failure": {"kind": "piecewise", "breaks": [0.5, 4], "hazards": [20, 1, 5], "observed": 0.2}
    },
    "later": {
        "failure": {
            "shape": 1.5,
            "later": [{"after": 2, "effects": {"g": -1}}, {"after": 5, "effects": {"x": 0}}],
        },
        "death": {"kind": "gompertz", "growth": -0.3, "later": [{"after": 3, "effects": {"g": 2}}]},
    },
    "frailty": {"frailty": 1.5, "failure": {"net_risk": 0.3}},
    "fine_gray": {"failure": {"kind": "fine_gray", "p": 0.3, "shape": 1.4}},
    "fine_gray second": {"death": {"kind": "fine_gray", "p": 0.4, "multiplier": 1.5}},
    "three causes": {
        "frailty": 0.7,
        "causes": [
            {"name": "failure", "risk": 0.2, **FAILURE},
            {"name": "off", "risk": 0},
            {"name": "death", "observed": 0.2, "shape": 2, **DEATH},
            {"name": "other", "scale": 30},
        ],
    },
    "uniform censoring": {"censoring": {"kind": "uniform", "minimum": 2, "share": 0.35}},
    "weibull censoring": {"censoring": {"kind": "weibull", "shape": 0.5, "by_horizon": 0.5}},
    "dependent censoring": {"censoring": {"share": 0.3, "effects": {"g": 1.5}}},
    "visits": {"reporting": {"every": 1}, "failure": {"observed": 0.15}},
    "visits and reports": {"reporting": {"every": 3.5, "between": 0.3}},
    "formula": {"failure": {"effects": {"x^2": 0.2, "x:g": -0.7}}, "death": {"effects": {"(x > 0.5)": 1}}},
    "kink across covariates": {
        "covariates": {"y": NORMAL},
        "failure": {"effects": {"(x + y > 1)": 1}},
    },
    "uniform and lognormal": {
        "covariates": {
            "x": {"kind": "uniform", "low": -1, "high": 2},
            "y": {"kind": "lognormal", "sdlog": 0.4},
        },
        "death": {"effects": {"y": 0.4}},
    },
    "categories": {
        "covariates": {"stage": STAGE, "x": {"kind": "ordinal", "p": [0.2, 0.5, 0.3], "values": [-1, 0, 2]}},
        "death": {"effects": {"stage[II]": 0.5, "stage[III]:g": 1}},
    },
    "arm and noise": {"covariates": {"z": {"kind": "noise", "count": 2}, "g": {"kind": "arm", "p": 0.3}}},
    "uncentred": {"covariates": {"age": AGE}, "death": {"effects": {"age": 0.08}}},
}


@cache
def stated(case):
    changes = dict(CASES[case])

    def cause(name, default):
        table = changes.pop(name, {})
        return table | {"effects": default["effects"] | table.get("effects", {})}

    parts = PAIR | changes.pop("covariates", {}), cause("failure", FAILURE), cause("death", DEATH)
    return mechanism(
        *parts, **{"n": N, "follow_up": 9, "correlation": 0.4, "censoring": {"share": 0.25}} | changes
    )


def assert_mean(values, expected):
    assert np.mean(values) == pytest.approx(expected, abs=Z * np.std(values) / np.sqrt(len(values)) + 1e-12)


def compare(source):
    population = source.population()
    sample, facts = population.draw(np.random.default_rng(1)), population.facts()
    for name, seen in source.observe(sample).items():
        unit = N if name.startswith(("events", "follow_up_events", "at_risk")) else 1
        assert seen / unit == pytest.approx(facts[name] / unit, abs=Z * 0.5 / np.sqrt(N)), name
    for hazard, label in zip(
        source.hazards, [*(f"{{}}[{c.name}]" for c in source.causes), "censoring_{}"], strict=True
    ):
        if all(each.multiplier == 1 for each in source.hazards):
            assert facts[label.format(hazard.stated_rate.key)] == pytest.approx(
                hazard.stated_rate.value, rel=1e-6
            )

    whole = sample.uncensored()
    x, g = (whole.X[:, whole.names.index(name)] for name in "xg")
    for code, cause in enumerate(source.causes, 1):
        for time in (3.5 if source.reporting and source.reporting.every > 1 else 1, 7):
            case = (whole.time <= time) & (whole.event == code)
            assert_mean(case, truth(source, "cumulative_incidence", cause=cause.name, time=time).value)
    case = (whole.time <= 7) & (whole.event == 1)
    subgroup = {"x": {"min": -0.5, "max": 1}, "g": 1}
    assert_mean(
        case[(x >= -0.5) & (x <= 1) & (g == 1)],
        truth(source, "cumulative_incidence", subgroup=subgroup).value,
    )
    difference = case * (g / g.mean() - (1 - g) / (1 - g.mean()))
    assert_mean(difference, truth(source, "risk_difference", arm="g", contrast="observed").value)
    risk = population.true_risk(whole.X[:100_000], 1, [7])[:, 0]
    for weight in (1, risk, g[:100_000]):
        assert_mean(weight * (case[:100_000] - risk), 0)

    y = ss.outcome(sample.time, sample.event)
    km = ss.kaplan_meier(y, cause=1).at(7)
    assert km.value == pytest.approx(facts["km_limit[failure]"], abs=Z * km.se)
    if source.reporting:
        aj = ss.aalen_johansen(y, cause=1).at(7)
        assert aj.value == pytest.approx(facts["risk[failure]"], abs=Z * aj.se)
    else:
        assert_mean(case * (7 - whole.time), truth(source, "time_lost").value)

    from simstudy.survival.cox import CoxFit
    from simstudy.survival.fine_gray import FineGrayFit

    groups = sample.groups("g") if source.loss.effects else None
    cox, fine_gray = (
        CoxFit(sample.outcome, sample.X, 1, "efron", sample.names),
        FineGrayFit(sample.outcome, sample.X, 1, groups, sample.names),
    )
    for fit, kind in ((cox, "log_hazard_ratio"), (fine_gray, "log_subhazard_ratio")):
        limits = [facts.get(f"{kind}[{name}]", 0) for name in sample.names]
        assert np.all(np.abs(fit.coef - limits) < Z * np.maximum(fit.se, fine_gray.se)), kind
    if source.reporting:
        return  # an estimand's truth is that of exact times
    alone = FineGrayFit(whole.outcome, g[:, None].copy(), 1, None, ("g",))
    expected = truth(source, "log_subhazard_ratio", covariate="g", adjust=[], censoring="none").value
    assert alone.coef[0] == pytest.approx(expected, abs=Z * alone.se[0])


@pytest.mark.parametrize("case", CASES)
def test_a_large_sample_shows_the_truths(case):
    compare(stated(case))


def test_resampled_rows(tmp_path):
    rng = np.random.default_rng(2)
    x = rng.gamma(4, size=300).round(1) / 2 - 2
    rows = zip(
        x, rng.random(300) < special.expit(x), rng.choice(["south", "north", "east"], 300), strict=True
    )
    file = tmp_path / "cohort.csv"
    file.write_text("x,g,site\n" + "".join(f"{a},{int(b)},{c}\n" for a, b, c in rows), "utf-8")
    covariates = {"rows": {"kind": "resampled", "file": file, "columns": ["x", "g", "site"]}, "y": NORMAL}
    death = {"effects": {"site[north]": 0.7, "x": 0.5, "y": 0.5}}
    source = mechanism(covariates, FAILURE, death, n=N, censoring={"share": 0.2})
    assert source.columns.names == ("x", "g", "site[north]", "site[south]", "y")
    compare(source)


@pytest.mark.parametrize("case", ["weibull", "later", "frailty"])
def test_net_risk_is_the_incidence_without_the_other_cause(case):
    alone = stated(case).population().changed({"causes": {"death": {"multiplier": 0}}})
    sample = alone.draw(np.random.default_rng(3)).uncensored()
    assert_mean((sample.time <= 5) & (sample.event == 1), truth(stated(case), "net_risk", time=5).value)


def test_covariates_have_their_stated_laws():
    covariates = {
        "age": AGE | {"missing": 0.1},
        "size": {"kind": "lognormal", "meanlog": 1, "sdlog": 0.5},
        "dose": {"kind": "uniform", "low": 2, "high": 6},
        "stage": STAGE | {"missing": 0.3},
        "arm": {"kind": "arm", "p": 0.25},
        "z": {"kind": "noise", "count": 2},
    }
    sample = mechanism(covariates, correlation=0.5).population().draw(np.random.default_rng(4), N)
    age, size, dose, second, third, arm, z1, z2 = sample.complete_X.T
    latents = [(age - 50) / 12, (np.log(size) - 1) / 0.5, special.ndtri((dose - 2) / 4), z1, z2]
    for i, latent in enumerate(latents):
        assert_mean(latent, 0)
        assert_mean(latent * (arm - 0.25), 0)
        for j, other in enumerate(latents[: i + 1]):
            assert_mean(latent * other, 1 if i == j else 0.5 if i < 3 else 0)
    assert_mean(second, 0.3)
    assert_mean(third, 0.2)
    assert_mean(third * latents[0], 0.5 * np.exp(-(special.ndtri(0.8) ** 2) / 2) / np.sqrt(2 * np.pi))
    assert arm.sum() == N / 4
    absent = np.isnan(sample.X)
    assert_mean(absent[:, 0], 0.1)
    assert_mean(absent[:, 0] & absent[:, 3], 0.03)
    assert np.array_equal(absent[:, 3], absent[:, 4]) and not absent[:, [1, 2, 5, 6, 7]].any()
    assert np.array_equal(sample.X[~absent], sample.complete_X[~absent])
