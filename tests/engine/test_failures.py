"""A failure is a result, and costs one fit."""

import numpy as np
import pytest

import simstudy as ss
from simstudy.core.errors import RunStopped
from tests.project import needs_posix

pytestmark = pytest.mark.slow

FRAGILE = """
import contextlib, ctypes, os, signal, sys, time, warnings
import simstudy as ss

def importable(name):
    with contextlib.suppress(ImportError):
        __import__(name)

def fragile(sample, rng):
    if sample.mean() > {threshold!r}:
        {action}
    return {{"centre": sample.mean()}}
"""


def on_posix(*case):
    return pytest.param(*case, marks=needs_posix)


def with_two_failures(project, action, options=""):
    """Adds a method that does `action` on the two largest means, and says where those are."""
    means = project.run().estimates.estimate.values[:, 0, 0]
    threshold = float(np.sort(means, axis=None)[-3:-1].mean())
    project.add_method("fragile", FRAGILE.format(threshold=threshold, action=action), options)
    return means, means > threshold


@pytest.mark.parametrize(
    ("action", "status", "message"),
    [
        ("raise ss.NotEstimable('no events')", "not estimable", "no events"),
        ("return {'centre': float('inf')}", "not estimable", "inf"),
        ("return {}", "not estimable", "without 'centre'"),
        ("raise ss.NotConverged('diverged')", "not converged", "diverged"),
        ("1 / 0", "error", "ZeroDivisionError"),
        ("sys.exit(3)", "error", "SystemExit"),
        ("return {'centre': ss.Estimate(1, se=-1)}", "error", "negative SE"),
        ("return {'centre': ss.Estimate(1, lower=0)}", "error", "one limit"),
        on_posix("os.fork() and os.kill(os.getpid(), 9) or time.sleep(600)", "crashed", "signal 9"),
        ("while True: importable('not_installed')", "timed out", "within 1 s"),
        on_posix("ctypes.string_at(0)", "crashed", "signal 11"),
        ("os._exit(7)", "crashed", "exited with 7"),
        ("os.abort()", "crashed", "the process"),
        on_posix("os.kill(os.getpid(), signal.SIGKILL)", "crashed", "signal 9"),
        ("sum(range(10**15))", "timed out", "within 1 s"),
    ],
)
def test_a_failure_costs_that_fit_alone(project, action, status, message):
    means, fails = with_two_failures(project, action, ", timeout = 1")
    results = project.run(project.folder / "together")
    estimates = results.estimates.estimate.values[:, 0]
    assert np.array_equal(estimates[:, 0], means)
    assert np.array_equal(estimates[:, 1], np.where(fails, np.nan, means), equal_nan=True)
    assert results.performance.fits.sel({"method": "fragile", "status": status}).sum() == 2
    failures = results.failures()
    assert failures["count"].sum() == 2 and failures.message.str.contains(message).all()
    assert failures.replicate.min() == np.nonzero(fails)[1].min()


def test_warnings_and_prints_are_no_failures(project):
    with_two_failures(project, "print('hello'); warnings.warn('large')")
    results = project.run()
    assert results.failures()[["status", "message", "count"]].values.tolist() == [
        ["warning", "UserWarning: large", 2]
    ]
    assert (results.performance.value.sel(measure="failure_rate") == 0).all()


def test_a_death_from_outside_is_not_blamed_on_the_fit(project):
    project.write("once", "")
    with_two_failures(project, "os.path.exists('once') and (os.remove('once'), os.kill(os.getpid(), 9))")
    assert project.run().failures().empty and not (project.folder / "once").exists()


def test_a_longer_timeout_and_retry_run_broken_fits_again(project):
    project.write("broken", "")
    with_two_failures(project, "time.sleep(0.8); assert not os.path.exists('broken')", ", timeout = 0.3")
    assert set(project.run().failures().status) == {"timed out"}
    project.edit("timeout = 0.3", "timeout = 30")
    assert set(project.run().failures().status) == {"error"} and "its timeout changed" in project.said
    (project.folder / "broken").unlink()
    assert not project.run().failures().empty
    assert project.run(retry=True).failures().empty


def test_the_three_treatments_of_failures(project):
    means, fails = with_two_failures(project, "1 / 0")

    def summary(settings):
        project.write("study.toml", f"{study}[performance]\n{settings}")
        found = project.run().performance.sel(shift=1.0, estimand="centre")
        assert found.value.sel(measure="failure_rate").values.tolist() == [0, 2 / 30]
        return found.value.sel(measure="mean").values, found.n_used.sel(measure="mean").values.tolist()

    study, everyone, survivors = project.study.read_text("utf-8"), means[1].mean(), means[1][~fails[1]].mean()
    for settings, expected, n_used in [
        ("", [everyone, survivors], [30, 28]),
        ('failures = "drop_replicate"', [survivors, survivors], [28, 28]),
        ('failures = "fallback"\nfallback = "mean"', [everyone, everyone], [30, 30]),
    ]:
        assert summary(settings) == (pytest.approx(expected), n_used)
    assert "Reused all" in project.said


def test_a_method_that_always_raises_stops_the_run_with_its_traceback(project):
    project.edit("replicates = 30", "replicates = 1000000")
    project.add_method("typo", "def typo(sample, rng):\n    return sample.maen()")
    with pytest.raises(RunStopped, match=r"(?s)typo failed on all.*typo.py.*line 2.*sample.maen\(\)"):
        project.run()


def test_a_method_that_raises_in_one_scenario_only_does_not_stop_the_run(project):
    project.edit("[0.0, 1.0]", "[-9.0, 9.0]")
    project.add_method(
        "root", "import math\ndef root(sample, rng): return dict(centre=math.sqrt(sample.mean()))"
    )
    rates = project.run().performance.value.sel({"method": "root", "measure": "failure_rate"})
    assert rates.values.ravel().tolist() == [1, 0]


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("def mine(sample, rng): return dict(center=1)", ss.InputError, "'center'. Did you mean 'centre'"),
        ("def mine(sample, rng): return 1.0", RunStopped, "must return a dict"),
        ("def mine(sample): ...", ss.InputError, r"called as mine\(sample, rng\)"),
        ("def mien(sample, rng): ...", ss.InputError, "Did you mean 'mien'"),
        ("def mine(:", ss.InputError, "mine.py, line 1"),
        ("import not_installed_anywhere", RunStopped, "No module named"),
    ],
)
def test_mistakes_in_a_users_method_are_named(project, code, error, message):
    project.add_method("mine", code)
    with pytest.raises(error, match=message):
        project.run()


def test_a_method_cannot_change_the_data_of_the_next(project):
    project.add_method("vandal", "def vandal(sample, rng):\n    sample[:] = 0\n    return dict(centre=0)")
    project.add_method("after", "def after(sample, rng): return dict(centre=sample.mean())")
    estimates = project.run().estimates.estimate.values
    assert np.array_equal(estimates[:, :, 0], estimates[:, :, 2])
