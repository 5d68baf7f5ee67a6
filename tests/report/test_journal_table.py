"""Estimates of mean ± 0.01 in turn, whose measures follow by algebra."""

import os
import shutil
import subprocess
from itertools import product

import docx
import numpy as np
import pandas as pd
import pytest

import simstudy as ss

REPLICATES = 100
needs_latex = pytest.mark.skipif(
    not shutil.which("pdflatex") and not os.environ.get("SIMSTUDY_TEST_LATEX"), reason="needs pdflatex"
)


def made_up(biases, sizes=(200, 1000)):
    noise = np.tile([-0.01, 0.01], REPLICATES // 2)
    errors = np.repeat([0.001, 1.0], [10, REPLICATES - 10])
    rows = (
        pd.DataFrame(
            {
                "n": n,
                "method": name,
                "replicate": range(REPLICATES),
                "estimate": 0.25 + bias + noise,
                "se": errors,
            }
        )
        for n, (name, bias) in product(sizes, biases.items())
    )
    return ss.summarize(pd.concat(rows), truth=0.25, by="n", se="se")


@pytest.fixture(scope="module")
def results():
    return made_up({"km": 0.05, "aj": 0.0})


@pytest.fixture(scope="module")
def table(results):
    return ss.tables.performance(
        results,
        ["bias", "coverage"],
        across=["method", "measure"],
        methods=["aj", "km"],
        at={"n": [1000, 200]},
        digits=3,
        percent=True,
        truth=True,
        mcse=False,
        caption="Risk <b>& 5% $x_1$",
        label="tab:risk",
        labels={"aj": "Aalen-Johansen", "km": "1 − KM"},
    )


def test_a_journals_table_takes_one_call(table):
    assert list(table.groups) == ["", "", "Aalen-Johansen", "Aalen-Johansen", "1 − KM", "1 − KM"]
    assert list(table.header[2:]) == ["Bias", "Coverage (%)"] * 2
    assert [list(row) for row in table.rows] == [
        [n, "0.250", "0.000", "90.0", "0.050", "90.0"] for n in ("1000", "200")
    ]
    # 0.01 / sqrt(99), and sqrt(0.9 * 0.1 / 99), rounded up.
    assert "0.0011 for bias and 4 percentage points for coverage" in table.footnote
    assert table.to_frame().columns.nlevels == 2


def test_latex_has_the_label_and_spanning_headers(table):
    text = table.to_latex()
    assert r"\label{tab:risk}" in text and r"\multicolumn{2}{c}" in text and r"\cmidrule(l){3-4}" in text
    assert r"\& 5\% \$x\_1\$" in text and text.startswith("% Needs \\usepackage{booktabs}\n")


def test_word_opens_the_table_with_its_text_as_typed(table, tmp_path):
    table.save(tmp_path / "risk.docx")
    document = docx.Document(tmp_path / "risk.docx")
    (found,) = document.tables
    cells = [[cell.text for cell in row.cells] for row in found.rows]
    assert cells[0][2:] == list(table.groups[2:]) and cells[2:] == [list(row) for row in table.rows]
    assert [one.text for one in document.paragraphs if one.text] == [table.caption, table.footnote]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"digits": -1}, "digits"),
        ({"digits": {"bais": 2}}, "Did you mean 'bias'"),
        ({"label": "tab}\\input{x"}, "label"),
        ({"labels": {"kmm": "KM"}}, "Did you mean 'km'"),
        ({"across": ["method", "measure", "n"]}, "across"),
    ],
)
def test_mistakes_are_named(results, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.tables.performance(results, **options).to_latex()


@needs_latex
@pytest.mark.parametrize("points", [10, 12])
def test_latex_compiles_and_fits_the_page(table, tmp_path, points):
    names = ["β₁ ⩾ 0.5, CD4⁺", "50% & _more_ #1 {x} ~^\\", "A rather long name of a method", "中文", "Größe"]
    biases = dict.fromkeys(names, 0.02)
    wide, long = made_up(biases), made_up(biases, range(100, 140))
    words = ss.tables.Table("Words", ["Name", "Text"], [["a", "Some words that go on. " * 20]] * 2)
    tables = [table, words, ss.tables.failures(long)]
    for results, across in product((wide, long), ("method", "measure", ["method", "measure"])):
        tables.append(ss.tables.performance(results, across=across))
    body = "\n\\clearpage\n".join(one.to_latex() for one in tables)
    preamble = f"\\documentclass[{points}pt]{{article}}\\usepackage{{booktabs,graphicx,longtable}}"
    (tmp_path / "a.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Overfull" not in done.stdout and "Float too large" not in done.stdout


def test_an_export_of_one_estimand_has_only_its_methods(tmp_path):
    rows = [("risk", "km"), ("risk", "aj"), ("ratio", "cox")]
    fits = pd.DataFrame([(*row, k, 1, k / 10) for row in rows for k in range(3)])
    fits.columns = ["estimand", "method", "replicate", "long", "estimate"]
    results = ss.summarize(fits, truth=0, by="long", estimand="estimand")
    with pytest.warns(UserWarning, match="Stata does not allow the name 'long', so that column is '_long'"):
        results.export(tmp_path / "risk.dta", estimand="risk")
    assert pd.read_stata(tmp_path / "risk.dta").method.value_counts().to_dict() == {"km": 3, "aj": 3}
