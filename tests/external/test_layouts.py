"""Estimates in the layouts that people save. Each must give the measures of the long table."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import simstudy as ss
from simstudy.cli import app

USUAL = {"truth": 0.5, "by": "size"}


def measures(results):
    return results.table()[["size", "measure", "value", "mcse"]]


@pytest.fixture
def wide(estimates):
    table = estimates.pivot(index=["size", "replicate"], columns="method", values=["estimate", "se"])
    return table.set_axis(["A", "B", "se_A", "se_B"], axis="columns").reset_index()


def test_one_method_a_column(estimates, wide):
    found = ss.summarize(wide, estimate=["A", "B"], se=["se_A", "se_B"], **USUAL)
    pd.testing.assert_frame_equal(measures(found), measures(ss.summarize(estimates, se="se", **USUAL)))
    assert found.outline.methods == ["A", "B"]
    with pytest.raises(ss.InputError, match="found 1 `se` for 2 columns"):
        ss.summarize(wide, estimate=["A", "B"], se="se_A", **USUAL)
    wide.loc[7, "se_B"] = -1
    with pytest.raises(ss.InputError, match="'se_B' is negative in row 7"):
        ss.summarize(wide, estimate=["A", "B"], se=["se_A", "se_B"], **USUAL)


def test_variances(estimates):
    found = ss.summarize(estimates.assign(v=estimates.se**2), variance="v", **USUAL)
    pd.testing.assert_frame_equal(measures(found), measures(ss.summarize(estimates, se="se", **USUAL)))


def test_a_truth_for_each_estimand_in_rows_or_columns(estimates):
    columns = estimates.assign(x=estimates.estimate, z=estimates.estimate + 1)
    rows = columns.drop(columns="estimate").melt(["size", "replicate", "method"], ["x", "z"], "term", "b")
    bias = estimates.query("size == 50 and method == 'A'").estimate.mean() - 0.5
    for results in (
        ss.summarize(rows, estimate="b", estimand="term", truth={"z": 2, "x": 0.5}, by="size"),
        ss.summarize(columns, estimate=["x", "z"], truth=[0.5, 2], by="size"),
    ):
        found = results.table().query("size == 50 and method == 'A' and measure == 'bias'")
        assert dict(zip(found.estimand, found.value, strict=True)) == pytest.approx(
            {"x": bias, "z": bias - 0.5}
        )
    with pytest.raises(ss.InputError, match="one for each of"):
        ss.summarize(rows, estimate="b", estimand="term", truth={"x": 0.5}, by="size")


def test_several_columns_name_the_method(estimates):
    table = pd.concat(
        [
            estimates.assign(m=np.where(estimates.method == "B", 5, np.nan)),
            estimates.query("method == 'B'").assign(m=20),
        ]
    )
    assert ss.summarize(table, method=["method", "m"], **USUAL).outline.methods == [
        "A",
        "B, m = 5",
        "B, m = 20",
    ]


def test_a_factor_is_blank_where_it_does_not_apply(estimates, tmp_path):
    parts = [("none", np.nan, 0), ("mar", 0.2, 1), ("mar", 0.4, 2)]
    table = pd.concat(
        [
            estimates.assign(lost=kind, share=share, estimate=estimates.estimate + shift)
            for kind, share, shift in parts
        ],
        ignore_index=True,
    )
    results = ss.summarize(table, se="se", truth=0.5, by=["size", "lost", "share"])
    found = results.table().query("size == 50 and method == 'A' and measure == 'bias'")
    bias = estimates.query("size == 50 and method == 'A'").estimate.mean() - 0.5
    assert dict(zip(found.share.astype(str), found.value, strict=True)) == pytest.approx(
        {"n/a": bias, "0.2": bias + 1, "0.4": bias + 2}
    )
    assert "n/a" in ss.write_report(results, tmp_path / "report.html").read_text("utf-8")
    assert results.performance.sel(
        {"size": 50, "lost": "none", "share": "n/a", "method": "A", "measure": "bias"}
    ).value == pytest.approx(bias)
    table.loc[200, "share"] = np.nan
    with pytest.raises(ss.InputError, match="'share' is missing in row 200"):
        ss.summarize(table, truth=0.5, by=["size", "lost", "share"])


def test_the_command_takes_repeated_columns_and_named_truths(wide, tmp_path):
    wide.assign(method="ols").to_csv(tmp_path / "w.csv")
    words = "--estimate A --estimate B --truth B=1 --truth A=0.5 --by size --out"
    CliRunner().invoke(
        app,
        ["summarize", str(tmp_path / "w.csv"), *words.split(), str(tmp_path / "p.csv")],
        catch_exceptions=False,
    )
    assert pd.read_csv(tmp_path / "p.csv").groupby("estimand").truth.first().to_dict() == {"A": 0.5, "B": 1}


@pytest.mark.parametrize(
    "words",
    [
        "run s.toml --replicates 5 --replicates=6",
        "run s.toml --report --no-report",
        "check s.toml --workers 1 --workers 2",
        "replay out --at a=1 --at b=2",
        "summarize f.csv --replicate a --replicate b",
        "validate c.csv --formula a --formula b",
        "mimic c.csv --horizon 1 --horizon 2",
    ],
)
def test_no_option_is_silently_overridden(words):
    with pytest.raises(ss.InputError, match="is given 2 times"):
        CliRunner().invoke(app, words.split(), catch_exceptions=False)
