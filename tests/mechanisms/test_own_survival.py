"""The user's generator of survival data, with constant hazards, so that every truth has a formula."""

import numpy as np
import pandas as pd
import pytest

import simstudy as ss
from simstudy.mechanisms import SOURCES
from tests.mechanisms.build import goal


def draw(rng, n, effect=0.5, dependence=0.0):
    x = rng.integers(2, size=n)
    rates = np.column_stack([0.05 * np.exp(dependence * x), 0.1 * np.exp(effect * x), np.full(n, 0.1)])
    latent = rng.exponential(1 / rates)
    site = rng.choice(["north", "east", "south"], n)
    return pd.DataFrame({"time": latent.min(axis=1), "event": latent.argmin(axis=1), "x": x, "site": site})


def incidence(covariates, cause, time, effect=0.5):
    first = 0.1 * np.exp(effect * np.asarray(covariates["x"]))
    return (first if cause == 1 else 0.1) / (first + 0.1) * -np.expm1(-(first + 0.1) * time)


CONTROL, TREATED = incidence({"x": [0, 1]}, 1, 5)


def data(**keys):
    return {"kind": "python", "function": draw, "n": 400, "horizon": 5, "causes": ["failure", "death"]} | keys


def study(estimands, methods, replicates=60, **keys):
    return ss.Study(seed=2, replicates=replicates, data=data(**keys), estimands=estimands, methods=methods)


def source(**keys):
    return SOURCES.parse(data(n=20_000, **keys), "data")


@pytest.mark.slow
@pytest.mark.parametrize("true_risk", [None, incidence])
def test_simulated_truths_are_within_their_own_errors(true_risk):
    made = source(true_risk=true_risk)
    population = made.population({})
    for kind, keys, expected in [
        ("cumulative_incidence", {}, (CONTROL + TREATED) / 2),
        ("risk_difference", {"arm": "x"}, TREATED - CONTROL),
        ("log_hazard_ratio", {"covariate": "x"}, 0.5),
    ]:
        found = goal(made, kind, truth="simulate", **keys).truth(population)
        assert found.error < 0.004
        assert abs(found.value - expected) < 4 * found.error + 1e-12
    tests = [goal(made, "test", of="hazard", covariate=name, truth="simulate") for name in ("x", "site")]
    assert [test.truth(population).value for test in tests] == [0, 1]


@pytest.mark.slow
def test_a_truth_is_not_simulated_under_dependent_censoring():
    made = source(params={"dependence": 1.0})
    with pytest.raises(ss.InputError, match="censoring depends on the covariates"):
        goal(made, "cumulative_incidence", truth="simulate").truth(made.population({}))


@pytest.mark.slow
def test_built_in_methods_estimands_and_the_report(tmp_path):
    estimands = {
        "risk": {"kind": "cumulative_incidence", "truth": (CONTROL + TREATED) / 2},
        "hr": {"kind": "log_hazard_ratio", "covariate": "x", "truth": 0.5},
        "null": {"kind": "test", "of": "hazard", "covariate": "site", "truth": True},
        "risks": {"kind": "prediction", "test_n": 300},
        "auc": {"kind": "validation", "metric": "auc", "scheme": "k_fold", "test_n": 2000},
    }
    methods = {
        "aj": {"kind": "aalen_johansen"},
        "both": {"kind": "cause_specific_cox"},
        "cox": {"kind": "cox"},
    }
    results = ss.run(study(estimands, methods, true_risk=incidence), tmp_path, workers=1)
    bias = results.table().query("measure == 'bias'").set_index(["estimand", "method"])
    for right in [("risk", "aj"), ("hr", "cox"), ("risks", "both"), ("auc", "both")]:
        assert abs(bias.value[right]) < 3.5 * bias.mcse[right]
    assert bias.value["risks", "cox"] > 0.05
    assert "drawn by the function" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.rename(columns={"event": "status"}), "the column 'event' is required"),
        (lambda frame: frame.assign(event=frame.event + 1), "'event' has the code 3"),
        (lambda frame: frame.assign(event=frame.site), "'event' holds labels"),
        (lambda frame: frame.assign(time=-frame.time), "time"),
        (lambda frame: frame.assign(x=np.inf), "'x' has an infinite value"),
        (lambda frame: frame.assign(censoring_time=0.0), "'censoring_time' must equal time"),
        (lambda frame: frame[1:], "n = 400 values"),
        (lambda frame: frame.to_numpy(), "a data frame"),
    ],
)
def test_a_wrong_table_is_named(change, message):
    estimands = {"risk": {"kind": "cumulative_incidence", "truth": 0.4}}
    with pytest.raises(ss.InputError, match=message):
        function = lambda rng, n: change(draw(rng, n))  # noqa: E731
        study(estimands, {"aj": {"kind": "aalen_johansen"}}, function=function).compile()


@pytest.mark.parametrize(
    ("estimand", "message"),
    [
        ({"kind": "cumulative_incidence"}, 'write truth = "simulate"'),
        ({"kind": "cumulative_incidence", "time": [2, 5], "truth": 0.3}, "one for each time"),
        ({"kind": "log_hazard_ratio", "covariate": "y", "truth": 0}, "'y'"),
    ],
)
def test_an_estimand_that_cannot_be_posed(estimand, message):
    with pytest.raises(ss.InputError, match=message):
        study({"it": estimand}, {"cox": {"kind": "cox"}, "aj": {"kind": "aalen_johansen"}}).compile()


def with_gaps(rng, n, share=0.2):
    return draw(rng, n).assign(x=lambda frame: frame.x.where(rng.random(n) >= share))


def rarely_wrong(rng, n):
    frame = draw(rng, n)
    return frame.assign(event=frame.event + 7 * (rng.random() < 0.02))


@pytest.mark.slow
def test_missing_values(tmp_path):
    keys = {"function": with_gaps, "true_risk": incidence}
    methods = {"both": {"kind": "cause_specific_cox", "missing": "drop"}, "aj": {"kind": "aalen_johansen"}}
    with pytest.raises(ss.InputError, match="say how test subjects are drawn"):
        study({"risks": {"kind": "prediction"}}, methods, **keys)
    estimands = {
        "risks": {"kind": "prediction", "population": {"params": {"share": 0}}, "test_n": 200},
        "risk": {"kind": "cumulative_incidence", "truth": "simulate"},
    }
    results = ss.run(study(estimands, methods, **keys), tmp_path, workers=1, report=False)
    bias = results.table().query("measure == 'bias'").set_index("estimand")
    assert bias.truth["risk"] == pytest.approx((CONTROL + TREATED) / 2, abs=0.002)
    assert abs(bias.value["risks"]) < 3.5 * bias.mcse["risks"]


def test_a_table_that_is_only_rarely_wrong_stops_the_run(tmp_path):
    estimands = {"risk": {"kind": "cumulative_incidence", "truth": 0.4}}
    design = study(estimands, {"aj": {"kind": "aalen_johansen"}}, 400, function=rarely_wrong)
    with pytest.raises(ss.InputError, match="'event' has the code 9"):
        ss.run(design, tmp_path, workers=1, report=False)


def test_the_error_of_a_simulated_truth_enters_the_mcse_of_the_bias(tmp_path):
    estimands = {"risk": {"kind": "cumulative_incidence", "truth": "simulate"}}
    design = study(estimands, {"fixed": lambda sample, rng: {"risk": 0.4}}, 5, n=20_000)
    results = ss.run(design, tmp_path, workers=1, report=False)
    mcse = results.table().set_index("measure").mcse
    assert mcse["mean"] == pytest.approx(0, abs=1e-12)
    assert mcse["bias"] == pytest.approx(np.sqrt(0.39 * 0.61 / 1e6), rel=0.4)  # binomial, but for censoring
