"""Covariates drawn, a whole row at a time, from the user's file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from simstudy.core.errors import InputError, unknown
from simstudy.core.external import External, study_path
from simstudy.mechanisms.covariates import Discrete, Label
from simstudy.mechanisms.gaussian import normal_cdf, normal_cuts

_MOST_LEVELS = 50


@dataclass(eq=False)
class Rows(External):
    """The distinct rows of some columns of a file, coded as numbers. They travel with the study."""

    name: str
    values: np.ndarray
    counts: np.ndarray
    levels: dict[str, tuple[str, ...]]
    few_values: dict[str, tuple[float, ...]]

    def stated(self) -> str:
        return self.name

    def fingerprint(self) -> dict[str, str]:
        contents = self.values.tobytes() + self.counts.tobytes() + repr(self.levels).encode()
        return {f"file {self.name}": hashlib.sha256(contents).hexdigest()[:32]}

    @cached_property
    def cuts(self) -> np.ndarray:
        return normal_cuts(self.counts.tolist())

    @cached_property
    def repeats(self) -> np.ndarray:
        """The position in `values` of each of the file's rows, in order."""
        return np.repeat(np.arange(len(self.counts)), self.counts)


class Resampled(Discrete):
    """Covariates drawn from a file, a whole row at a time and with replacement.

    Parameters
    ----------
    columns
        Each becomes a covariate. One of text is categorical.
    levels
        By column, the order of its levels. It also makes a column of numbers categorical.
    sheet
        The sheet of a workbook, or the data frame of an R file.
    file
        Its name, relative to the study file.
    """

    kind = "resampled"

    columns: Annotated[tuple[str, ...], Field(min_length=1)]
    levels: dict[str, Annotated[tuple[Label, ...], Field(min_length=2)]] = {}
    sheet: str | None = None
    file: Rows

    @property
    def correlated(self) -> bool:
        return False

    @field_validator("file", mode="plain")
    @classmethod
    def _read(cls, file: Any, info: ValidationInfo) -> Any:
        if isinstance(file, Rows) or not {"columns", "levels", "sheet"} <= info.data.keys():
            return file
        if not isinstance(file, str | Path):
            raise ValueError(f"found {file!r}; allowed: the name of a file")
        path = study_path(file)
        if not path.is_file():
            raise ValueError(f"there is no file {path}")
        contents = hashlib.sha256(path.read_bytes()).digest()
        levels = tuple(info.data["levels"].items())
        return _read_rows(str(file), path, contents, info.data["sheet"], info.data["columns"], levels)

    def names(self, key: str) -> tuple[str, ...]:
        return self.columns

    def categories(self, key: str) -> dict[str, tuple[str, ...]]:
        return self.file.levels

    def few_values(self, key: str) -> dict[str, tuple[float, ...]]:
        return self.file.few_values

    def outcomes(self) -> np.ndarray:
        return self.file.values

    def cuts(self) -> np.ndarray:
        return self.file.cuts

    def draw(self, z: np.ndarray) -> np.ndarray:
        """A look-up takes the place of a search among thousands of cuts."""
        repeats = self.file.repeats
        rows = repeats.take((normal_cdf(z) * len(repeats)).astype(np.intp), mode="clip")
        return self.file.values.take(rows, axis=0)

    def describe(self) -> str:
        return (
            f"{', '.join(self.columns)}, drawn together and with replacement from the "
            f"{self.file.counts.sum():,} rows of {self.file.name}"
        )


@lru_cache(maxsize=8)  # every scenario validates its own table
def _read_rows(
    name: str,
    path: Path,
    contents: bytes,
    sheet: str | None,
    columns: tuple[str, ...],
    stated: tuple[Any, ...],
) -> Rows:
    from simstudy import reading

    table, wanted = reading.as_table(path, sheet, columns), dict(stated)
    if unknown_names := sorted(wanted.keys() - set(columns)):
        raise InputError("levels: " + unknown("column", unknown_names[0], columns))
    blocks, levels, few_values = [], {}, {}
    for column in columns:
        values: Any = (reading.labels if column in wanted else reading.numbers_or_labels)(table, column)
        numeric = isinstance(values, np.ndarray)
        if (absent := ~np.isfinite(values) if numeric else values.isna()).any():
            raise InputError(
                f"column {column!r} of {name} has no finite value in "
                f"{reading.rows_text(table.index[absent])}. Fill or remove those rows; "
                "`missing` makes values go missing in the samples."
            )
        if len(set(values)) < 2:
            raise InputError(f"column {column!r} of {name} is constant; leave it out")
        if numeric and len(distinct := np.unique(values)) <= _MOST_LEVELS:
            few_values[column] = tuple(distinct.tolist())
        if not numeric:
            levels[column], codes = _levels(column, values.remove_unused_categories(), wanted.get(column))
            values = codes[:, None] == np.arange(1, len(levels[column]))
        blocks.append(values)
    rows, counts = np.unique(np.column_stack(blocks).astype(float), axis=0, return_counts=True)
    return Rows(name, rows, counts, levels, few_values)


def _levels(column: str, values: Any, stated: Sequence[str] | None) -> tuple[tuple[str, ...], np.ndarray]:
    """With each row's place among them. Sorted unless stated, so that no row order chooses the baseline."""
    from simstudy.reading import folded, same_label

    found = [str(label) for label in values.categories]
    if len(found) > _MOST_LEVELS:
        raise InputError(
            f"column {column!r} has {len(found)} different labels; allowed: up to {_MOST_LEVELS}"
        )
    levels = tuple(stated or sorted(found, key=lambda label: (folded(label), label)))
    matched = [same_label(label, levels) for label in found]
    if len(levels) != len(found) or set(matched) != set(levels):
        raise InputError(f"levels of {column!r}: found {list(levels)}, but the file has {sorted(found)}")
    return levels, np.array([levels.index(label) for label in matched])[values.codes]
