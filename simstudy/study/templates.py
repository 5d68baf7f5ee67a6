"""The study files that ship with simstudy."""

import re
import tomllib
from pathlib import Path

import simstudy


def templates() -> dict[str, Path]:
    package = Path(simstudy.__file__).parent
    # A wheel has them inside the package, and a checkout beside it.
    folder = package / "scenarios" if (package / "scenarios").is_dir() else package.with_name("scenarios")
    return {path.stem: path for path in sorted(folder.glob("*.toml")) + sorted(folder.glob("designs/*.toml"))}


def aim_of(template: Path) -> str:
    return tomllib.loads(template.read_text("utf-8"))["aim"]


def files_of(template: Path) -> list[Path]:
    """The study file, and the Python and R files that it names."""
    named = re.findall(r'"(\w+\.(?:py|R)):', template.read_text("utf-8"))
    return [template, *(path for name in dict.fromkeys(named) if (path := template.with_name(name)).exists())]
