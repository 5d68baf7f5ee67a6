"""The ways in which people really write their methods."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import simstudy as ss
from simstudy.core.errors import RunStopped

pytestmark = pytest.mark.slow

SCRIPT = """
import functools, random, sys
import numpy as np
from scipy.stats import norm, trim_mean
import simstudy as ss

FACTOR = int(sys.argv[1])
OWN = np.random.default_rng(1)

def constant(sample, rng, k):
    return {"centre": k}

def scaled(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return FACTOR * function(*arguments)
    return wrapper

@functools.lru_cache
def factorial(n):
    return n * factorial(n - 1) if n else 1

def draw(rng, distribution, transform):
    return transform(distribution.rvs(5))

trimmed = scaled(trim_mean)
methods = {f"k{k}": functools.update_wrapper(functools.partial(constant, k=k), constant) for k in (1, 2)} | {
    "decorated": lambda sample, rng: {"centre": trimmed([1, 1], 0)},
    "cached": lambda sample, rng: {"centre": factorial(3)},
    "data": lambda sample, rng: {"centre": sample[0]},
    "scipy": lambda sample, rng: {"centre": norm.rvs()},
    "own": lambda sample, rng: {"centre": OWN.normal()},
    "builtin": lambda sample, rng, gauss=random.gauss: {"centre": gauss(0, 1)},
}
data = ss.mechanisms.Generator(function=draw, params={"distribution": norm(1, 1), "transform": lambda x: x})
estimands = {"centre": {"kind": "known", "value": 0}}
study = ss.Study(seed=1, replicates=40, data=data, estimands=estimands, methods=methods)
ss.run(study, sys.argv[2], workers=int(sys.argv[3]), report=False)
"""


def test_a_script_is_reproducible_resumable_and_never_confuses_its_methods(project):
    def run(*arguments):
        command = [sys.executable, "script.py", *map(str, arguments)]
        done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return ss.open_results(project.folder / arguments[1]).estimates.estimate.values[0], done.stdout

    project.write("script.py", SCRIPT)
    first, _ = run(1, "a", 1)
    assert first[:4, 0].tolist() == [1, 2, 1, 6]
    assert len(np.unique(first[4:])) == 4 * 40
    second, said = run(100, "a", 1)
    assert second[2, 0] == 100 and "computing 40:" in said
    assert np.array_equal(run(100, "b", 2)[0], second)
    with pytest.raises(ss.InputError, match=r"ss.replay\(study"):
        ss.replay(project.folder / "a")


def test_a_default_client_can_run_a_study_and_read_its_results(project):
    from distributed import Client

    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=1, processes=False, **settings) as client:
        results = project.run(client=client)
        assert results.estimates.status.sel(shift=1, replicate=3).item() == 0


def test_one_methods_settings_do_not_reach_another(project):
    strict = """
    import warnings
    import numpy as np

    np.seterr(all="raise")

    def strict(sample, rng):
        warnings.simplefilter("error")
        return {"centre": np.geterr()["divide"] == "raise"}
    """
    project.add_method("strict", strict)
    project.add_method("loose", "def loose(sample, rng): return dict(centre=1 / (1 / (0 * sample[0])))")
    estimates = project.run().estimates.estimate
    assert (estimates.sel({"method": ["strict", "loose"]}).transpose(..., "method") == [1, 0]).all()


@pytest.mark.parametrize(
    "reading",
    [
        "value = len(glob.glob('more/*.txt'))",
        "value = 0\n    with contextlib.suppress(OSError): value = len(open('more/new.txt').read())",
    ],
)
def test_a_file_that_appears_reruns_what_looked_for_it(project, reading):
    project.write("more/other.dat", "")
    project.add_method(
        "found",
        f"import contextlib, glob\ndef found(sample, rng):\n    {reading}\n    return dict(centre=value)",
    )
    assert (project.run().estimates.estimate.sel({"method": "found"}) == 0).all()
    project.write("more/new.txt", "x")
    assert (project.run().estimates.estimate.sel({"method": "found"}) == 1).all()


def test_a_file_that_changes_during_a_run_stops_it(project):
    code = """
    import os

    def racing(sample, rng):
        value = float(open("k.txt").read())
        if sample.mean() > 0.9:
            os.system("echo 2 > k.txt")
        return {"centre": value}
    """
    project.write("k.txt", "1")
    project.add_method("racing", code)
    with pytest.raises(RunStopped, match="k.txt.*changed during the run"):
        project.run()
    assert (project.run().estimates.estimate.sel({"method": "racing"}) == 2).all()


def test_files_import_as_they_do_outside_a_study(project, tmp_path_factory):
    project.write("kit/__init__.py", "")
    project.write("kit/constants.py", "K = 3")
    project.write("kit/tools.py", "from .constants import K\ndef f(sample, rng): return dict(centre=K)")
    project.write("sibling.py", "K = 4")
    code = """
    from importlib import import_module

    def named(sample, rng):
        return {"centre": import_module("sibling").K + len(__name__)}
    """
    project.add_method("named", code)
    project.edit("[methods]", '[methods]\nkit = { kind = "python", function = "kit/tools.py:f" }')
    estimates = project.run().estimates.estimate.sel({"method": ["kit", "named"]})
    assert estimates.values[0, 0, :, 0].tolist() == [3, 9]
    moved = shutil.move(project.folder, tmp_path_factory.mktemp("moved"))
    assert ss.replay(os.path.join(moved, "out"), {"shift": 0}).notes == ["All agree with the stored fits."]


def test_a_broken_generator_is_not_blamed_on_a_method(project):
    project.edit("rng.normal", "rng.nromal", "source.py")
    with pytest.raises(RunStopped, match="(?s)Drawing the data failed.*nromal"):
        project.run()


def test_a_verdict_is_not_taken_for_a_p_value(project):
    project.edit('value = "$shift" }', 'value = "$shift", null = 0 }')
    project.write("plain.py", "def mean(sample, rng): return dict(centre=sample.mean() > 0.5)")
    with pytest.raises(RunStopped, match="its p-value"):
        project.run()
