"""The manual's examples run, its study files load, and its links lead somewhere."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import simstudy as ss
from tests.project import HAS_R

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def named_files(page):
    """The blocks whose first line is a comment that names a file."""
    found = re.findall(r"^```\w+\n# (\S+\.\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return dict(found)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.mark.slow
@each([page for page in PAGES if blocks(page, "python") and not blocks(page, "text")])
def test_python_examples_run(page, tmp_path):
    """Pages that show their output need their shell commands too, and have a test of their own."""
    code = "\n".join(blocks(page, "python"))
    if "sksurv" in code:
        pytest.importorskip("sksurv")
    (tmp_path / "example.py").write_text(code, "utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "example.py"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode == 0, done.stderr


@each([page for page in PAGES if blocks(page, "toml")])
def test_study_files_load(page, tmp_path):
    for text in blocks(page, "toml"):
        tables = tomllib.loads(text)
        assert tables
        if {"data", "methods"} <= tables.keys() and not named_files(page):
            (tmp_path / "study.toml").write_text(text, "utf-8")
            assert ss.load_study(tmp_path / "study.toml").compile().scenarios


@pytest.mark.slow
@each([page for page in PAGES if "study.toml" in named_files(page)])
def test_worked_studies_run(page, project):
    files = named_files(page)
    if not HAS_R and any(name.endswith(".R") for name in files):
        pytest.skip("R is not installed")
    for name, text in files.items():
        project.write(name, text)
    done = project.command("run", "study.toml", "--replicates", 30, "--no-report", "--workers", 1)
    assert done.returncode == 0 and "Failures: none" in done.stdout, done.stdout + done.stderr


@each(PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
        ]


@each([page for page in PAGES if page.stem.startswith("analyses")])
def test_the_findings_quote_the_tables(page):
    tables = "".join(path.read_text("utf-8") for path in ROOT.glob("outputs/analyses/*/*.md"))
    quoted = re.findall(r"-?\d[\d.]* \(\d[\d.]*\)", page.read_text("utf-8").replace("−", "-"))
    assert quoted and [number for number in quoted if number not in tables] == []


def test_the_site_lists_every_page():
    listed = re.findall(r"\S+\.md$", (ROOT / "mkdocs.yml").read_text("utf-8"), re.MULTILINE)
    assert {ROOT / name for name in listed} == {*PAGES, ROOT / "CHANGELOG.md"}
