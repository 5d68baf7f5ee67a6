"""Figures of measures draw the numbers in the results."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.collections import QuadMesh
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from simstudy import InputError, plots

ONE = {"size": 200, "censored": 0.3}


def test_each_panel_has_its_own_scenarios_values_and_intervals(headline, drawn):
    figure = plots.measure(headline, "bias", "competing", estimand="net", row="size", col="censored")
    for ax, (size, censored) in zip(figure.axes, [(200, 0), (200, 0.3), (1000, 0), (1000, 0.3)], strict=True):
        for method in ("km", "aj"):
            found = headline.performance.sel(
                size=size, censored=censored, estimand="net", measure="bias"
            ).loc[{"method": method}]
            assert_allclose(drawn(ax, method)[0].get_xydata(), np.c_[found.competing, found.value])
            bars = np.array(drawn(ax, f"interval {method}")[0].get_segments())[:, :, 1]
            assert_allclose(
                bars,
                np.c_[found.value - 1.959964 * found.mcse, found.value + 1.959964 * found.mcse],
                atol=1e-8,
            )
            assert ax.get_ylim()[0] < bars.min() and bars.max() < ax.get_ylim()[1]
    assert [ax.get_title() for ax in figure.axes[:2]] == ["censored = 0", "censored = 0.3"]
    assert [ax.texts[0].get_text() for ax in figure.axes[1::2]] == ["size = 200", "size = 1000"]


@pytest.mark.parametrize(
    ("measure", "ideal"), [("bias", [0]), ("coverage", [0.9]), ("rmse", []), ("rejection", [])]
)
def test_reference_lines(make, drawn, measure, ideal):
    (ax,) = plots.measure(make(level=0.9), measure, at=ONE).axes
    assert [line.get_ydata()[0] for line in drawn(ax, "reference")] == ideal


@pytest.mark.parametrize(("null", "word", "lines"), [(1, "size", [0.05]), (0, "power", [])])
def test_rejection_is_called_size_or_power(make, drawn, null, word, lines):
    results = make({"size": [50, 100]}, sort="test", truth=null, edit=lambda _, rng: {"p": rng.random(200)})
    (ax,) = plots.measure(results, "rejection").axes
    assert ax.get_ylabel() == f"Rejection rate ({word})"
    assert_allclose([line.get_ydata()[0] for line in drawn(ax, "reference")], lines)


def test_held_factors_are_stated_and_levels_may_be_text_or_lists(headline, drawn, texts):
    figure = plots.measure(headline, at={"size": "200", "censored": 0.3, "competing": [0.5, 0.05]})
    assert "size = 200, censored = 0.3" in texts(figure)
    assert list(drawn(figure.axes[0], "km")[0].get_xdata()) == [0.05, 0.5]


def test_unordered_levels_are_sorted_and_categories_are_not_joined(make, drawn):
    results = make({"competing": [0.5, 0.05, 0.2], "shape": ["rising", "falling"]})
    line = drawn(plots.measure(results, x="competing").axes[0], "km")[0]
    assert list(line.get_xdata()) == [0.05, 0.2, 0.5] and (np.diff(line.get_ydata()) > 0).all()
    ax = plots.measure(results, x="shape").axes[0]
    assert drawn(ax, "km")[0].get_linestyle() == "None"
    assert [label.get_text() for label in ax.get_xticklabels()] == ["rising", "falling"]


@pytest.mark.parametrize(("factors", "x"), [({}, "time"), ({"time": [7]}, "[time]")])
def test_against_time(make, drawn, factors, x):
    names = ["risk[time=10]", "risk[time=0.5]", "risk[time=2]"]
    results = make(factors, estimands=names, bias=lambda _, estimand, __: names.index(estimand))
    found = results.performance.sel(measure="bias").loc[{"method": "aj"}].value.values.ravel()
    line = drawn(plots.measure(results, x=x, estimand="risk").axes[0], "aj")[0]
    assert_allclose(line.get_xydata(), np.c_[[0.5, 2, 10], found[[1, 2, 0]]])
    assert len(plots.lollipop(results).axes) == 3
    assert len(plots.lollipop(results, estimand="risk[time=2]").axes) == 1


def test_against_a_methods_setting(make, drawn):
    names = ["cox", *(f"forest[leaf={leaf},depth={depth}]" for leaf in (5, 20) for depth in (2, 8))]
    results = make({}, names, bias=lambda _, __, method: names.index(method))
    (ax,) = plots.measure(results, x="leaf").axes
    assert_allclose(drawn(ax, "forest[depth=8]")[0].get_xydata(), [[5, 2], [20, 4]], atol=0.01)
    assert_allclose(drawn(ax, "cox")[0].get_ydata(), 0, atol=0.01)


def test_against_risk_decile(make, drawn):
    deciles = {f"bias_decile_{k}": np.full(200, k / 100) for k in range(1, 11)}
    results = make(
        {}, sort="metrics", truth=None, edit=lambda values, _: {"bias": values["estimate"]} | deciles
    )
    (ax,) = plots.measure(results, "bias", "decile").axes
    assert_allclose(drawn(ax, "km")[0].get_xydata(), [[k, k / 100] for k in range(1, 11)])
    assert "bias-risk-by-decile" in [stem for stem, *_ in plots.default_figures(results)]


def test_too_many_panels_hold_a_factor_and_say_so(make, texts):
    results = make({"competing": [0.1, 0.5], "a": list(range(6)), "b": list(range(6))}, replicates=20)
    with pytest.warns(UserWarning, match="shows only at={'[ab]': 0}"):
        figure = plots.measure(results, x="competing")
    assert len(figure.axes) == 6 and figure.legends[0].get_title().get_text() in ("a = 0", "b = 0")


def test_lollipop(headline, drawn):
    (ax,) = plots.lollipop(headline, "coverage", methods=["aj", "km"], at=ONE | {"competing": 0.5}).axes
    found = headline.performance.sel(
        **ONE,
        competing=0.5,
        estimand="risk",
        measure="coverage",
    ).loc[{"method": "km"}]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["aj", "km"]
    assert_allclose(drawn(ax, "km")[0].get_xydata(), [[found.value, 1]])
    assert_allclose(np.ptp(drawn(ax, "interval km")[0].get_xdata()), 2 * 1.959964 * found.mcse, rtol=1e-6)
    assert {stick.get_xdata()[0] for stick in drawn(ax, "stick")} == {0.95}


def test_nested_loop_of_an_incomplete_design(make, drawn):
    results = make(keep=lambda levels: (levels["size"], levels["competing"]) != (200, 0.2))
    order = ["censored", "competing", "size"]
    (ax,) = plots.nested_loop(results, order=order).axes
    table = results.table().query("measure == 'bias' and method == 'km'").sort_values(order)
    assert len(table) == 10
    assert_allclose(drawn(ax, "km")[0].get_data().values, table["value"])
    for factor in order:
        steps = drawn(ax, f"key {factor}")[0].get_ydata()[::2]
        assert list(np.unique(steps, return_inverse=True)[1]) == list(table[factor].rank(method="dense") - 1)


def test_heat_map_tiles(make):
    results = make(keep=lambda levels: (levels["censored"], levels["competing"]) != (0.3, 0.5))
    figure = plots.heat_map(results, "bias", "competing", "censored", at={"size": 1000})
    for ax, method in zip(figure.axes, ("km", "aj"), strict=False):
        found = results.performance.value.sel(size=1000, measure="bias", estimand="risk").loc[
            {"method": method}
        ]
        (mesh,) = ax.findobj(QuadMesh)
        assert_allclose(mesh.get_array().filled(np.nan), found.T)
        assert mesh.norm(0) == 0.5 and len(ax.texts) == 5


def test_contours_of_another_array_sit_at_its_values(make):
    results = make({"competing": [0.1, 0.2, 0.6], "censored": [0.0, 0.3, 0.6]})
    fine = np.linspace(0.6, 0, 61)
    limit = xr.DataArray(np.add.outer(fine, 0 * fine), {"competing": fine, "censored": fine})
    ax = plots.heat_map(
        results, x="competing", y="censored", methods="km", contours=limit, levels=[0.4]
    ).axes[0]
    (lines,) = ax.findobj(ContourSet)
    assert_allclose(lines.get_paths()[0].vertices[:, 0], 1.5)  # midway between the tiles of 0.2 and 0.6
    with pytest.raises(InputError, match="cannot match 'other'"):
        plots.heat_map(results, contours=limit.expand_dims(other=[1, 2]))


def test_failures_are_counted_by_status(make, drawn, texts):
    results = make(fails=lambda levels, method: levels["competing"] * (method == "km"))
    (ax,) = plots.failures(results, at=ONE).axes
    fits = results.performance.fits.sel(**ONE, estimand="risk").loc[{"method": "km"}]
    for bars in ax.containers:
        assert_allclose([bar.get_width() for bar in bars], fits.sel(status=bars.get_label())[::-1] / 200)
    assert [bars.get_label() for bars in ax.containers] == ["not estimable", "error"]
    assert ax.get_yticklabels()[0].get_text() == "km: competing = 0.5"
    assert "None of 2,400 fits failed" in texts(plots.failures(results, methods="aj"))


def test_a_method_that_always_fails_does_not_hide_anothers_failures(make, texts):
    found = texts(plots.failures(make(fails=lambda _, method: 1 if method == "km" else 0.1), most=4))
    assert sum(text.startswith("aj: ") for text in set(found)) == 2
    assert "4 of 24 bars: the worst of each method" in found


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "bais"}, "Did you mean 'bias'"),
        ({"x": "competng"}, "Did you mean 'competing'"),
        ({"estimand": "rsk"}, "Did you mean 'risk'"),
        ({"methods": ["kmm"]}, "Did you mean 'km'"),
        ({"methods": []}, "methods is empty"),
        ({"at": {"sise": 200}}, "Did you mean 'size'"),
        ({"at": {"size": 300}}, "size: unknown level 300"),
        ({"at": "size=200"}, "levels by factor"),
        ({"x": "size", "row": "size"}, "used once"),
        ({"x": "decile"}, "no bias by risk decile"),
        ({"x": "censored", "log": True}, "positive numbers"),
        ({"width": "singel"}, "Did you mean 'single'"),
        (
            {"ax": Figure().subplots()},
            "found 1 axes, but the figure needs 4, one for each level of size, censored",
        ),
    ],
)
def test_mistakes_are_named(headline, options, message):
    with pytest.raises(InputError, match=message):
        plots.measure(headline, **options)
