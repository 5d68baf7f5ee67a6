"""Tables as CSV, Parquet or Stata files."""

import warnings
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa

from simstudy.core.errors import InputError, unknown

SUFFIXES = (".csv", ".parquet", ".dta")
FORMULA = r"^(?=[=+\-@\t\r])(?![+-]?[\d.]+$)"


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: {unknown('file type', path.suffix, SUFFIXES)}")


def write_table(parts: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Writes a table, or its consecutive parts, at full precision and without the index."""
    check_suffix(path)
    frames = iter([parts] if isinstance(parts, pd.DataFrame) else parts)
    suffix = path.suffix.lower()
    if suffix == ".dta":
        table = pd.concat(frames, ignore_index=True).replace([float("inf"), -float("inf")], float("nan"))
        _write_stata(table, path)
        return
    if suffix == ".csv":
        from pyarrow.csv import CSVWriter as Writer

        frames = map(_without_formulas, frames)
    else:
        from pyarrow.parquet import ParquetWriter as Writer
    tables = (pa.Table.from_pandas(frame, preserve_index=False, nthreads=1) for frame in frames)
    first = next(tables)
    with Writer(path, first.schema) as writer:
        for part in chain([first], tables):
            writer.write_table(part)


def _write_stata(table: pd.DataFrame, path: Path) -> None:
    """Stata refuses names such as `long` and `a b`. Every variable's label holds its name as it was."""
    labels = {name: str(name)[:80] for name in table.columns}
    with warnings.catch_warnings(action="ignore", category=pd.errors.InvalidColumnName):
        # The fixed time stamp keeps a second export identical to the first.
        stamp = pd.Timestamp(2000, 1, 1)
        table.to_stata(path, write_index=False, version=118, time_stamp=stamp, variable_labels=labels)
    with pd.read_stata(path, iterator=True) as written:
        names = written.variable_labels()
    for new, old in zip(names, labels, strict=True):
        if new != old:
            warnings.warn(f"Stata does not allow the name {old!r}, so that column is {new!r}.", stacklevel=2)


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Puts an apostrophe before text that a spreadsheet would run."""

    def quoted(texts: pd.Index) -> pd.Index:
        return texts.astype(str).astype(object).str.replace(FORMULA, "'", regex=True)

    frame = frame.copy(deep=False)
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            codes, texts = pd.factorize(column)
            frame[name] = pd.Categorical.from_codes(codes, quoted(texts))
    return frame.set_axis(quoted(frame.columns), axis="columns")
