import docx
import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

import simstudy as ss

pytestmark = pytest.mark.slow


def exponential(n, competing, effect=0.0, seed=0):
    """The rate of relapse is 1 whatever x is. That of death is `competing`, times exp(effect * x)."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 2, n)
    latent = rng.exponential(size=(n, 3)) / np.column_stack(
        [np.full(n, 0.3), np.ones(n), competing * np.exp(effect * x)]
    )
    status = np.array(["alive", "relapse", "death"])[latent.argmin(axis=1)]
    return pd.DataFrame({"x": x, "days": latent.min(axis=1), "status": status})


def test_the_verdict_tells_a_small_excess_from_a_large_one(quick):
    rare, common = (quick(exponential(3000, *how), formula="x", horizon=1) for how in ((0.03,), (0.7, 1.5)))
    assert set(rare.tables["verdict"].verdict) <= {"does not matter", "probably does not matter"}
    assert rare.verdict()[0].startswith("For the overall risk, competing risks do not matter.")
    assert common.verdict()[1].startswith("For the coefficients, competing risks matter.")
    assert list(common.tables["verdict"].verdict) == ["matters", "matters", "probably matters"]
    assert "competing risks matter" in common._repr_html_()


def test_the_gaps_intervals_are_as_wide_as_their_spread(quick):
    options = {"formula": "x", "horizon": 1, "metrics": ["auc"]}
    tables = [quick(exponential(600, 0.7, 1.5, seed), **options).tables["verdict"][:2] for seed in range(30)]
    logs = np.log1p([table[["value", "upper"]] for table in tables])
    errors = (logs[..., 1] - logs[..., 0]).mean(axis=0) / 1.96
    # The SD of 30 values has a relative error of 13%.
    np.testing.assert_allclose(errors, logs[..., 0].std(axis=0, ddof=1), rtol=0.35)
    rates = 1 + 0.7 * np.exp([0, 1.5])
    excess = -np.expm1(-1) / np.mean(-np.expm1(-rates) / rates)
    assert logs[:, 0, 0].mean() == pytest.approx(np.log(excess), abs=3 * errors[0] / 30**0.5)


def test_a_useless_model_gets_a_warning_and_no_nomogram(quick):
    table = exponential(150, 0.5).join(
        pd.DataFrame(np.random.default_rng(1).normal(size=(150, 10))).add_prefix("z")
    )
    result = quick(table, formula="+".join(table.columns[3:]), horizon=1, folds=5, report=True, workers=1)
    assert "is not shown to be of any use" in result.warnings()[0] and "10 parameters" in result.warnings()[1]
    assert not list(result.folder.rglob("nomogram*.png"))
    page = (result.folder / "report.html").read_text("utf-8")
    assert page.index("is not shown to be of any use") < page.index("<table")


def test_hazards_that_cross_get_a_warning(quick):
    table = exponential(600, 0.2)
    table["days"] **= 1 + table.x
    assert any("not proportional" in text for text in quick(table, formula="x", horizon=1).warnings())


@pytest.mark.parametrize("model", ["cox", "fine_gray"])
def test_a_reader_can_compute_the_risks_from_the_tables(quick, table, model):
    result = quick(table)
    terms = result.rows("coefficients", model=model).set_index("term")
    assert result.tables["reference_levels"].to_numpy().tolist() == [["stage", "I"]]
    columns = np.column_stack([table.age, table.stage == "II", table.stage == "III"])
    baseline = result.rows("baseline", model=model).set_index("time").cumulative_hazard[1500]
    risks = 1 - np.exp(-baseline * np.exp((columns - terms.centre.to_numpy()) @ terms.coef.to_numpy()))
    np.testing.assert_allclose(risks, result.rows("predictions", model=model).prediction)


def test_follow_up_events_per_parameter_and_knots(quick, table):
    result = quick(table, formula="ns(year, df=2) + stage")
    size = result.tables["follow_up"].iloc[0]
    assert size.events_per_parameter == (table.status == "relapse").sum() / 4
    assert (
        size["median"] == KaplanMeierFitter().fit(table.days, table.status == "alive").median_survival_time_
    )
    assert sorted(result.tables["knots"].value) == list(table.year.quantile([0, 0.5, 1]))


def test_a_published_model_is_judged_alone_at_each_horizon(quick):
    table = exponential(4000, 1.0)
    for horizon in (1, 2):
        table[f"risk{horizon}"] = -np.expm1(-2 * horizon) / 2 / horizon * (0.99 + 0.02 * table.x)
    found = quick(table, formula=None, horizon=[1, 2], risks=["risk1", "risk2"], report=True)
    ratios = found.to_frame().query("metric == 'oe_ratio'")
    assert list(ratios.model) == ["risk1", "risk2"] and not found[1].fitted
    np.testing.assert_allclose(ratios.value, [1, 2], rtol=0.05)
    assert "risk1 / risk2" in (found[1].folder.parent / "horizons.html").read_text("utf-8")
    with pytest.raises(ss.InputError, match="a predicted risk belongs to one"):
        quick(table, formula=None, horizon=[1, 2], risks="risk1")


def test_the_report_has_the_users_words_and_leads_with_the_external_cohort(quick, table, make):
    words = {
        "title": "A <i>title",
        "labels": {"relapse": "return", "age": "Age & years"},
        "time_unit": "days",
    }
    result = quick(table, external={"Abroad": make(seed=1)}, report=True, **words)
    page = (result.folder / "report.html").read_text("utf-8")
    assert "<h1>A &lt;i&gt;title" in page and "Age &amp; years" in page
    assert "By 1500 days, the risk of return is" in result.verdict()[0] and "Abroad" in result.verdict()[3]
    assert {path.suffix for path in result.folder.glob("tables/ratios.*")} == {
        ".tex",
        ".md",
        ".csv",
        ".html",
        ".docx",
    }
    assert "Age & years" in [
        cell.text
        for row in docx.Document(result.folder / "tables/ratios.docx").tables[0].rows
        for cell in row.cells
    ]
    assert r"\label{tab:ratios}" in result.table("ratios").to_latex()


@pytest.mark.parametrize(
    "options", [{"impute": 2}, {"strata": "centre"}, {"entry": "entry"}, {"cluster": "year"}]
)
def test_other_designs_get_a_verdict_and_a_report(quick, table, options):
    table = table[table.days > 0].assign(centre=table.year % 2, entry=table.days * (table.year % 3) / 10)
    if "impute" in options:
        table.loc[::10, "age"] = np.nan
    result = quick(table, report=True, metrics=["auc", "brier"], **options)
    gaps = result.tables["verdict"][:-1]
    assert len(gaps) == 4 and ((gaps.lower <= gaps.value) & (gaps.value <= gaps.upper)).all()
    assert "Figure 1" in (result.folder / "report.html").read_text("utf-8").replace("\xa0", " ")
