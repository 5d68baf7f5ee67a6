"""The lock on a folder of results, which the system releases if this process dies."""

import errno
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from simstudy.core.arguments import option
from simstudy.core.errors import InputError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    _require_locks(folder)
    try:
        lock = FileLock(folder / ".simstudy.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"another simstudy run is using {folder}. Wait for it, stop it, or choose another "
            f"{option('out')}."
        ) from None
    with lock:
        yield


def _require_locks(folder: Path) -> None:
    """SQLite would wait for minutes, and then blame the disk."""
    if sys.platform == "win32":
        return
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                raise
            raise InputError(
                f"the file system of {folder} has no file locks ({error.strerror}), and results need them. "
                f"Choose a folder on another one with {option('out')}, such as your home or a local disk."
            ) from None
