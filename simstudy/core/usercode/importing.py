"""Imports the user's modules from the text that was hashed, whatever is on this machine's disk."""

import linecache
import sys
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from simstudy.core.usercode.sources import Imports, SourceFile


class _Importer:
    def __init__(self) -> None:
        self.sources: dict[str, SourceFile] = {}
        self.folders: list[str] = []
        self.moved: tuple[Path, Path] | None = None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        file = self.sources[name].path
        if self.moved and file.is_relative_to(self.moved[0]):
            file = self.moved[1] / file.relative_to(self.moved[0])
        inside = [str(file.parent)] if file.name == "__init__.py" else None
        return spec_from_file_location(name, file, loader=self, submodule_search_locations=inside)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        text, file = decode_source(self.sources[module.__name__].text), str(module.__file__)
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)  # for tracebacks
        exec(compile(text, file, "exec"), vars(module))


_IMPORTER = _Importer()


def install(imports: Imports) -> None:
    """Makes these modules importable. If one was installed before with another text, all load afresh."""
    if not (sources := imports.sources):
        return
    if str(imports.folder) not in sys.path:  # for the processes that the code starts, and its unpickling
        sys.path.append(str(imports.folder))
        _IMPORTER.folders.append(str(imports.folder))
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    if any(_IMPORTER.sources.get(name, source) != source for name, source in sources.items()):
        _forget()
    _IMPORTER.sources.update(sources)


def uninstall() -> None:
    """Leaves the user's own session importing from disk again."""
    sys.path[:] = [folder for folder in sys.path if folder not in _IMPORTER.folders]
    _IMPORTER.folders.clear()
    _forget()
    if _IMPORTER in sys.meta_path:
        sys.meta_path.remove(_IMPORTER)


def relocate(folder: Path, copy: Path) -> None:
    """Points `__file__` at a copy of the study's folder."""
    _IMPORTER.moved = folder, copy


def _forget() -> None:
    for name in _IMPORTER.sources:
        if getattr(sys.modules.get(name), "__loader__", None) is _IMPORTER:
            del sys.modules[name]
    _IMPORTER.sources.clear()
