"""The tutorial works as written, block by block."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import simstudy as ss

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_tutorial(tmp_path):
    def python(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, stdout=subprocess.PIPE, check=True)
        return done.stdout.decode(errors="replace").replace("\r\n", "\n")

    study = tmp_path / "morris.toml"
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        if language == "sh":
            for line in block.splitlines():
                python("-m", *shlex.split(line, comments=True))
        elif language == "toml":
            study.write_text(study.read_text("utf-8").replace("[methods]\n", block), "utf-8")
        elif file := re.match(r"# (\w+\.py)\n", block):
            (tmp_path / file[1]).write_text(block, "utf-8")
        elif language == "python":
            printed = python("-X", "utf8", "-c", block)

    assert printed.strip() in PAGE.read_text("utf-8")
    assert (tmp_path / "zip.pdf").exists() and "Peto" in (tmp_path / "table.tex").read_text("utf-8")
    # One Newton step from 0 lands near Cox's estimate.
    estimates = ss.open_results(tmp_path / "outputs" / "morris").estimates.estimate
    assert abs(estimates.sel({"method": "Peto"}) - estimates.sel({"method": "cox"})).mean() < 0.02
