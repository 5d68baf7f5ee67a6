"""Measures against a sample solved by hand, and their MCSEs against the spread over many studies."""

import numpy as np
import pytest

from simstudy.core.fits import Fits
from simstudy.core.outline import Outline, Performance, ScenarioOutline
from simstudy.core.protocols import Truth
from simstudy.performance.results import Results

NAN = np.nan


def results(truth, settings=None, **methods):
    def load(_):
        fits = {}
        for name, fields in methods.items():
            values = {key: np.array(found, float) for key, found in fields.items()}
            fits["theta", name] = Fits(np.isnan(values["estimate"]).astype(np.int8), values)
        return fits

    count = len(next(iter(methods.values()))["estimate"])
    scenario = ScenarioOutline({}, count, {"theta": truth})
    return Results(
        Outline({}, {"theta": "estimate"}, list(methods), [scenario], Performance(**settings or {})), load
    )


def table(*arguments, method=-1, **methods):
    found = results(*arguments, **methods).table()
    return found[found.method == list(methods)[method]].set_index("measure")[["value", "mcse", "n_used"]]


def test_four_replicates_by_hand():
    # Errors -1, 0, 1, 4; variance 14/3; squared SEs 1, 1, 1, 4, with mean 7/4 and variance 9/4.
    found = table(Truth(2), {"mcse": "formula"}, a={"estimate": [1, 2, 3, 6], "se": [1, 1, 1, 2]})
    sd, model, of_mse = (14 / 3) ** 0.5, 1.75**0.5, (59 / 4) ** 0.5
    expected = {
        "mean": (3, sd / 2),
        "bias": (1, sd / 2),
        "relative_bias": (0.5, sd / 4),
        "empirical_se": (sd, sd / 6**0.5),
        "mse": (4.5, of_mse),
        "rmse": (4.5**0.5, of_mse / 2 / 4.5**0.5),
        "mae": (1.5, 3**0.5 / 2),
        "model_se": (model, (2.25 / 16 / 1.75) ** 0.5),
        "relative_se_error": (model / sd - 1, model / sd * (2.25 / 16 / 1.75**2 + 1 / 6) ** 0.5),
        "relative_precision": (0, 0),
        "coverage": (0.75, 3**0.5 / 8),
        "bias_eliminated_coverage": (0.75, 3**0.5 / 8),
        "ci_width": (2 * 1.959964 * 1.25, 2 * 1.959964 / 4),
        "rejection": (0.75, 3**0.5 / 8),
        "failure_rate": (0, 0),
    }
    assert list(found.index) == list(expected)
    np.testing.assert_allclose(found[["value", "mcse"]], list(expected.values()), rtol=1e-6, atol=1e-7)


def test_each_measure_counts_the_replicates_that_it_can_use():
    found = table(
        Truth(1),
        reference={"estimate": [NAN, 1, 2, 4, 0]},
        a={"estimate": [1, 2, NAN, 0, 5], "se": [1, NAN, 1, 0, 1]},
    )
    used = found.n_used[["bias", "model_se", "coverage", "relative_precision", "failure_rate"]]
    assert used.tolist() == [4, 3, 3, 3, 5]
    assert found.value["coverage"] == pytest.approx(1 / 3)  # an SE of 0 fails to cover
    assert found.value["relative_precision"] == pytest.approx(np.var([1, 4, 0]) / np.var([2, 0, 5]) - 1)


def test_own_limits_degrees_of_freedom_and_p_values_come_before_wald():
    fields = {"estimate": [3, 3, 3], "se": [1, 1, 1], "lci": [-1, NAN, NAN], "uci": [4, NAN, NAN]}
    found = table(Truth(0), a=fields | {"df": [NAN, 2, NAN], "p": [0.01, NAN, NAN]})
    assert found.value["ci_width"] == pytest.approx((5 + 2 * 4.302653 + 2 * 1.959964) / 3)
    assert found.value[["coverage", "rejection"]].tolist() == pytest.approx([2 / 3, 2 / 3])


def test_a_wald_test_follows_alpha_and_not_the_level():
    found = table(Truth(0), {"alpha": 0.01}, a={"estimate": [2.2, 2.7], "se": [1, 1]})
    assert found.value[["coverage", "rejection"]].tolist() == [0, 0.5]


def test_relative_bias_is_undefined_at_a_truth_within_its_error_of_zero():
    assert np.isnan(table(Truth(1e-5, error=1e-4), a={"estimate": [1, 2]}).value["relative_bias"])


def test_a_large_offset_costs_no_digits():
    assert table(Truth(1e9), a={"estimate": 1e9 + np.array([1, 2, 3])}).value[
        "empirical_se"
    ] == pytest.approx(1)


@pytest.mark.parametrize("how", ["formula", "jackknife"])
def test_mcses_match_the_spread_over_many_studies(how):
    rng, studies = np.random.default_rng(1), []
    for _ in range(300):
        first = rng.normal(1.2, 1, 300)
        second = {"estimate": 0.6 * first + rng.normal(0.5, 0.5, 300), "se": np.sqrt(rng.gamma(8, 0.06, 300))}
        found = results(Truth(1), {"mcse": how}, first={"estimate": first}, second=second)
        rows = found.table().query("method == 'second' and measure != 'failure_rate'")
        differences = found.differences(["bias", "empirical_se", "rmse"])
        studies.append(np.vstack([rows[["value", "mcse"]], differences[["value", "mcse"]]]))
    values, mcses = np.transpose(studies, (2, 0, 1))
    # The sd of 300 values is itself uncertain by 4%.
    np.testing.assert_allclose(mcses.mean(axis=0), values.std(axis=0, ddof=1), rtol=4 / np.sqrt(600))
