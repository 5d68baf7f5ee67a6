"""Several measures in one figure."""

import pytest
from numpy.testing import assert_allclose

from simstudy import InputError, plots

ROWS = {"Error in $": {"estimand": "net"}, "Coverage": {"measure": "coverage", "methods": "aj"}}


def test_each_column_shows_the_scenario_that_its_title_names(headline, drawn):
    figure = plots.measures(headline, ROWS, x="competing")
    top, bottom = figure.axes[:4], figure.axes[4:]
    for above, below, (size, censored) in zip(
        top, bottom, [(200, 0), (200, 0.3), (1000, 0), (1000, 0.3)], strict=True
    ):
        assert above.get_title() == f"size = {size}\ncensored = {censored}"
        found = headline.performance.value.sel(size=size, censored=censored)
        assert_allclose(
            drawn(above, "km")[0].get_ydata(),
            found.sel({"estimand": "net", "measure": "bias", "method": "km"}),
        )
        assert_allclose(
            drawn(below, "aj")[0].get_ydata(),
            found.sel({"estimand": "risk", "measure": "coverage", "method": "aj"}),
        )
        assert not drawn(below, "km")
    assert [ax.get_ylabel() for ax in (top[0], bottom[0])] == [r"Error in \$", "Coverage"]
    assert [text.get_text() for text in figure.legends[0].texts] == ["km", "aj"]
    assert not any(ax.get_legend() for ax in figure.axes)


def test_held_factors_are_stated_once(headline, texts):
    figure = plots.measures(headline, ROWS, x="competing", at={"size": 200, "censored": 0.3})
    assert len(figure.axes) == 2
    assert texts(figure).count("size = 200, censored = 0.3") == 1


def test_negative_levels_have_a_minus_sign(make, texts):
    assert "−1" in texts(plots.measures(make({"effect": [-1.0, 1.0]}), {"Bias": {}}, x="effect"))


@pytest.mark.parametrize(
    ("rows", "x", "message"),
    [
        ({}, "size", "one or more"),
        ({"Bias": "bias"}, "size", "allowed: a dict"),
        ({"Bias": {"method": "km"}}, "size", "methods"),
        ({"Bias": {}}, "sise", "size"),
    ],
)
def test_mistakes_are_named(headline, rows, x, message):
    with pytest.raises(InputError, match=message):
        plots.measures(headline, rows, x)
