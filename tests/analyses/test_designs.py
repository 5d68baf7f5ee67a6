"""The field's designs give the numbers that their authors found, or that theory gives."""

from math import log, sqrt

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import simstudy as ss
from analyses.common import at_levels, with_methods
from simstudy.study.templates import files_of, templates

DESIGNS = sorted(name for name, path in templates().items() if path.parent.name == "designs")


def design(name, **levels):
    """With only these levels of these factors."""
    return at_levels(ss.load_study(templates()[name]), **levels)


@pytest.fixture
def run(tmp_path):
    def measures(study, replicates, *methods):
        study = with_methods(study, *methods or study.methods)
        results = ss.run(study, tmp_path, replicates=replicates, workers=1, report=False, progress=False)
        return results.table().set_index(["method", "measure"]).sort_index()

    return measures


def assert_agrees(found, expected, their_mcse=0.0):
    assert np.all(np.abs(found.value - expected) < 4 * np.hypot(found.mcse, their_mcse)), (found, expected)


@pytest.mark.parametrize("name", templates())
def test_every_template_loads_and_says_its_aim(name):
    study = ss.load_study(templates()[name])
    assert study.aim.endswith("?") and study.compile().scenarios


def test_only_two_designs_need_code():
    assert [name for name in DESIGNS if len(files_of(templates()[name])) > 1] == [
        "total_risk",
        "varying_shapes",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("effect", "theirs"),
    [
        (-2.0, [-0.04983, -0.22155, -0.31076, -0.33864, -0.34103]),
        (2.0, [0.21577, 0.40548, 0.36474, 0.31590, 0.28511]),
    ],
)
def test_ruehls_true_effects(effect, theirs):
    """Theirs are medians over 1,000 samples of 100,000, which are good to about 1e-4."""
    scenario = design("ruehl_2024", size=[300], effect=[effect], censoring=["low"])
    found = ss.large_sample(scenario)
    assert_allclose(found["truth"].squeeze(), theirs, atol=4e-4)


def test_conners_incidences_are_those_of_their_formulas():
    population = design("conner_time_lost").population(size=500, log_odds=0.0, longest=7.7)
    sample = population.draw(np.random.default_rng(1), 200_000)
    assert sample.names == ("z1", "z2", "z3", "z4", "z5", "treated")
    own = 1.2 * np.exp(sample.X @ [*np.log([0.9, 0.8, 0.7, 0.6, 0.5]), -0.3]) / 1.5
    other = np.exp(sample.X @ [*np.log([0.5, 0.6, 0.7, 0.8, 0.9]), -0.4])
    for time in (0.3, 1.0):
        risks = 1 - np.exp(own * np.expm1(-1.5 * time)), np.exp(-own) * -np.expm1(-other * time)
        for cause, risk in enumerate(risks, 1):
            assert_allclose(population.true_risk(sample.X[:500], cause, [time])[:, 0], risk[:500], atol=1e-6)
            found = ss.aalen_johansen(sample.y, cause).at(time)
            assert abs(found.value - risk.mean()) < 4 * found.se


def test_bonnevilles_binary_covariate_has_their_correlation():
    at = {"effect": 1.0, "missing": 0.5, "shapes": "similar", "covariate": "binary", "mechanism": "MCAR"}
    sample = design("bonneville_2022").population(**at).draw(np.random.default_rng(1), 200_000)
    assert np.corrcoef(sample.complete_X.T)[0, 1] == pytest.approx(0.5, abs=0.007)


def test_the_true_risks_under_varying_shapes_are_scipys():
    population = design("varying_shapes").population(size=1000)
    sample = population.draw(np.random.default_rng(1), 3)
    for cause in (1, 2, 3):
        for row, found in zip(sample.X, population.true_risk(sample.X, cause, [2000])[:, 0], strict=True):
            laws = stats.weibull_min([row[0], 1, row[1]], scale=row[2:])

            def density(time, laws=laws, k=cause - 1):
                return laws.pdf(time)[k] * np.delete(laws.sf(time), k).prod()

            assert found == pytest.approx(integrate.quad(density, 0, 2000)[0], abs=1e-4)


@pytest.mark.slow
def test_the_power_of_a_small_trial(run):
    study = design("power", size=[150])
    events = study.population(size=150).facts()["follow_up_events[event]"]
    assert events == pytest.approx(42.356, abs=1e-3)
    assert stats.norm.cdf(sqrt(events) / 2 * log(2) - 1.959964) == pytest.approx(0.616, abs=5e-4)
    assert_agrees(run(study, 10_000).loc["logrank", "rejection"], 0.597, 0.008)


@pytest.mark.slow
def test_ozennes_results(run):
    """Theirs are from 5,000 replicates. The g-formula's SD is that with the arm set in both causes."""
    found = run(design("ozenne_2020", size=[500]), 1000)
    assert_agrees(found.loc["naive", "mean"], 0.139, 0.0008)
    assert_agrees(found.loc["naive", "empirical_se"], 0.0592, 0.0006)
    assert_agrees(found.loc["g", "empirical_se"], 0.037, 0.0005)
    for method, theirs in {"g": 0.931, "ipw": 0.932, "aipw": 0.925}.items():
        assert_agrees(found.loc[method, "coverage"], theirs, 0.0036)


@pytest.mark.slow
def test_bonnevilles_standard_errors(run):
    """Theirs are means over 160 replicates, so they have 2.5 times the MCSE of ours."""
    study = design(
        "bonneville_2022", effect=[1.0], missing=[0.5], covariate=["continuous"], mechanism=["MCAR"]
    )
    found = run(study, 1000, "full", "dropped")
    for method, theirs in {"full": [0.05099, 0.06158], "dropped": [0.07236, 0.08733]}.items():
        ours = found.loc[method, "model_se"].set_index("shapes").loc[["similar", "different"]]
        assert_agrees(ours, theirs, 2.5 * ours.mcse)


@pytest.mark.slow
def test_ruehls_band_covers_all_times_and_pointwise_intervals_do_not(run):
    found = run(design("ruehl_2024", size=[500], effect=[2.0], censoring=["none"]), 400)
    assert_agrees(found.loc["band", "simultaneous_coverage"], 0.95)
    assert found.loc["pointwise", "simultaneous_coverage"].value.max() < 0.92


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "levels", "estimand", "right", "wrong"),
    [
        ("adverse_events", {"censored": [0.4], "hazard": ["rising"]}, "risk[time=2]", "aj", "proportion"),
        (
            "conner_time_lost",
            {"size": [1000], "log_odds": [0.0], "longest": [2.75]},
            "lost",
            "weighted",
            "naive",
        ),
        (
            "dependent_censoring",
            {"dependence": [2.0]},
            "shr",
            "fine_gray[censoring=cox]",
            "fine_gray[censoring=km]",
        ),
        ("matching", {"share_treated": [0.1], "effect": [-0.5]}, "difference", "matched", "naive"),
    ],
)
def test_the_right_method_is_unbiased_and_the_wrong_one_is_not(name, levels, estimand, right, wrong, run):
    bias = run(design(name, **levels), 400).query("estimand == @estimand").xs("bias", level="measure")
    assert_agrees(bias.loc[right], 0)
    assert abs(bias.value[wrong]) > 4 * bias.mcse[wrong]


@pytest.mark.slow
def test_imputing_with_known_censoring_times_is_unbiased(run):
    found = run(design("bonneville_2025", common=[0.65], lost=[0.45]), 15, "compatible_known")
    assert_agrees(found.loc["compatible_known", "bias"], 0)


@pytest.mark.slow
def test_fine_grays_variance_is_that_of_its_estimates(run):
    found = run(design("censoring_complete", censored=[0.4]), 500)
    for method in ("weighted", "complete"):
        assert_agrees(
            found.loc[method, "empirical_variance"], found.loc[method, "model_variance"].value.to_numpy()
        )


def test_every_sample_has_the_stated_events_per_variable():
    population = design("events_per_variable").population(per_variable=5)
    assert {(population.draw(np.random.default_rng(seed)).event == 1).sum() for seed in range(20)} == {30}


@pytest.mark.slow
def test_only_fine_gray_models_sum_to_more_than_one(run):
    found = run(design("total_risk", effect=[1.0]), 10)
    assert found.value["both_causes", "above_one"] == 0 and found.value["fine_gray", "above_one"] > 0.01


@pytest.mark.slow
def test_a_stricter_penalty_selects_fewer_false_covariates(run):
    found = run(design("penalised", size=[400], candidates=[50]), 10).value
    assert found["lasso[alpha=bic]", "true_selections"] == 3
    assert found["lasso[alpha=cv_1se]", "false_selections"] < found["lasso[alpha=cv]", "false_selections"]
