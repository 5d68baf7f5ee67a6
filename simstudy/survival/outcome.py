"""Times, event codes, causes and groups as users give them, checked and cast."""

from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.precision import as_typed

_OUTCOME = np.dtype([("time", np.float64), ("event", np.int64)])


def outcome(time: Any, event: Any) -> np.ndarray:
    """The `y` of every estimator and metric.

    Parameters
    ----------
    time
        The time to each subject's event or censoring, from 0 on.
    event
        0 for censored, and 1, 2, ... for the causes. Rows are paired by position, so two Series need the same
        index.

    Returns
    -------
    numpy.ndarray
        Structured, with the fields `time` and `event`.

    Examples
    --------
    >>> ss.outcome([2.5, 4.0, 1.0], [1, 0, 2])["event"].tolist()
    [1, 0, 2]
    """
    require_same_index(time=time, event=event)
    time, event = _checked(time, event)
    y = np.empty(len(time), _OUTCOME)
    y["time"], y["event"] = time, event
    return y


def require_same_index(**inputs: Any) -> None:
    """Rows are paired by position, which pandas objects with different indexes would not expect."""
    first = None
    for name, values in inputs.items():
        if hasattr(values, "iloc"):
            first = first or name
            if not values.index.equals(inputs[first].index):
                raise InputError(
                    f"{first} and {name} have different indexes; take both from one table, "
                    "or pass arrays to pair them by position"
                )


def check_outcome(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """New contiguous arrays `time` (float64) and `event` (int64) from an `outcome`.

    It also takes scikit-survival's form: two fields of any names, a boolean and then the time.
    """
    names = y.dtype.names if isinstance(y, np.ndarray) else None
    if names and "time" in names and "event" in names:
        return _checked(y["time"], y["event"])
    if names and len(names) == 2 and y.dtype[0] == np.bool_:
        return _checked(y[names[1]], y[names[0]])
    raise InputError(f"y must come from simstudy.outcome(time, event); found {type(y).__name__}")


def check_cause(cause: Any) -> int:
    """An event code. It need not occur in the data."""
    if isinstance(cause, bool) or not isinstance(cause, int | np.integer) or cause < 1:
        raise InputError(f"cause must be an event code: 1, 2, ...; found {cause!r}")
    return int(cause)


def check_times(times: Any, name: str = "times") -> np.ndarray:
    """One time or several, in any order, as a new float64 vector."""
    values = _numbers(times, name, ndmin=1)
    # argmin finds NaN too, and has a fraction of the overhead of min.
    if len(values) and not 0 <= values[values.argmin()] <= values[values.argmax()] < np.inf:
        raise _bad_rows(name, "finite and not negative", values, ~np.isfinite(values) | (values < 0))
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
        raise _bad_rows(name, "a label", values, missing)
    if len(labels) > max(20, count / 3):
        raise InputError(f"{name} must form groups; found {len(labels)} different values in {count} rows")
    return codes.astype(np.int64, copy=False), labels.tolist()


def censoring_codes(groups: Any, count: int) -> np.ndarray | None:
    return None if groups is None else group_codes(groups, count, "censoring_groups")[0]


def group_members(codes: np.ndarray) -> list[np.ndarray]:
    """For each code, the ascending positions that hold it."""
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])


def _checked(time: Any, event: Any) -> tuple[np.ndarray, np.ndarray]:
    time, codes = check_times(time, "time"), np.asarray(event)
    if codes.dtype.kind not in "ib" or codes.ndim != 1 or (len(codes) and codes[codes.argmin()] < 0):
        codes = _numbers(event, "event (0 for censored; 1, 2, ... for the causes)")
        bad = ~np.isfinite(codes) | (codes < 0) | (codes != np.floor(codes))
        if bad.any():
            raise _bad_rows("event", "0 for censored, or 1, 2, ... for a cause", codes, bad)
    if len(time) != len(codes) or not len(time):
        raise InputError(f"time and event need the same length, above 0; found {len(time)} and {len(codes)}")
    return time, codes.astype(np.int64)


def _numbers(values: Any, name: str, ndmin: int = 0) -> np.ndarray:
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


def _bad_rows(name: str, allowed: str, values: np.ndarray, bad: np.ndarray) -> InputError:
    row = int(bad.argmax())
    return InputError(
        f"{name} must be {allowed}; found {values[row]} at position {row} ({bad.sum()} of {len(bad)} values)"
    )
