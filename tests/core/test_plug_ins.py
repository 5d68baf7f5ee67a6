"""Sources, estimands and methods that are classes from outside."""

import subprocess
import sys

import pytest

import simstudy as ss

PARTS = """
import simstudy as ss

class Same:
    def __init__(self, value): self.value = value
    def draw(self, rng): return self.value
    def facts(self): return {}

class Constant(ss.Source):
    value: float
    def population(self, prepared): return Same(self.value)

class Itself(ss.PosedEstimand):
    def truth(self, population): return ss.Truth(population.value)

class Value(ss.Estimand):
    def pose(self, name, setting): return Itself(name)

class Answer:
    def __init__(self, value): self.value = value
    def answer(self, goal): return self.value

class Shifted(ss.Method):
    by: float = 1.0
    def reports(self, goal): return True
    def fit(self, sample, rng): return Answer(sample + self.by)

def plain(sample, rng): ...
"""

STUDY = """
seed = 1
replicates = 3
factors = {{ centre = [2.0, 5.0] }}
data = {{ kind = "{0}", value = "$centre" }}
estimands = {{ value = {{ kind = "{1}" }} }}
methods = {{ shifted = {{ kind = "{2}", vary = {{ by = [1.0, 3.0] }} }} }}
"""


def biases(folder):
    rows = ss.open_results(folder).table().query("measure == 'bias'")
    return rows.truth.tolist(), rows.value.tolist()


def test_classes_in_a_file_are_kinds_and_edits_are_noticed(project):
    project.write("parts.py", PARTS)
    project.write("study.toml", STUDY.format("parts.py:Constant", "parts.py:Value", "parts.py:Shifted"))
    project.run(report=True)
    assert biases(project.out) == ([2, 2, 5, 5], [1, 3, 1, 3])
    project.run()
    assert "Reused all" in project.said
    project.edit("sample + self.by", "sample - self.by", "parts.py")
    project.run()
    assert biases(project.out)[1] == [-1, -3, -1, -3]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ('parts.py:Value"', "not a subclass of simstudy.Method"),
        ('parts.py:plain"', 'kind = "python"'),
        ('parts.py:Shiftd"', "Did you mean 'Shifted'"),
        ('parts.py:Shifted", bye = "2"', "unknown key 'bye'"),
        ('absent.module:Shifted"', "not installed"),
    ],
)
def test_a_wrong_class_is_named(project, kind, message):
    project.write("parts.py", PARTS)
    project.write(
        "study.toml", STUDY.format("parts.py:Constant", "parts.py:Value", "KIND").replace('KIND"', kind)
    )
    with pytest.raises(ss.InputError, match=message):
        ss.load_study(project.study)


def test_an_installed_package_adds_kinds_by_entry_points(project, tmp_path_factory, monkeypatch):
    site = tmp_path_factory.mktemp("environment") / "site-packages"
    (about := site / "tiny-1.0.dist-info").mkdir(parents=True)
    points = {
        "sources": "constant = tiny:Constant",
        "estimands": "value = tiny:Value",
        "methods": "shifted = tiny:Shifted",
    }
    (about / "entry_points.txt").write_text(
        "".join(f"[simstudy.{group}]\n{line}\n" for group, line in points.items()), "utf-8"
    )
    monkeypatch.setenv("PYTHONPATH", str(site))
    project.write("study.toml", STUDY.format("constant", "tiny:Value", "shifted"))
    for version, sign in (("1.0", "+"), ("1.1", "+ 2 *")):
        (about / "METADATA").write_text(f"Name: tiny\nVersion: {version}\n", "utf-8")
        (site / "tiny.py").write_text(PARTS.replace("sample +", f"sample {sign}"), "utf-8")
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
        subprocess.run(command, cwd=project.folder, check=True)
        assert biases(project.out)[1] == ([1, 3, 1, 3] if version == "1.0" else [2, 6, 2, 6])
