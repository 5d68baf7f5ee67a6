"""Writes the stubs from which editors learn the names that are imported on first use: `make generated`."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from simstudy.core.kinds import Kinds

PACKAGE = Path(__file__).parents[1] / "simstudy"


def stubs() -> Iterator[tuple[Path, str]]:
    for path in sorted(PACKAGE.rglob("__init__.py")):
        if "lazy_names(" in path.read_text("utf-8"):
            module = import_module(".".join(path.parent.relative_to(PACKAGE.parent).parts))
            yield path.with_suffix(".pyi"), _text(module)


def _text(module: ModuleType) -> str:
    imports = [_import(name, getattr(module, name)) for name in dir(module)]
    declared = [f"{name}: Kinds" for name, value in vars(module).items() if isinstance(value, Kinds)]
    imports += ["from simstudy.core.kinds import Kinds"] if declared else []
    declared += ["__version__: str"] if "__version__" in vars(module) else []
    lines = ["# Written by `make generated`.", *sorted(imports), "", *declared, f"__all__ = {dir(module)}"]
    return "\n".join(lines) + "\n"


def _import(name: str, value: object) -> str:
    if isinstance(value, ModuleType):
        home, _, own_name = value.__name__.rpartition(".")
        return f"from {home} import {own_name} as {name}"
    return f"from {getattr(value, '__module__', 'simstudy.metrics.catalog')} import {name} as {name}"


if __name__ == "__main__":
    for path, text in stubs():
        path.write_text(text, "utf-8")
