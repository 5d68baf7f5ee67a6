"""Real `dask scheduler` and `dask worker` processes on loopback."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

import simstudy as ss
from simstudy.core.errors import RunStopped
from simstudy.engine.clusters import WhereToRun
from tests.project import needs_r, wait_for

pytestmark = pytest.mark.slow

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self._start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        file = folder / "scheduler.json"
        wait_for(lambda: file.exists() and file.read_text("utf-8").endswith("}"))
        self.address = json.loads(file.read_text("utf-8"))["address"]

    def _start(self, *arguments, **environment):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = subprocess.Popen(
            command, cwd=self.folder, env=os.environ | environment, stderr=subprocess.DEVNULL
        )
        self.processes.append(process)
        return process

    def add_worker(self, **environment):
        return self._start("worker", self.address, "--nthreads", "1", "--no-nanny", **environment)


@pytest.fixture
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


def test_workers_may_die_and_join_mid_run(project, cluster):
    code = """
    import os, time

    def waiting(sample, rng):
        while sample.mean() > 0.9 and os.path.exists("closed"):
            open("reached", "w").close()
            time.sleep(0.05)
        return {"centre": rng.normal()}
    """
    project.add_method("waiting", code)
    project.write("closed", "")
    first = cluster.add_worker()

    def replace_the_worker():
        wait_for((project.folder / "reached").exists)
        first.kill()
        first.wait()
        (project.folder / "closed").unlink()
        cluster.add_worker()

    threading.Thread(target=replace_the_worker, daemon=True).start()
    remote = project.run(scheduler=cluster.address)
    assert first.poll() is not None and remote.failures().empty
    assert remote.estimates.compute().identical(project.run(project.folder / "local").estimates.compute())
    wait_for(lambda: not psutil.Process(cluster.processes[-1].pid).children())


@pytest.mark.parametrize("in_r", [False, pytest.param(True, marks=needs_r)])
def test_code_and_files_reach_a_worker_that_lacks_them(project, cluster, tmp_path_factory, in_r):
    from distributed import Client

    project.write("tools/offsets.py", "def read(): return float(open('data/offset.txt').read())")
    project.write("data/offset.txt", "7")
    project.add_method(
        "moved",
        "def moved(sample, rng):\n    from tools import offsets\n    return dict(centre=offsets.read())",
    )
    project.edit("seed = 5", 'seed = 5\nfiles = ["data/offset.txt"]')
    if in_r:
        project.write("tools/offsets.R", "read <- function() scan('data/offset.txt', quiet = TRUE)")
        project.write("moved.R", "source('tools/offsets.R')\nmoved <- function(sample) list(centre = read())")
        project.edit('"python", function = "moved.py', '"r", function = "moved.R')

    def remove_the_folder_then_start():
        wait_for(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        shutil.rmtree(project.folder)
        cluster.add_worker()

    with Client(cluster.address, set_as_default=False) as client:
        threading.Thread(target=remove_the_folder_then_start, daemon=True).start()
        results = project.run(tmp_path_factory.mktemp("out"), client=client)
        assert client.status == "running"
    assert (results.estimates.estimate.sel({"method": "moved"}) == 7).all()


@pytest.mark.parametrize(
    ("file", "edit"), [("__init__.py", "__version__ = '0'"), ("core/seeds.py", "# edited")]
)
def test_a_worker_with_another_simstudy_is_refused(project, cluster, file, edit):
    other = shutil.copytree(
        Path(ss.__file__).parent, cluster.folder / "simstudy", ignore=shutil.ignore_patterns("__pycache__")
    )
    (other / file).write_text(f"{(other / file).read_text('utf-8')}\n{edit}\n", "utf-8")
    cluster.add_worker(PYTHONPATH=str(cluster.folder))
    with pytest.raises(RunStopped, match="worker on .* is refused"):
        project.run(scheduler=cluster.address)


def test_a_local_cluster_listens_on_loopback_alone():
    with WhereToRun(workers=1).connect():
        addresses = {found.laddr.ip for found in psutil.Process().net_connections() if found.laddr}
    assert addresses == {"127.0.0.1"}


@pytest.mark.parametrize(
    "options",
    [{"workers": 0}, {"workers": 2, "scheduler": "x"}, {"cluster": "slurm"}, {"cluster": "slrum", "jobs": 1}],
)
def test_impossible_places_are_refused(options):
    with pytest.raises(ss.InputError):
        WhereToRun(**options)
