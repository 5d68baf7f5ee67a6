import numpy as np
import pytest

import simstudy as ss
from simstudy.core.outline import Outline, Performance
from simstudy.core.protocols import Truth
from simstudy.performance.replicates import ReplicateFits
from simstudy.study.stopping import Precision

pytestmark = pytest.mark.slow


def counts(results):
    return [scenario.replicates for scenario in results.outline.scenarios]


def test_each_scenario_gets_the_replicates_that_its_target_needs_whatever_the_workers(project):
    project.edit("replicates = 30", "replicates = { max = 1500, mcse = { bias = 0.011 } }")
    project.edit("[0.0, 1.0]", "[0.1, 1.0, 5.0]")
    project.edit("normal(shift, 1,", "normal(shift, shift,", "source.py")
    results = project.run()
    assert "2 of 3 scenarios met" in project.said
    # A mean of 20 has the variance 0.05, so 413 replicates would just do.
    few, some, most = counts(results)
    assert (few, most) == (200, 1500) and 413 < some < 2 * 413
    fixed = project.run(project.folder / "other", replicates=200)
    assert np.array_equal(fixed.estimates.estimate, results.estimates.estimate[..., :200])
    assert project.run(project.folder / "other", workers=2).table().equals(results.table())
    project.run()
    assert "Reused all" in project.said and "pilot" not in project.said


def test_a_share_of_zero_does_not_stop_a_scenario_at_once(project):
    project.edit("replicates = 30", "replicates = { max = 5000, mcse = { centre = { rejection = 0.002 } } }")
    project.edit("[0.0, 1.0]", "[50.0]")
    # Every interval excludes 0. Agresti-Coull gives sqrt(1.92) / (n + 3.84), under 0.002 from n = 689.
    assert 689 <= counts(project.run())[0] < 5000


def test_the_count_does_not_depend_on_the_replicates_that_are_reported(project):
    project.edit("replicates = 30", "replicates = { max = 9000, mcse = { coverage = 0.01 } }")
    project.edit("[0.0, 1.0]", str(list(range(120))))
    project.edit("sample.std(ddof=1)", "1", "plain.py")
    results = project.run(workers=2)
    rows = results.table().query("measure == 'coverage'")
    assert (rows.mcse <= 0.01).all() and abs(np.corrcoef(rows.value, rows.n_used)[0, 1]) < 0.3
    assert rows.value.mean() == pytest.approx(0.95, abs=3 * rows.value.sem())


@pytest.mark.parametrize("coverage", [0.95, 0.8])
def test_a_pilot_seldom_asks_for_too_few(coverage):
    """Only then does a count look at the replicates that it reports."""
    rule, rng = Precision(max=100_000, mcse={"coverage": 0.01}), np.random.default_rng(1)

    def drawn(count):
        values = {"estimate": 9.0 * (rng.random(count) > coverage), "se": np.ones(count)}
        found = ReplicateFits(
            values, np.zeros(count), "estimate", Truth(0), Performance(), np.ones(count, bool)
        )
        return {("e", "m"): found}

    outline = Outline({}, {"e": "estimate"}, ["m"], [])
    assert (
        np.mean([rule.is_met(drawn(rule.count_from(drawn(200), outline)), outline) for _ in range(1000)])
        > 0.95
    )


def test_check_sizes_a_study_from_a_pilot_and_writes_nothing(project):
    project.edit("replicates = 30", "replicates = { max = 100000, mcse = { bias = 0.002 } }")
    checked = ss.check(project.study, workers=1)
    assert checked.scenarios()["truth of centre"].tolist() == [0, 1]
    # The variance of a mean of 20 is 0.05; that of 200 replicates estimates it to 10%.
    assert checked.needs.replicates_needed.item() == pytest.approx(0.05 / 0.002**2, rel=0.4)
    assert checked.core_seconds > 0 and not project.out.exists()
