"""The mechanism's curves against algebra, and the default figures of a real study."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import simstudy as ss


@pytest.fixture(scope="module")
def study():
    return ss.Study(
        seed=1,
        replicates=40,
        factors={"size": [200, 400], "scale": [5.0, 20.0]},
        data={
            "n": "$size",
            "horizon": 7,
            "causes": [{"name": "failure", "scale": 10.0}, {"name": "death", "scale": "$scale"}],
        },
        estimands={"risk": {"kind": "cumulative_incidence"}},
        methods={"km": {"kind": "kaplan_meier"}, "aj": {"kind": "aalen_johansen"}},
    )


def test_constant_hazards(study, drawn, texts):
    figure = ss.plots.mechanism(study, "scale", curves=["hazard", "incidence", "net_risk"], until=9)
    hazard, incidence, net, death, *_ = figure.axes
    for scale in (5, 20):
        name, total = f"scale = {scale}", 0.1 + 1 / scale
        times, heights = drawn(incidence, name)[0].get_data()
        assert times[-1] == 9
        assert_allclose(heights, 0.1 / total * -np.expm1(-total * times), atol=1e-6)
        assert_allclose(drawn(net, name)[0].get_ydata(), -np.expm1(-0.1 * times), atol=1e-6)
        assert_allclose(drawn(hazard, name)[0].get_ydata()[1:], 0.1)
        assert_allclose(drawn(death, name)[0].get_ydata()[1:], 1 / scale)
    assert "size = 200" in texts(figure)


def test_a_run_study(study, drawn, tmp_path):
    results = ss.run(study, out=tmp_path)
    (ax,) = ss.plots.mechanism(results, curves="hazard", at={"scale": 20}).axes
    assert_allclose(drawn(ax, "death")[0].get_ydata()[1:], 0.05)
    ax = next(ss.plots.default_figures(results))[2].axes[0]
    bias = results.table().query("size == 200 and method == 'km' and measure == 'bias'")
    assert_allclose(drawn(ax, "km")[0].get_xydata(), bias[["scale", "value"]])


def test_mistakes_are_named(study, headline):
    with pytest.raises(ss.InputError, match="made elsewhere"):
        ss.plots.mechanism(headline)
    with pytest.raises(ss.InputError, match="Did you mean 'hazard'"):
        ss.plots.mechanism(study, curves="hazards")
    with pytest.raises(ss.InputError, match="pass by='scale'"):
        ss.plots.mechanism(study, at={"scale": [5, 20]})
