"""Expected values are R's, from tests/reference/observational.R."""

import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import simstudy as ss
from simstudy.survival.treatment.arms import Target
from simstudy.survival.treatment.matching import matched_pairs
from simstudy.survival.treatment.propensity import Propensity

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/observational.json").read_text("utf-8"))
TIMES = REFERENCE["times"]
close = partial(np.testing.assert_allclose, rtol=1e-6, atol=1e-8)


@pytest.fixture(params=["untied", "tied"])
def d(request):
    table = pd.DataFrame(REFERENCE[request.param]["data"])
    return SimpleNamespace(
        r=REFERENCE[request.param],
        is_tied=request.param == "tied",
        table=table,
        X=table[["a", "age"]],
        y=lambda *fields: ss.outcome(table.time, table.event, **{name: table[name] for name in fields}),
    )


def agree(value, se, expected, se_within=1e-6):
    close(value, expected["value"])
    close(se, expected["se"], rtol=se_within)


def test_curves(d):
    for name, curve in {
        "km": ss.kaplan_meier(d.y("entry", "weights", "cluster")),
        "km_entry": ss.kaplan_meier(d.y("entry")),
        "aj": ss.aalen_johansen(d.y("entry", "weights", "cluster")),
    }.items():
        agree(curve.at(TIMES).value, curve.at(TIMES).se, d.r[name])


def test_group_tests(d):
    close(ss.logrank_test(d.y("strata"), d.table.a).statistic, d.r["logrank"])
    close(ss.gray_test(d.y("strata"), d.table.a).statistic, d.r["gray"])
    close(
        ss.logrank_test(d.y("entry", "weights", "strata", "cluster"), d.table.a).statistic,
        d.r["robust_logrank"],
    )


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_with_all_four(d, ties):
    model = ss.Cox(ties=ties).fit(d.X, d.y("entry", "weights", "strata", "cluster"))
    agree(model.coef_, model.se_, d.r[ties])


def test_a_stratified_cox_model_predicts_and_is_tested(d):
    model = ss.Cox(ties="breslow").fit(d.X, d.y("entry", "strata"))
    agree(model.coef_, model.se_, d.r["plain"])
    close(model.predict_risk([[0, 0], [1, 0.5]], TIMES, strata=[1, 2])[1], d.r["predicted"]["value"])
    close([model.fit_.risk_at([1, 0.5], time, stratum=2).se for time in TIMES], d.r["predicted"]["se"])
    close(model.test_proportionality().statistic, d.r["proportionality"])


def test_fine_gray_with_entry(d):
    model = ss.FineGray().fit(d.X, d.y("entry"))
    agree(model.coef_, model.se_, d.r["fine_gray"], se_within=0.05)  # R takes the weights as known


def test_exponential_regression(d):
    model = ss.Exponential().fit(d.X, d.y("weights", "cluster"))
    agree(model.coef_, model.se_, d.r["exponential"])


def test_binomial_regression(d):
    model = ss.BinomialRegression(7.5).fit(d.X, d.y())
    agree(model.coef_, model.se_, d.r["binomial"], se_within=0.01)


def test_treatment_effects(d):
    effect = partial(ss.treatment_effect, d.table[["a", "age", "dsa"]], d.y(), "a", TIMES)
    within = 0.1 if d.is_tied else 0.01  # ate approximates the derivative
    for name, options in {
        "g_formula": {},
        "aipw": {"censoring": "cox", "censoring_covariates": "dsa"},
    }.items():
        found = effect(name, **options).loc["difference"]
        agree(found.value, found.se, d.r[name], within)
    if not d.is_tied:  # there an event stays at risk of a tied censoring
        found = effect("ipw", censoring="cox", censoring_covariates="dsa").loc["difference"]
        agree(found.value, found.se, d.r["ipw"], within)
    close(effect("iptw", contrast="att").value["difference"], d.r["iptw_att"])


def test_matching_finds_matchits_pairs(d):
    outcome, treated = ss.Outcome.of(d.y()), d.table.a.to_numpy() == 1
    score = Propensity(outcome, d.table[["age", "dsa"]].to_numpy(), treated, ["age", "dsa"]).fit.log_odds
    pairs = matched_pairs(outcome, score, Target(treated, np.ones(len(score), bool), True), 0.2)
    close(sorted(score[pairs].tolist()), sorted(score[d.r["pairs"]].tolist()))
