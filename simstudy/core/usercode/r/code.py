"""An R function that a study names."""

from collections.abc import Mapping
from contextlib import chdir
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from simstudy.core.errors import Crashed, InputError, unknown
from simstudy.core.external import study_path
from simstudy.core.files import file_digest
from simstudy.core.seeds import digest
from simstudy.core.usercode.code import Code
from simstudy.core.usercode.r import session
from simstudy.core.usercode.r.session import SERVER, RError, Session
from simstudy.core.usercode.sources import Imports

_TWISTER_WORDS = 624


class _Inspected(NamedTuple):
    code: str  # as R prints it, so without comments or layout
    packages: list[str]
    sources: list[str]
    arguments: Mapping[str, Mapping[str, bool]]  # by function, whether each has no default


class RCode(Code):
    """`"file.R:name"`. It holds the text of that file, and of those that it names in `source()`."""

    def __init__(self, given: Any) -> None:
        file, _, self._name = (part.strip() for part in str(given).rpartition(":"))
        if not (isinstance(given, str) and file.lower().endswith(".r") and self._name):
            raise InputError(f'found {given!r}; allowed: "file.R:name"')
        self._given, self._pickled, self.imports = given, None, Imports(study_path("."))
        self._texts: dict[str, str] = {}
        self._files: dict[str, _Inspected] = {}
        with chdir(self.imports.folder):
            self._read(file)
            self._packages = sorted({name for found in self._files.values() for name in found.packages})
            self._versions = _versions(session.current(), tuple(self._packages))
        self._key = digest([self._name, self._texts])

    def _read(self, file: str) -> None:
        if not (path := study_path(file)).is_file():
            nearby = sorted(other.name for other in path.parent.glob("*.[Rr]"))
            raise InputError(f"in {path.parent}: {unknown('file', path.name, nearby)}")
        try:
            self._texts[file] = path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
        self._files[file] = _inspected(self._texts[file], file)
        for other in self._files[file].sources:
            if other not in self._texts and study_path(other).is_file():
                self._read(other)

    def load(self) -> Session:
        running = session.current()
        if self._key not in running.loaded:
            try:
                running.ask("load", self._key, self._texts, self._name, self._packages)
            except (RError, Crashed) as error:
                raise InputError(f"{next(iter(self._texts))} cannot be loaded: {error}") from None
            running.loaded.add(self._key)
        return running

    def call(self, first: Any, rng: np.random.Generator | None, params: Mapping[str, Any]) -> Any:
        """`name(first, ...)`, without `first` if it is None. `rng` fills the state of R's generator."""
        arguments = ({} if first is None else {"": first}) | dict(params)
        seed = None if rng is None else rng.integers(1 - 2**31, 2**31, _TWISTER_WORDS, dtype=np.int32)
        try:
            return self.load().ask("call", self._key, arguments, seed)
        except Crashed:  # one death may have come from outside, so a crash must repeat to count
            return self.load().ask("call", self._key, arguments, seed)

    def requires(self, argument: str) -> bool:
        return self._arguments.get(argument, False)

    def takes(self, argument: str) -> bool:
        return argument in self._arguments or "..." in self._arguments

    @property
    def _arguments(self) -> Mapping[str, bool]:
        return next(filter(None, (found.arguments.get(self._name) for found in self._files.values())), {})

    @property
    def is_users(self) -> bool:
        return True

    def fingerprint(self) -> dict[str, str]:
        files = {f"file {file}": digest(found.code) for file, found in self._files.items()}
        return {f"the code of {self._name}": digest([self._name, _server_digest()])} | files

    def uses(self) -> set[str]:
        return set()

    def versions(self) -> dict[str, str]:
        return self._versions

    def readers(self) -> set[str]:
        return set(self._texts)


@lru_cache(maxsize=256)
def _inspected(text: str, file: str) -> _Inspected:
    try:
        found = session.current().ask("inspect", text, file)
    except RError as error:
        raise InputError(f"{file} is not valid R: {str(error).removeprefix('in parse(): ')}") from None
    return _Inspected(found["code"], found["packages"], found["sources"], found["arguments"] or {})


@lru_cache(maxsize=256)
def _versions(running: Session, packages: tuple[str, ...]) -> dict[str, str]:
    found = running.ask("versions", list(packages))
    return {name if name == "R" else f"R package {name}": version for name, version in found.items()}


def version_of(name: str) -> str:
    """Of `R`, or of an `R package survival`."""
    packages = () if name == "R" else (name.removeprefix("R package "),)
    return _versions(session.current(), packages)[name]


@lru_cache(maxsize=1)
def _server_digest() -> str:
    return file_digest(SERVER)
