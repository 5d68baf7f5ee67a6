"""Stored fits are reused only while the code that made them still gives them."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import simstudy as ss
from simstudy.core.errors import RunStopped
from simstudy.core.external import files_relative_to
from simstudy.core.protocols import Replicate
from simstudy.core.seeds import Streams
from simstudy.engine import own_code
from simstudy.engine.keys import ingredients_of

pytestmark = pytest.mark.slow


def values(results, method):
    return results.estimates.estimate.sel({"method": method}).values


def test_a_method_that_reads_the_environment_is_recomputed_alone(project, monkeypatch):
    project.add_method(
        "moved", "import os\ndef moved(sample, rng): return dict(centre=float(os.environ['K']))"
    )
    for value in (1, 2, 1):
        monkeypatch.setenv("K", str(value))
        assert (values(project.run(), "moved") == value).all()
    assert "Method moved (moved) no longer gives what is stored" in project.said
    assert "Reused 60 fits; computing 60" in project.said
    project.run()
    assert "Reused all" in project.said and "stale" not in project.said


def test_a_change_in_one_scenario_makes_all_of_the_part_stale(project, monkeypatch):
    code = (
        "import os\ndef part(sample, rng): return dict(centre=float(os.environ['K']) * (sample.mean() > 5))"
    )
    project.add_method("part", code)
    project.edit("[0.0, 1.0]", "[0.0, 1.0, 9.0, 2.0]")
    monkeypatch.setenv("K", "1")
    project.run(replicates=50)
    monkeypatch.setenv("K", "2")
    assert (values(project.run(replicates=50), "part")[2] == 2).all()
    assert "Reused 200 fits; computing 200" in project.said


def test_a_generator_that_changed_is_caught_even_where_no_fit_shows_it(project, monkeypatch):
    project.write(
        "source.py", "import os\ndef draw(rng, shift): return rng.normal(float(os.environ['K']), 1, 20)"
    )
    project.write("plain.py", "def mean(sample, rng): return dict(centre=float(sample[0] > 2))")
    monkeypatch.setenv("K", "0")
    before = values(project.run(), "mean")
    monkeypatch.setenv("K", "0.4")
    after = values(project.run(), "mean")
    assert "The generator (draw) no longer gives" in project.said and before[0, 0, 0] == after[0, 0, 0]
    assert np.array_equal(after, values(project.run(project.folder / "afresh"), "mean"))


def test_the_recheck_costs_two_in_a_hundred(project):
    code = "def logged(sample, rng):\n    open('calls', 'a').write('.')\n    return dict(centre=0)"
    project.add_method("logged", code)
    project.run(replicates=500)
    (project.folder / "calls").write_text("")
    project.run(replicates=500)
    assert len((project.folder / "calls").read_text("utf-8")) == 20


STATE = "from itertools import cycle\nimport numpy as np\nclass Kept:\n    rng = np.random.default_rng(42)\n"


@pytest.mark.parametrize(
    ("file", "code", "name"),
    [
        ("source.py", "def draw(rng, shift): return Kept.rng.normal(size=20)", r"generator \(draw\)"),
        ("source.py", "def draw(rng, shift): return (Kept.rng if shift else rng).normal(size=9)", "draw"),
        ("source.py", "SETS = cycle(np.eye(10))\ndef draw(rng, shift): return next(SETS)", "draw"),
        ("plain.py", "def mean(sample, rng): return dict(centre=Kept.rng.choice(sample))", "Method mean"),
    ],
)
def test_code_that_carries_state_stops_the_run_each_time(project, file, code, name):
    project.write(file, STATE + code)
    for _ in range(2):
        with pytest.raises(RunStopped, match=f"{name}.* carries state"):
            project.run()


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("source.py", "def draw(rng, shift): return np.random.default_rng().normal(size=20)"),
        ("plain.py", "def mean(sample, rng): return dict(centre=np.random.default_rng().normal())"),
        (
            "plain.py",
            "ONCE = np.random.default_rng().normal()\ndef mean(sample, rng): return dict(centre=ONCE)",
        ),
    ],
)
def test_unseeded_code_runs_resumes_and_says_so(project, file, code):
    project.write(file, f"import numpy as np\n{code}")
    first = values(project.run(), "mean")
    assert "mean is not reproducible" in project.said
    more = project.run(replicates=40)
    assert "Reused 60 fits" in project.said and np.array_equal(values(more, "mean")[..., :30], first)
    assert "not reproducible" in ss.open_results(project.out).table().value_note[0]


def test_a_stale_estimate_is_caught_beside_an_unseeded_se(project, monkeypatch):
    code = """
    import os, numpy as np, simstudy as ss
    def mean(sample, rng):
        return dict(centre=ss.Estimate(float(os.environ["K"]), se=np.random.default_rng().random()))
    """
    project.write("plain.py", code)
    for value in (1, 2):
        monkeypatch.setenv("K", str(value))
        assert (values(project.run(), "mean") == value).all()


def test_a_generator_that_seeds_itself_is_pointed_out(project):
    project.write(
        "source.py",
        "import numpy as np\ndef draw(rng, shift): return np.random.default_rng(1).normal(size=9)",
    )
    assert "the same data set in every replicate" in project.run().notes()[0]


def test_twin_files_are_two_methods(project):
    code = (
        "from pathlib import Path\ndef fit(sample, rng): return dict(centre=len(Path(__file__).parent.name))"
    )
    for name in ("a", "bb"):
        project.write(f"{name}/model.py", code)
        project.edit(
            "[methods]", f'[methods]\n{name} = {{ kind = "python", function = "{name}/model.py:fit" }}'
        )
    assert values(project.run(), ["a", "bb"])[0, 0, :, 0].tolist() == [1, 2]


def test_a_copied_project_follows_its_own_data(project, tmp_path_factory):
    project.write(
        "studies/study.toml", project.study.read_text("utf-8").replace('function = "', 'function = "../')
    )
    project.write("k.txt", "1")
    code = (
        "K = open(__file__.replace('plain.py', 'k.txt')).read()\ndef mean(s, rng): return dict(centre=int(K))"
    )
    project.write("plain.py", code)
    project.study = project.folder / "studies" / "study.toml"
    project.run()
    copy = shutil.copytree(project.folder, tmp_path_factory.mktemp("elsewhere") / "copy")
    (copy / "k.txt").write_text("2")
    project.study = copy / "studies" / "study.toml"
    assert (values(project.run(copy / "out"), "mean") == 2).all()


METHODS = """
import numpy as np
import helpers
from helpers import shrink

POWER, TABLE = 1, {}
TABLE["k"] = 1

def register(function):
    TABLE[function.__name__] = function
    return function

@register
def registered(): return 1

class Inner:
    def value(self): return 1

def fit(sample, rng):
    b = sample.mean() ** POWER * TABLE["k"] * Inner().value()
    return {"centre": shrink(b) + helpers.offset() + np.pi}
"""
HELPERS = "def shrink(x): return x / 2\ndef offset(): return 0\ndef other(): return 5\n"


@pytest.mark.parametrize(
    ("file", "old", "new", "recomputes"),
    [
        (
            "methods",
            "def fit(sample, rng):",
            '# A note.\n\n\ndef fit(\n sample, rng\n):\n    """Docs."""',
            False,
        ),
        ("methods", "import numpy", '"""Docs."""\nimport scipy.stats\nimport numpy', False),
        (
            "methods",
            "class Inner:",
            'def b(): ...\ndef mean(): ...\ndef centre(): ...\nNEW = 2\nclass Inner:\n    "Docs."',
            False,
        ),
        ("methods", "import shrink", "import other, shrink", False),
        ("methods", "np.pi}", "np.pi}\nif __name__ == '__main__':\n    print(fit)", False),
        ("helpers", "return 5", "return 6", False),
        ("helpers", "x / 2", "x / 3", True),
        ("helpers", "return 0", "return 1", True),
        ("methods", "import shrink", "import other as shrink", True),
        ("methods", "= 1, {}", "= 2, {}", True),
        ("methods", '"k"] = 1', '"k"] = 2', True),
        ("methods", "(self): return 1", "(self): return 2", True),
        ("methods", "registered(): return 1", "registered(): return 2", True),
    ],
)
def test_a_key_holds_what_a_method_reaches(tmp_path, file, old, new, recomputes):
    def key(texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.py").write_text(text, "utf-8")
        with files_relative_to(tmp_path):
            return ingredients_of(ss.methods.Python(function="methods.py:fit"))

    texts = {"methods": METHODS, "helpers": HELPERS}
    assert old in texts[file]
    assert (key(texts) != key(texts | {file: texts[file].replace(old, new)})) == recomputes


def test_a_docstring_in_a_notebook_changes_no_key():
    def key(text):
        namespace = {"__name__": "__main__"}
        exec(text, namespace)
        return ingredients_of(ss.methods.Python(function=namespace["fit"]))

    text = "class Inner:\n    k = 1\ndef fit(sample, rng):\n    return {'centre': Inner.k or None}"
    assert key(text) == key(text.replace(":\n", ':\n    """Docs."""\n')) != key(text.replace("None", "2"))


KEYS = """
import simstudy as ss
from simstudy.core.seeds import digest
from simstudy.engine.keys import ingredients_of
m, data = ss.methods, ss.mechanisms.Mechanism(n=9, horizon=1, causes=[dict(name="a", risk=0.1)])
parts = dict(aj=m.AalenJohansen(), cox=m.Cox(), own=m.Python(function=lambda s, rng: ss.aalen_johansen(s)),
             data=data, prediction=ss.estimands.Prediction())
print(*(f"{name}:{digest(ingredients_of(part))}" for name, part in parts.items()))
"""


def test_a_key_holds_what_a_part_reaches_of_simstudy(tmp_path):
    package = shutil.copytree(
        Path(ss.__file__).parent, tmp_path / "simstudy", ignore=lambda *_: ["__pycache__"]
    )

    def keys():
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return set(
            subprocess.check_output(
                [sys.executable, "-c", KEYS], env=environment, text=True, cwd=tmp_path
            ).split()
        )

    def changed_by(*edits):
        for file, old, new in edits:
            text = (package / file).read_text("utf-8")
            assert old in text
            (package / file).write_text(text.replace(old, new), "utf-8")
        seen.append(keys())
        return {key.partition(":")[0] for key in seen[-1] - seen[-2]}

    seen, new = [keys()], "# A note.\ndef unused(): ...\n\n\nclass "
    assert not changed_by(
        ("core/errors.py", "\nclass InputError", f"\n{new}InputError"),
        ("core/errors.py", "A mistake that", "A slip that"),
        ("survival/cox.py", "\nclass CoxFit", f"\n{new}CoxFit"),
        ("report/layout.py", "_MOST_ROWS = 5, 36", "_MOST_ROWS = 5, 37"),
    )
    assert changed_by(("methods/regression.py", "cause, self.ties, inputs", "1, self.ties, inputs")) == {
        "cox"
    }
    assert changed_by(("adapters/base.py", "1 - survival", "2 - survival")) == {"own"}
    assert changed_by(
        ("metrics/calibration.py", "0.9)", "0.8)"), ("mechanisms/covariates.py", "self.sd * z", "z")
    ) >= {"prediction", "data"}


def test_keys_hold_every_function_that_a_fit_runs():
    covariates = {
        "x": {"kind": "bernoulli"},
        "z": {"kind": "uniform"},
        "g": {"kind": "ordinal", "p": [0.5, 0.5]},
    }
    causes = [
        {"name": "a", "risk": 0.4, "effects": {"z^2": 1}},
        {"name": "b", "kind": "gompertz", "growth": 0.1, "risk": 0.2},
    ]
    data = {"n": 150, "horizon": 5, "covariates": covariates, "causes": causes, "censoring": {"share": 0.1}}
    estimands = {
        "risk": {"kind": "risk_ratio", "arm": "x"},
        "b": {"kind": "log_subhazard_ratio", "covariate": "x", "formula": "x + ns(z, 2) + C(g)"},
        "t": {"kind": "test", "of": "hazard", "covariate": "x"},
        "p": {
            "kind": "prediction",
            "test_n": 100,
            "metrics": ["ici", "uno_c", "calibration_slope", "true_ici"],
        },
        "v": {"kind": "validation", "scheme": "k_fold", "folds": 2, "test_n": 100},
    }
    methods = {
        kind: {"kind": kind}
        for kind in ("aalen_johansen", "gray_test", "fine_gray", "weibull", "pseudo_value")
    }
    methods["ipcw"] = {"kind": "ipcw", "classifier": "sklearn.linear_model.LogisticRegression"}
    methods["tree"] = {"kind": "tree", "workflow": {"tune": {"max_depth": [1, 2]}, "folds": 2}}
    scenario = (
        ss.Study(seed=1, replicates=1, data=data, estimands=estimands, methods=methods).compile().scenarios[0]
    )
    program = own_code._program()

    def ran(work):
        names = set()

        def note(frame, event, _):
            if event == "call" and (module := frame.f_globals.get("__name__", "")).startswith("simstudy."):
                names.add(f"{module}.{frame.f_code.co_qualname.partition('.')[0]}")

        sys.setprofile(note)
        try:
            work()
        finally:
            sys.setprofile(None)
        return {name for name in names if "<" not in name}

    def fit(estimand, method):
        goal, population = scenario.posed_estimands[estimand], scenario.source.population()
        replicate = Replicate(0, population.draw(np.random.default_rng(1)), population, Streams(1, ""))
        goal.truth(population), population.facts()
        goal.record(replicate.fit(scenario.methods[method]), goal.target(replicate))

    for estimand, method in scenario.pairs:
        parts = scenario.source, scenario.estimands[estimand], scenario.methods[method]
        roots = [own_code._RUNNER, *(f"{type(part).__module__}.{type(part).__name__}" for part in parts)]
        fit(estimand, method)  # so that importing is not traced
        names = ran(partial(fit, estimand, method))
        assert len(names) > 20 and program.reach([*roots, *names]).digests == program.reach(roots).digests


def test_a_key_holds_the_libraries_that_a_part_can_use():
    assert {"numba", "scipy", "formulaic"} <= ingredients_of(ss.methods.Cox())["versions"].keys()
    own = ingredients_of(ss.methods.Python(function="os.getcwd"))["versions"]
    assert {"lifelines", "scikit-learn", "pandas"} <= own.keys()


def test_a_subclass_is_not_taken_for_its_parent(tmp_path):
    def run(factor):
        class Scaled(ss.methods.Cox):
            def answer(self, fit, question):
                return ss.Estimate(factor * super().answer(fit, question).value)

        data = {
            "n": 80,
            "horizon": 5,
            "covariates": {"x": {"kind": "normal"}},
            "causes": [{"name": "a", "risk": 0.5}],
        }
        estimands = {"b": {"kind": "log_hazard_ratio", "covariate": "x"}}
        methods = {"cox": ss.methods.Cox(), "scaled": Scaled()}
        study = ss.Study(seed=1, replicates=3, data=data, estimands=estimands, methods=methods)
        results = ss.run(study, tmp_path, workers=1, report=False, progress=False)
        return values(results, "scaled") / values(results, "cox")

    assert np.allclose(run(0.5), 0.5) and np.allclose(run(3), 3)


def test_a_report_takes_new_labels_and_says_what_else_changed(project):
    project.run()
    project.edit("[methods]", '[labels]\ncentre = "The middle"\n\n[methods]')
    assert "Took the new labels" in project.command("report", "out").stdout
    assert "The middle" in (project.out / "report.html").read_text("utf-8")
    assert ss.open_results(project.out).outline.labels == {"centre": "The middle"}
    project.edit("seed = 5", "seed = 6")
    assert "has changed its seed" in project.command("report", "out").stdout


ANNOTATED = """
from dataclasses import dataclass

type Weight = float

@dataclass
class Settings:
    weight: Weight = 1.0
    frame: NeverImported | None = None

def fit(sample: NeverImported, rng) -> dict:
    return {"centre": Settings().weight * sample.mean()}
"""


def test_annotations_may_name_what_was_never_imported(project):
    project.add_method("fit", ANNOTATED)
    assert project.run().failures().empty
    notebook = {"__name__": "__main__"}
    exec(ANNOTATED, notebook)
    study = ss.load_study(project.study).replace(methods={"fit": notebook["fit"]})
    assert ss.run(study, project.out, workers=1, report=False).failures().empty

    def key(text, looked_at=False):
        namespace = {"__name__": "__main__"}
        exec(text, namespace)
        if looked_at:  # which makes Python cache them
            assert namespace["Settings"].__annotations__
        return ingredients_of(ss.methods.Python(function=namespace["fit"]))

    plain = ANNOTATED.replace("NeverImported", "list").replace("@dataclass", "")
    assert key(plain) == key(plain, looked_at=True) != key(plain.replace("frame: list", "frame: set"))
