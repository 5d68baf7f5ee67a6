"""Stand-ins for Slurm's commands, which run each job as a process on this computer."""

import os
import signal

import dask
import pytest

import simstudy as ss
from simstudy.engine.batch_systems import BATCH_SYSTEMS
from tests.project import Project, needs_posix, wait_for

SBATCH = """#!/bin/sh
cp "$1" job.sh
sh -c 'exec setsid sh job.sh >slurm-$$.out 2>&1' &
echo $! >>submitted
echo "Submitted batch job $!"
"""
SQUEUE = """#!/bin/sh
for job in $(cat submitted); do
    grep -qs 'State:.[RSD]' /proc/$job/status &&
        echo "$job RUNNING None" || echo "$job FAILED NonZeroExitCode"
done
"""
SCANCEL = '#!/bin/sh\nfor job; do echo $job >>cancelled; kill -9 "-$job"; done'
CONFIGURATION = """
jobqueue:
  slurm:
    cores: 1
    memory: 1GB
    scheduler-options: {host: 127.0.0.1}
    worker-extra-args: [--host, 127.0.0.1]
"""
GATED = """
import os, time

def gated(sample, rng):
    while sample.mean() > 0.9 and os.path.exists("closed"):
        open("reached", "w").close()
        time.sleep(0.05)
    return {"centre": rng.normal()}
"""


@pytest.fixture
def project(tmp_path, capsys):
    if not os.path.isdir("/proc/self") or os.name != "posix":
        pytest.skip("the stand-ins need Linux")
    project = Project(tmp_path / "my study", capsys)
    for name, script in {"sbatch": SBATCH, "squeue": SQUEUE, "scancel": SCANCEL}.items():
        project.write(f"bin/{name}", script)
        (project.folder / "bin" / name).chmod(0o755)
    project.write("config/jobqueue.yaml", CONFIGURATION)
    return project


def start(project):
    paths = {"PATH": f"{project.folder}/bin:{os.environ['PATH']}", "DASK_CONFIG": f"{project.folder}/config"}
    arguments = ("study.toml", "--out", "batch", "--no-report", "--cluster", "slurm", "--jobs", 1)
    return project.start("run", *arguments, env=os.environ | paths)


def start_until_midway(project):
    project.add_method("gated", GATED)
    project.write("closed", "")
    run = start(project)
    wait_for((project.folder / "reached").exists)
    return run, (project.folder / "submitted").read_text("utf-8").strip()


@pytest.mark.slow
def test_a_job_that_ends_is_replaced(project):
    run, job = start_until_midway(project)
    assert "Jobs: 1 running, 0 queued\n" in run.stdout
    os.killpg(int(job), signal.SIGKILL)
    (project.folder / "closed").unlink()
    error = run.communicate(timeout=200)[1]
    assert run.returncode == 0 and "Traceback" not in error, error
    assert "tls://127.0.0.1" in (project.folder / "job.sh").read_text("utf-8")
    assert len((project.folder / "submitted").read_text("utf-8").split()) == 2
    assert not list(project.folder.glob(".*keys*"))
    assert ss.open_results(project.folder / "batch").table().equals(project.run().table())


@pytest.mark.slow
def test_a_terminated_driver_cancels_its_jobs_and_removes_its_keys(project):
    run, job = start_until_midway(project)
    (keys,) = project.folder.glob(".*keys*")
    assert keys.stat().st_mode & 0o077 == 0
    run.terminate()
    assert "Finished work is kept" in run.communicate(timeout=60)[1] and run.returncode == 143
    assert (project.folder / "cancelled").read_text("utf-8").split() == [job] and not keys.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("bin/sbatch", "#!/bin/sh\necho 'error: invalid partition' >&2; exit 1", ["invalid partition"]),
        (
            "config/jobqueue.yaml",
            CONFIGURATION + "    job-script-prologue: ['echo no such module; exit 1']",
            ["3 batch jobs in a row", "FAILED NonZeroExitCode", "no such module"],
        ),
        ("config/jobqueue.yaml", "", ["jobqueue.slurm.cores"]),
    ],
    ids=["refused", "dying", "unconfigured"],
)
def test_jobs_that_cannot_work_stop_the_run_with_the_reason(project, file, text, words):
    project.write(file, text)
    run = start(project)
    error = run.communicate(timeout=100)[1]
    assert run.returncode in (1, 2) and all(word in error for word in words), error
    assert "Traceback" not in error and not list(project.folder.glob(".*keys*"))


@pytest.mark.parametrize(
    ("system", "listing", "states"),
    [
        (
            "slurm",
            "1 PENDING Priority\n2 RUNNING None\n3 TIMEOUT TimeLimit\n4 PENDING PartitionTimeLimit",
            "qres",
        ),
        ("pbs", "1.head w me 0 Q batch\n2.head w me 00:01 R batch\n3.head w me 00:09 C batch", "qre"),
        ("sge", "1 0.5 w me qw 01/02/2027\n2 0.5 w me r 01/02/2027\n3 0.5 w me Eqw 01/02/2027", "qrs"),
        ("lsf", "1 PEND -\n2 RUN -\n3 EXIT TERM_RUNLIMIT", "qre"),
    ],
)
def test_each_systems_list_of_jobs(system, listing, states):
    found = BATCH_SYSTEMS[system].parsed(listing)
    assert {number: job.state[0] for number, job in found.items()} == dict(zip("1234", states, strict=False))


@needs_posix
def test_sge_must_be_asked_for_its_slots(project):
    with (
        dask.config.set({"jobqueue.sge.cores": 16, "jobqueue.sge.memory": "32GB"}),
        pytest.raises(ss.InputError, match="-pe smp 16"),
    ):
        ss.run(project.study, project.out, cluster="sge", jobs=1)
