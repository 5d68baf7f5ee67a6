"""Methods and generators in R."""

import os
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

import simstudy as ss
from tests.project import needs_r

pytestmark = pytest.mark.slow

NOISY = "theirs <- function(sample) list(centre = list(value = mean(sample) + rnorm(1), se = 1))"
SURVIVAL = """
seed = 4
replicates = 12

[data]
kind = "r"
function = "own.R:draw"
true_risk = "own.R:incidence"
params = { effect = 0.5 }
n = 200
horizon = 5
causes = ["failure"]

[estimands]
hr = { kind = "log_hazard_ratio", covariate = "all", truth = [0.5, 0] }
risk = { kind = "cumulative_incidence", time = [2, 5], truth = [0.2, 0.5] }
risks = { kind = "prediction", test_n = 100, metrics = ["brier"] }

[methods]
cox = { kind = "cox" }
km = { kind = "kaplan_meier" }
theirs = { kind = "r", function = "own.R:theirs", returns = ["cox", "km"] }
"""
OWN = """
library(survival)
draw <- function(n, effect) {
  x <- rnorm(n)
  time <- rexp(n, 0.1 * exp(effect * x))
  site <- factor(sample(c("ré", "a"), n, TRUE), c("ré", "a"))
  data.frame(time = pmin(time, 8), event = time < 8, x = x, site = site)
}
incidence <- function(covariates, cause, time, effect) 1 - exp(-time * 0.1 * exp(effect * covariates$x))
theirs <- function(sample, times) {
  model <- coxph(Surv(time, event) ~ x + site, sample, model = TRUE)
  named <- function(values) setNames(values, c("x", "site[a]"))
  list(
    cox = list(
      hr = list(value = named(coef(model)), se = named(sqrt(diag(vcov(model))))),
      risks = function(newdata, times) t(1 - summary(survfit(model, newdata), times = times)$surv)
    ),
    km = list(risk = 1 - summary(survfit(Surv(time, event) ~ 1, sample), times = times)$surv)
  )
}
"""


def add_r(project, code, options=""):
    project.write("theirs.R", code)
    with project.study.open("a") as file:
        file.write(f'theirs = {{ kind = "r", function = "theirs.R:theirs"{options} }}\n')


def fits(results):
    return pd.concat(map(results.rows, range(2)), ignore_index=True).drop(columns="seconds", errors="ignore")


def test_without_r_the_message_says_how_to_get_it(project):
    add_r(project, NOISY)
    done = project.command("run", "study.toml", env=os.environ | {"PATH": str(project.folder)})
    assert done.returncode and "cloud.r-project.org" in done.stderr and "Traceback" not in done.stderr


@needs_r
def test_data_methods_and_predictions_agree_with_ours(project):
    project.write("study.toml", SURVIVAL)
    project.write("own.R", OWN)
    results = project.run()
    found = results.rows(0).set_index("method")
    for name, columns in [("cox", ["estimate", "se"]), ("km", ["estimate"])]:
        ours, theirs = (
            found.loc[one].query("estimand != 'risks'") for one in (name, f"theirs[returns={name}]")
        )
        assert len(ours) == 24 and ours.estimate.nunique() > 12
        np.testing.assert_allclose(theirs[columns], ours[columns], atol=1e-6)
    brier = results.table().query("measure == 'brier'").set_index("method").value
    assert brier["theirs[returns=cox]"] == pytest.approx(brier["cox"], abs=1e-6)


@needs_r
def test_the_same_numbers_on_one_worker_on_two_and_after_a_kill(project):
    slow = "{ cat('.', file = Sys.getenv('CALLS', nullfile()), append = TRUE); Sys.sleep(0.01); list("
    add_r(project, NOISY.replace("list(", slow, 1) + "}")
    project.edit("replicates = 30", "replicates = 150")
    one = fits(project.run(project.folder / "one"))
    assert one.query("method == 'theirs'").estimate.std() > 1
    pd.testing.assert_frame_equal(fits(project.run(project.folder / "two", workers=2)), one)

    calls = project.folder.parent / f"{project.folder.name}-calls"
    options = {"env": os.environ | {"CALLS": str(calls)}, "start_new_session": True}
    process = project.start("run", "study.toml", "--out", project.out, "--workers", 2, **options)
    while process.poll() is None and not (calls.exists() and calls.stat().st_size > 200):
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    pd.testing.assert_frame_equal(fits(project.run()), one)


@needs_r
@pytest.mark.parametrize(
    ("trouble", "status", "message"),
    [
        ('warning("mind")', "ok", "mind"),
        ('stop("broken")', "error", "broken"),
        ('not_estimable("no ", "cases")', "not estimable", "no cases"),
        ('not_converged("slow")', "not converged", "slow"),
        ("quit(status = 3)", "crashed", "R exited with 3"),
        ("tools::pskill(Sys.getpid(), 9)", "crashed", "signal 9"),
        ("Sys.sleep(600)", "timed out", ""),
    ],
)
def test_trouble_becomes_a_status(project, trouble, status, message):
    project.edit("replicates = 30", "replicates = 4")
    means = fits(project.run()).estimate
    code = f"""theirs <- function(sample, top) {{
      if (mean(sample) > top) {trouble}
      list(centre = mean(sample))
    }}"""
    add_r(project, code, f", params = {{ top = {means.max() - 1e-9} }}, timeout = 3")
    results = project.run()
    found = fits(results).query("method == 'theirs'").reset_index(drop=True)
    troubled = found.loc[means.idxmax()]
    assert troubled.status == status and message in results.failures().to_csv()
    np.testing.assert_allclose(found.estimate.drop(means.idxmax()), means.drop(means.idxmax()))


@needs_r
def test_the_key_holds_the_code_that_is_sourced(project):
    project.write("shift.R", "shift <- 1")
    add_r(
        project, 'source("shift.R")\ntheirs <- function(sample) list(centre = stats::median(sample) + shift)'
    )

    def estimates():
        return fits(project.run()).query("method == 'theirs'").estimate

    first = estimates()
    project.write("shift.R", "shift <- 2")
    np.testing.assert_allclose(estimates(), first + 1)


@needs_r
def test_the_key_holds_the_versions_of_packages(project, tmp_path_factory):
    library, package = (tmp_path_factory.mktemp(name) for name in ("library", "tiny"))
    (package / "R").mkdir()
    (package / "R/tiny.R").write_text("centre <- function(x) mean(x)")
    (package / "NAMESPACE").write_text("export(centre)")
    add_r(project, "theirs <- function(sample) list(centre = tiny::centre(sample))")
    for version in ("1.0", "1.1"):
        (package / "DESCRIPTION").write_text(f"Package: tiny\nVersion: {version}\n", "utf-8")
        subprocess.run(["R", "CMD", "INSTALL", "-l", library, package], check=True, capture_output=True)
        done = project.command("run", "study.toml", "--no-report", env=os.environ | {"R_LIBS": str(library)})
    assert "computing 60" in done.stdout and "R package tiny" in done.stdout, done.stdout + done.stderr


@needs_r
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("theirs <- function(sample) {", "not valid R"),
        ("other <- function(sample) 1", "no function theirs; it has: other"),
        ("library(absent)\n" + NOISY, "no package called .absent"),
        (NOISY.replace("se =", "sd ="), "unknown element 'sd'"),
    ],
)
def test_mistakes_stop_the_run(project, code, message):
    add_r(project, code)
    with pytest.raises(ss.InputError, match=message):
        project.run()


@needs_r
def test_the_template_agrees_with_crr(project):
    assert project.command("new", "fine_gray_in_r").returncode == 0
    study = ss.load_study(project.folder / "fine_gray_in_r.toml").replace(replicates=20)
    found = (
        ss.run(study, project.out, workers=1, report=False).rows(2).set_index("method")[["estimate", "se"]]
    )
    assert len(found.dropna()) == 80
    np.testing.assert_allclose(found.loc["crr"], found.loc["fine_gray"], atol=1e-4)  # crr stops earlier
