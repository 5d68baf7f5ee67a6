import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy as ss
from simstudy.cli.summarize import summarize as command
from simstudy.core.fits import Fits, Status
from simstudy.core.outline import Outline, ScenarioOutline
from simstudy.core.protocols import Truth

USUAL = {"se": "se", "truth": 0.5, "by": "size"}


def cell(results, measure, method="B", size=200):
    found = results.performance.sel({"size": size, "method": method, "measure": measure}).squeeze()
    return float(found.value), float(found.mcse), int(found.n_used)


def own(frame, method="B", size=200):
    return frame[(frame["method"] == method) & (frame["size"] == size)]


def test_measures_follow_their_definitions(estimates):
    results, rows = ss.summarize(estimates, level=0.9, **USUAL), own(estimates)
    error = rows["estimate"] - 0.5
    assert cell(results, "bias") == pytest.approx((error.mean(), error.sem(), 40))
    assert cell(results, "coverage")[0] == (error.abs() <= stats.norm.ppf(0.95) * rows["se"]).mean()


def test_row_order_and_spelling_change_nothing(estimates):
    shuffled = estimates.sample(frac=1, random_state=3).sort_values("method", ascending=False)
    shuffled.loc[shuffled.index[:5], "method"] = " B"
    pd.testing.assert_frame_equal(
        ss.summarize(shuffled, **USUAL).table(), ss.summarize(estimates, **USUAL).table(), check_exact=True
    )


def test_limits_degrees_of_freedom_and_p_values(estimates):
    margin = stats.t.ppf(0.975, 3) * estimates["se"]
    frame = estimates.assign(lo=estimates["estimate"] - margin, hi=estimates["estimate"] + margin, nu=3)
    frame["pv"] = np.linspace(0, 0.06, 160)
    width = (own(frame)["hi"] - own(frame)["lo"]).mean()
    for options in ({"lower": "lo", "upper": "hi"}, {"se": "se", "df": "nu"}, {"se": "se", "df": "3"}):
        results = ss.summarize(frame, truth=0.5, by="size", **options)
        assert cell(results, "ci_width")[0] == pytest.approx(width)
    tests = ss.summarize(frame.drop(columns="estimate"), p="pv", by="size")
    assert list(tests.outline.estimands.values()) == ["test"]
    assert cell(tests, "rejection")[0] == (own(frame)["pv"] <= 0.05).mean()


def test_a_truth_that_varies_by_replicate_or_by_estimand(estimates):
    frame = estimates.assign(target=np.random.default_rng(1).normal(0.5, 0.1, 160))
    error = own(frame)["estimate"] - own(frame)["target"]
    results = ss.summarize(frame, se="se", truth="target", by="size")
    assert cell(results, "bias") == pytest.approx((error.mean(), error.sem(), 40))
    both = pd.concat([estimates.assign(term="x", target=0.5), estimates.assign(term="z", target=2)])
    bias = (
        ss.summarize(both, truth="target", estimand="term", by="size").performance.sel(measure="bias").value
    )
    np.testing.assert_allclose(bias.sel(estimand="x") - bias.sel(estimand="z"), 1.5)


def test_absent_rows_are_failures_and_methods_pair_by_label(estimates):
    failed = estimates["replicate"].isin([1, 7, 8]) & (estimates["method"] == "B")
    failed |= estimates["replicate"] == 20
    left_out = ss.summarize(estimates[~failed], **USUAL)
    blank = ss.summarize(estimates.assign(estimate=estimates["estimate"].mask(failed)), **USUAL)
    pd.testing.assert_frame_equal(left_out.table(), blank.table())
    assert cell(left_out, "failure_rate")[::2] == (4 / 40, 40)
    pairs = (
        estimates[~failed]
        .query("size == 200")
        .pivot(index="replicate", columns="method")["estimate"]
        .dropna()
    )
    assert cell(left_out, "relative_precision")[0] == pytest.approx(pairs["A"].var() / pairs["B"].var() - 1)
    assert cell(ss.summarize(estimates[~failed], replicates=50, **USUAL), "failure_rate")[0] == 14 / 50


@pytest.mark.parametrize(
    "relabel",
    [
        lambda frame: frame["replicate"] * 1000,
        lambda frame: frame["replicate"] + 40 * (frame["size"] == 200),
        lambda frame: 2 * frame["replicate"] + (frame["size"] == 200),
        lambda frame: "run" + frame["replicate"].astype(str),
    ],
)
def test_seeds_and_running_numbers_are_not_gaps(estimates, relabel):
    results = ss.summarize(estimates.assign(replicate=relabel(estimates)), **USUAL)
    assert cell(results, "failure_rate")[::2] == (0, 40)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({}, {"by": ()}, "rows 0, 80 each hold replicate 1 of 'A'.*`by`"),
        ({"se": -1.0}, {}, "'se' is negative in row 3"),
        ({"method": " "}, {}, "'method' is missing in row 3"),
        ({"target": np.nan}, {"truth": "target"}, "'target' is missing in row 3"),
        ({}, {"truth": "targte"}, "Did you mean 'target'"),
        ({}, {"truth": "nan"}, "unknown column 'nan'"),
        ({"method": "A."}, {}, "both 'A.' in row 3 and 'A'"),
        ({}, {"replicate": "estimate"}, "no two methods share a label"),
        ({}, {"lower": "se"}, "go together"),
        ({}, {"p": "size"}, r"outside \[0, 1\]"),
        ({}, {"reference": "C"}, "unknown reference method 'C'"),
        ({}, {"level": 95}, "level"),
        ({}, {"replicates": 30}, "size=50 has 40"),
    ],
)
def test_mistakes_are_named(estimates, change, options, cause):
    frame = estimates.assign(target=0.5)
    for column, value in change.items():
        frame.loc[3, column] = value
    with pytest.raises(ss.InputError, match=cause):
        ss.summarize(frame, **USUAL | options)


def test_a_column_named_p_is_not_taken_for_p_values_nor_a_factor_for_a_result(estimates):
    results = ss.summarize(estimates.assign(p=0.01, truth=0.5), se="se", truth="truth", by=["size", "truth"])
    assert list(results.outline.factors) == ["size", "truth_level"]
    assert cell(results, "rejection") == cell(ss.summarize(estimates, **USUAL), "rejection")


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".dta"])
def test_an_export_reads_back_to_the_same_measures(tmp_path, suffix):
    def load(index):
        rng = np.random.default_rng(index)

        def fits(*names):
            status = rng.choice([Status.OK, Status.NOT_CONVERGED], 30, p=[0.9, 0.1]).astype(np.int8)
            return Fits(status, {name: np.where(status, np.nan, rng.uniform(size=30)) for name in names})

        return {
            ("risk", "NA"): fits("estimate", "se"),
            ("risk", "=mine"): fits("estimate"),
            ("hr", "cox"): fits("estimate", "se", "p"),
            ("hr", "=mine"): fits("estimate", "se"),
            ("null", "cox"): fits("p"),
            ("prediction", "cox"): fits("auc", "bias"),
        }

    sorts = {"risk": "estimate", "hr": "estimate", "null": "test", "prediction": "metrics"}
    truths = {"risk": Truth(0.3), "hr": Truth(0.7), "null": Truth(1, note="size")}
    scenarios = [ScenarioOutline({"share": share}, 30, truths) for share in (0.0, 0.1)]
    results = ss.Results(Outline({"share": [0.0, 0.1]}, sorts, ["cox", "NA", "=mine"], scenarios), load)
    results.export(tmp_path / f"fits{suffix}")
    again = ss.summarize(tmp_path / f"fits{suffix}")
    pd.testing.assert_frame_equal(again.table(), results.table(), rtol=1e-12)
    pd.testing.assert_frame_equal(again.summaries[1], results.summaries[1])
    assert again.outline.scenarios[0].truths["null"].note == "size"


def test_the_command_keeps_the_input_and_others_files(estimates, tmp_path):
    file, out = tmp_path / "fits.csv", tmp_path / "out.csv"
    estimates.to_csv(file, index=False)
    options = {"truth": "0.5", "by": ["size"]}
    with pytest.raises(ss.InputError, match="is the input file"):
        command(file, out=file, force=True, **options)
    out.write_text("mine")
    with pytest.raises(ss.InputError, match="force=True"):
        command(file, out=out, **options)
    assert out.read_text("utf-8") == "mine"
    command(file, out=out, force=True, **options)
    assert (
        out.read_text("utf-8")
        .replace('"', "")
        .startswith("size,estimand,method,measure,value,mcse,n_used,truth,value_note\n")
    )
