"""Notices the files that the user's code reads, so that a change to one reruns what depends on it."""

import os
import sys
import time
from collections.abc import Collection
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from simstudy.core.files import file_digest
from simstudy.core.usercode.sources import is_users
from simstudy.engine.job import CHANGED, Reads

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/System", sys.prefix, Path.home() / ".cache")
_COMPILED = (".nbi", ".nbc")


class ReadWatcher:
    """Feed it the `open` audit events. Paths inside `folder` are relative, so that a study can be moved."""

    def __init__(self, folder: Path) -> None:
        self.owners: Collection[str] = ()  # the pieces of the user's code that are running
        self._folder = folder
        self._started = time.time()
        self._digests: dict[Path, str | None] = {}  # None for what is not an input
        self._modified: dict[Path, int] = {}
        self._read: dict[str, set[Path]] = {}

    def opened(self, file: Any, _: Any, flags: int) -> None:
        if not self.owners or isinstance(file, int):
            return
        owners, self.owners = self.owners, ()  # hashing opens the file too
        try:
            path = Path(os.fsdecode(file)).absolute()
            if path.suffix == ".pyc" and path.parent.name == "__pycache__":
                path = Path(source_from_cache(path))
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._digests[path] = None
            elif path not in self._digests:
                self._digests[path] = file_digest(path) if self._is_input(path) else None
                self._modified[path] = path.stat().st_mtime_ns
            elif self._digests[path] and self._modified[path] != path.stat().st_mtime_ns:
                self._digests[path] = CHANGED
            for owner in owners if self._digests[path] else ():
                self._read.setdefault(owner, set()).add(path)
        except (OSError, ValueError):
            pass  # the user's own call is about to fail, with a better message
        finally:
            self.owners = owners

    def _is_input(self, path: Path) -> bool:
        system = any(path.is_relative_to(root) and not self._folder.is_relative_to(root) for root in _SYSTEM)
        if system or not is_users(path) or path.suffix in _COMPILED or not path.is_file():
            return False
        # A file made since the start is a product, such as the output of a program that the code calls.
        return not self._started < path.stat().st_mtime <= time.time()

    def reads(self) -> Reads:
        return {
            owner: {self._name(path): digest for path in paths if (digest := self._digests[path])}
            for owner, paths in self._read.items()
        }

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path)
