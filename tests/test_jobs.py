"""The manual's pages of jobs work as written, block by block, and print what they show."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import simstudy as ss

DOCS = Path(__file__).parents[1] / "docs"
JOBS = [page for page in sorted(DOCS.glob("*.md")) if "```text\n" in page.read_text("utf-8")]


def follow(page, folder):
    """Yields each `text` block, with what the block before it printed. `bash` blocks need a cluster."""

    def python(*arguments):
        command = [sys.executable, "-X", "utf8", *arguments]
        return subprocess.run(
            command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8", check=True
        ).stdout

    printed = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if file := re.match(r"# (\w+\.(?:py|toml))\n", block):
            (folder / file[1]).write_text(block, "utf-8")
        elif language == "sh":
            lines = block.replace("\\\n", " ").splitlines()
            printed = "".join(python("-m", *shlex.split(line, comments=True)) for line in lines)
        elif language == "python":
            printed = python("-c", block)
        elif language == "text":
            yield block, printed


def words(text):
    return " ".join(text.replace("\\", "/").split())


@pytest.mark.slow
@pytest.mark.parametrize("page", JOBS, ids=lambda page: page.stem)
def test_a_page_prints_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    for shown, printed in follow(page, tmp_path):
        assert shown.strip()
        for passage in re.split(r"^\.\.\.$", shown, flags=re.MULTILINE):
            assert words(passage) in words(printed)
    for name in re.findall(r'save\(.*"(\w+\.\w+)"\)', page.read_text("utf-8")):
        assert (tmp_path / name).stat().st_size
    if page.stem == "compare-a-method":  # one Newton step from 0 lands near Cox's estimate of a small effect
        estimates = ss.open_results(tmp_path / "outputs/peto").estimates.estimate
        small = estimates.sel(log_ratio=0, method="nearest")
        assert abs(small.sel({"method": "peto"}) - small.sel({"method": "cox"})).mean() < 0.02
