"""Nothing is lost or mixed up, whatever happens to a run or its folder."""

import json
import os
import signal
import sqlite3
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

import simstudy as ss
from simstudy.engine.series import Gap, gaps
from simstudy.engine.store import Row
from tests.project import needs_posix, with_default

pytestmark = pytest.mark.slow

RUN = ("run", "study.toml", "--out", "out", "--no-report", "--workers", 2)
GATED = """
import os, time

def gated(sample, rng):
    while sample.mean() > 0.9 and os.path.exists("closed"):
        time.sleep(0.05)
    return {"centre": sample[0] + rng.normal()}
"""


def sql(project, statement):
    with closing(sqlite3.connect(project.out / "store.sqlite")) as db, db:
        return db.execute(statement).fetchall()


def stalled(project):
    """A run that has stored some blocks and cannot finish."""
    project.add_method("gated", GATED)
    project.write("closed", "")
    process = project.start(*RUN, **with_default("SIGINT"))
    for _ in range(1200):
        time.sleep(0.05)
        store = project.out / "store.sqlite"
        if store.exists() and store.stat().st_size and sql(project, "SELECT count(*) FROM blocks")[0][0]:
            return process
    process.kill()
    raise AssertionError(process.communicate())


def same_as_unbroken(project):
    resumed, said = project.run(), project.said
    whole = project.run(project.folder / "whole")
    assert resumed.estimates.compute().identical(whole.estimates.compute())
    assert (project.out / "performance.csv").read_bytes() == (whole.folder / "performance.csv").read_bytes()
    return said


@pytest.mark.parametrize("how", [pytest.param("interrupt", marks=needs_posix), "kill"])
def test_a_stopped_run_leaves_no_process_and_goes_on_to_the_same_result(project, how):
    process = stalled(project)
    children = psutil.Process(process.pid).children(recursive=True)
    with pytest.raises(ss.InputError, match="another simstudy run is using"):
        project.run()
    process.kill() if how == "kill" else process.send_signal(signal.SIGINT)
    _, error = process.communicate(timeout=60)
    assert "Traceback" not in error
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=2)[1])
    with pytest.raises(ss.InputError, match="has not finished"):
        ss.open_results(project.out)
    assert ss.open_results(project.out, partial=True).outline.scenarios[1].replicates < 30
    (project.folder / "closed").unlink()
    assert "the last run did not finish" in same_as_unbroken(project)


@needs_posix
def test_a_full_disk_stops_the_run_cleanly(project):
    import resource

    project.edit("replicates = 30", "replicates = 4000")
    limit = (100_000, 100_000)
    done = project.command(*RUN, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    assert done.returncode == 1 and "over your quota" in done.stderr and "Traceback" not in done.stderr
    same_as_unbroken(project)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE blocks SET payload = zeroblob(length(payload)) WHERE id = {}",
        "UPDATE blocks SET start = start + 1, stop = stop + 1 WHERE id = {}",
        "UPDATE blocks SET payload = 'text' WHERE id = {}",
    ],
)
def test_a_damaged_row_is_noticed_and_recomputed(project, damage):
    project.run()
    sql(project, damage.format("(SELECT min(id) FROM blocks WHERE method != '')"))
    with pytest.raises(ss.InputError, match="damaged"):
        ss.open_results(project.out).table()
    assert "stored rows were damaged" in same_as_unbroken(project)


def test_damaged_notes_are_rewritten(project):
    project.run()
    sql(project, "UPDATE notes SET payload = x'00' WHERE topic IN ('run', 'truth', 'prepared')")
    with pytest.raises(ss.InputError, match="damaged"):
        ss.open_results(project.out)
    assert "Reused all" in same_as_unbroken(project)


@pytest.mark.parametrize("damage", [lambda data: b"x" * 50 + data[50:], lambda data: data[: len(data) // 2]])
def test_a_damaged_file_is_reported_and_left_alone(project, damage):
    project.run()
    store = project.out / "store.sqlite"
    store.write_bytes(damaged := damage(store.read_bytes()))
    with pytest.raises(ss.InputError, match="is damaged"):
        project.run()
    assert store.read_bytes() == damaged


def test_a_later_format_is_refused(project):
    project.run()
    sql(project, "PRAGMA user_version = 99")
    with pytest.raises(ss.InputError, match="format 99"):
        ss.open_results(project.out)


def test_files_that_we_did_not_write_are_kept(project):
    project.write("out/performance.csv", "mine")
    with pytest.raises(ss.InputError, match="performance.csv is in the way"):
        project.run()
    assert (project.out / "performance.csv").read_text("utf-8") == "mine"
    (project.out / "performance.csv").unlink()
    results = project.run()
    project.write("fits.csv", "mine")
    with pytest.raises(ss.InputError, match="force=True"):
        results.export(project.folder / "fits.csv")
    project.write("out/failures.csv", "edited")
    with pytest.raises(ss.InputError, match="edited since"):
        project.run()


def test_a_report_of_earlier_results_does_not_stay_beside_new_ones(project):
    project.run(report=True)
    report = (project.out / "report.html").read_bytes()
    project.run()
    assert (project.out / "report.html").exists()
    project.run(replicates=31)
    assert not (project.out / "report.html").exists()
    assert (project.out / "outdated/report.html").read_bytes() == report


def test_results_open_without_the_study_or_its_code(project):
    table = project.run().table()
    for name in ("study.toml", "source.py", "plain.py"):
        os.remove(project.folder / name)
    assert ss.open_results(project.out).table().equals(table)
    record = json.loads((project.out / "study.json").read_text("utf-8"))
    assert (record["format"], record["study"]["seed"], record["versions"]["numpy"]) == (2, 5, np.__version__)


def test_gaps_are_exactly_what_is_wanted_and_absent():
    rng, cells = np.random.default_rng(0), [("e", "a"), ("e", "b"), ("f", "a")]
    for _ in range(300):
        wanted = {cell: int(rng.integers(1, 30)) for cell in cells}
        starts = rng.integers(0, 35, rng.integers(8)).tolist()
        rows = [Row(1, cells[rng.integers(3)], s, s + int(rng.integers(1, 12)), False, b"") for s in starts]
        present = {(row.cell, r) for row in rows for r in range(row.start, row.stop)}
        absent = {(cell, r) for cell, count in wanted.items() for r in range(count)} - present
        found = [
            (cell, r) for gap in gaps(wanted, rows) for cell in gap.cells for r in range(gap.start, gap.stop)
        ]
        assert sorted(found) == sorted(absent)
    assert gaps({cells[0]: 9}, [Row(3, cells[0], 0, 5, True, b"")], retry_up_to=3) == [Gap(0, 9, (cells[0],))]
