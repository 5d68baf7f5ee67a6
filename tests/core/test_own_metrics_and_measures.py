"""Metrics and measures that are classes from outside."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import simstudy as ss

pytestmark = pytest.mark.slow

OWN = """
import numpy as np
import simstudy as ss

class Above(ss.Measure):
    label = "Share above the truth"
    def terms(self, fits): return fits.error > 0

class Root(ss.Measure):
    name = "root"
    def terms(self, fits): return fits.error**2
    def value(self, n, mean): return np.sqrt(mean)

class Squares(ss.Metric):
    best = 0
    def compute(self, scores):
        return np.mean(scores.observed.weights * (scores.risk - scores.observed.cases) ** 2)

class Bias(Above):
    name = "bias"

class Short(ss.Measure):
    def terms(self, fits): return fits.error.mean()

class Plain: ...
"""

PREDICTION = """
seed = 1
replicates = 4
methods = {{ cox = {{ kind = "cox" }} }}
performance = {{ measures = ["brier", "bias", "{0}", "{1}"] }}

[data]
n = 100
horizon = 5
covariates = {{ x = {{ kind = "normal" }} }}
causes = [{{ name = "failure", risk = 0.4, effects = {{ x = 1 }} }}]

[estimands]
new = {{ kind = "prediction", test_n = 100 }}
cv = {{ kind = "validation", scheme = "k_fold", folds = 2, metric = ["brier", "{0}"], test_n = 100 }}
"""


def listing(project, *measures):
    project.write("own.py", OWN)
    project.edit("[factors]", f"[performance]\nmeasures = {list(measures)}\n[factors]")


def test_a_measure_has_the_value_and_mcse_of_its_built_in_twin(project):
    project.add_method("half", "def half(sample, rng): return {'centre': sample[:10].mean()}")
    listing(project, "rmse", "own.py:Root", "own.py:Above")
    results = project.run(report=True)
    numbers = ["value", "mcse", "n_used"]
    for table in (results.table(), results.differences(["rmse", "root"])):
        own, ours = (table[table.measure == name][numbers] for name in ("root", "rmse"))
        assert_allclose(own, ours, equal_nan=False)
    above = (results.estimates.estimate > results.estimates["true"]).mean("replicate")
    assert_allclose(results.performance.value.sel(measure="Above"), above)
    assert "Share above the truth" in (project.out / "report.html").read_text("utf-8")


def test_results_open_whole_without_the_measures_code_and_an_edit_costs_no_fit(project):
    listing(project, "own.py:Above")
    first = project.run().table()
    project.edit("error > 0", "error < 0", "own.py")
    second = project.run().table()
    assert "Reused all" in project.said
    assert_allclose((first.value + second.value)[first.measure == "Above"], [1, 1])
    (project.folder / "own.py").unlink()
    assert ss.open_results(project.out).table().equals(second)
    assert ss.open_results(project.out, earlier=1).table().equals(first)
    with pytest.raises(ss.InputError, match="needs its code"):
        ss.open_results(project.out).differences("Above")


def test_a_failed_fit_does_not_count_as_false(project):
    code = """
    import simstudy as ss
    def shy(sample, rng):
        if rng.random() < 0.5: raise ss.NotEstimable("shy")
        return {"centre": 9.0}
    """
    project.add_method("shy", code)
    listing(project, "own.py:Above")
    rows = project.run().table().query("method == 'shy' and measure == 'Above'")
    assert (rows.value == 1).all() and (rows.n_used < 30).all()


def test_a_measure_can_set_the_number_of_replicates(project):
    listing(project, "own.py:Above")
    project.edit("replicates = 30", "replicates = { max = 5000, mcse = { Above = 0.02 } }")
    rows = project.run().table().query("measure == 'Above'")
    assert (rows.mcse <= 0.02).all() and rows.n_used.between(625, 900).all()  # 0.5² / 0.02² = 625


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("own.py:Plain", "not a subclass of simstudy.Measure or simstudy.Metric"),
        ("own.py:Bias", "the name 'bias' is taken"),
        ("own.py:Abov", "Did you mean 'Above'"),
        ("own.py:Squares", "unknown measure 'Squares'"),  # no estimand here is about predictions
        ("own.py:Short", "a number for each of 30 replicates"),
    ],
)
def test_mistakes_are_named(project, name, message):
    listing(project, name)
    with pytest.raises(ss.InputError, match=message):
        project.run()


def brier_and_own(folder, name):
    fits = ss.open_results(folder).estimates.sel({"method": "cox"})
    ours = [fits.brier.sel(estimand="new"), fits.estimate.sel(estimand="cv[metric=brier]")]
    return np.array(ours), np.array(
        [fits[name].sel(estimand="new"), fits.estimate.sel(estimand=f"cv[metric={name}]")]
    )


def test_a_metric_in_a_file_is_recorded_and_an_edit_is_noticed(project):
    project.write("own.py", OWN)
    project.write("study.toml", PREDICTION.format("own.py:Squares", "own.py:Above"))
    project.run(report=True)
    assert_allclose(*brier_and_own(project.out, "Squares"), equal_nan=False)
    project.edit("np.mean(scores", "2 * np.mean(scores", "own.py")
    project.run()
    ours, own = brier_and_own(project.out, "Squares")
    assert_allclose(own, 2 * ours, equal_nan=False)
    assert "All agree with the stored fits." in ss.replay(project.out).notes


def test_an_installed_package_adds_them_by_entry_points(project, tmp_path_factory):
    site = tmp_path_factory.mktemp("environment") / "site-packages"
    (about := site / "tiny-1.0.dist-info").mkdir(parents=True)
    (about / "entry_points.txt").write_text(
        "[simstudy.metrics]\nsquares = tiny:Squares\n[simstudy.measures]\nabove = tiny:Above\n"
    )
    project.write("study.toml", PREDICTION.format("squares", "above"))
    command = [
        sys.executable,
        "-m",
        "simstudy",
        "run",
        "study.toml",
        "--out",
        "out",
        "--no-report",
        "--workers",
        "1",
    ]
    for factor in (1, 2):
        (about / "METADATA").write_text(f"Name: tiny\nVersion: {factor}.0\n", "utf-8")
        (site / "tiny.py").write_text(
            OWN.replace("np.mean(scores", f"{10**factor / 10} * np.mean(scores"), "utf-8"
        )
        subprocess.run(command, cwd=project.folder, check=True, env=os.environ | {"PYTHONPATH": str(site)})
        ours, own = brier_and_own(project.out, "squares")
        assert_allclose(own, 10 ** (factor - 1) * ours, equal_nan=False)
    assert "above" in set(ss.open_results(project.out).table().measure)


def test_a_metric_is_a_scorer_once_it_says_what_is_best(cohort):
    class Mean(ss.Metric):
        def compute(self, scores):
            return scores.risk.mean()

    with pytest.raises(ss.InputError, match="set its `best`"):
        ss.scorer(Mean(), 5)
    data = cohort(100)
    model = ss.Cox().fit(data.X, data.y)
    mean = model.predict_risk(data.X, [5]).mean()
    for Mean.best, expected in {np.inf: mean, -np.inf: -mean, 0.9: mean - 0.9}.items():  # noqa: B020
        assert ss.scorer(Mean(), 5)(model, data.X, data.y) == pytest.approx(expected)
