"""Which versions of their data files the stored results of the user's code came from.

The files are known only once the code has read them, so keys cannot hash them. Keys hold a version
instead: a name for one state of those files, which gains each file as it is first read.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

from simstudy.core.errors import RunStopped
from simstudy.core.usercode.reads import ABSENT, CHANGED, Reads, state_of


class NoteKeeper(Protocol):
    """What this needs of a store of results."""

    def notes(self, topic: str, key: str) -> Iterable[Any]: ...

    def add_note(self, topic: str, key: str, value: Any, /) -> None: ...

    def commit(self) -> None: ...


class _Version(NamedTuple):
    name: str
    files: dict[str, str]  # their hashes


class FileVersions:
    """A reader is a piece of the user's code, as named by `Code.readers`."""

    def __init__(self, store: NoteKeeper | None, folder: Path) -> None:
        self._store, self._folder = store, folder
        self._versions: dict[str, _Version] = {}  # by reader
        self.changed: dict[str, list[str]] = {}  # by reader: the files that differ from its last run

    def version(self, reader: str) -> str:
        if reader not in self._versions:
            self._versions[reader] = self._choose(reader)
        return self._versions[reader].name

    def behaviour(self, code: str) -> str:
        """A name for how code with this identity behaves, which `renew` changes. At first it is empty."""
        notes = list(self._store.notes("behaviour", code)) if self._store else []
        return (notes[0] or f"damaged {len(notes)}") if notes else ""

    def renew(self, code: str) -> None:
        if self._store:
            self._store.add_note("behaviour", code, uuid4().hex)
            self._store.commit()

    def _choose(self, reader: str) -> _Version:
        notes = list(self._store.notes("inputs", reader)) if self._store else []
        if not notes:
            return _Version("", {})
        if None not in notes:  # after a damaged note, no version can be trusted
            versions = dict(reversed(notes))
            self.changed[reader] = self._differing(_Version(*notes[0]).files)
            for name, files in versions.items():
                if not self._differing(files):
                    return _Version(name, files)
        return _Version(uuid4().hex, {})

    def _differing(self, files: dict[str, str]) -> list[str]:
        return [name for name, state in files.items() if state_of(self._folder / name) != state]

    def add(self, reads: Reads) -> None:
        """Call it before storing the results that came with `reads`, in the same transaction."""
        for reader, seen in reads.items():
            name, files = self._versions.get(reader, ("", {}))
            self._refuse(
                [file for file in seen if seen[file] == CHANGED or files.get(file, seen[file]) != seen[file]]
            )
            if self._store and not seen.keys() <= files.keys():
                self._versions[reader] = _Version(name, files | seen)
                self._store.add_note("inputs", reader, self._versions[reader])

    def reads(self) -> Reads:
        """What the stored results rest on."""
        return {reader: version.files for reader, version in self._versions.items()}

    def changed_since(self, reads: Reads) -> list[str]:
        """Of the files that are on this machine."""
        here = (
            {
                name: state
                for name, state in files.items()
                if state != ABSENT and (self._folder / name).is_file()
            }
            for files in reads.values()
        )
        return [name for files in here for name in self._differing(files)]

    def check_unchanged(self) -> None:
        self._refuse(self.changed_since(self.reads()))

    def _refuse(self, changed: list[str]) -> None:
        if changed:
            raise RunStopped(
                f"{changed[0]}, which the study's code reads, changed during the run or differs between "
                "workers. Run the same command again."
            )
