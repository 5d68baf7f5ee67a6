"""Columns of dates, in the usual spellings."""

import re
from collections.abc import Hashable, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from simstudy.core.arguments import option
from simstudy.core.errors import InputError, unknown
from simstudy.reading import cells
from simstudy.reading.columns import column_of

DateOrder = Literal["dmy", "mdy"]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(r"(?i)(?:[ t:]|, )(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([ap]m)?(?:z|[+-]\d\d:?\d\d)?$")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/. ]+(\d\d?|[a-z]{3,})[-/. ]+(\d\d?)|(\d\d)(\d\d))")
_PART = r"(\d\d?|[a-z]{3,})(?:st|nd|rd|th)?"
_YEAR_LAST = re.compile(rf"{_PART}(?:[-/., ]+|(?<=\d)(?=[a-z])){_PART}(?:[-/., ]+|(?<=[a-z]))(\d{{4}})")
_DAY_COUNTS = 100_000  # Excel, SAS, Stata and R count days, each from its own origin
_EPOCH = datetime(1970, 1, 1)


class _Spelt(NamedTuple):
    """A column of text, with the moment that each distinct text stands for in each order."""

    values: pd.Series
    places: np.ndarray  # of each row's text, or -1
    texts: list[str]
    days: dict[str, np.ndarray]  # NaN where the text is no date in that order

    def quoted(self, among: np.ndarray) -> str:
        first = int(among.argmax())
        row = self.values.index[int((self.places == first).argmax())]
        return f"column {self.values.name!r} has {self.texts[first]!r} in row {row}"


def dates(
    table: pd.DataFrame, columns: Sequence[Hashable], order: DateOrder | None = None, counts: bool = False
) -> list[np.ndarray]:
    """Each column in days since 1970, NaN where missing.

    The columns share one order of day and month, so that 31/01/2015 in one settles 01/02/2015 in another.
    With `counts`, for when only differences matter, they may all be numbers of days from any origin.
    """
    if order not in (None, "dmy", "mdy"):
        raise InputError(unknown("date order", order, ("dmy", "mdy")))
    given = [column_of(table, column) for column in columns]
    if counts and all(map(_counts_days, given)):
        return [values.to_numpy(np.float64, na_value=np.nan) for values in given]
    spelt = [_spelt(values) for values in given]
    possible = [order] if order else ["dmy", "mdy"]
    for column in spelt:
        if (wrong := np.isnan([column.days[one] for one in possible]).all(axis=0)).any():
            stated = f" in the order {order}" if order else ""
            raise InputError(
                f"{column.quoted(np.asarray(wrong))}, which is not a date{stated}; allowed: "
                "a year of four digits, a month and a day, as in 2015-12-31, 31/12/2015 or 31Dec2015"
            )
    fitting = [one for one in possible if not any(np.isnan(column.days[one]).any() for column in spelt)]
    if not fitting:
        day_first, month_first = (
            next(c.quoted(np.isnan(c.days[other])) for c in spelt if np.isnan(c.days[other]).any())
            for other in ("mdy", "dmy")
        )
        raise InputError(f"{day_first}, with the day first, but {month_first}, with the month first")
    for column in spelt:
        if (differing := column.days[fitting[0]] != column.days[fitting[-1]]).any():
            raise InputError(
                f"{column.quoted(differing)}, where either the day or the month may come first. "
                f"State {option('date_order', 'dmy')} or {option('date_order', 'mdy')}."
            )
    return [np.append(column.days[fitting[0]], np.nan)[column.places] for column in spelt]


def _counts_days(values: pd.Series) -> bool:
    """Numbers that could be calendar years are not taken for days."""
    if not pd.api.types.is_numeric_dtype(values):
        return False
    known = values.dropna()
    return known.empty or known.abs().max() < _DAY_COUNTS and not known.between(1800, 2200).all()


def _spelt(values: pd.Series) -> _Spelt:
    places, distinct = pd.factorize(values)
    if distinct.dtype.kind == "M":
        moments = pd.DatetimeIndex(distinct).tz_localize(None).to_numpy("datetime64[s]")
        days = moments.astype(np.int64) / 86_400
        return _Spelt(values, places, [], {"dmy": days, "mdy": days})
    texts = [cells.tidy(str(text)).removesuffix(".0") for text in distinct]
    known = cells.without_missing(pa.array(texts, pa.string())).is_valid().to_numpy(zero_copy_only=False)
    places = np.append(np.where(known, known.cumsum() - 1, -1), -1)[places]
    texts = [text for text, kept in zip(texts, known, strict=True) if kept]
    both = np.array([_readings(text.lower()) for text in texts]).reshape(-1, 2)
    return _Spelt(values, places, texts, {"dmy": both[:, 0], "mdy": both[:, 1]})


def _readings(text: str) -> tuple[float, float]:
    """With the day first, and with the month first. They agree where the spelling leaves no choice."""
    part_of_day = 0.0
    if clock := _CLOCK.search(text):
        hour = int(clock[1]) % 12 + 12 * (clock[4] == "pm") if clock[4] else int(clock[1])
        part_of_day = (3600 * hour + 60 * int(clock[2]) + int(clock[3] or 0)) / 86_400
        text = text[: clock.start()]
    if found := _YEAR_FIRST.fullmatch(text):
        readings = [_day(found[1], found[2] or found[4], found[3] or found[5])] * 2
    elif found := _YEAR_LAST.fullmatch(text):
        first, second, year = found.groups()
        readings = [_day(year, second, first), _day(year, first, second)]
        if not (first + second).isdigit():  # the month is named
            readings = [float(np.fmax.reduce(readings))] * 2
    else:
        readings = [np.nan] * 2
    return readings[0] + part_of_day, readings[1] + part_of_day


def _day(year: str, month: str, day: str) -> float:
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        return (datetime(int(year), number, int(day)) - _EPOCH) / timedelta(days=1)
    except ValueError:
        return np.nan
