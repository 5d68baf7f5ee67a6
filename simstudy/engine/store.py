"""One SQLite file of finished work, keyed by what produced it. Rows are added and never changed.

Every row carries a checksum, and one that fails it counts as absent. The layout is in docs/results.md.
"""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from simstudy.core.arguments import option
from simstudy.core.errors import InputError, RunStopped
from simstudy.core.fits import BROKEN, Fits, Status
from simstudy.engine.job import Cell
from simstudy.engine.locking import locked
from simstudy.engine.packing import pack, unpack

FORMAT = 2
FILE_NAME = "store.sqlite"
_APPLICATION = int.from_bytes(b"SIMS")
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE blocks (
        id INTEGER PRIMARY KEY, data TEXT, estimand TEXT, method TEXT, start INTEGER, stop INTEGER,
        broken INTEGER, timeout REAL, payload BLOB, checksum TEXT
    );
    CREATE INDEX blocks_by_data ON blocks (data);
    CREATE TABLE notes (id INTEGER PRIMARY KEY, topic TEXT, key TEXT, payload BLOB, checksum TEXT);
    CREATE INDEX notes_by_key ON notes (topic, key);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_ADD_BLOCK = "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_CAUSES = {  # by part of SQLite's name for an error
    "LOCK": "Its file system does not lock files as it should.",
    "BUSY": "Another program holds it, or its file system has no locks.",
    "READONLY": "It, or its folder, is read-only.",
    "CANTOPEN": "You may lack the permission, or be over your quota of files.",
    "": "The disk is full, you are over your quota, or a network disk has gone.",
}

Timeouts = Mapping[str, float | None]  # by method key


class Row(NamedTuple):
    id: int
    cell: Cell
    start: int
    stop: int
    broken: bool  # some fit raised, crashed or timed out
    payload: bytes


class Extent(NamedTuple):
    first_row: int
    stop: int


class Store:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path = path
        self.folder = path.parent  # of the results that it belongs to
        self.damaged: set[str] = set()  # data keys for which a row failed its checksum
        self._db = connection

    @classmethod
    @contextmanager
    def reading(cls, folder: Path) -> Iterator[Self]:
        if not (folder / FILE_NAME).is_file():
            raise InputError(f"{folder} holds no results: there is no {FILE_NAME} in it")
        # Not read-only, since the journal of a killed run may have to be rolled back.
        with cls._connect(folder / FILE_NAME) as store:
            store._check_format()
            yield store

    @classmethod
    @contextmanager
    def writing(cls, folder: Path, inside: str = "") -> Iterator[Self]:
        """Holds the folder's lock. `inside` is the subfolder that holds the store."""
        (folder / inside).mkdir(parents=True, exist_ok=True)
        with locked(folder), cls._connect(folder / inside / FILE_NAME) as store:
            store.folder = folder
            if store._pragma("page_count") == 0:
                store._db.executescript(_SCHEMA)
            store._check_format()
            if (finding := store._pragma("quick_check")) != "ok":
                raise _damaged(store.path, finding.splitlines()[-1])
            yield store

    @classmethod
    @contextmanager
    def _connect(cls, path: Path) -> Iterator[Self]:
        try:
            with closing(sqlite3.connect(path.absolute(), timeout=120)) as db:
                db.text_factory = lambda text: text.decode(errors="replace")
                yield cls(path, db)
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise _damaged(path, str(error)) from None
            cause = next(text for part, text in _CAUSES.items() if part in name)
            raise RunStopped(
                f"Cannot use {path}: {error}. {cause} Finished work is kept, and the same command goes on."
            ) from None

    def _pragma(self, name: str) -> Any:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def _check_format(self) -> None:
        if self._pragma("application_id") != _APPLICATION:
            raise _damaged(self.path, "it is not a simstudy store")
        if (found := self._pragma("user_version")) > FORMAT:
            raise InputError(
                f"{self.path} has format {found}; this simstudy reads up to {FORMAT}. Upgrade it."
            )

    def commit(self) -> None:
        self._db.commit()

    def checksums(self) -> set[str]:
        return {checksum for (checksum,) in self._db.execute("SELECT checksum FROM blocks")}

    def copy_fits(self, source: "Store", keys: Mapping[str, str], present: set[str]) -> None:
        """The sound rows that `keys` gives our keys for, but for those whose checksum is `present`."""
        for _, *row, checksum in source._db.execute("SELECT * FROM blocks ORDER BY id"):
            if checksum == _checksum(*row) and all(key in keys for key in row[:3]):
                row[:3] = [keys[key] for key in row[:3]]
                if (checksum := _checksum(*row)) not in present:
                    self._db.execute(_ADD_BLOCK, (*row, checksum))

    def add_fits(self, data: str, start: int, fits: Mapping[Cell, Fits], timeouts: Timeouts) -> None:
        rows = []
        for (estimand, method), found in fits.items():
            statuses = set(found.status.tobytes())
            timeout = float(timeouts[method] or 0) if Status.TIMED_OUT in statuses else None
            broken = int(not statuses.isdisjoint(BROKEN))
            row = (data, estimand, method, start, start + len(found), broken, timeout, pack(found))
            rows.append((*row, _checksum(*row)))
        self._db.executemany(_ADD_BLOCK, rows)

    def rows(self, data: str, cells: Collection[Cell], timeouts: Timeouts) -> Iterator[Row]:
        """The sound rows, oldest first. One with a fit that timed out holds only under the same timeout."""
        query = "SELECT * FROM blocks WHERE data = ? ORDER BY id"
        for number, _, estimand, method, *rest, checksum in self._db.execute(query, (data,)):
            if (estimand, method) not in cells:
                continue
            start, stop, broken, timeout, payload = rest
            if checksum != _checksum(data, estimand, method, *rest):
                self.damaged.add(data)
            elif timeout is None or timeout == (timeouts[method] or 0):
                yield Row(number, (estimand, method), start, stop, bool(broken), payload)

    def fits(
        self,
        data: str,
        cells: Collection[Cell],
        count: int,
        timeouts: Timeouts,
        absent: Status = Status.NOT_REPORTED,
    ) -> tuple[dict[Cell, Fits], int]:
        """The first `count` replicates of each cell, and how many from the start are there for all cells."""
        fits = {cell: Fits.blank(count, absent) for cell in cells}
        present = {cell: bytearray(count) for cell in cells}
        for row in self.rows(data, fits, timeouts):
            if row.start < count:
                fits[row.cell].place(row.start, unpack(row.payload, row.stop - row.start))
                present[row.cell][row.start : row.stop] = b"\1" * (min(row.stop, count) - row.start)
        return fits, min(((found + b"\0").index(0) for found in present.values()), default=count)

    def extent(self, data: str, cells: Collection[Cell]) -> Extent:
        """Of the rows of these cells, without reading them."""
        query = "SELECT estimand, method, min(id), max(stop) FROM blocks WHERE data = ? GROUP BY 1, 2"
        found = [
            row[2:]
            for row in self._db.execute(query, (data,))
            if row[:2] in cells and isinstance(row[3], int)
        ]
        return (
            Extent(min(first for first, _ in found), max(stop for _, stop in found))
            if found
            else Extent(0, 0)
        )

    def last_row(self) -> int:
        return self._db.execute("SELECT coalesce(max(id), 0) FROM blocks").fetchone()[0]

    def add_note(self, topic: str, key: str, value: Any) -> None:
        if topic == "run":  # which an earlier release could not read
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
        row = (topic, key, zlib.compress(json.dumps(value).encode(), 1))
        self._db.execute("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?)", (*row, _checksum(*row)))

    def notes(self, topic: str, key: str = "") -> Iterator[Any]:
        """The plain data kept under a topic and key, newest first, with None for a damaged note."""
        query = "SELECT id FROM notes WHERE topic = ? AND key = ? ORDER BY id DESC"
        for (number,) in self._db.execute(query, (topic, key)).fetchall():
            found = self._db.execute("SELECT payload, checksum FROM notes WHERE id = ?", (number,)).fetchone()
            sound = found and found[1] == _checksum(topic, key, found[0])
            yield json.loads(zlib.decompress(found[0])) if sound else None

    def note(self, topic: str, key: str = "") -> Any:
        return next(self.notes(topic, key), None)


def _damaged(path: Path, finding: str) -> InputError:
    return InputError(
        f"{path} is damaged ({finding}) and was left as it is. Restore it from a backup, or run into "
        f"another folder with {option('out')}."
    )


def _checksum(*fields: Any) -> str:
    *labels, payload = fields
    checksum = hashlib.sha256(repr(labels).encode())
    checksum.update(payload if isinstance(payload, bytes) else b"")
    return checksum.hexdigest()[:32]
