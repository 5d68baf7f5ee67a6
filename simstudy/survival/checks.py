"""Times, causes, groups and covariates as users give them, checked and cast."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.precision import as_typed


def is_pandas(values: object) -> bool:
    """Whether it is a DataFrame or a Series. Asking does not import pandas, which takes half a second."""
    return hasattr(values, "iloc")


def require_same_index(**inputs: Any) -> None:
    """Rows are paired by position, which pandas objects with different indexes would not expect."""
    first = None
    for name, values in inputs.items():
        if values is not None and is_pandas(values):
            first = first or name
            if not values.index.equals(inputs[first].index):
                raise InputError(
                    f"{first} and {name} have different indexes; take both from one table, "
                    "or pass arrays to pair them by position"
                )


def check_cause(cause: Any) -> int:
    """An event code. It need not occur in the data."""
    if isinstance(cause, bool) or not isinstance(cause, int | np.integer) or cause < 1:
        raise InputError(f"cause must be an event code: 1, 2, ...; found {cause!r}")
    return int(cause)


def check_times(times: Any, name: str = "times") -> np.ndarray:
    """One time or several, in any order, as a new float64 vector."""
    values = as_numbers(times, name, ndmin=1)
    # argmin finds NaN too, and has a fraction of the overhead of min.
    if len(values) and not 0 <= values[values.argmin()] <= values[values.argmax()] < np.inf:
        raise bad_rows(name, "finite and not negative", values, ~np.isfinite(values) | (values < 0))
    return values


def group_codes(groups: Any, count: int, name: str = "group") -> tuple[np.ndarray, list[Any]]:
    """Codes 0, 1, ... for `count` labels of any type, and the sorted labels that they stand for."""
    values = np.asarray(groups, object if isinstance(groups, list | tuple) else None)
    if values.shape != (count,):
        raise InputError(f"{name} must have one label for each of the {count} rows; found {values.shape}")
    if values.dtype == object:
        import pandas as pd

        codes, labels = pd.factorize(values, sort=True)
        missing = codes < 0
    else:
        labels = np.unique(values)
        codes, missing = labels.searchsorted(values), values != values
    if missing.any():
        raise bad_rows(name, "a label", values, missing)
    if len(labels) > max(20, count / 3):
        raise InputError(f"{name} must form groups; found {len(labels)} different values in {count} rows")
    return codes.astype(np.int64, copy=False), labels.tolist()


def censoring_codes(groups: Any, count: int) -> np.ndarray | None:
    return None if groups is None else group_codes(groups, count, "censoring_groups")[0]


def as_numbers(values: Any, name: str, ndmin: int = 0) -> np.ndarray:
    try:
        found = np.asarray(values)
        if found.dtype.kind in "mMc":
            raise TypeError(f"found {found.dtype}")
        numbers = np.array(as_typed(found), np.float64, ndmin=ndmin)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, none missing: {error}") from None
    if numbers.ndim != 1:
        raise InputError(f"{name} must have one dimension; found the shape {numbers.shape}")
    return numbers


def bad_rows(name: str, allowed: str, values: np.ndarray, bad: np.ndarray) -> InputError:
    row = int(bad.argmax())
    return InputError(
        f"{name} must be {allowed}; found {values[row]} at position {row} ({bad.sum()} of {len(bad)} values)"
    )


def check_horizon(horizon: Any) -> float:
    if np.ndim(horizon) or isinstance(horizon, bool) or horizon is None:
        raise InputError(f"horizon must be one time; found {horizon!r}")
    return float(check_times(horizon, "horizon")[0])


def only_at(horizon: float, times: Any) -> np.ndarray:
    """`times` as a vector, all of which must be the horizon."""
    times = check_times(times)
    if other_times := times[np.abs(times - horizon) > 1e-12 * horizon].tolist():
        raise InputError(
            f"this model holds only at its horizon, {horizon:g}; fit another for time {other_times[0]:g}"
        )
    return times


@lru_cache
def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(count))


def as_matrix(X: Any, rows: int | None = None, columns: int | None = None) -> np.ndarray:
    """X as float64 with two dimensions, and of the stated size. Copies only if it must."""
    try:
        matrix = np.asarray(X, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold numbers, or be a DataFrame if it has categories: {error}") from None
    if matrix.ndim != 2:
        raise InputError(f"X must have the shape (rows, columns); found {matrix.shape}")
    if rows is not None and len(matrix) != rows:
        raise InputError(f"X has {len(matrix)} rows but y has {rows}")
    if columns is not None and matrix.shape[1] != columns:
        raise InputError(f"X has {matrix.shape[1]} columns but the model was fitted on {columns}")
    return matrix


def require_finite(X: np.ndarray, names: Sequence[str] | None = None) -> None:
    """Raises `InputError` naming each column that has a missing or infinite value."""
    finite = np.isfinite(X)
    if np.count_nonzero(finite) < finite.size:
        names = names or default_names(X.shape[1])
        found = ", ".join(
            f"{names[j]} ({np.sum(~finite[:, j])} of {len(X)} rows, "
            f"the first at position {finite[:, j].argmin()})"
            for j in np.flatnonzero(~finite.all(axis=0)).tolist()
        )
        raise InputError(f"missing or infinite values in {found}; impute them or drop those rows")
