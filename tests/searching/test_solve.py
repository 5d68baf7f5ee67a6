"""`solve` on the engine."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import simstudy as ss
from tests.project import MEANS

pytestmark = pytest.mark.slow

BOTH = norm.ppf(0.975) + norm.ppf(0.8)
EVENTS = 4 * (BOTH / np.log(0.7)) ** 2
QUIET = {"report": False, "progress": False}
Z_TEST = """
from statistics import NormalDist

def mean(sample, rng, count=20):
    return {"centre": 2 * NormalDist().cdf(-abs(sample[:count].mean()) * count**0.5)}
"""


def trial(factor, first, of, kind, **data):
    first = {
        "name": "relapse",
        "risk": 0.3,
        "given": {"treated": 0},
        "effects": {"treated": "log(0.7)"},
    } | first
    causes = [first, {"name": "death", "risk": 0.2}]
    return ss.Study(
        seed=1,
        replicates=1,
        factors=factor,
        data={"horizon": 3, "covariates": {"treated": {"kind": "arm"}}, "causes": causes} | data,
        estimands={"same": {"kind": "test", "of": of, "covariate": "treated"}},
        methods={"test": {"kind": kind}},
    )


def test_the_events_are_schoenfelds(tmp_path):
    study = trial({"events": [50, 100]}, {}, "hazard", "logrank", n=1000, accrual=2, stop_at_events="$events")
    (row,) = ss.solve(study, "events", "rejection", 0.8, out=tmp_path, **QUIET).table().itertuples()
    assert row.level == pytest.approx(EVENTS, rel=0.04)


def test_the_size_is_latouches(tmp_path):
    study = trial({"size": [500, 2000]}, {"kind": "fine_gray", "p": 0.5}, "incidence", "gray_test", n="$size")
    (row,) = ss.solve(study, "size", "rejection", 0.8, out=tmp_path, **QUIET).table().itertuples()
    assert row.level == pytest.approx(EVENTS / np.mean([0.3, 1 - 0.7**0.7]), rel=0.04)


def test_a_frontier_of_tipping_points_is_that_of_algebra(tmp_path):
    """With constant hazards, the net risk is 1 - (1 - total)^(risk / total)."""
    causes = [{"name": "failure", "risk": "$risk"}, {"name": "death", "risk": "$competing"}]
    study = ss.Study(
        seed=1,
        replicates=1,
        factors={"competing": [0.05, 0.1], "risk": [0.1, 0.3]},
        data={"n": 3000, "horizon": 5, "causes": causes},
        estimands={"f": {"kind": "cumulative_incidence"}},
        methods={"km": {"kind": "kaplan_meier"}, "aj": {"kind": "aalen_johansen"}},
        labels={"km": "=$1 - KM$"},
    )
    solution = ss.solve(study, "competing", "relative_bias", 0.25, out=tmp_path, progress=False)
    table = pd.read_csv(tmp_path / "solution.csv").set_index("method")
    assert list(table.columns[:5]) == ["risk", "estimand", "level", "lower", "upper"]
    for row in table.loc["km"].itertuples():
        total = row.risk + np.array([row.lower, row.upper]) * [0.99, 1.01]
        low, high = (1 - (1 - total) ** (row.risk / total)) / row.risk - 1
        assert low < 0.25 < high and "aims at the net risk" in row.value_note
    assert set(table.status["aj"]) == {"never met"} and table.value_note["aj"].str.contains("refused").all()
    assert "never meets 0.25" in (tmp_path / "solution.txt").read_text("utf-8") and "=$1 - KM$" in repr(
        solution
    )
    assert {path.name for path in (tmp_path / "figures").glob("*.png")} == {"solution.png", "frontier.png"}


@pytest.fixture
def z_test(project):
    project.write(
        "study.toml", MEANS.replace('value = "$shift"', "null = false").replace("0.0, 1.0", "0.2, 1.0")
    )
    project.write("plain.py", Z_TEST)

    def solve(factor="shift", **options):
        usual = {"measure": "rejection", "target": 0.8, "out": project.out, "precision": 0.05, "workers": 1}
        return ss.solve(project.study, factor, **QUIET | usual | options)

    return solve


def test_no_answer_depends_on_the_workers_or_on_what_is_stored(project, z_test, monkeypatch):
    first = z_test()
    assert first.table().level[0] == pytest.approx(BOTH / 20**0.5, rel=0.07)
    other = project.folder / "other"
    z_test(out=other, workers=2, precision=0.2, max_replicates=1000)
    assert z_test(out=other, workers=2).points().equals(first.points())
    monkeypatch.setattr("simstudy.engine.store.Store.add_fits", None)
    assert z_test().table().equals(first.table())


def test_edited_code_is_solved_again(project, z_test):
    first = z_test().table().level[0]
    project.edit("count=20", "count=5", "plain.py")
    assert z_test().table().level[0] == pytest.approx(2 * first, rel=0.1)


def test_a_factor_of_the_method_gets_independent_data_at_each_level(project, z_test):
    project.edit("shift = [0.2, 1.0]", "shift = [0.8]\nused = [4, 20]")
    project.edit('plain.py:mean"', 'plain.py:mean", params = { count = "$used" }')
    solution = z_test("used", between=(4, 20))
    assert solution.table().level[0] == np.ceil((BOTH / 0.8) ** 2)
    (case,) = solution.cases.all
    assert len({solution.cases.scenario(case, level).apart for level in (4, 20)}) == 2


def test_the_command_leaves_a_runs_results_in_its_folder(project, z_test):
    project.run()
    options = "--for", "shift", "--measure", "rejection", "--target", 0.8, "--precision", 0.1, "--no-report"
    done = project.command("solve", "study.toml", *options, "--out", project.out)
    assert done.returncode == 0 and "crosses 0.8 when shift is 0.6" in done.stdout, done.stderr
    assert (project.out / "performance.csv").exists() and len(ss.open_results(project.out).table())
    (project.out / "solution.csv").write_text("mine")
    with pytest.raises(ss.InputError, match="is in the way"):
        z_test()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factor": "size"}, "factor 'size'"),
        ({"measure": "power"}, "measure 'power'"),
        ({"measure": "bias", "estimand": "centre"}, "estimand centre.*measure 'bias'"),
        ({"target": 80}, "is a share"),
        ({"target": float("nan")}, "a number"),
        ({"estimand": "center"}, "estimand 'center'"),
        ({"method": ["mean", "median"]}, "method 'median'"),
        ({"between": (2, 1)}, "the lower first"),
        ({"precision": 2}, "0.001 to 0.5"),
        ({"max_replicates": 10}, "from 1,000"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(project, z_test, options, message):
    with pytest.raises(ss.InputError, match=message):
        z_test(**options)
    assert not project.out.exists()


def test_named_levels_cannot_be_solved_for(project, z_test):
    project.edit("[0.2, 1.0]", "{ small = 0.2, large = 1.0 }")
    with pytest.raises(ss.InputError, match="must be a list of numbers"):
        z_test()
