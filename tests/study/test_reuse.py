"""What a second run computes, and what it says."""

import shutil

import numpy as np
import pytest
import xarray as xr

import simstudy as ss
from simstudy.engine import keys

pytestmark = pytest.mark.slow

NOISY = """
import numpy as np

def noisy(sample, rng):
    return {"centre": np.median(sample) + rng.normal() + np.random.normal()}
"""


def values(results, method):
    return results.estimates.estimate.sel({"method": method}).values


def test_a_study_grown_step_by_step_equals_one_run_at_once(project):
    project.run()
    project.run()
    assert "Reused all 60 fits" in project.said
    project.edit("replicates = 30", "replicates = 45")
    project.run()
    assert "Reused 60 fits; computing 30" in project.said and "more replicates" in project.said
    project.edit("[0.0, 1.0]", "[2.0, 0.0, 1.0]")
    project.run()
    assert "45: new scenarios" in project.said
    project.add_method("noisy", NOISY)
    grown = project.run()
    assert "135: new method noisy" in project.said
    whole = project.run(project.folder / "whole", workers=2)
    xr.testing.assert_identical(grown.estimates.compute(), whole.estimates.compute())
    assert (grown.folder / "performance.csv").read_bytes() == (whole.folder / "performance.csv").read_bytes()
    assert len(np.unique(values(whole, "noisy"))) == 135


def test_fewer_replicates_use_the_first_ones_and_delete_nothing(project):
    many = values(project.run(), "mean")
    assert np.array_equal(values(project.run(replicates=7), "mean"), many[..., :7])
    assert np.array_equal(values(ss.open_results(project.out, earlier=1), "mean"), many)
    project.run()
    assert "Reused all" in project.said


def test_a_changed_parameter_reruns_and_undoing_it_reuses(project):
    project.run()
    project.edit("seed = 5", "seed = 6")
    project.run()
    assert "seed) went from 5 to 6" in project.said
    project.edit("seed = 6", "seed = 5")
    project.run()
    assert "Reused all" in project.said


@pytest.mark.parametrize(
    ("imports", "file"),
    [
        ("from helper import OFFSET", "helper.py"),
        ("from tools.inner import OFFSET", "tools/inner.py"),
        ("import sys; sys.path.insert(0, 'lib'); from hidden import OFFSET", "lib/hidden.py"),
        ("OFFSET = float(open('offset.txt').read().split('=')[1])", "offset.txt"),
    ],
)
def test_an_edit_to_what_a_method_imports_or_reads_reruns_that_method_alone(project, imports, file):
    project.write(file, "OFFSET = 1")
    project.add_method("moved", f"def moved(sample, rng):\n    {imports}\n    return dict(centre=OFFSET)")
    assert (values(project.run(), "moved") == 1).all()
    project.write(file, "OFFSET = 22")
    assert (values(project.run(), "moved") == 22).all()
    assert "Reused 60 fits; computing 60" in project.said
    assert file.removesuffix(".py").split("/")[-1] in project.said
    project.run()
    assert "Reused all" in project.said


def test_a_file_that_a_method_writes_is_no_input(project):
    code = """
    from pathlib import Path

    def counting(sample, rng):
        log = Path("calls.txt")
        log.write_text((log.read_text() if log.exists() else "") + ".")
        return {"centre": 0}
    """
    project.write("calls.txt", "")
    project.add_method("counting", code)
    project.run()
    calls = (project.folder / "calls.txt").read_text("utf-8")
    project.run()
    # 2% of the 60 stored fits are computed again.
    assert "Reused all" in project.said and (project.folder / "calls.txt").read_text("utf-8") == f"{calls}."


def test_a_moved_project_is_reused(project, tmp_path_factory):
    project.write("offset.txt", "1")
    project.add_method(
        "moved", "def moved(sample, rng): return dict(centre=float(open('offset.txt').read()))"
    )
    project.run()
    copy = shutil.copytree(project.folder, tmp_path_factory.mktemp("elsewhere") / "copy")
    project.study = copy / "study.toml"
    project.run(copy / "out")
    assert "Reused all" in project.said


def test_another_version_of_a_library_reruns_the_methods_that_import_it(project, monkeypatch):
    def install(version):
        shutil.rmtree(project.folder / "site-packages", ignore_errors=True)
        project.write("site-packages/shrinker.py", f"VERSION = {version}")
        project.write(
            f"site-packages/shrinker-{version}.dist-info/METADATA", f"Name: shrinker\nVersion: {version}"
        )
        monkeypatch.syspath_prepend(project.folder / "site-packages")
        keys.version_of.cache_clear()

    install(1)
    project.add_method(
        "shrunk", "import shrinker\ndef shrunk(sample, rng): return dict(centre=shrinker.VERSION)"
    )
    project.run()
    install(2)
    assert (values(project.run(), "shrunk") == 2).all()
    assert "Reused 60 fits" in project.said and "shrinker went from 1 to 2" in project.said


NOTEBOOK = """
import numpy as np

WEIGHTS = {"scale": np.array([1.0]), "tags": {"a", "b", "c"}}
UNUSED = 1

class Shrinker:
    def apply(self, value):
        return value * WEIGHTS["scale"][0]

def draw(rng):
    return rng.normal(size=5)

def shrunken(sample, rng):
    return {"centre": Shrinker().apply(sample.mean())}
"""


def test_a_notebook_function_is_followed_through_its_globals(tmp_path, capsys):
    def notebook(text):
        namespace = {"__name__": "__main__"}
        exec(text, namespace)
        data = ss.mechanisms.Generator(function=namespace["draw"])
        estimands = {"centre": ss.estimands.Known(value=0)}
        study = ss.Study(
            seed=1, replicates=10, data=data, estimands=estimands, methods={"m": namespace["shrunken"]}
        )
        return namespace, study

    def run(study):
        return values(ss.run(study, tmp_path, workers=1, report=False), "m"), capsys.readouterr().out

    first, _ = run(notebook(NOTEBOOK)[1])
    namespace, study = notebook("\n\n" + NOTEBOOK.replace("UNUSED = 1", "UNUSED = 2"))
    assert "Reused all" in run(study)[1]
    namespace["WEIGHTS"]["scale"][0] = 0.5
    halved, said = run(study)
    assert np.array_equal(halved, first / 2) and "the code of shrunken changed" in said


def test_settings_vary_on_the_same_data_and_shared_fits_run_once(project):
    code = "def scaled(sample, rng, by, plus): return dict(centre=by * sample.mean() + plus)"
    project.add_method("scaled", code, ', params = { plus = "$plus" }, vary = { params.by = [1, 2] }')
    project.edit("[factors]", "[factors]\nplus = [0, 10]")
    results = project.run()
    assert "Computing 300 fits" in project.said
    mean = values(results, "mean")
    assert np.array_equal(values(results, "scaled[by=2]"), 2 * mean + np.reshape([0, 10], (2, 1, 1, 1)))


def test_common_random_numbers_give_every_scenario_the_same_noise(project):
    apart = values(project.run(), "mean")
    project.edit("seed = 5", "seed = 5\ncommon_random_numbers = true")
    together = values(project.run(), "mean")
    assert np.allclose(together[1] - together[0], 1) and not np.allclose(apart[1] - apart[0], 1)
