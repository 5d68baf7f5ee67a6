"""Writing files so that neither a crash nor a name clash loses anything."""

import hashlib
import os
import secrets
from collections.abc import Callable
from pathlib import Path

from simstudy.core.arguments import option
from simstudy.core.errors import InputError, RunStopped

SCRATCH_VARIABLE = "SIMSTUDY_SCRATCH"  # a folder that is removed even if this process is killed
Writer = Callable[[Path], object]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def relative_if_possible(path: Path, start: Path) -> Path:
    """Of absolute paths. None leads from one drive or share to another."""
    return Path(os.path.relpath(path, start)) if path.anchor == start.anchor else path


def write_file(path: Path, writer: Writer, approve: Callable[[Path], object] | None = None) -> None:
    """Has `writer` fill a temporary file with the same suffix, which then takes the place of `path`.

    `approve` sees the finished temporary file and may raise to keep `path` as it is.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}.{secrets.token_hex(4)}{path.suffix}")
    try:
        writer(draft)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        try:
            if approve:
                approve(draft)
            draft.replace(path)
        except PermissionError:  # the folder is writable, so the file is held
            raise RunStopped(
                f"{path} cannot be replaced. If another program, such as Excel, has it open, close it there "
                "and give the same command again. Finished work is kept."
            ) from None
    finally:
        draft.unlink(missing_ok=True)


def write_new_file(path: Path, writer: Writer, force: bool = False) -> None:
    """As `write_file`, for a name that the user chose: a file with other contents is kept unless `force`."""

    def approve(draft: Path) -> None:
        if path.exists() and not force and file_digest(path) != file_digest(draft):
            raise would_change(path)

    write_file(path, writer, approve)


def would_change(path: Path) -> InputError:
    return InputError(
        f"{path} exists and would change. Choose another name, or pass {option('force', True)}."
    )
