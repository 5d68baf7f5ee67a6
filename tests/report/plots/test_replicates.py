"""Figures of single replicates draw the fits in the results."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.lines import AxLine
from numpy.testing import assert_allclose

from simstudy import InputError, plots
from simstudy.core.names import Variant
from simstudy.performance.results import Results


def fits(results, method):
    return results.fits(0)["risk", method].values


@pytest.fixture
def patchy(make):
    return make({}, fails=lambda *_: 0.1)


def skewed(values, rng):
    estimate, se = values["estimate"], values["se"]
    return {"estimate": estimate, "lci": estimate - se * rng.uniform(0, 2, len(se)), "uci": estimate + 3 * se}


def moving_truth(values, rng):
    shift = rng.normal(size=len(values["se"]))
    return values | {"estimate": values["estimate"] + shift, "true": 0.15 + shift}


@pytest.mark.parametrize("edit", [lambda values, _: values, skewed, moving_truth])
def test_the_zip_changes_colour_at_the_coverage(make, drawn, edit):
    results = make({}, edit=edit, fails=lambda *_: 0.1)
    (ax,) = plots.zip_plot(results, methods="km").axes
    covers, misses = (np.array(drawn(ax, name)[0].get_segments()) for name in ("Covers", "Misses"))
    found = results.performance.sel(estimand="risk", measure="coverage").loc[{"method": "km"}]
    assert len(covers) + len(misses) == found.n_used
    assert covers[:, 0, 1].max() < 100 * found.value < misses[:, 0, 1].min()
    assert (covers[:, :, 0].prod(axis=1) <= 0).all() and (misses[:, :, 0].prod(axis=1) > 0).all()


def test_wald_intervals_are_ranked_by_z(make, drawn):
    results = make({})
    (ax,) = plots.zip_plot(results, methods="km").axes
    limits = np.vstack([drawn(ax, name)[0].get_segments() for name in ("Covers", "Misses")])[:, :, 0]
    error, se = fits(results, "km")["estimate"] - 0.15, fits(results, "km")["se"]
    assert_allclose(limits.mean(axis=1), error[np.argsort(abs(error / se))])


def test_thinning_keeps_the_coverage_the_extremes_and_the_summaries(make, drawn):
    results = make({}, ["km"], replicates=50_000)
    coverage = results.performance.value.sel(measure="coverage").item()
    assert abs(len(drawn(plots.zip_plot(results).axes[0], "Covers")[0].get_segments()) - 1000 * coverage) <= 1
    (ax,), estimates = plots.distribution(results).axes, fits(results, "km")["estimate"]
    points = drawn(ax, "km")[0].get_xdata()
    assert (len(points), points.min(), points.max()) == (1000, estimates.min(), estimates.max())
    assert_allclose(drawn(ax, "mean km")[0].get_xdata(), estimates.mean())
    assert_allclose(drawn(ax, "quartiles km")[0].get_bbox().intervalx, np.quantile(estimates, [0.25, 0.75]))
    cloud = drawn(plots.se_against_estimate(results).axes[0], "km")[0]
    assert len(cloud.get_xdata()) == 50_000 and cloud.get_rasterized()


def test_a_truth_that_varies_gives_errors(make, drawn):
    results = make({}, truth=None, edit=moving_truth)
    (ax,), found = plots.distribution(results).axes, fits(results, "aj")
    assert_allclose(drawn(ax, "aj")[0].get_xdata(), np.sort(found["estimate"] - found["true"]))
    assert ax.get_xlabel() == "Estimate minus true value" and drawn(ax, "truth")[0].get_xdata()[0] == 0


def test_se_against_estimate(patchy, drawn):
    ax, found = plots.se_against_estimate(patchy).axes[1], fits(patchy, "aj")
    assert_allclose(drawn(ax, "aj")[0].get_xydata(), np.c_[found["estimate"], found["se"]][found["se"] > 0])
    spread = patchy.performance.value.sel(measure="empirical_se").loc[{"method": "aj"}].item()
    assert_allclose(drawn(ax, "empirical_se")[0].get_ydata(), spread)


def test_methods_are_paired_by_replicate(patchy, drawn):
    km, aj = (fits(patchy, name)["estimate"] for name in ("km", "aj"))
    both = ~np.isnan(km + aj)
    km, aj = km[both], aj[both]
    (ax,) = plots.method_against_method(patchy, reference="aj").axes
    assert_allclose(drawn(ax, "km")[0].get_xydata(), np.c_[aj, km])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Estimate: aj", "Estimate: km")
    assert ax.get_xlim() == pytest.approx(ax.get_ylim()) and ax.findobj(AxLine)[0].get_slope() == 1
    (ax,) = plots.bland_altman(patchy, methods="km", reference="aj").axes
    assert_allclose(drawn(ax, "km")[0].get_xydata(), np.c_[(km + aj) / 2, km - aj])
    limits = np.mean(km - aj) + np.array([-1.959964, 1.959964]) * np.std(km - aj, ddof=1)
    assert_allclose([line.get_ydata()[0] for line in drawn(ax, "limit")], limits, rtol=1e-6)
    assert ax.get_ylabel() == "km minus aj"


def test_mcse_against_replicates(patchy, drawn):
    line = drawn(plots.mcse_against_replicates(patchy).axes[0], "km")[0]
    parts = [fits(patchy, "km")["estimate"][:count] for count in line.get_xdata()]
    assert_allclose(
        line.get_ydata(), [np.nanstd(one, ddof=1) / np.sqrt(np.isfinite(one).sum()) for one in parts]
    )


@pytest.mark.parametrize("mcse", ["formula", "jackknife"])
def test_the_last_mcse_is_the_reported_one(make, drawn, mcse):
    results = make({}, mcse=mcse, failures="drop_replicate", fails=lambda *_: 0.1)
    line = drawn(plots.mcse_against_replicates(results, "relative_precision").axes[0], "aj")[0]
    found = results.performance.mcse.sel(measure="relative_precision").loc[{"method": "aj"}].item()
    assert_allclose(line.get_xydata()[-1], [200, found])


@pytest.mark.parametrize("measure", ["median_bias", "simultaneous_coverage"])
def test_an_mcse_on_the_way_is_that_of_a_shorter_study(make, drawn, measure):
    whole = make({}, estimands=("risk[time=1]", "risk[time=2]"), measures=(measure,), mcse="formula")
    whole.outline.variants.update({name: Variant.parse(name) for name in whole.outline.estimands})
    line = drawn(plots.mcse_against_replicates(whole, measure, estimand="risk[time=1]").axes[0], "km")[0]
    count, mcse = line.get_xydata()[10]
    scenarios = [replace(whole.outline.scenarios[0], replicates=int(count))]
    parts = {pair: found.part(0, int(count)) for pair, found in whole.fits(0).items()}
    shorter = Results(replace(whole.outline, scenarios=scenarios), lambda _: parts).performance.mcse
    assert mcse == pytest.approx(
        shorter.loc[{"estimand": "risk[time=1]", "method": "km", "measure": measure}].item()
    )


def test_what_cannot_be_drawn_is_refused(make):
    test = make({}, sort="test", truth=1, edit=lambda _, rng: {"p": rng.random(200)})
    assert plots.distribution(test, "p").axes[0].get_xlabel() == "p-value"
    with pytest.raises(InputError, match="has no 'estimate' by replicate"):
        plots.zip_plot(test)
    with pytest.raises(InputError, match="Did you mean 'estimate'"):
        plots.distribution(test, "estimates")
    with pytest.raises(InputError, match="no method to compare with 'km'"):
        plots.bland_altman(make({}, ["km"]))
