"""Each row's time and cause, from times or dates and from one column of events or several."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from simstudy import reading
from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.core.prose import counted
from simstudy.reading import rows_text
from simstudy.reading.events import CENSORED, MISSING, Events, events_of, indicated_causes, indicator
from simstudy.reading.outcome_layout import DAYS_IN, OutcomeLayout

Absent = dict[Hashable, np.ndarray]  # by column, the rows that lack a value


@dataclass
class Outcomes:
    time: np.ndarray
    events: Events
    known: np.ndarray  # the rows that have both, and any entry
    entry: np.ndarray | None


def outcomes_of(table: pd.DataFrame, layout: OutcomeLayout, is_first: bool, notes: list[str]) -> Outcomes:
    """Raises `InputError` for a missing outcome, unless the layout says to drop those rows."""
    times, entry = _between_dates(table, layout) if layout.is_dated else _times(table, layout)
    if len(layout.event) == 1:
        # Such as the date of death, and for the living that of the last contact.
        time = pd.DataFrame(times.T).bfill(axis=1)[0].to_numpy() if len(times) > 1 else times[0]
        events = events_of(table, layout, is_first, notes)
        absent: Absent = {layout.event[0]: events.places == MISSING}
    else:
        time, events, absent = _first_event(table, layout, times, notes)
    absent[" or ".join(map(str, layout.time or (layout.start, *layout.end)))] = np.isnan(time)
    if entry is not None:
        absent[layout.entry] = np.isnan(entry)
    known = ~np.any(list(absent.values()), axis=0)
    if not known.all():
        if not (layout.drop_missing_outcomes and known.any()):
            raise InputError(_missing_text(table, layout, absent, known))
        notes.append(f"{(~known).sum():,} of {len(known):,} rows were dropped for a missing outcome.")
    if entry is not None:
        known &= _ever_at_risk(table, layout, np.where(known, time - entry, 1), notes)
    return Outcomes(time, events, known, entry)


def _ever_at_risk(
    table: pd.DataFrame, layout: OutcomeLayout, followed: np.ndarray, notes: list[str]
) -> np.ndarray:
    """`followed` is each row's time less its entry."""
    if (followed < 0).any():
        raise InputError(
            f"column {layout.entry!r} is after the event or censoring in "
            f"{rows_text(table.index[followed < 0])}. Both count from one origin: on the scale of age, the "
            "time is the age at the end of follow-up."
        )
    if (none := followed == 0).any():
        if not layout.drop_missing_outcomes or none.all():
            raise InputError(
                f"column {layout.entry!r} equals the time in {rows_text(table.index[none])}, so they were "
                f"never at risk. Correct them, or pass {option('drop_missing_outcomes', True)} to leave "
                "them out."
            )
        notes.append(f"{none.sum():,} of {len(none):,} rows were dropped, as they end at their entry.")
    return ~none


def bounded(
    table: pd.DataFrame,
    column: Hashable,
    low: float = -np.inf,
    high: float = np.inf,
    allowed: str = "finite numbers",
) -> np.ndarray:
    """A column's numbers, each within the limits or missing."""
    values = reading.numbers(table, column)
    if (wrong := (values < low) | (values > high) | np.isinf(values)).any():
        first = values[wrong][0]
        raise InputError(
            f"column {column!r} has the {'negative ' if first < 0 else ''}value {first:g} "
            f"in {rows_text(table.index[wrong])}; allowed: {allowed}. Correct or remove those rows."
        )
    return values


def absent_lines(table: pd.DataFrame, absent: Absent) -> list[str]:
    return [f"  column {key!r}: {rows_text(table.index[rows])}" for key, rows in absent.items() if rows.any()]


def _times(table: pd.DataFrame, layout: OutcomeLayout) -> tuple[np.ndarray, np.ndarray | None]:
    """And any entry."""
    columns = [*layout.time, *_entry_column(layout)]
    for column in columns:
        if reading.column_of(table, column).dtype.kind == "M":
            raise InputError(
                f"column {column!r} holds dates. Give them as {option('start')} and {option('end')}, with a "
                f"{option('unit')}."
            )
    times = np.array([bounded(table, column, low=0, allowed="times from 0 on") for column in columns])
    return (times, None) if layout.entry is None else (times[:-1], times[-1])


def _entry_column(layout: OutcomeLayout) -> list[Hashable]:
    return [] if layout.entry is None else [layout.entry]


def _between_dates(table: pd.DataFrame, layout: OutcomeLayout) -> tuple[np.ndarray, np.ndarray | None]:
    """And any entry, which is 0 for those who were under observation before their start."""
    columns = [layout.start, *layout.end, *_entry_column(layout)]
    start, *ends = reading.dates(table, columns, layout.date_order, counts=True)
    if not all((np.nan_to_num(days) % 1).any() or np.isnan(days).all() for days in (start, *ends)):
        # An hour on one side alone would make same-day times negative.
        start, *ends = np.floor([start, *ends])
    for column, end in zip(layout.end, ends, strict=False):
        if (early := end < start).any():
            raise InputError(
                f"column {column!r} is before column {layout.start!r} in {rows_text(table.index[early])}. "
                "Correct or remove those rows."
            )
    times = (np.array(ends) - start) / DAYS_IN[layout.unit or ""]
    return (times, None) if layout.entry is None else (times[:-1], np.maximum(times[-1], 0))


def _first_event(
    table: pd.DataFrame, layout: OutcomeLayout, times: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, Events, Absent]:
    """Follow-up ends at the first event, or where that of any event ends: later, one may have been missed."""
    happened = np.array([indicator(table, column, layout) for column in layout.event])
    absent: Absent = dict(zip(layout.event, np.isnan(happened), strict=True))
    times, had = np.broadcast_to(times, happened.shape), happened == 1
    time = np.fmin.reduce(times)  # the time of an event that never came may be blank
    time[(had & np.isnan(times)).any(axis=0)] = np.nan
    _refuse_zero_for_never(table, layout, (times == 0) & ~had & (np.fmax.reduce(times) > 0))
    of_interest = indicated_causes(layout)
    order = np.array([*of_interest, *(k for k in range(len(had)) if k not in of_interest)])
    first = (had & (times == time))[order]
    places = np.where(first.any(axis=0), order[first.argmax(axis=0)], CENSORED)
    names = list(map(str, layout.event))
    if (tied := first.sum(axis=0) > 1).any():
        notes.append(
            f"{counted(tied.sum(), 'row')} had two events at once, and counted "
            f"for the first in this order: {', '.join(names[k] for k in order)}."
        )
    if (unseen := had.any(axis=0) & (places == CENSORED) & ~np.isnan(time)).any():
        notes.append(
            f"{counted(unseen.sum(), 'row')} had an event after the follow-up of another had ended, "
            "and are censored at that end."
        )
    return time, Events(option("event"), names, places, list(of_interest)), absent


def _refuse_zero_for_never(table: pd.DataFrame, layout: OutcomeLayout, zeros: Sequence[np.ndarray]) -> None:
    for event, rows in zip(layout.event, zeros, strict=True):
        if rows.sum() > 0.1 * len(rows):
            raise InputError(
                f"the time of {event!r} is 0 where it did not happen, in {rows_text(table.index[rows])}, "
                "which would end their follow-up at 0. Leave those times empty, or give the end of follow-up."
            )


def _missing_text(table: pd.DataFrame, layout: OutcomeLayout, absent: Absent, known: np.ndarray) -> str:
    advice = "Fill them in."
    if any(absent[column].any() for column in layout.event):
        advice = f"If an empty event means none yet, pass {option('blank_is_censored', True)}."
    elif layout.is_dated:
        advice = (
            f"If the living have their last date in another column, give that as a further {option('end')}."
        )
    if known.any():
        advice += (
            f" Only if their fate is unknown, {option('drop_missing_outcomes', True)} leaves out these "
            f"{(~known).sum():,} of "
            f"{len(known):,} rows, which can bias every risk."
        )
    return "\n".join(["the outcome is missing in", *absent_lines(table, absent), advice])
