"""Accrual, a stop at a number of events, and rates that are given an arm."""

import numpy as np
import pytest

import simstudy as ss
from tests.mechanisms.build import NORMAL, goal, mechanism, truth

ARM, CONTROLS = {"treated": {"kind": "arm"}}, {"given": {"treated": 0}}
EFFECT = {"effects": {"treated": np.log(0.5)}}


def trial(covariates=ARM, failure=None, death=None, **data):
    failure = {"risk": 0.3} | CONTROLS | EFFECT | (failure or {})
    return mechanism(covariates, failure, {"risk": 0.2} | CONTROLS | (death or {}), **{"horizon": 3} | data)


def drawn(source, seed=1):
    return source.population().draw(np.random.default_rng(seed))


def test_pintilies_expected_events():
    causes = {"net_risk": 0.5} | CONTROLS | EFFECT, {"net_risk": 0.6}
    source = mechanism(ARM, *causes, n=150, horizon=3, accrual=3, follow_up=5)
    assert source.population().facts()["follow_up_events[failure]"] == pytest.approx(42.356, abs=1e-3)


def test_each_arms_risks_are_those_of_constant_hazards():
    facts, total = trial().population().facts(), -np.log(0.5)
    hazards = total * np.array([0.6 * 0.5, 0.4])
    treated = hazards / hazards.sum() * -np.expm1(-hazards.sum())
    found = [facts[f"risk[{cause}, treated = {arm}]"] for arm in (0, 1) for cause in ("failure", "death")]
    np.testing.assert_allclose(found, [0.3, 0.2, *treated], atol=1e-7)


def test_each_rate_holds_among_its_own_subjects():
    source = trial(
        ARM | {"age": NORMAL},
        {"effects": {"treated": -1, "age": 0.5}},
        {"given": {"age": {"min": 1}}, "effects": {"age": 0.8}},
        censoring={"share": 0.25, "given": {"treated": 1}, "effects": {"treated": 1}},
        n=400_000,
    )
    sample = drawn(source)
    whole, (treated, age) = sample.view("uncensored", False), sample.X.T
    lost = (sample.event == 0) & (sample.time < 3)
    found = (
        (whole.event == 1)[treated == 0].mean(),
        (whole.event == 2)[age >= 1].mean(),
        lost[treated == 1].mean(),
    )
    assert found == pytest.approx((0.3, 0.2, 0.25), abs=0.005)


@pytest.mark.parametrize(
    "data",
    [
        {"accrual": 3, "follow_up": 5},
        {"accrual": 2},
        {"accrual": 4, "follow_up": 4},
        {"accrual": 2, "stop_at_events": 60_000},
        {"accrual": 8, "stop_at_events": 30_000},
        {"stop_at_events": 80_000},
        {"accrual": 2, "stop_at_events": 200_000, "follow_up": 6},
        {"accrual": 2, "stop_at_events": 299_000},
    ],
    ids=str,
)
def test_facts_are_those_of_a_large_trial(data):
    source = trial(n=300_000, censoring={"by_horizon": 0.2, "effects": {"treated": 0.5}}, **data)
    facts, sample = source.population().facts(), drawn(source)
    for name, value in source.observe(sample).items():
        is_count = name.partition("[")[0] in ("events", "follow_up_events", "at_risk", "enrolled")
        assert value == pytest.approx(facts[name], abs=1500 if is_count else 0.004), name
    assert facts["censoring_by_horizon"] == pytest.approx(0.2)
    if np.isfinite(facts.get("duration", np.nan)):
        assert sample.time.max() == pytest.approx(facts["duration"], rel=0.015)


def test_dropout_is_told_from_the_end_of_the_trial():
    """Under constant hazards, each way to leave takes its share of those who do before the analysis."""
    source = mechanism(
        {}, {"scale": 10}, {"scale": 5}, censoring={"scale": 20}, horizon=2, accrual=3, follow_up=5
    )
    leaving = 1 - (np.exp(-0.35 * 2) - np.exp(-0.35 * 5)) / (0.35 * 3)
    facts = source.population().facts()
    assert (facts["follow_up_lost"], facts["follow_up_censored"]) == pytest.approx(
        (leaving / 7, 1 - leaving * 6 / 7)
    )


def test_censoring_rates_speak_of_dropout_alone():
    scales = [
        trial(censoring={"share": 0.2}, follow_up=4, accrual=accrual).population().facts()["censoring_scale"]
        for accrual in (0, 4)
    ]
    assert scales[0] == pytest.approx(scales[1])


def test_an_observed_share_allows_for_accrual():
    source = mechanism(ARM, {"observed": 0.15}, n=300_000, horizon=3, accrual=4, follow_up=4)
    assert source.observe(drawn(source))["observed[failure]"] == pytest.approx(0.15, abs=0.002)


@pytest.mark.parametrize("accrual", [0, 0.7, 30])
def test_a_trial_stops_at_exactly_that_event(accrual):
    source = trial(n=200, accrual=accrual, stop_at_events=30, censoring={"by_horizon": 0.1})
    for seed in range(200):
        sample = drawn(source, seed)
        assert (sample.event == 1).sum() == 30 and sample.time.min() > 0
        assert (sample.censoring_time >= sample.time).all() and (len(sample) < 200) == (accrual == 30)


def test_a_least_false_value_allows_for_accrual():
    failure = {"later": [{"after": 1.5, "effects": {"treated": 0.5}}]}
    source = trial(failure=failure, n=400_000, accrual=5, follow_up=5)
    sample = drawn(source)
    for kind, model in (("log_hazard_ratio", ss.Cox), ("log_subhazard_ratio", ss.FineGray)):
        fit, expected = model().fit(sample.X, sample.y), truth(source, kind, covariate="treated").value
        assert fit.coef_[0] == pytest.approx(expected, abs=3 * fit.se_[0])
        assert truth(source, kind, covariate="treated", censoring="none").value > expected + 0.15


def test_under_a_stop_only_truths_that_depend_on_it_are_refused():
    source = trial(stop_at_events=20, accrual=2)
    assert truth(source, "log_hazard_ratio", covariate="treated").value == pytest.approx(np.log(0.5))
    assert truth(source, "cumulative_incidence", subgroup={"treated": 0}).value == pytest.approx(0.3)
    assert np.isnan(source.population().facts()["log_subhazard_ratio[treated]"])
    for keys in ({}, {"truth": "simulate"}):
        with pytest.raises(ss.InputError, match="random date of stop_at_events"):
            goal(source, "log_subhazard_ratio", covariate="treated", **keys)
    unstopped = source.population().changed(source.before_selection).draw(np.random.default_rng(1), 5000)
    assert (unstopped.event == 1).sum() > 1000


def test_another_population_keeps_what_its_rate_is_given():
    population = trial().population()
    for change, risk in (({"risk": 0.4}, 0.4), ({"effects": {"treated": 1}}, 0.3)):
        facts = population.changed({"causes": {"failure": change}}).facts()
        assert facts["risk[failure, treated = 0]"] == pytest.approx(risk)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"accrual": 5, "follow_up": 4}, "counts from the first entry"),
        ({"accrual": -1}, "accrual"),
        ({"stop_at_events": 101}, "up to n, 100"),
        ({"accrual": 1, "entry": {"maximum": 1}}, "accrual cannot be combined with entry"),
        ({"stop_at_events": 9, "follow_up": 5, "reporting": {}}, "cannot be combined with reporting"),
        ({"stop_at_events": 9, "failure": {"risk": 0}}, "switched off"),
        ({"stop_at_events": 9, "death": {"risk": None, "observed": 0.1}}, "state a risk instead"),
        ({"death": {"given": {"arm": 0}}}, r"causes\[death\].given.*'arm'"),
        ({"death": {"given": {"treated": 2}}}, "nobody has treated = 2"),
        ({"death": {"risk": None, "scale": 3}}, "given needs a share or a risk"),
        ({"death": {"risk": 0.7}}, "sum to 1"),
        (
            {
                "stop_at_events": 9,
                "covariates": ARM | {"x": NORMAL | {"missing": {"share": 0.1, "effects": {"time": 1}}}},
            },
            "cannot depend on the time",
        ),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(ss.InputError, match=message):
        trial(**keys)
