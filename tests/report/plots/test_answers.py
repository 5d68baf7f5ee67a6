"""What a report opens with, and the choices that are the user's."""

import numpy as np
import pytest
from matplotlib.colors import to_hex
from PIL import Image

import simstudy as ss
from simstudy import plots
from simstudy.report.findings import findings


def test_findings_name_the_biased_method_where_it_is_worst(make):
    bias, coverage = findings(make(replicates=1000))[0].texts
    # The bias of km is 0.12 * 0.5 * 1.03 = 0.062 at its worst, and aj has none.
    assert "The bias of km differed from 0 in" in bias and "reached 0.06" in bias and "(MCSE" in bias
    assert "competing = 0.5" in bias and "For aj it was within Monte Carlo error of 0" in bias
    assert "coverage of km differed from 0.95" in coverage


def test_findings_accuse_no_faultless_method_in_a_large_study(make):
    results = make({"a": list(range(15)), "b": list(range(15))}, ["aj", "other"], replicates=30)
    assert all("differed" not in text for text in findings(results)[0].texts)


def test_a_report_opens_with_a_figure_and_its_findings(headline, tmp_path):
    ss.write_report(headline, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8").partition("<body")[2]
    assert max(page.index("<figure"), page.index("The bias of km differed")) < page.index("<table")


def test_default_figures_share_a_layout_with_every_scenario(headline, drawn):
    for _, _, figure in plots.default_figures(headline):
        lines = [drawn(ax, "km")[0] for ax in figure.axes]
        assert [list(line.get_xdata()) for line in lines] == [[0.05, 0.2, 0.5]] * 4


def test_default_figures_show_the_measures_that_were_asked_for(make):
    stems = [stem for stem, *_ in plots.default_figures(make(measures=("rmse", "empirical_se")))]
    assert [stem.replace("_", "-") for stem in stems] == ["rmse-risk", "empirical-se-risk"]


def test_power_runs_along_the_sample_size(make):
    def p_values(values, rng):
        return {"p": rng.random(200) ** 3}

    results = make({"effect": [1, 2, 3], "n": [50, 100]}, sort="test", truth=None, edit=p_values)
    _, caption, _ = next(plots.default_figures(results))
    assert "against n" in caption


def test_panels_can_be_estimands_or_methods_in_the_users_order(headline):
    at = {"size": 200, "censored": 0.0}
    by_estimand = plots.measure(headline, estimand=["net", "risk"], col="estimand", at=at)
    by_method = plots.measure(headline, methods=["aj", "km"], col="method", at=at)
    by_size = plots.measure(headline, col="size", at=at | {"size": [1000, 200]})
    titles = [[ax.get_title() for ax in figure.axes] for figure in (by_estimand, by_method, by_size)]
    assert titles == [["net", "risk"], ["aj", "km"], ["size = 1000", "size = 200"]]


def test_labels_and_colours_are_the_users_and_leave_the_results_alone(headline, texts, drawn):
    figure = plots.measure(headline, labels={"aj": "Right", "censored=0": "None"}, colors={"km": "#112233"})
    assert {"Right", "None"} <= set(texts(figure))
    assert to_hex(drawn(figure.axes[0], "km")[0].get_color()) == "#112233"
    assert not headline.outline.labels
    with pytest.raises(ss.InputError, match="reddish"):
        plots.measure(headline, colors={"km": "reddish"})


def test_a_method_without_ses_is_in_the_legend_once(make):
    calls = iter(np.tile([True, False], 100))
    results = make(edit=lambda values, _: values if next(calls) else {"estimate": values["estimate"]})
    names = [text.get_text() for text in plots.measure(results, "coverage").legends[0].get_texts()]
    assert len(names) == len(set(names))


def test_tiff_and_eps(headline, tmp_path):
    figure = plots.measure(headline, width=4, at={"size": 200})
    plots.save(figure, tmp_path / "a.tiff", dpi=150)
    plots.save(figure, tmp_path / "a.eps")
    with Image.open(tmp_path / "a.tiff") as image:
        assert (image.format, image.mode, image.width) == ("TIFF", "RGB", 600)
    assert (tmp_path / "a.eps").read_bytes().startswith(b"%!PS-Adobe-3.0 EPSF")
