"""The outcomes of one method for one estimand over consecutive replicates."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

import numpy as np


class Status(IntEnum):
    """The numbers are stored, so they never change."""

    OK = 0
    NOT_ESTIMABLE = 1
    NOT_CONVERGED = 2
    ERROR = 3
    CRASHED = 4
    TIMED_OUT = 5
    NOT_REPORTED = 6  # a user's method left the estimand out; if it always does, the pair is not shown

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


BROKEN = (Status.ERROR, Status.CRASHED, Status.TIMED_OUT)  # a busy machine or a full disk can cause these
FATAL = (Status.CRASHED, Status.TIMED_OUT)


@dataclass
class Fits:
    """Arrays have one row a replicate; a failed fit's values are NaN. Texts are by row."""

    status: np.ndarray
    values: dict[str, np.ndarray] = field(default_factory=dict)
    messages: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.status)

    @classmethod
    def blank(cls, count: int, status: Status = Status.NOT_REPORTED) -> Self:
        return cls(np.full(count, status, np.int8))

    def get(self, name: str) -> np.ndarray:
        """A field, or NaN throughout if no fit gave it."""
        return self.values[name] if name in self.values else np.full(len(self), np.nan)

    def part(self, start: int, stop: int) -> "Fits":
        """A copy of these rows, without their texts."""
        values = {name: column[start:stop].copy() for name, column in self.values.items()}
        return Fits(self.status[start:stop].copy(), values)

    def differences(self, again: "Fits") -> set[str]:
        """The fields, or "status", in which the first rows of both differ by more than rounding.

        A fit that was broken here, or that killed its process there, tells nothing.
        """
        count = min(len(self), len(again))
        rows = np.flatnonzero(~np.isin(self.status[:count], BROKEN) & ~np.isin(again.status[:count], FATAL))
        found = set() if np.array_equal(self.status[rows], again.status[rows]) else {"status"}
        for name in self.values.keys() | again.values.keys():
            ours, theirs = self.get(name)[rows], again.get(name)[rows]
            if ours.shape == theirs.shape:
                same = np.allclose(ours, theirs, rtol=1e-7, atol=1e-14, equal_nan=True)
            else:
                same = bool(np.isnan(ours).all() and np.isnan(theirs).all())
            if not same:
                found.add(name)
        return found

    def place(self, start: int, other: "Fits") -> None:
        """Copies `other` over the rows from `start` on, as far as they fit."""
        count = min(len(other), len(self) - start)
        rows = slice(start, start + count)
        self.status[rows] = other.status[:count]
        for values in self.values.values():
            values[rows] = np.nan
        for name, values in other.values.items():
            if name not in self.values:
                self.values[name] = np.full((len(self), *values.shape[1:]), np.nan)
            self.values[name][rows] = values[:count]
        for mine, theirs in ((self.messages, other.messages), (self.warnings, other.warnings)):
            if mine:
                for row in mine.keys() & range(start, start + count):
                    del mine[row]
            mine.update({start + row: text for row, text in theirs.items() if row < count})
