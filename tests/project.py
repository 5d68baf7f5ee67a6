import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

import pytest

import simstudy as ss

HAS_R = os.name == "posix" and bool(shutil.which("Rscript") or os.environ.get("SIMSTUDY_TEST_R"))
needs_r = pytest.mark.skipif(not HAS_R, reason="needs R, on POSIX")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def with_default(name):
    """Options for a process that heeds this signal, though the tests run in the background."""
    if os.name != "posix":
        return {}
    return {"preexec_fn": lambda: signal.signal(getattr(signal, name), signal.SIG_DFL)}


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


MEANS = """
seed = 5
replicates = 30

[factors]
shift = [0.0, 1.0]

[data]
kind = "python"
function = "source.py:draw"
params = { shift = "$shift" }

[estimands]
centre = { kind = "known", value = "$shift" }

[methods]
mean = { kind = "python", function = "plain.py:mean" }
"""

SOURCE = """
def draw(rng, shift):
    return rng.normal(shift, 1, 20)
"""

PLAIN = """
import simstudy as ss

def mean(sample, rng):
    return {"centre": ss.Estimate(sample.mean(), se=sample.std(ddof=1) / 20**0.5)}
"""


class Project:
    """A user's folder with a small study of a mean, which needs no kernels and so runs quickly."""

    def __init__(self, folder: Path, capsys):
        self.folder, self.out, self.study, self._capsys = (
            folder,
            folder / "out",
            folder / "study.toml",
            capsys,
        )
        self.write("study.toml", MEANS)
        self.write("source.py", SOURCE)
        self.write("plain.py", PLAIN)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(dedent(text), "utf-8")

    def edit(self, old, new, name="study.toml"):
        text = (self.folder / name).read_text("utf-8")
        assert old in text
        (self.folder / name).write_text(text.replace(old, new), "utf-8")

    def add_method(self, name, code, options=""):
        self.write(f"{name}.py", code)
        with self.study.open("a") as file:
            file.write(f'{name} = {{ kind = "python", function = "{name}.py:{name}"{options} }}\n')

    def run(self, out=None, **options):
        self._capsys.readouterr()
        if not {"client", "scheduler"} & options.keys():
            options.setdefault("workers", 1)
        results = ss.run(self.study, out or self.out, **{"report": False} | options)
        self.said = self._capsys.readouterr().out
        return results

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "simstudy", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, **pipes, **options)

    def command(self, *arguments, **options):
        process = self.start(*arguments, **options)
        out, error = process.communicate(timeout=240)
        return subprocess.CompletedProcess(arguments, process.returncode, out, error)
