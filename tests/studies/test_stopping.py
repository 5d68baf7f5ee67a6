import pytest

import simstudy as ss


def counts(results):
    return [scenario.replicates for scenario in results.outline.scenarios]


def test_each_scenario_stops_at_the_first_look_that_meets_its_target_whatever_the_workers(project):
    project.edit("replicates = 30", "replicates = { max = 1500, mcse = { bias = 0.011 } }")
    project.edit("[0.0, 1.0]", "[0.1, 1.0, 5.0]")
    project.edit("normal(shift, 1,", "normal(shift, shift,", "source.py")
    results = project.run()
    assert "2 of 3 scenarios met" in project.said
    errors = results.estimates.estimate.values[1].ravel()
    looks = [200, 250, 350, 450, 600, 750]
    first = next(n for n in looks if errors[:n].std(ddof=1) / n**0.5 <= 0.011)
    assert counts(results) == [200, first, 1500]
    project.run(project.folder / "other", replicates=1000)
    assert project.run(project.folder / "other", workers=2).table().equals(results.table())


def test_a_share_of_zero_does_not_stop_a_scenario_at_once(project):
    project.edit("replicates = 30", "replicates = { max = 5000, mcse = { centre = { rejection = 0.002 } } }")
    project.edit("[0.0, 1.0]", "[50.0]")
    # Every interval excludes 0. Agresti-Coull gives sqrt(1.92) / (n + 3.84), under 0.002 from n = 689.
    assert counts(project.run()) == [750]


def test_check_sizes_a_study_from_a_pilot_and_writes_nothing(project):
    project.edit("replicates = 30", "replicates = { max = 100000, mcse = { bias = 0.002 } }")
    checked = ss.check(project.study, workers=1)
    assert checked.scenarios()["truth of centre"].tolist() == [0, 1]
    # The variance of a mean of 20 is 0.05; that of 200 replicates estimates it to 10%.
    assert checked.needs.replicates_needed.item() == pytest.approx(0.05 / 0.002**2, rel=0.4)
    assert checked.core_seconds > 0 and not project.out.exists()
