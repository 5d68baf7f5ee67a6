"""This process's `Rscript`. It starts when it is first needed, and again after it dies."""

import atexit
import os
import shutil
import subprocess
import threading
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.core.errors import Crashed, InputError, NotConverged, NotEstimable
from simstudy.core.files import SCRATCH_VARIABLE
from simstudy.core.signals import how_it_ended
from simstudy.core.usercode.r.wire import Condition, RList, decoded, encoded

SERVER = Path(__file__).with_name("server.R")
_NO_R = (
    "this needs R, and no Rscript is on the PATH. Install it from https://cloud.r-project.org, or with "
    "`conda install -c conda-forge r-base`, on every computer that runs the study."
)


class RError(RuntimeError):
    """An error in the user's R code."""


class RWarning(UserWarning):
    """A warning from it."""


def exception_of(condition: Condition) -> Exception:
    kinds = {"not_estimable": NotEstimable, "not_converged": NotConverged}
    return kinds.get(condition.kind, RError)(condition.message)


class Session:
    """It runs in the folder that was current at its start."""

    def __init__(self) -> None:
        if (program := shutil.which("Rscript")) is None:
            raise InputError(_NO_R)
        if os.name != "posix":
            raise InputError("R code runs only on Linux and macOS so far; on Windows, use WSL")
        self.folder, self.owner = os.getcwd(), os.getpid()
        self.loaded: set[str] = set()
        self.unneeded: list[int] = []  # of the functions that R has returned
        self._lock = threading.Lock()
        (theirs_in, ours_out), (ours_in, theirs_out) = os.pipe(), os.pipe()
        scratch = os.environ.get(SCRATCH_VARIABLE)
        self._process = subprocess.Popen(
            [program, SERVER, str(theirs_in), str(theirs_out)],
            stdin=subprocess.DEVNULL,
            pass_fds=(theirs_in, theirs_out),
            env=os.environ | ({"TMPDIR": scratch} if scratch else {}),
        )
        os.close(theirs_in)
        os.close(theirs_out)
        self._requests, self._replies = os.fdopen(ours_out, "wb"), os.fdopen(ours_in, "rb")

    @property
    def is_open(self) -> bool:
        return not self._requests.closed

    def ask(self, job: str, *arguments: Any) -> Any:
        """The result of one of the server's jobs. Its warnings and errors become Python's."""
        with self._lock:
            unneeded, self.unneeded = self.unneeded, []
            request = encoded(RList([job, RList(arguments), np.array(unneeded, np.int32)]))
            try:
                self._requests.write(request)
                self._requests.flush()
                reply, warned = (decoded(self._replies, partial(ReturnedFunction, self)) for _ in range(2))
            except EOFError, OSError, ValueError:
                raise Crashed(f"R {how_it_ended(self.close())}") from None
            except BaseException:  # the pipes are now out of step
                self._process.kill()
                self.close()
                raise
        for message in warned:
            warnings.warn(message, RWarning, stacklevel=1)
        if isinstance(reply, Condition):
            raise exception_of(reply)
        return reply

    def close(self) -> int:
        """R ends when its pipe does. Gives its exit code."""
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()
        return self._process.wait()


class ReturnedFunction:
    """A function that the user's R code returned, and that R keeps for as long as this lives."""

    def __init__(self, session: Session, number: int, arguments: int) -> None:
        self._session, self._number, self.arguments = session, number, arguments

    def __call__(self, *arguments: Any) -> Any:
        return self._session.ask("call", self._number, RList(arguments), None)

    def __del__(self) -> None:
        self._session.unneeded.append(self._number)


_CURRENT: list[Session] = []


def current() -> Session:
    """The session for the current folder, whose `.Rprofile` may choose R's libraries."""
    if (
        _CURRENT
        and _CURRENT[0].is_open
        and (_CURRENT[0].folder, _CURRENT[0].owner) == (os.getcwd(), os.getpid())
    ):
        return _CURRENT[0]
    end()
    _CURRENT.append(Session())
    return _CURRENT[0]


@atexit.register
def end() -> None:
    while _CURRENT:
        if (session := _CURRENT.pop()).owner == os.getpid():
            session.close()
