"""From a table to a `Cohort`. Mistakes are reported by column and row."""

import operator
import re
import warnings
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy import reading
from simstudy.cohorts.cohort import NO_FORMULA, Cohort, Layout, is_coded, is_computed_on
from simstudy.cohorts.outcomes import Absent, absent_lines, bounded, outcomes_of
from simstudy.core.arguments import option
from simstudy.core.errors import InputError, unknown
from simstudy.core.prose import level_text
from simstudy.reading import Data, folded, rows_text
from simstudy.reading.cells import as_number
from simstudy.reading.outcome_layout import OutcomeLayout
from simstudy.survival.outcome import Outcome
from simstudy.survival.terms.matrix import names_in

_MOST_GROUPS = 20
_MOST_LEVELS = 50
_MOST_CENTRES = 200
_CONDITION = re.compile(r"(.+?)\s*(>=|<=|>|<)\s*(.+)")
_COMPARISONS = {
    ">": (operator.gt, ">", "≤"),
    ">=": (operator.ge, "≥", "<"),
    "<": (operator.lt, "<", "≥"),
    "<=": (operator.le, "≤", ">"),
}


def read_outcome(data: Data, *, sheet: str | None = None, **outcome: Any) -> pd.DataFrame:
    """Each row's time and event, from a table that holds them as a registry does.

    `validate` and `mimic` take the same options. What the reader must know, such as a count of dropped rows,
    comes as a warning.

    Parameters
    ----------
    data : str, Path or pandas.DataFrame
        One row a patient.
    sheet : str, optional
        The sheet of a workbook, or the data frame of an R file.
    event : str or list of str
        The column that says what happened, or one indicator for each event.
    time : str or list of str, optional
        The column of times, or one for each indicator.
    start, end : str, optional
        Columns of dates, in place of `time`. `end` may be a list: one for each indicator, or else columns of
        which the first that is filled counts.
    unit : {"days", "weeks", "months", "years"}, optional
        Of the times between dates.
    date_order : {"dmy", "mdy"}, optional
        For dates such as 01/02/2015, where no other date shows it.
    cause : value or list, default 1
        The event of interest; several are pooled. Among indicators it is a column, by default the first.
    censored : value or list, default 0
        The values that mean censored.
    blank_is_censored, pool_competing, drop_missing_outcomes : bool, default False
        An empty event means censored; all competing causes are one; rows with no outcome are left out.
    entry : str, optional
        The column of the times from which patients are at risk; with `start`, of those dates.
    weights, strata, cluster : str, optional
        The columns of sampling weights, and of labels.

    Returns
    -------
    pandas.DataFrame
        With the table's index, and the columns `time`, `event` (0 for censored, 1 for the cause of interest,
        then 2, 3, ...) and `cause`, its name. `ss.outcome(found.time, found.event)` is every estimator's `y`.
        Any `entry`, `weights`, `strata` and `cluster` follow.
    """
    cohort = read_cohort(data, Layout(OutcomeLayout.of(outcome), NO_FORMULA), sheet=sheet)
    for note in cohort.notes:
        warnings.warn(note, stacklevel=2)
    event = pd.Index([0, *cohort.causes]).get_indexer(cohort.event)
    names = np.array(["censored", *cohort.causes.values()], object)
    optional = {name: getattr(cohort.outcome, name) for name in cohort.outcome.fields}
    return pd.DataFrame({"time": cohort.time, "event": event, "cause": names[event]} | optional, cohort.rows)


def read_cohort(
    data: Data, layout: Layout, name: str = "cohort", like: Cohort | None = None, sheet: str | None = None
) -> Cohort:
    """`name` is for a DataFrame. With `like`, events and categories are coded as in that cohort."""
    using = [*layout.outcome.columns, layout.formula, *layout.scores, *layout.risks]
    own = [*layout.groups, *filter(None, [layout.centres])]
    table = reading.as_table(data, sheet, using if like else [*using, *own])
    name = name if isinstance(data, pd.DataFrame) else Path(data).name
    try:
        return _Reader(table, layout, like).cohort(name)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


class _Reader:
    def __init__(self, table: pd.DataFrame, layout: Layout, like: Cohort | None) -> None:
        self._table, self._layout, self._like = table, layout, like
        self._formula = like.formula if like else _quoted(layout.formula, table.columns)
        self._absent: Absent = {}
        self._notes: list[str] = []

    def cohort(self, name: str) -> Cohort:
        layout, like = self._layout, self._like
        outcomes = outcomes_of(self._table, layout.outcome, like is None, self._notes)
        covariates = {column: self._covariate(column) for column in self._variables()}
        of_covariates = dict(self._absent)
        if layout.imputations:  # a column that also gives a score or a group is noted again
            self._absent.clear()
        scores = {column: self._numbers(column) for column in layout.scores}
        scores |= {column: self._numbers(column, 0, 1, "risks from 0 to 1") for column in layout.risks}
        groups = {} if like else {text: self._group(text) for text in layout.groups}
        centres = None if like or layout.centres is None else self._labels(layout.centres, _MOST_CENTRES, "")
        optional = self._optional_fields() | ({} if outcomes.entry is None else {"entry": outcomes.entry})
        kept = self._complete(outcomes.known)
        if layout.imputations:
            self._note_imputed({column: rows[kept] for column, rows in of_covariates.items()})
        if "weights" in optional and not optional["weights"][kept].any():
            raise InputError(f"column {layout.outcome.weights!r} is 0 in every row, which leaves no patient")
        event, causes = outcomes.events.coded(
            kept, layout.outcome.pool_competing, like.causes if like else None
        )

        def frame(part: dict[str, Any]) -> pd.DataFrame:
            return pd.DataFrame(
                {key: _pruned(values[kept]) for key, values in part.items()}, self._table.index[kept]
            )

        return Cohort(
            name,
            layout,
            self._formula,
            Outcome(outcomes.time[kept], event, **{key: values[kept] for key, values in optional.items()}),
            causes,
            frame(covariates),
            frame(scores),
            frame(groups),
            dropped=int((~kept).sum()),
            notes=[f"{name}: {note}" for note in self._notes],
            centres=None if centres is None else _pruned(centres[kept]),
        )

    def _optional_fields(self) -> dict[str, np.ndarray]:
        """All but entry. Labels are text, and strata are spelt as in any cohort that this is `like`."""
        outcome, found = self._layout.outcome, {}
        if outcome.weights is not None:
            found["weights"] = self._numbers(outcome.weights, 0, np.inf, "weights from 0 on")
        for name, column in {"strata": outcome.strata, "cluster": outcome.cluster}.items():
            if column is not None:
                values = self._noted(column, reading.labels(self._table, column)).rename_categories(
                    level_text
                )
                if name == "strata" and self._like:
                    values = self._as_known(values, self._like.outcome.coded_strata.labels.tolist(), column)
                found[name] = np.append(values.categories.to_numpy(str), "")[values.codes]
        return found

    def _variables(self) -> tuple[str, ...]:
        variables, outcome = names_in(self._formula), self._layout.outcome
        outcomes = [
            reading.find_column(self._table, name) for name in (*outcome.event, *outcome.time, *outcome.end)
        ]
        for name in variables:
            if reading.find_column(self._table, name) in outcomes:
                raise InputError(f"the formula reads {name!r}, which is the outcome. List only covariates.")
            if outcome.strata is not None and reading.find_column(self._table, name) == reading.find_column(
                self._table, outcome.strata
            ):
                raise InputError(
                    f"the formula reads {name!r}, whose effect the strata's baselines already hold"
                )
        return variables

    def _noted(self, column: Hashable, values: Any) -> Any:
        self._absent[column] = pd.isna(values)
        return values

    def _numbers(self, column: Hashable, *limits: Any) -> np.ndarray:
        given = reading.column_of(self._table, column)
        if given.dtype != "category" and (labels := reading.value_labels(given)):
            labelled = ", ".join(f"{code:g} ({label})" for code, label in labels.items())
            self._notes.append(f"column {column!r} counts as numbers, with its labelled values {labelled}.")
        return self._noted(column, bounded(self._table, column, *limits))

    def _covariate(self, column: str) -> Any:
        if self._like:
            known = self._like.covariates[column]
            return self._levels_as(known, column) if known.dtype == "category" else self._numbers(column)
        given = reading.column_of(self._table, column)
        if reading.value_labels(given) and is_computed_on(column, self._formula):
            return self._numbers(column)
        if given.dtype.kind in "biuf" or not is_coded(column, self._formula):
            advice = f"If the values are codes, write C({column}) in the formula."
            if isinstance(reading.numbers_or_labels(self._table, column, advice), np.ndarray):
                return self._numbers(column)
        return self._labels(column, _MOST_LEVELS, "If it holds numbers or dates, write them as numbers.")

    def _levels_as(self, known: pd.Series, column: str) -> pd.Categorical:
        return self._noted(
            column, self._as_known(reading.labels(self._table, column), known.cat.categories, column)
        )

    def _as_known(self, values: pd.Categorical, levels: Any, column: Hashable) -> pd.Categorical:
        values = values.remove_unused_categories()
        matched = [reading.same_label(level, levels) for level in values.categories]
        for level, match in zip(values.categories, matched, strict=True):
            if match is None:
                raise InputError(
                    f"column {column!r}, {rows_text(self._table.index[values == level])}: "
                    f"{unknown('level', level, levels)} The models were fitted without it: "
                    "recode or remove those rows."
                )
        return values.rename_categories(matched)

    def _labels(self, column: str, most: int, advice: str) -> pd.Categorical:
        """Sorted unless the table orders them, so that the rows' order does not choose the reference."""
        values = reading.labels(self._table, column)
        if len(values.categories) > most:
            raise InputError(
                f"column {column!r} has {len(values.categories):,} different values, such as "
                f"{values.categories[0]}; allowed: up to {most} categories. {advice}"
            )
        stated = reading.column_of(self._table, column).dtype == "category"
        if not stated and values.categories.dtype.kind not in "biuf":
            values = values.reorder_categories(sorted(values.categories, key=lambda x: (folded(x), x)))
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
            (days,) = reading.dates(self._table, [column], self._layout.outcome.date_order)
            above = compare(np.floor(self._noted(column, days)), _day(limit, text))
        names = [f"{column} {fails} {limit}", f"{column} {holds} {limit}"]
        return pd.Categorical.from_codes(np.asarray(above, np.int8), names)

    def _complete(self, known: np.ndarray) -> np.ndarray:
        """Of the rows whose outcome is `known`."""
        absent = {column: rows & known for column, rows in self._absent.items() if (rows & known).any()}
        if not absent:
            return known
        kept = known & ~np.any(list(absent.values()), axis=0)
        count = f"{(known & ~kept).sum():,} of {len(kept):,} rows"
        if not (self._layout.drop_missing and kept.any()):
            advice = f"Fill them in, or pass {option('drop_missing', True)} to leave out {count}."
            if self._layout.imputations:
                advice += " Only a column that serves as nothing but a covariate is imputed."
            elif self._layout.imputations == 0 and absent.keys() & set(self._variables()):
                advice += f" Or impute the covariates, as with {option('impute', 5)}."
            lines = [*absent_lines(self._table, absent), advice if kept.any() else "No row is complete."]
            raise InputError("\n".join(["values are missing in", *lines]))
        self._notes.append(f"{count} were dropped for missing values ({_counts(absent)}).")
        return kept

    def _note_imputed(self, absent: Absent) -> None:
        if incomplete := {column: rows for column, rows in absent.items() if rows.any()}:
            rows = np.any(list(incomplete.values()), axis=0)
            self._notes.append(
                f"{rows.sum():,} of {len(rows):,} rows have values that are imputed ({_counts(incomplete)})."
            )


def _counts(absent: Absent) -> str:
    return ", ".join(f"{column}: {rows.sum():,}" for column, rows in absent.items())


def _day(text: str, condition: str) -> float:
    try:
        return reading.dates(pd.DataFrame({"limit": [text]}), ["limit"])[0][0]
    except InputError:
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
