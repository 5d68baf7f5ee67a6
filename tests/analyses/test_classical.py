"""Each analysis, in its quick mode, finds what theory predicts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import simstudy as ss
from tests.analyses.quick import agrees, analyse, found

pytestmark = pytest.mark.slow


def test_overestimation_map(tmp_path):
    _, results = analyse(tmp_path, "overestimation_map", "overestimation_map")
    km = found(results, "risk", "km", "bias", timing="constant")
    # With constant hazards, the event has its share of the total cumulative hazard.
    total = km.event + km.competing
    gap = 1 - (1 - total) ** (km.event / total) - km.event
    assert_allclose(ss.large_sample(results)["km_gap[event]"].sel(timing="constant"), gap, atol=1e-6)
    assert agrees(km, gap)
    assert agrees(found(results, "risk", "aj", "bias"), 0)
    by_timing = found(results, "risk", "km", "bias", event=0.4, competing=0.3).value
    assert (np.diff(by_timing.sel(timing=["falling", "constant", "rising"])) < 0).all()


def test_cox_or_fine_gray(tmp_path):
    _, results = analyse(tmp_path, "cox_or_fine_gray", "cox_or_fine_gray")
    for mechanism, estimand, method in [("Cox", "hr", "cox"), ("Fine-Gray", "shr", "fine_gray")]:
        own = found(results, estimand, method, "mean", mechanism=mechanism)
        assert agrees(own, own.on_failure)
    # A treatment that only kills leaves fewer to fail, and so seems to protect.
    assert found(results, "hr", "fine_gray", "bias", on_death=1).value.max() < -0.1
    for mechanism, right, wrong in [("Cox", "logrank", "gray"), ("Fine-Gray", "gray", "logrank")]:
        at = {"mechanism": mechanism, "on_failure": 0, "on_death": [-1, 1]}
        size, other = (
            found(results, "same_hazard", test, "rejection", **at).value for test in (right, wrong)
        )
        assert size.mean() < 0.05 + 4 * np.sqrt(0.05 * 0.95 / 200) < other.mean()
    assert found(results, "risks", "cox", "bias").value.min() > 0.03
    assert agrees(found(results, "risks", "both_causes", "bias", mechanism="Cox"), 0)


def test_kidney(tmp_path):
    _, cohort, sweep = analyse(tmp_path, "kidney", "kidney_cohort", "kidney_more_deaths")
    limits = ss.large_sample(cohort)
    assert_allclose(limits["observed[failure]"], 0.1365, atol=1e-4)
    assert_allclose(limits["km_limit[failure]"], 0.1671, atol=5e-4)
    assert agrees(found(cohort, "c_censored", "cox", "mean"), 0.809)
    assert found(cohort, "same", "fine_gray", "p20").value.min() > 0.95

    def ratio(estimand, method, **at):
        return found(sweep, estimand, method, "expected_oe_ratio", deaths=0.6, **at).value

    assert_allclose(ratio("incidence", "both_causes", fitted="locally"), 1, atol=0.1)
    assert_allclose(ratio("net", "cox"), 1, atol=0.1)
    assert ratio("incidence", "cox").max() < 0.75
    assert ratio("incidence", "fine_gray", fitted="elsewhere").max() < 0.8
    assert found(sweep, "incidence", "fine_gray", "p20", deaths=0.6, fitted="locally").value.max() < 0.5


def test_morris(tmp_path):
    folder, results = analyse(tmp_path, "morris", "morris")
    z = pd.read_csv(folder / "performance.csv", dtype=str)["z"].str.replace("−", "-").astype(float)
    assert len(z) == 24 and z.abs().max() < 4
    assert agrees(found(results, "effect", ["weibull", "cox"], "bias"), 0)
    assert not agrees(found(results, "effect", "exponential", "bias", baseline="rising"), 0)
