"""What a study names but does not hold: the user's code, and data files."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

_FOLDER: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def files_relative_to(folder: Path) -> Iterator[None]:
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


def study_path(name: str | Path) -> Path:
    """A file that a study names: relative to the study file, or in Python to the current folder."""
    return ((_FOLDER.get() or Path.cwd()) / Path(name).expanduser()).resolve()


class External:
    """A field whose meaning lies outside the study: the user's code, or a data file."""

    def given(self) -> Any:
        """What the user wrote for it, from which each run reads it afresh."""
        return self.stated()

    def stated(self) -> Any:
        """How the study names it, as plain data. Seeds hash this, so it must not hold the contents."""
        raise NotImplementedError

    def fingerprint(self) -> dict[str, str]:
        """Hashes of the contents by a phrase that names each, such as `file cohort.csv`."""
        raise NotImplementedError

    def uses(self) -> set[str]:
        """The dotted names of what it runs of installed libraries and of simstudy."""
        return set()

    def versions(self) -> dict[str, str]:
        """Of what it runs outside Python, by name."""
        return {}
