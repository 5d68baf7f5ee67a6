"""Finds the user's own modules, and the libraries, that a piece of code imports. Nothing is run."""

import ast
import os
import sys
import sysconfig
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path

from simstudy.core.errors import InputError, unknown
from simstudy.core.seeds import digest
from simstudy.core.usercode.reach import Program, Reach
from simstudy.core.usercode.statements import Statement, imported_by_call, statements_of

_NOT_THE_USERS = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[2])


def is_users(path: Path) -> bool:
    """False for the standard library, installed packages and simstudy itself."""
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, _NOT_THE_USERS))


@dataclass(frozen=True)
class SourceFile:
    path: Path  # a package without __init__.py has this name all the same, and no text
    text: bytes

    place: str  # in the project, or on Python's path; it stays the same when the project moves


@dataclass
class Imports:
    folder: Path  # searched first, as a script's folder is
    sources: dict[str, SourceFile] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)
    unfound: set[str] = field(default_factory=set)
    roots: set[str] = field(default_factory=set)  # the dotted names that the code itself uses

    def reach(self) -> Reach:
        """Its `digests` are by the place of each file, and `outside` has only what is installed."""
        modules = {name: _statements(source, name) for name, source in self.sources.items()}
        found = Program(modules).reach(self.roots)
        return Reach(
            {self.sources[name].place: state for name, state in found.digests.items()},
            {name for name in found.outside if name.partition(".")[0] in self.libraries},
        )

    def add_file(self, path: Path) -> str:
        """Adds a file and what it imports, and returns its module name."""
        if not path.is_file():
            nearby = sorted(file.name for file in path.parent.glob("*.py"))
            raise InputError(f"in {path.parent}: {unknown('file', path.name, nearby)}")
        parts = (
            path.with_suffix("").relative_to(self.folder).parts if path.is_relative_to(self.folder) else ()
        )
        importable = len(parts) == 1 or path.with_name("__init__.py").exists()
        if parts and importable and all(map(str.isidentifier, parts)) and not _is_library(parts[0]):
            self.add(".".join(parts))
            return ".".join(parts)
        # Under its own name it could hide a library, or another folder's file.
        place = path.name if path.anchor != self.folder.anchor else os.path.relpath(path, self.folder)
        source, self.folder = SourceFile(path, path.read_bytes(), Path(place).as_posix()), path.parent
        module = f"_study_{digest(source.place)}"
        self._add_source(module, source)
        return module

    def add(self, dotted: str) -> bool:
        """Adds each module along a dotted name, which may end in an attribute. False if there is none."""
        top, *rest = dotted.split(".")
        spec = self._find_top(top)
        if spec is None:
            self.unfound.add(top)
            return False
        if not spec.has_location and not spec.submodule_search_locations:
            return True
        if not is_users(_path_of(spec)):
            self.libraries.update({top} - sys.stdlib_module_names)
            return True
        name = top
        while spec is not None and _path_of(spec).suffix == ".py":
            path = _path_of(spec)
            if name not in self.sources:
                place = "/".join(path.parts[-name.count(".") - 1 - (path.name == "__init__.py") :])
                self._add_source(name, SourceFile(path, path.read_bytes() if path.is_file() else b"", place))
            if not rest or not spec.submodule_search_locations:
                break
            spec = _find_in(path.parent, rest[0])
            name = f"{name}.{rest.pop(0)}"
        return True

    def _find_top(self, name: str) -> ModuleSpec | None:
        beside = _find_in(self.folder, name)
        if beside and beside.has_location:
            return beside
        try:
            found = find_spec(name)
        except ValueError:  # a module made by hand, such as __main__
            return None
        # Any folder on the path passes for a package, and must not hide the one beside the study.
        is_bare_folder = found and not found.has_location and found.submodule_search_locations
        return beside or found if found is None or is_bare_folder and is_users(_path_of(found)) else found

    def _add_source(self, module: str, source: SourceFile) -> None:
        self.sources[module] = source
        package = module.split(".") if source.path.name == "__init__.py" else module.split(".")[:-1]
        for level, name in _imported(source):
            self.add(".".join([*package[: len(package) - level + 1], name]) if level else name)


def _is_library(name: str) -> bool:
    spec = None if name in sys.stdlib_module_names else PathFinder.find_spec(name)
    return name in sys.stdlib_module_names or bool(spec and not is_users(_path_of(spec)))


def _find_in(folder: Path, name: str) -> ModuleSpec | None:
    # A new finder each time, as one that has listed the folder can miss a file just written.
    return FileFinder(str(folder), (SourceFileLoader, [".py"])).find_spec(name)


def _path_of(spec: ModuleSpec) -> Path:
    if spec.origin:
        return Path(spec.origin).resolve()
    return Path(next(iter(spec.submodule_search_locations or ())), "__init__.py").resolve()


@lru_cache(maxsize=256)
def _statements(source: SourceFile, module: str) -> list[Statement]:
    try:
        return statements_of(
            source.text, module if source.path.name == "__init__.py" else module.rpartition(".")[0]
        )
    except SyntaxError as error:
        raise InputError(f"{source.path}, line {error.lineno}: {error.msg}") from None


@lru_cache(maxsize=256)
def _imported(source: SourceFile) -> list[tuple[int, str]]:
    """The number of leading dots and the dotted name of everything imported, inside functions too."""
    try:
        tree = ast.parse(source.text)
    except SyntaxError as error:
        raise InputError(f"{source.path}, line {error.lineno}: {error.msg}") from None
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [(node.level, f"{node.module or ''}.{alias.name}".lstrip(".")) for alias in node.names]
        elif module := imported_by_call(node):
            names.append((0, module))
    return names
