"""The page of memory on which a child process shows its supervisor what it is doing."""

import mmap
from enum import IntEnum

from simstudy.engine.job import Step

_BITS = 13
MOST_POSITIONS = 2**_BITS - 2
_STEP, _IMPORTS, _NUMBA = range(3)
SIZE = 24


class Numba(IntEnum):
    IDLE = 0
    LOADING = 1
    COMPILING = 2


class Heartbeat:
    def __init__(self, path: str) -> None:
        with open(path, "r+b") as file:
            self._page = mmap.mmap(file.fileno(), SIZE)
        self._slots = memoryview(self._page).cast("q")

    def close(self) -> None:
        self._slots.release()
        self._page.close()

    def begin(self, step: Step) -> None:
        # One number, so that the supervisor never reads half of a step.
        self._slots[_STEP] = (step.replicate + 1 << _BITS | step.method + 1) << _BITS | step.estimand + 1

    def rest(self) -> None:
        self._slots[_STEP] = 0

    @property
    def step(self) -> Step | None:
        code, mask = self._slots[_STEP], 2**_BITS - 1
        return Step((code >> 2 * _BITS) - 1, (code >> _BITS & mask) - 1, (code & mask) - 1) if code else None

    @property
    def imports(self) -> int:
        """How many modules are loaded."""
        return self._slots[_IMPORTS]

    @imports.setter
    def imports(self, count: int) -> None:
        self._slots[_IMPORTS] = count

    @property
    def numba(self) -> Numba:
        return Numba(self._slots[_NUMBA])

    @numba.setter
    def numba(self, state: Numba) -> None:
        self._slots[_NUMBA] = state
