"""Notices the files that the user's code reads, so that a change to one reruns what depends on it."""

import os
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from simstudy import _compat
from simstudy.core.files import file_digest
from simstudy.core.seeds import digest
from simstudy.core.usercode.sources import is_users

Reads = dict[str, dict[str, str]]  # by piece of the user's code, the hash of each file that it read

ABSENT = "absent"
CHANGED = "changed"  # between two reads
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/System", sys.prefix, Path.home() / ".cache")
_LISTINGS = ("os.listdir", "os.scandir")
_COMPILED = (".nbi", ".nbc")
_CLOCK_SLACK = 0.05  # files' times come from a coarser clock


def state_of(path: Path) -> str:
    """A hash of a file's contents, or of the names of the files in a folder."""
    if path.is_dir():
        return digest(sorted(f.name for f in path.iterdir() if f.is_file() and not f.name.startswith(".")))
    return file_digest(path) if path.is_file() else ABSENT


class ReadWatcher:
    """Paths inside `folder` are relative, so that a study can be moved."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._readers: Collection[str] = ()
        self._since = 0.0
        self._states: dict[Path, str | None] = {}  # None for what is not an input
        self._modified: dict[Path, float] = {}
        self._read: dict[str, set[Path]] = {}

    def running(self, readers: Collection[str]) -> None:
        """These pieces of the user's code start now."""
        self._readers = readers
        if readers:
            self._since = time.time() - _CLOCK_SLACK

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """For `sys.addaudithook`. An import lists folders too, but they are not what the code reads."""
        if event == "open" or event in _LISTINGS and "importlib" not in _compat.callers_file():
            self._opened(*arguments)

    def _opened(self, file: Any, _: Any = None, flags: int = os.O_RDONLY) -> None:
        if not self._readers or isinstance(file, int):
            return
        readers, self._readers = self._readers, ()  # hashing opens the file too
        with suppress(OSError, ValueError):  # the user's own call is about to fail, with a better message
            path = Path(os.fsdecode(file or ".")).absolute()
            if path.suffix == ".pyc" and path.parent.name == "__pycache__":
                path = Path(source_from_cache(path))
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._states[path] = self._states[path.parent] = None
            elif self._note(path):
                for reader in readers:
                    self._read.setdefault(reader, set()).add(path)
        self._readers = readers

    def _note(self, path: Path) -> bool:
        known = self._states.get(path, "")
        if known is None:
            return False
        modified = path.stat().st_mtime if path.exists() else 0
        # What the fit itself made is a product, such as the output of a program that it calls.
        if known in ("", ABSENT) and (self._since < modified <= time.time() or not self._is_input(path)):
            self._states[path] = None
        elif self._modified.get(path) != modified:
            state, self._modified[path] = state_of(path), modified
            self._states[path] = state if known in ("", state) else CHANGED
        return self._states[path] is not None

    def _is_input(self, path: Path) -> bool:
        system = any(path.is_relative_to(root) and not self._folder.is_relative_to(root) for root in _SYSTEM)
        findable = path.exists() or path.is_relative_to(self._folder)
        return findable and not system and is_users(path) and path.suffix not in _COMPILED

    def reads(self) -> Reads:
        return {
            reader: {self._name(path): state for path in paths if (state := self._states[path])}
            for reader, paths in self._read.items()
        }

    def _name(self, path: Path) -> str:
        return (path.relative_to(self._folder) if path.is_relative_to(self._folder) else path).as_posix()
