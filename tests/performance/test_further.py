"""The measures that a study must list, on normal estimates, for which theory gives them."""

import numpy as np
import pytest
from scipy.stats import norm

import simstudy as ss

N = 2000


def mean_cube(fits):
    return fits.error**3


def spread(fits):
    return np.std(fits.estimate, ddof=1)


def normal(sample, rng, times):
    return {"risk": ss.Estimate(rng.normal(0.1, 1, len(times)), se=1.0)}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    names = ["median_bias", "empirical_variance", "model_variance", "rejection_above", "rejection_below"]
    study = ss.Study(
        seed=3,
        replicates=N,
        data={"n": 2, "horizon": 5, "causes": [{"name": "failure", "risk": 0.3}]},
        estimands={"risk": {"kind": "cumulative_incidence", "time": [1, 2, 3], "truth": [0.1, 0.1, 0.1]}},
        methods={"normal": normal},
        performance={"measures": [*names, "simultaneous_coverage", "empirical_se", mean_cube, spread]},
    )
    results = ss.run(study, tmp_path_factory.mktemp("out"), workers=1, report=False)
    return results.table().query("estimand == 'risk[time=1]'").set_index("measure")


@pytest.mark.parametrize(
    ("measure", "value", "sd"),
    [
        ("median_bias", 0, np.sqrt(np.pi / 2)),
        ("empirical_variance", 1, np.sqrt(2)),
        ("model_variance", 1, 0),
        ("simultaneous_coverage", 0.95**3, np.sqrt(0.95**3 * (1 - 0.95**3))),
        ("mean_cube", 0, np.sqrt(15)),
        ("spread", 1, np.sqrt(0.5)),
    ],
)
def test_values_and_their_errors(found, measure, value, sd):
    assert found.value[measure] == pytest.approx(value, abs=3.5 * sd / np.sqrt(N))
    assert found.mcse[measure] == pytest.approx(sd / np.sqrt(N), rel=0.3)


def test_one_sided_rejections(estimates):
    estimates = estimates.query("size == 50 and method == 'A'").assign(estimate=lambda f: 2 * f.estimate - 1)
    sides = ["rejection_above", "rejection_below"]
    found = ss.summarize(estimates, se="se", truth=0, measures=sides).table().set_index("measure").value
    z = estimates.estimate / estimates.se
    assert list(found[sides]) == pytest.approx([np.mean(z > norm.ppf(0.975)), np.mean(z < norm.ppf(0.025))])


def test_a_function_sees_only_the_usable_fits(estimates):
    def squared_deviation(fits):
        return (fits.estimate - fits.estimate.mean()) ** 2

    estimates = estimates.query("size == 50 and method == 'A'").copy()
    estimates.loc[0, "estimate"] = np.nan
    found = ss.summarize(estimates, truth=0, measures=[squared_deviation]).table()
    found = found.set_index("measure").loc["squared_deviation"]
    assert (found.value, found.n_used) == pytest.approx((estimates.estimate.var(ddof=0), 39))
