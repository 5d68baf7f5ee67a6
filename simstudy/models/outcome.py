"""`ss.outcome`, which takes events as codes or, as `validate` does, as words."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.errors import InputError
from simstudy.survival.checks import bad_rows, require_same_index
from simstudy.survival.outcome import checked_outcome


def outcome(
    time: ArrayLike,
    event: ArrayLike,
    entry: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    *,
    cause: Any = None,
    censored: Any = None,
) -> np.ndarray:
    """The `y` of every estimator and metric. Each of them uses an optional field or refuses it by name.

    Parameters
    ----------
    time
        The time to each subject's event or censoring, from 0 on.
    event
        0 for censored, and 1, 2, ... for the causes. Rows are paired by position, so two Series need the same
        index.
    entry
        The time from which each subject is at risk, before its `time`.
    weights
        Sampling weights, from 0 on.
    strata, cluster
        A label for each subject: numbers or text.
    cause, censored
        For events that are words or other codes: the value, or values, of the event of interest and of
        censoring. They become 1 and 0, and the other causes 2, 3, ... in sorted order.

    Returns
    -------
    numpy.ndarray
        Structured, with a field for each argument that is given, so that all survive scikit-learn's splits.

    Examples
    --------
    >>> ss.outcome([2.5, 4.0, 1.0], [1, 0, 2])["event"].tolist()
    [1, 0, 2]
    >>> ss.outcome([2.5, 4.0, 1.0], ["relapse", "alive", "death"], cause="relapse", censored="alive")["event"]
    array([1, 0, 2])
    """
    require_same_index(time=time, event=event, entry=entry, weights=weights, strata=strata, cluster=cluster)
    if cause is not None or censored is not None or _is_text(event):
        event = _coded(event, cause, censored)
    return checked_outcome(time, event, entry, weights, strata, cluster).to_array()


def _is_text(event: ArrayLike) -> bool:
    values = np.asarray(event)
    return values.dtype.kind in "OUT" and any(
        isinstance(one, str) and not one.isdigit() for one in values.flat
    )


def _coded(event: Any, cause: Any, censored: Any) -> np.ndarray:
    import pandas as pd

    from simstudy.reading.events import MISSING, events_of
    from simstudy.reading.outcome_layout import OutcomeLayout

    table, notes = pd.DataFrame({"event": event}), list[str]()
    if _is_text(event) and (cause is None or censored is None):
        found = ", ".join(map(str, table["event"].unique()[:8]))
        raise InputError(
            f"event holds words ({found}). Say which is the `cause` of interest and which means `censored`, "
            "with censored='' if none does."
        )
    options = {
        "event": "event",
        "time": "time",
        "cause": cause,
        "censored": 0 if censored is None else censored,
    }
    events = replace(events_of(table, OutcomeLayout.of(options), True, notes), keeps_codes=False)
    if (missing := events.places == MISSING).any():
        raise bad_rows("event", "known", table["event"].to_numpy(), missing)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return events.coded(~missing, pool_competing=False, like=None)[0]
