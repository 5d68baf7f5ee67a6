"""From a table to a `Cohort`. Mistakes are reported by column and row."""

import operator
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy import reading
from simstudy.cohorts.cohort import Cohort, Data, Layout, as_number, event_key
from simstudy.core.errors import InputError, unknown
from simstudy.reading import folded, rows_text
from simstudy.survival.terms.matrix import names_in

_MOST_GROUPS = 20
_MOST_LEVELS = 50
_CONDITION = re.compile(r"(.+?)\s*(>=|<=|>|<)\s*(.+)")
_COMPARISONS = {
    ">": (operator.gt, ">", "≤"),
    ">=": (operator.ge, "≥", "<"),
    "<": (operator.lt, "<", "≥"),
    "<=": (operator.le, "≤", ">"),
}


def read_cohort(data: Data, layout: Layout, name: str = "cohort", like: Cohort | None = None) -> Cohort:
    """`name` is for a DataFrame. With `like`, events and categories are coded as in that cohort."""
    table = reading.as_table(data)
    name = name if isinstance(data, pd.DataFrame) else Path(data).name
    try:
        return _Reader(table, layout, like).cohort(name)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


class _Reader:
    def __init__(self, table: pd.DataFrame, layout: Layout, like: Cohort | None) -> None:
        self._table, self._layout, self._like = table, layout, like
        self._absent: dict[Hashable, np.ndarray] = {}
        self._notes: list[str] = []

    def cohort(self, name: str) -> Cohort:
        layout, like = self._layout, self._like
        formula = like.formula if like else _quoted(layout.formula, self._table.columns)
        time = self._numbers(layout.time, low=0, allowed="times from 0 on")
        events = self._noted(layout.event, reading.labels(self._table, layout.event))
        if event_key(layout.censored) == "" and events.isna().any():
            raise InputError(
                f"column {layout.event!r} is empty in {rows_text(self._table.index[events.isna()])}, and "
                "--censored '' says that nobody is censored. If those patients are, write a value such as "
                "'censored' there and give that; if not, remove the rows."
            )
        covariates = {column: self._covariate(column) for column in self._variables(formula)}
        scores = {column: self._numbers(column) for column in layout.scores}
        scores |= {column: self._numbers(column, 0, 1, "risks from 0 to 1") for column in layout.risks}
        groups = {} if like else {text: self._group(text) for text in layout.groups}
        kept = self._complete()
        event, causes = self._events(events[kept].remove_unused_categories())
        frames = [
            pd.DataFrame(
                {key: _pruned(values[kept]) for key, values in part.items()}, self._table.index[kept]
            )
            for part in (covariates, scores, groups)
        ]
        dropped = int((~kept).sum())
        notes = [f"{name}: {note}" for note in self._notes]
        return Cohort(name, layout, formula, time[kept], event, causes, *frames, dropped, notes)  # type: ignore[call-arg, arg-type]

    def _variables(self, formula: str) -> tuple[str, ...]:
        variables = names_in(formula)
        outcomes = [
            reading.find_column(self._table, name) for name in (self._layout.time, self._layout.event)
        ]
        for name in variables:
            if reading.find_column(self._table, name) in outcomes:
                raise InputError(f"the formula reads {name!r}, which is the outcome. List only covariates.")
        return variables

    def _noted(self, column: Hashable, values: Any) -> Any:
        self._absent[column] = pd.isna(values)
        return values

    def _numbers(
        self, column: Hashable, low: float = -np.inf, high: float = np.inf, allowed: str = "finite numbers"
    ) -> np.ndarray:
        values = reading.numbers(self._table, column)
        if (wrong := (values < low) | (values > high) | np.isinf(values)).any():
            first = values[wrong][0]
            raise InputError(
                f"column {column!r} has the {'negative ' * bool(first < 0)}value {first:g} "
                f"in {rows_text(self._table.index[wrong])}; allowed: {allowed}. Correct or remove those rows."
            )
        return self._noted(column, values)

    def _covariate(self, column: str) -> Any:
        known = self._like.covariates[column] if self._like else None
        if known is None:
            if isinstance(reading.numbers_or_labels(self._table, column), np.ndarray):
                return self._numbers(column)
            return self._labels(column, _MOST_LEVELS, "If it holds numbers or dates, write them as numbers.")
        if not isinstance(known.dtype, pd.CategoricalDtype):
            return self._numbers(column)
        values, levels = reading.labels(self._table, column), {folded(x): x for x in known.cat.categories}
        for level in values.categories:
            if folded(level) not in levels:
                raise InputError(
                    f"column {column!r}, {rows_text(self._table.index[values == level])}: "
                    f"{unknown('level', level, levels.values())} The models were fitted without it: "
                    "recode or remove those rows."
                )
        return self._noted(column, values.rename_categories(lambda level: levels[folded(level)]))

    def _labels(self, column: str, most: int, advice: str) -> pd.Categorical:
        """Sorted unless the table orders them, so that the rows' order does not choose the reference."""
        values = reading.labels(self._table, column)
        if len(values.categories) > most:
            raise InputError(
                f"column {column!r} has {len(values.categories):,} different values, such as "
                f"{values.categories[0]}; allowed: up to {most} categories. {advice}"
            )
        stated = isinstance(self._table[reading.find_column(self._table, column)].dtype, pd.CategoricalDtype)
        if not stated and values.categories.dtype.kind not in "biuf":
            values = values.reorder_categories(sorted(values.categories, key=folded))
        return self._noted(column, values)

    def _group(self, text: str) -> pd.Categorical:
        """A column's categories, or a condition's two: where it fails, then where it holds."""
        condition = None if reading.has_column(self._table, text) else _CONDITION.fullmatch(text.strip())
        if condition is None:
            values = self._labels(text, _MOST_GROUPS, f"Cut it in two, as in '{text} > 60'.")
            return values.rename_categories(lambda level: f"{text} = {level}")
        column, sign, limit = condition[1].strip("`"), condition[2], condition[3]
        compare, holds, fails = _COMPARISONS[sign]
        if (number := as_number(limit)) is not None:
            above = compare(self._numbers(column), number)
        else:
            above = compare(self._dates(column), _date(limit, text))
        names = [f"{column} {fails} {limit}", f"{column} {holds} {limit}"]
        return pd.Categorical.from_codes(np.asarray(above, np.int8), names)

    def _dates(self, column: str) -> pd.Series:
        cells = pd.Series(reading.labels(self._table, column)).astype(object)
        dates = pd.to_datetime(cells.astype(str), format="ISO8601", errors="coerce")
        if (wrong := (dates.isna() & cells.notna()).to_numpy()).any():
            raise InputError(
                f"column {column!r} has {cells[wrong].iloc[0]!r} in {rows_text(self._table.index[wrong])}; "
                "allowed: dates written as 2015-12-31"
            )
        self._absent[column] = dates.isna().to_numpy()
        return dates

    def _complete(self) -> np.ndarray:
        absent = {column: rows for column, rows in self._absent.items() if rows.any()}
        kept = ~np.any(list(self._absent.values()), axis=0)
        count = f"{(~kept).sum():,} of {len(kept):,} rows"
        if absent and not (self._layout.drop_missing and kept.any()):
            lines = [
                f"  column {key!r}: {rows_text(self._table.index[rows])}" for key, rows in absent.items()
            ]
            advice = f"Fill them in, or pass --drop-missing (drop_missing=True) to leave out {count}."
            raise InputError(
                "\n".join(["values are missing in", *lines, advice if kept.any() else "No row is complete."])
            )
        if absent:
            columns = ", ".join(f"{column}: {rows.sum():,}" for column, rows in absent.items())
            self._notes.append(f"{count} were dropped for missing values ({columns}).")
        return kept

    def _events(self, events: pd.Categorical) -> tuple[np.ndarray, dict[int, str]]:
        layout, found = self._layout, {event_key(value): value for value in events.categories.tolist()}
        cause, censored = event_key(layout.cause), event_key(layout.censored)
        where = f"column {layout.event!r}"
        if cause == censored:
            raise InputError(f"the cause and the censoring value are both {layout.cause!r}")
        if cause not in found:
            raise InputError(f"{where}: {unknown('--cause', layout.cause, found.values())}")
        whole = all(isinstance(key, float) and key.is_integer() and key >= 0 for key in found)
        if censored not in found and censored != "" and not self._like:
            if not (whole and censored == 0):
                raise InputError(
                    f"{where}: {unknown('--censored value', layout.censored, found.values())} "
                    "State the value that means censored, or --censored '' if nobody is."
                )
            self._notes.append(
                f"no row has the censoring value 0 in {where}, so every row counts as an event. "
                "If another value means censored, give it as --censored."
            )
        keys = [cause, *sorted(found.keys() - {cause, censored}, key=lambda key: (str(type(key)), key))]
        if len(keys) > _MOST_GROUPS:
            raise InputError(f"{where} has {len(keys):,} different causes; allowed: up to {_MOST_GROUPS}")
        if self._like:
            causes = self._like.causes
            codes = {event_key(label): code for code, label in causes.items()}
            for key in set(keys) - codes.keys():
                allowed = [*causes.values(), layout.censored]
                raise InputError(
                    f"{where}: {unknown('event', found[key], allowed)} Code it as in {self._like.name}."
                )
        else:
            # Usual codes stay, so that a user's model may name its cause by them.
            codes = {key: int(key) if whole and censored == 0 else code for code, key in enumerate(keys, 1)}
            causes = {code: str(found[key]) for key, code in codes.items()}
        return np.array([codes.get(key, 0) for key in map(event_key, events.categories.tolist())])[
            events.codes
        ], causes


def _date(text: str, condition: str) -> pd.Timestamp:
    try:
        return pd.to_datetime(text, format="ISO8601")
    except ValueError:
        raise InputError(
            f"{condition!r}: found {text!r}; allowed: a number, or a date as 2015-12-31"
        ) from None


def _pruned(values: Any) -> Any:
    return values.remove_unused_categories() if isinstance(values, pd.Categorical) else values


def _quoted(formula: str, columns: pd.Index) -> str:
    """Puts backticks around the columns whose names hold a space or a dot, unless they are quoted."""
    names = [" ".join(str(name).split()) for name in columns]
    awkward = sorted((name for name in names if re.match(r"[^\W\d].*[ .]", name)), key=len, reverse=True)
    if not awkward:
        return formula
    pattern = rf"""`[^`]*`|"[^"]*"|'[^']*'|(?<![\w.])({"|".join(map(re.escape, awkward))})(?![\w.(])"""
    return re.sub(
        pattern, lambda found: f"`{found[1]}`" if found[1] else found[0], formula, flags=re.IGNORECASE
    )
