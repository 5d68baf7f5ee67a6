"""The data frames in R's .rds and .rda files."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.reading import cells
from simstudy.reading.codes import attach_labels
from simstudy.reading.columns import DOUBTS, numbered
from simstudy.reading.wanted import Wanted

Attributes = Mapping[str, Any]


class _Frame(NamedTuple):
    """A data frame whose columns are not yet converted."""

    columns: Mapping[str, Any]
    names: list[str]  # with any repeats, which `columns` has lost
    rows: int


class _Labelled(NamedTuple):
    values: Any
    labels: dict[Any, Any]


def read_r(path: Path, wanted: Wanted) -> pd.DataFrame:
    import rdata

    with warnings.catch_warnings(action="ignore"):  # of classes that it reads as their plain values
        saved = rdata.read_rds(path, constructor_dict=_CLASSES, default_encoding="utf-8")
    objects = saved if isinstance(saved, dict) else {path.stem: saved}
    frames = {str(name): found for name, found in objects.items() if isinstance(found, _Frame)}
    return _table(frames[wanted.choose({name: found.names for name, found in frames.items()}, "data frame")])


def _table(frame: _Frame) -> pd.DataFrame:
    columns, doubts = {}, {}
    for name, count in Counter(frame.names).items():
        found = frame.columns[name]
        columns[name] = values = _column(found.values if isinstance(found, _Labelled) else found)
        if count > 1 or values is None:
            columns[name] = np.full(frame.rows, None)
            doubts[name] = (
                f"{count} columns are named {name!r}. Rename or remove all but one."
                if count > 1
                else f"column {name!r} is a list or a matrix. Save its parts as columns of their own."
            )
    table = pd.DataFrame(columns)
    table.attrs[DOUBTS] = doubts
    for name, found in frame.columns.items():
        if isinstance(found, _Labelled):
            attach_labels(table, name, found.labels)
    return numbered(table)


def _column(values: Any) -> Any:
    """None unless it holds one value a row. A matrix of one column, as `scale` gives, does."""
    if isinstance(values, pd.Categorical | pd.DatetimeIndex):
        return values
    if not hasattr(values, "shape") or values.shape[1:] not in ((), (1,)):
        return None
    values = np.asanyarray(values).ravel()
    if values.dtype.kind in "OSU":
        return np.array([_text(text) for text in values.tolist()], object)
    return _floats(values) if np.ma.is_masked(values) else np.asarray(values)


def _text(text: str | bytes | None) -> str | None:
    return cells.decoded(text) if isinstance(text, bytes) else text


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.asanyarray(values).astype(np.float64), np.nan)


def _frame(columns: Any, attributes: Attributes) -> _Frame:
    row_names = attributes["row.names"]
    rows = abs(int(row_names[1])) if np.ma.is_masked(row_names) else len(row_names)  # R's form for 1:n
    return _Frame(columns, list(attributes["names"]), rows)


def _factor(codes: Any, attributes: Attributes) -> pd.Categorical:
    places, levels = pd.factorize(_column(attributes["levels"]))  # a level may itself be NA
    return pd.Categorical.from_codes(np.append(-1, places)[np.nan_to_num(_floats(codes)).astype(int)], levels)


def _moments(values: Any, unit: str) -> pd.DatetimeIndex:
    counts = _floats(values)
    return pd.to_datetime(np.where(np.isfinite(counts), counts, np.nan), unit=unit, errors="coerce")


def _local_times(values: Any, attributes: Attributes) -> pd.DatetimeIndex:
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    return _moments(values, "s").tz_localize("UTC").tz_convert(zone).tz_localize(None)


def _long_integers(values: Any, _: Attributes) -> np.ndarray:
    """bit64, which data.table reads large numbers into, keeps them in the bits of a double."""
    whole = np.asarray(values, np.float64).view(np.int64)
    return np.where(whole == np.iinfo(np.int64).min, np.nan, whole)


def _labelled(values: Any, attributes: Attributes) -> _Labelled:
    values, named = np.asanyarray(values), attributes.get("labels")
    if values.dtype.kind in "if":  # SPSS's codes for a missing value
        low, high = attributes.get("na_range", (np.inf, np.inf))
        values = _floats(values)
        values[np.isin(values, attributes.get("na_values", ())) | (values >= low) & (values <= high)] = np.nan
    codes = {} if named is None else named.to_series().dropna()
    return _Labelled(values, {code: label for label, code in codes.items()})


_CLASSES: dict[str | bytes, Callable[[Any, Attributes], Any]] = {
    "data.frame": _frame,
    "factor": _factor,
    "Date": lambda values, _: _moments(values, "D"),
    "POSIXct": _local_times,
    "integer64": _long_integers,
    "haven_labelled": _labelled,
}
