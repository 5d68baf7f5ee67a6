"""What every figure keeps to."""

import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import simstudy as ss
from simstudy import InputError, plots
from simstudy.core.names import Variants
from simstudy.report.plots.labels import Labels, as_typed, literal, wrap
from simstudy.report.plots.looks import method_looks
from simstudy.report.plots.saving import render, render_all

KINDS = [
    "measure", "lollipop", "nested_loop", "heat_map", "failures", "zip_plot", "distribution",
    "mcse_against_replicates", "se_against_estimate", "method_against_method", "bland_altman",
]  # fmt: skip
AWKWARD = [r"_costs $5 or $\bad{ 10%", "A very long name of a method, which goes on for quite a while"]
pytestmark = pytest.mark.filterwarnings("error", "ignore:too many panels")


def fits_the_page(figure):
    figure.draw_without_rendering()
    box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    return box.x0 > -0.02 and box.y0 > -0.02 and box.x1 < width + 0.02 and box.y1 < height + 0.02 < 10.5


@pytest.fixture(scope="module")
def crowded(make):
    factors = {"size": [50, 200, 1000, 5000, 20000], "competing": [0.1, 0.2, 0.3, 0.5], "$a_": list(range(5))}
    return make(
        factors | {"shape": AWKWARD},
        [*AWKWARD, *"abcdefghij"],
        replicates=12,
        keep=lambda levels: (levels["size"], levels["competing"]) != (50, 0.5),
        fails=lambda _, method: method == "c",
        measures=("bias",),
    )


@pytest.mark.parametrize("kind", KINDS)
def test_many_scenarios_and_methods_with_awkward_names_fit_the_page(crowded, kind):
    assert fits_the_page(getattr(plots, kind)(crowded))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", [{"replicates": 1}, {"fails": lambda *_: 1}, {"truth": None}])
def test_no_factors_and_next_to_nothing_to_draw(make, kind, options):
    assert fits_the_page(getattr(plots, kind)(make({}, **options)))


@pytest.mark.parametrize("kind", KINDS)
def test_drawing_on_the_users_axes(make, kind):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert getattr(plots, kind)(make({}), methods="aj", ax=right) is figure
    assert not left.has_data() and (right.has_data() or right.texts)
    assert tuple(figure.get_size_inches()) == tuple(Figure().get_size_inches())


def test_an_array_of_axes_takes_the_panels(headline):
    axes = Figure((9, 6)).subplots(2, 2)
    plots.measure(headline, row="size", ax=axes)
    assert axes[1, 0].get_title() == "size = 1000, censored = 0"


def test_estimates_made_elsewhere(drawn):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        [(r, m, n) for r in range(1, 41) for m in "AB" for n in (50, 99)], columns=["rep", "m", "n"]
    )
    table["theta"] = rng.normal(size=len(table))
    table = table.assign(b=table["theta"] + rng.normal(size=len(table)), s=1.0).sample(
        frac=0.9, random_state=1
    )
    results = ss.summarize(table, estimate="b", se="s", truth="theta", method="m", replicate="rep", by=["n"])
    bias = (table["b"] - table["theta"]).groupby([table["m"], table["n"]]).mean()
    assert drawn(plots.measure(results).axes[0], "B")[0].get_ydata() == pytest.approx(bias["B"].to_numpy())
    assert all(getattr(plots, kind)(results).axes for kind in KINDS)
    assert len(list(plots.default_figures(results))) >= 4


def test_the_first_default_figure_is_bias_against_the_factor_that_matters(headline, drawn):
    figures = list(plots.default_figures(headline))
    stem, caption, figure = figures[0]
    assert stem == "bias-risk" and caption.startswith(
        "Bias for risk, against competing, in panels by size and censored."
    )
    assert all(
        list(drawn(ax, name)[0].get_xdata()) == [0.05, 0.2, 0.5]
        for ax in figure.axes
        for name in ("km", "aj")
    )
    assert [stem for stem, *_ in figures[1:]] == ["bias-net", "coverage-risk", "coverage-net"]


def test_default_figures_of_a_large_study_show_every_scenario(crowded):
    captions = {stem: caption for stem, caption, _ in plots.default_figures(crowded)}
    assert list(captions) == ["bias-risk", "failures"]
    assert "every scenario" in captions["bias-risk"] and ", at " not in captions["bias-risk"]


def test_listed_scenarios_that_give_no_line_are_drawn_as_lollipops(make):
    results = make({"a": [1, 2, 3], "b": [1, 2, 3]}, keep=lambda levels: levels["a"] == levels["b"])
    _, caption, figure = next(plots.default_figures(results))
    assert "by method" in caption and len(figure.axes) == 3


def test_file_stems_are_safe_and_distinct(make):
    stems = [
        stem for stem, *_ in plots.default_figures(make({}, estimands=["../a b", "A/B"], measures=("bias",)))
    ]
    assert stems[:2] == ["bias-a-b", "bias-a-b_"]


def test_a_method_keeps_its_look(make, drawn):
    results = make({}, ["mine", "km", "yours"])
    colours = [
        drawn(plots.lollipop(results, methods=some).axes[0], "yours")[0].get_color()
        for some in (None, "yours")
    ]
    assert colours[0] == colours[1]
    assert method_looks(["mine", "KM"])["KM"] == method_looks(["x"], {"x": {"kind": "kaplan_meier"}})["x"]
    twelve = method_looks(["km", "kaplan_meier", *"abcdefghij"]).values()
    assert all(len(set(part)) == 12 for part in zip(*twelve, strict=True))
    assert len(set(method_looks(map(str, range(60))).values())) == 60


def test_labels(make, texts):
    labels = {
        "km": "1 − KM",
        "competing": "Deaths",
        "size=200": "Small",
        "risk": "5-year risk",
        "bias": "Excess",
    }
    found = texts(plots.measure(make(labels=labels)))
    assert {"1 − KM", "Deaths", "Small", "size = 1000", "Excess: 5-year risk"} <= set(found)
    assert (
        Labels(labels | {"time": "year"}, Variants(), as_typed).name("risk[time=1]")
        == "5-year risk (year = 1)"
    )


def test_users_text_stays_text(make):
    figure = plots.measure(make({"a": [1, 2]}, ["_$x^2$", r"\$5%", "m"], labels={"m": r"math:$\beta$"}))
    shown = [text._preprocess_math(text.get_text()) for text in figure.legends[0].get_texts()]
    assert shown == [("_$x^2$", False), (r"\$5%", False), (r"$\beta$", True)]
    assert wrap(literal("$" * 20), 0.5).replace(r"\$", "").strip() == ""


@pytest.mark.parametrize("suffix", ["pdf", "svg", "png"])
def test_files_are_reproducible_whatever_the_users_settings(make, tmp_path, suffix):
    results, path = make({}, replicates=300), tmp_path / "new" / f"figure.{suffix}"
    figure = plots.zip_plot(results)
    first = plots.save(figure, path, dpi=72).read_bytes()
    assert plots.save(figure, path, dpi=72).read_bytes() == first
    with matplotlib.rc_context({"font.size": 20, "text.usetex": True, "savefig.bbox": "tight"}):
        before = dict(matplotlib.rcParams.copy())
        assert plots.save(plots.zip_plot(results), path, dpi=72).read_bytes() == first
        assert dict(matplotlib.rcParams.copy()) == before
    assert b"Date" not in first


def test_files_that_share_a_layout_leave_the_figure_as_it_was(make):
    figure = plots.lollipop(make({}))
    png, pdf = render_all(figure, {"png": 72, "pdf": 300})
    assert pdf.startswith(b"%PDF") and figure.get_constrained_layout()
    assert render(figure, "png", 72) == png


def test_pdfs_embed_truetype_and_notebooks_get_an_image(make, tmp_path):
    figure = plots.lollipop(make({}))
    figure.savefig(tmp_path / "own.pdf")
    for contents in (render(figure, "pdf"), (tmp_path / "own.pdf").read_bytes()):
        assert b"/FontFile2" in contents and b"/Type3" not in contents
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="Did you mean 'png'"):
        plots.save(figure, tmp_path / "figure.pgn")
    assert [path.name for path in tmp_path.iterdir()] == ["own.pdf"]


def test_pyplot_is_never_imported(request):
    script = (
        "import sys, conftest, simstudy as ss; results = conftest.made_up({});"
        "[figure._repr_png_() for *_, figure in ss.plots.default_figures(results)];"
        "ss.plots.heat_map(results); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=request.path.parent, check=True)
