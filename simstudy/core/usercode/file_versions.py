"""Which versions of their data files the stored results of the user's code came from.

The files are known only once the code has read them, so keys cannot hash them. Keys hold an edition
instead: a name for one state of those files, which gains each file as it is first read.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

from simstudy.core.errors import RunStopped
from simstudy.core.usercode.reads import ABSENT, CHANGED, Reads, state_of


class NoteKeeper(Protocol):
    """What this needs of a store of results."""

    def notes(self, topic: str, key: str) -> Iterable[Any]: ...

    def add_note(self, topic: str, key: str, value: Any, /) -> None: ...

    def commit(self) -> None: ...


class FileVersions:
    def __init__(self, store: NoteKeeper | None, folder: Path) -> None:
        self._store, self._folder = store, folder
        self._editions: dict[
            str, tuple[str, dict[str, str]]
        ] = {}  # by owner: its name, and its files' hashes
        self.changed: dict[str, list[str]] = {}  # by owner: the files that differ from its last run

    def edition(self, owner: str) -> str:
        if owner not in self._editions:
            self._editions[owner] = self._choose(owner)
        return self._editions[owner][0]

    def behaviour(self, code: str) -> str:
        """A name for how code with this identity behaves, which `renew` changes. At first it is empty."""
        notes = list(self._store.notes("behaviour", code)) if self._store else []
        return (notes[0] or f"damaged {len(notes)}") if notes else ""

    def renew(self, code: str) -> None:
        if self._store:
            self._store.add_note("behaviour", code, uuid4().hex)
            self._store.commit()

    def _choose(self, owner: str) -> tuple[str, dict[str, str]]:
        notes = list(self._store.notes("inputs", owner)) if self._store else []
        if not notes:
            return "", {}
        if None not in notes:  # after a damaged note, no edition can be trusted
            editions = dict(reversed(notes))
            self.changed[owner] = self._differing(notes[0][1])
            for name, files in editions.items():
                if not self._differing(files):
                    return name, files
        return uuid4().hex, {}

    def _differing(self, files: dict[str, str]) -> list[str]:
        return [name for name, state in files.items() if state_of(self._folder / name) != state]

    def add(self, reads: Reads) -> None:
        """Call it before storing the results that came with `reads`, in the same transaction."""
        for owner, seen in reads.items():
            name, files = self._editions.get(owner, ("", {}))
            self._refuse(
                [file for file in seen if seen[file] == CHANGED or files.get(file, seen[file]) != seen[file]]
            )
            if self._store and not seen.keys() <= files.keys():
                self._editions[owner] = name, files | seen
                self._store.add_note("inputs", owner, self._editions[owner])

    def check_unchanged(self) -> None:
        for _, files in self._editions.values():
            here = {name: files[name] for name in files if (self._folder / name).is_file()}
            self._refuse([name for name in self._differing(here) if files[name] != ABSENT])

    def _refuse(self, changed: list[str]) -> None:
        if changed:
            raise RunStopped(
                f"{changed[0]}, which the study's code reads, changed during the run or differs between "
                "workers. Run the same command again."
            )
