import numpy as np
import pytest

import simstudy as ss

# With no censoring, a cumulative incidence is a share of the group.
Y = ss.outcome([1, 2, 3, 4, 1, 2, 3, 4], [1, 2, 1, 2, 2, 2, 1, 2])
GROUP = ["a"] * 4 + ["$b$"] * 4


def heights(ax, time):
    lines = [line.get_xydata() for line in ax.lines if len(line.get_xdata()) > 2]
    return sorted(points[points[:, 0] <= time][-1, 1] for points in lines)


def test_each_cause_has_a_panel_and_each_group_a_curve(texts):
    figure = ss.plots.incidence(Y, GROUP, labels={1: "Relapse", 2: "Death"}, times=[0, 2, 4], unit="years")
    relapse, death = figure.axes[:2]
    assert (relapse.get_title(), death.get_title()) == ("Relapse", "Death")
    np.testing.assert_allclose([heights(relapse, 3.5), heights(death, 3.5)], [[0.25, 0.5], [0.25, 0.5]])
    assert len(relapse.collections) == 2 and any("years" in text for text in texts(figure))
    assert sorted(text.get_text() for text in relapse.texts if text.get_text().isdigit()) == list("113344")


def test_without_groups_the_causes_share_a_panel():
    (ax,) = ss.plots.incidence(Y, bands=False, at_risk=False).axes
    np.testing.assert_allclose(heights(ax, 2.5), [1 / 8, 3 / 8])
    assert not ax.collections


@pytest.mark.parametrize(
    ("options", "message"),
    [({"group": GROUP[1:]}, "group"), ({"causes": 3}, "cause"), ({"until": -1}, "until")],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.plots.incidence(Y, **options)


def test_a_curve_plots_prints_and_converts():
    curve = ss.aalen_johansen(Y)
    frame = curve.to_frame().set_index("time")
    np.testing.assert_allclose(frame.value[[1, 3]], [1 / 8, 3 / 8])
    np.testing.assert_allclose(heights(curve.plot().axes[0], 3.5), [3 / 8])
    assert "0.375" in repr(curve) and "0.375" in curve._repr_html_()
