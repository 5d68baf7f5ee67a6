"""Missingness that is logistic in the complete data."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import simstudy as ss
from tests.mechanisms.build import NORMAL, binary, mechanism, truth

EFFECTS = {"z": 0.8, "x": -0.5, "log(time)": -0.6, "event == 1": 0.7}
SITE = {"kind": "categorical", "levels": ["a", "b", "c"]}


def with_gaps(missing, **data):
    covariates = {"x": NORMAL | {"missing": missing}, "z": binary(), "site": SITE | {"missing": 0.1}}
    return mechanism(covariates, {"effects": {"x": 0.5}}, censoring={"share": 0.2}, **data)


def drawn(source, n=200_000):
    return source.population().draw(np.random.default_rng(1), n)


@pytest.mark.parametrize("data", [{}, {"reporting": {"every": 1}}, {"entry": {"maximum": 5}, "frailty": 1}])
def test_the_share_and_the_odds_are_as_stated(data):
    source = with_gaps({"share": 0.4, "effects": EFFECTS}, **data)
    sample, facts = drawn(source), source.population().facts()
    absent, (x, z) = np.isnan(sample.X[:, 0]), sample.complete_X.T[:2]
    assert absent.mean() == source.observe(sample)["missing[x]"] == pytest.approx(0.4, abs=0.004)
    terms = np.column_stack([z, x, np.log(sample.time), sample.event == 1])
    fit = LogisticRegression(C=1e9, tol=1e-8).fit(terms, absent)
    np.testing.assert_allclose(fit.coef_[0], list(EFFECTS.values()), atol=0.04)
    assert (facts["missing[x]"], facts["missing_intercept[x]"]) == pytest.approx(
        (0.4, *fit.intercept_), abs=0.04
    )


def test_a_stated_intercept_gives_its_share():
    facts = with_gaps({"intercept": -1, "effects": {"z": 2}}).population().facts()
    assert facts["missing[x]"] == pytest.approx(0.5, abs=0.002)  # expit(-1) + expit(1) = 1


def test_the_complete_data_and_the_truths_are_those_without_missingness():
    sources = with_gaps({"share": 0.4, "effects": EFFECTS}), with_gaps(0)
    gaps, whole = (drawn(source, 500) for source in sources)
    np.testing.assert_array_equal(gaps.view("complete", False).X, whole.complete_X)
    np.testing.assert_array_equal(gaps.time, whole.time)
    np.testing.assert_array_equal(gaps.view("uncensored", False).X, gaps.X)
    np.testing.assert_array_equal(np.isnan(gaps.X[:, 2]), np.isnan(whole.X[:, 3]))
    assert len({truth(source, "log_subhazard_ratio", covariate="x").value for source in sources}) == 1


@pytest.mark.parametrize(("change", "share"), [({"share": 0.1}, 0.1), ({"effects": {"z": 0}}, 0.4), (0, 0)])
def test_another_population_changes_a_part_of_it(change, share):
    population = with_gaps({"share": 0.4, "effects": EFFECTS}).population()
    sample = population.changed({"covariates": {"x": {"missing": change}}}).draw(
        np.random.default_rng(1), 50_000
    )
    absent = np.isnan(sample.X[:, 0])
    assert absent.mean() == pytest.approx(share, abs=0.008)
    assert not share or sample.complete_X[absent, 0].mean() < -0.1


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ({"effects": {"z": 1}}, "exactly one of share and intercept"),
        ({"share": 0.3, "effects": {"w": 1}}, r"covariates.x.missing.effects.*'w'"),
        ({"share": 1.2}, "share"),
        ({"shar": 0.2}, "shar"),
    ],
)
def test_mistakes_are_named(missing, message):
    with pytest.raises(ss.InputError, match=message):
        with_gaps(missing)


def test_effects_per_sd_are_those_of_standardised_terms():
    sample = drawn(with_gaps({"share": 0.5, "effects": {"log(time)": -1, "z": 0.5}, "per_sd": True}))
    terms = np.column_stack([np.log(sample.time), sample.complete_X[:, 1]])
    fit = LogisticRegression(C=1e9, tol=1e-8).fit(terms / terms.std(axis=0), np.isnan(sample.X[:, 0]))
    np.testing.assert_allclose(fit.coef_[0], [-1, 0.5], atol=0.03)
    with pytest.raises(ss.InputError, match="does not vary"):
        drawn(with_gaps({"share": 0.5, "effects": {"event == 7": 1}, "per_sd": True}))
    with pytest.raises(ss.InputError, match="share cannot be true or false"):
        with_gaps({"share": True})
