"""What differs between computers: signals, memory, file systems and processors."""

import errno
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import dask
import numpy as np
import psutil
import pytest

import simstudy as ss
from simstudy.core import memory
from simstudy.core.errors import RunStopped
from simstudy.core.usercode.shipping import dumps
from simstudy.engine.own_code import source_digest
from tests.project import needs_posix, wait_for, with_default

HANGS = """
import os, subprocess, sys

def hangs(sample, rng):
    program = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"])
    with open("draft", "w") as file:
        file.write(f"{os.getpid()} {program.pid}")
    os.rename("draft", "pids")
    10 ** 10 ** 10  # which holds the interpreter's lock
"""
FAILS = """
class Panic(BaseException): ...

class Mute(Exception):
    def __str__(self):
        raise TypeError

def fails(sample, rng):
    errors = [Panic("boom"), KeyboardInterrupt(), GeneratorExit(), Mute(), ValueError("donn\\udce9es\\0")]
    if (chosen := rng.integers(6)) < 5:
        raise errors[chosen]
    return {"centre": 0}
"""
FITS = """
import sys, numpy as np, simstudy as ss
rng = np.random.default_rng(1)
X = np.column_stack([rng.normal(size=500), rng.random(500) < 0.3, rng.random(500) < 0.5])
latent = rng.exponential(10, (500, 3)) * np.exp(-np.outer(X[:, 0], [0, 0.7, 0.4]))
models = [ss.Forest(min_samples_leaf=2, random_state=0), ss.Boosting(random_state=0)]
models += [ss.Tree(max_leaf_nodes=60, random_state=0)]
outcomes = [ss.outcome(time, latent.argmin(1)) for time in (latent.min(1), latent.min(1).round())]
np.save(sys.argv[1], [model.fit(X, y).predict_risk(X, [5]) for model in models for y in outcomes])
"""


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"] if os.name == "posix" else ["SIGTERM"])
def test_nothing_outlives_the_driver(project, name):
    project.add_method("hangs", HANGS)
    (scratch := project.folder / "scratch").mkdir()
    run = project.start(
        "run",
        "study.toml",
        "--workers",
        1,
        env=os.environ | {"TMPDIR": str(scratch)},
        **with_default("SIGHUP"),
    )
    wait_for((project.folder / "pids").exists)
    run.send_signal(getattr(signal, name))
    pids = [int(pid) for pid in (project.folder / "pids").read_text("utf-8").split()]
    wait_for(lambda: all(map(is_gone, pids)))
    run.communicate(timeout=60)
    assert run.returncode != 0
    if os.name == "posix":
        wait_for(lambda: not list(scratch.glob("simstudy-*")))


def test_whatever_a_fit_raises_is_its_own_failure(project):
    project.add_method("fails", FAILS)
    messages = set(project.run(report=True).failures().message)
    assert {text.partition(":")[0] for text in messages} == {
        "Panic",
        "KeyboardInterrupt",
        "GeneratorExit",
        "Mute",
        "ValueError",
    }
    assert "ValueError: donn\\udce9es\\x00" in messages


def test_a_result_that_another_program_holds_is_named_and_kept(project, monkeypatch):
    project.run()
    path, replace = project.out / "performance.csv", Path.replace
    before = path.read_bytes()

    def as_on_windows(draft, target):
        if target == path:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, target)

    with path.open(), monkeypatch.context() as patched:
        if os.name == "posix":
            patched.setattr(Path, "replace", as_on_windows)
        with pytest.raises(RunStopped, match="performance.csv cannot be replaced. If another program"):
            project.run(replicates=40)
    assert path.read_bytes() == before and not list(project.out.glob(".performance*"))
    project.run(replicates=40)
    assert "nothing to compute" in project.said and path.read_bytes() != before


@needs_posix
def test_a_file_system_without_locks_is_named(project, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.lockf", no_locks)
    with pytest.raises(ss.InputError, match="has no file locks"):
        project.run()


def test_a_path_travels_without_its_system():
    sent = dumps(Path("folder", "file.py"))
    assert b"PosixPath" not in sent and b"WindowsPath" not in sent and b"folder/file.py" in sent
    assert pickle.loads(sent) == Path("folder", "file.py")


@pytest.mark.parametrize(
    ("membership", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_the_memory_limit_is_that_of_a_group_above(project, monkeypatch, membership, file):
    for name, text in {"cgroup": membership, "job/step/memory.max": "max", file: "123456\n"}.items():
        project.write(name, text)
    monkeypatch.setattr(memory, "_MEMBERSHIP", project.folder / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", project.folder)
    assert memory.memory_limit() == 123456


def test_sizes_past_a_jobs_memory_are_refused(tmp_path, monkeypatch):
    def study(n, count):
        data = {"n": n, "horizon": 5, "causes": [{"name": "a", "risk": 0.3}]}
        data["covariates"] = {"g": {"kind": "noise", "count": count}}
        estimands, methods = {"r": {"kind": "cumulative_incidence"}}, {"aj": {"kind": "aalen_johansen"}}
        return ss.Study(seed=1, replicates=2, data=data, estimands=estimands, methods=methods)

    monkeypatch.setenv("SLURM_MEM_PER_NODE", "512")
    with pytest.raises(ss.InputError, match="the limit is 0.5 GB"):
        ss.run(study(10**7, 1), tmp_path, workers=1)
    with (
        dask.config.set({"jobqueue.slurm.cores": 8, "jobqueue.slurm.memory": "4GiB"}),
        pytest.raises(ss.InputError, match="4.0 GB for all 8. Give a job more memory"),
    ):
        ss.run(study(10**7, 1), tmp_path, cluster="slurm", jobs=1)
    with pytest.raises(ss.InputError, match="count"):
        ss.run(study(50, 10**9), tmp_path)


@pytest.mark.slow
def test_learners_are_the_same_on_an_older_processor(tmp_path):
    older = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    for name, environment in {"a": {}, "b": older}.items():
        subprocess.run(
            [sys.executable, "-c", FITS, tmp_path / name], check=True, env=os.environ | environment
        )
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), np.load(tmp_path / "b.npy"), atol=1e-9)


def test_a_wheel_with_other_line_ends_is_the_same_code_as_a_clone(tmp_path):
    copy = shutil.copytree(
        Path(ss.__file__).parent, tmp_path / "simstudy", ignore=shutil.ignore_patterns("__pycache__")
    )
    (copy / "scenarios").mkdir(exist_ok=True)
    (copy / "scenarios" / "template.py").write_text("n = 1")
    (copy / "lazy.py").write_text((copy / "lazy.py").read_text("utf-8"), "utf-8", newline="\r\n")
    code = "from simstudy.engine.own_code import source_digest; print(source_digest())"
    found = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert found.stdout.strip() == source_digest()
