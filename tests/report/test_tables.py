import csv
import io
import shutil
import subprocess
from math import nan

import numpy as np
import pytest

import simstudy as ss
from simstudy.core.protocols import Truth
from simstudy.report.numbers import with_mcse
from simstudy.report.table import Table

AWKWARD = r"=[a]_1 & 5% <b>$x$ | #{~^\} β"


@pytest.fixture
def results(estimates):
    return ss.summarize(estimates, se="se", truth=0.5, by="size")


@pytest.mark.parametrize(
    ("value", "mcse", "text"),
    [
        (0.15234, 0.0041, "0.152 (0.004)"),
        (0.95, 0.0123, "0.950 (0.012)"),
        (0.2, 0.00996, "0.200 (0.010)"),
        (-0.00001, 0.003, "0.000 (0.003)"),
        (12345, 678, "12300 (700)"),
        (1.234e-9, 4e-11, "1.23e-9 (0.04e-9)"),
        (1, 0, "1 (0)"),
        (0.3, 1e-17, "0.3 (0)"),
        (0.123456, nan, "0.1235 (–)"),
        (nan, nan, "–"),
    ],
)
def test_rounding(value, mcse, text):
    assert with_mcse(value, mcse) == text


def test_rounding_loses_a_small_part_of_the_mcse_at_any_scale():
    rng = np.random.default_rng(2)
    for mcse, ratio in zip(10 ** rng.uniform(-15, 15, 3000), 10 ** rng.uniform(-3, 6, 3000), strict=True):
        value, error = map(float, with_mcse(-ratio * mcse, mcse).strip(")").split(" ("))
        assert abs(value + ratio * mcse) < mcse / 5 and abs(error - mcse) < mcse / 5


@pytest.mark.parametrize("across", ["method", "measure", "size"])
def test_each_cell_stands_under_its_own_labels(results, estimates, across):
    frame = ss.tables.performance(results, ["coverage", "bias"], across=across).to_frame()
    error = estimates.query("size == 200 and method == 'A'")["estimate"] - 0.5
    keys = {"Measure": "Bias", "size": "200", "Method": "A"}
    row = frame.set_index([name for name in keys if name in frame])
    row = row.loc[tuple(keys[name] for name in row.index.names)]
    assert row[{"method": "A", "measure": "Bias", "size": "size = 200"}[across]] == with_mcse(
        error.mean(), error.sem()
    )


def test_paired_differences(results, estimates):
    wide = estimates.query("size == 50").pivot(index="replicate", columns="method")["estimate"]
    table = ss.tables.differences(results, "bias", reference="B", at={"size": 50})
    assert table.rows == [["A", with_mcse((wide["A"] - wide["B"]).mean(), (wide["A"] - wide["B"]).sem())]]
    assert "size = 50" in table.caption and "minus B" in table.caption


def test_rejection_is_labelled_size_or_power(estimates):
    results = ss.summarize(estimates, p="se", by="size", labels={"size": "Sample size"})
    for scenario, truth in zip(
        results.outline.scenarios, [Truth(1, 0, "size"), Truth(0, 0, "power")], strict=True
    ):
        scenario.truths["se"] = truth
    assert [row[:2] for row in ss.tables.performance(results).rows] == [["Size", "50"], ["Power", "200"]]


def test_failures_are_shown_even_when_there_are_none(results, estimates):
    assert ss.tables.failures(results).rows == [["estimate", "A", "80", "0"], ["estimate", "B", "80", "0"]]
    some = ss.summarize(estimates.drop(index=[1, 3, 5, 7]), by="size")
    assert ss.tables.failures(some).rows == [["50", "estimate", "B", "40", "4", "0.10 (0.05)"]]


def test_labels_and_formulas(results):
    results.outline.labels = {"size": r"math:$\lambda_1$", "size=50": "small", "A": "First", "bias": "Error"}
    table = ss.tables.performance(results, "bias")
    assert table.to_frame().columns.tolist() == ["λ_1", "First", "B"]
    assert table.rows[0][0] == "small" and table.caption.startswith("Error")
    assert r"$\lambda_1$ & First" in table.to_latex()


def test_users_text_stays_text():
    table = Table(AWKWARD, [AWKWARD, "x"], [[AWKWARD, "-0.10 (0.05)"]])
    assert "<b>" not in table.to_html() and table.to_html().count("&lt;b&gt;") == 3
    assert list(csv.reader(io.StringIO(table.to_csv())))[1] == [f"'{AWKWARD}", "−0.10 (0.05)"]
    assert table.to_markdown().splitlines()[-1].replace(r"\|", "").count("|") == 3


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(tmp_path):
    tables = [
        Table(AWKWARD, [AWKWARD] * columns, [[AWKWARD] + ["-0.1 (–)"] * (columns - 1)] * rows)
        for rows, columns in [(2, 2), (2, 6), (90, 2)]
    ]
    body = "".join(table.to_latex() for table in tables)
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-1000:]


def test_mistakes_are_named(results, tmp_path):
    for options in ({"measures": "bais"}, {"at": {"size": 7}}, {"at": {"n": 7}}, {"across": "rows"}):
        with pytest.raises(ss.InputError, match="unknown"):
            ss.tables.performance(results, **options)
    (tmp_path / "mine.tex").write_text("mine")
    with pytest.raises(ss.InputError, match="exists"):
        ss.tables.performance(results).save(tmp_path / "mine.tex")


def test_markdown_escapes_only_the_underscores_that_could_be_emphasis():
    assert r"fine_gray \_a\_ b\_\_c" in Table("", ["name"], [["fine_gray _a_ b__c"]]).to_markdown()
