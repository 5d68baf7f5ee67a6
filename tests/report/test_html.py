import re
import shlex
from html import unescape

import pytest

import simstudy as ss
from simstudy.core.outline import Outline, Performance, ScenarioOutline
from simstudy.core.protocols import Truth
from simstudy.report import problems, scenarios, tables
from simstudy.report.html import protocol_html, report_files
from simstudy.report.notebook import study_html

TAG = "<i>x</i>"


def text_of(page):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2])).split())


@pytest.fixture
def outline():
    return Outline(
        factors={"size": [50, 200], "when": [1, 5], "fixed": [3]},
        estimands={"risk": "estimate"},
        methods=["km", "aj"],
        scenarios=[
            ScenarioOutline(
                {"size": size, "when": when, "fixed": 3},
                400,
                {"risk": Truth(when / 10)},
                {"censoring_share": when / 20, "scale[death]": 2.5},
                {"censoring_share": when / 20 + 0.001},
            )
            for size in (50, 200)
            for when in (1, 5)
        ],
        study={
            "aim": TAG,
            "seed": 77,
            "replicates": 400,
            "data": {"n": "$size", "causes": [{"name": "death", "shape": "$fixed"}]},
            "estimands": {"risk": {"time": "$when"}},
            "methods": {"km": {}, "aj": {}},
        },
        descriptions={
            "data": "There were 50 subjects.",
            "estimands": {"risk": "the risk at time 1"},
            "methods": {"km": "Kaplan-Meier", "aj": "Aalen-Johansen"},
        },
    )


def test_one_scenarios_value_is_never_stated_for_all(outline):
    text = text_of(protocol_html(outline))
    assert "crossed size (50, 200) and when (1, 5), giving 4 scenarios with 400 replicates each" in text
    assert "One scenario (size = 50) was as follows. There were 50 subjects." in text
    assert "In the other scenarios, the factor size set the sample size." in text
    assert "in the first scenario (when = 1), the risk at time 1. In the others, the factor when set" in text
    assert "km : Kaplan-Meier." in text and "seed was 77" in text


def test_the_protocol_states_the_plan(outline):
    assert "has an MCSE of 0.011" in text_of(protocol_html(outline))  # sqrt(0.95 * 0.05 / 400)
    outline.study["replicates"] = {"max": 5000, "mcse": {"risk": {"coverage": 0.005}}}
    outline.performance = Performance(level=0.9, failures="fallback", fallback={"km": "aj"})
    text = text_of(protocol_html(outline))
    assert "at most 5,000" in text and "at most 0.005 for coverage of risk" in text and "400" not in text
    assert "90% confidence" in text and "(aj for km)" in text


def test_targets_stand_beside_achieved_rates(outline):
    assert scenarios.achieved_rates(outline).rows[1] == ["50", "5", "0.250 / 0.251"]
    assert [table.rows for table in scenarios.facts(outline)] == [[["Scale of death", "2.5"]]]


def test_the_report_is_self_contained_and_labels_stay_text(estimates, tmp_path):
    frame = estimates.replace({"method": {"B": TAG}}).assign(term=f"../{TAG}").drop(index=1)
    results = ss.summarize(frame, se="se", truth=0.5, by="size", estimand="term")
    files = dict(report_files(results))
    assert all(re.fullmatch(r"(figures/|tables/)?[\w-]+\.\w+", name) for name in files)
    assert {"tables/performance-i-x-i.tex", "tables/differences-i-x-i.csv", "tables/failures.md"} < set(files)
    files["report.html"](tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert page.count("<img") == sum(name.endswith(".png") for name in files) > 0
    assert "1 of 160 fits failed" in text_of(page) and "size = 50, replicate 1" in text_of(page)
    assert TAG not in page + results._repr_html_() and TAG in unescape(page)


def test_a_study_displays_as_a_table(outline):
    shown = study_html(outline)
    assert "<table" in shown and "Aalen-Johansen" in shown and TAG not in shown


def test_outliers_come_with_commands_that_a_shell_reads_back(estimates, tmp_path):
    frame = estimates.assign(size=estimates["size"].map({50: "it's, $small", 200: "large"}))
    assert problems.outliers(ss.summarize(frame, se="se", by="size")) is None
    frame.loc[5, "estimate"], frame.loc[90, "se"] = 400, 9
    results = ss.summarize(frame, se="se", by="size")
    results.folder = tmp_path / "my runs"
    first, second = problems.outliers(results).rows
    assert first[:4] == ["B", "estimate", "Estimate", "400"] and second[2:4] == ["SE", "9"]
    assert shlex.split(first[-1]) == [
        *("simstudy", "replay", str(results.folder.resolve())),
        *("--at", '"size=it\'s, $small"', "--replicate", "2", "--method", "B"),
    ]


def test_a_long_table_is_cut_with_a_note_and_shows_every_measure(estimates):
    results = ss.summarize(
        estimates.assign(group=estimates["replicate"] // 2), se="se", truth=0, by=["size", "group"]
    )
    shown = tables.performance(results).head(10)
    assert len(shown.rows) == 10 and "first 10 of 84 rows" in shown.note and "Coverage" in shown.header


@pytest.mark.parametrize(
    "narrow",
    [
        lambda frame: frame.head(1),
        lambda frame: frame.assign(estimate=float("nan")),
        lambda frame: frame.assign(estimate=0.5, se=0.0),
    ],
    ids=["one fit", "every fit failed", "no variation"],
)
def test_degenerate_results_still_have_a_report(estimates, tmp_path, narrow):
    frame = narrow(estimates[estimates["size"] == 50])
    results = ss.summarize(frame, se="se", truth=0.5)
    text = text_of(ss.write_report(results, tmp_path / "report.html").read_text(encoding="utf-8"))
    failed = frame["estimate"].isna().sum()
    assert (f"{failed} of {len(frame)} fits failed" if failed else "No fit failed") in text
    assert not re.search(r"\bnan\b", text) and "<table" in results._repr_html_()
