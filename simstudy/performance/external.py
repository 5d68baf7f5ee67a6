"""Results from estimates that were made elsewhere, one row a fit."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, islice
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from simstudy import __version__, reading
from simstudy.core.errors import InputError
from simstudy.core.fits import Fits, Status
from simstudy.core.outline import RESERVED, Outline, Performance, ScenarioOutline, levels_text
from simstudy.core.protocols import Summary, Truth
from simstudy.performance.replicates import Pair
from simstudy.performance.results import ESTIMATE_FIELDS, STATUSES, Results

_EXPORTED = ("replicate", "estimand", "method", *ESTIMATE_FIELDS, "status")


def summarize(
    data: str | Path | pd.DataFrame,
    *,
    estimate: str | None = None,
    se: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    df: str | float | None = None,
    p: str | None = None,
    truth: str | float | None = None,
    method: str | None = None,
    replicate: str | None = None,
    estimand: str | None = None,
    by: str | Sequence[str] = (),
    replicates: int | None = None,
    reference: str | None = None,
    level: float = 0.95,
    mcse: Literal["formula", "jackknife"] = "jackknife",
    null: float | None = None,
    labels: Mapping[str, str] | None = None,
) -> Results:
    """The performance measures of a file or DataFrame with one row a fit.

    The arguments up to `by` name columns; `truth` and `df` may be numbers instead. A row that is left out or
    has no estimate is a failure. `replicates` is how many each scenario ran, for when the labels do not show
    it. A file from `simstudy export` needs no arguments. `null` is the value that `rejection` tests each
    interval against.
    """
    table = reading.as_table(data)
    if table.empty:
        raise InputError("the table has no rows")
    by = [by] if isinstance(by, str) else list(by)
    names = {"replicate": replicate, "estimand": estimand, "method": method, "estimate": estimate, "se": se}
    given: dict[str, Any] = names | {"lci": lower, "uci": upper, "df": df, "p": p, "true": truth}
    columns = {role: column for role, column in given.items() if column is not None}
    exported = set(_EXPORTED) <= set(table.columns) and estimate in (None, "estimate")
    metrics: list[str] = []
    if exported:
        header = list(table.columns)
        by = by or header[header.index("replicate") + 1 : header.index("estimand")]
        metrics = [name for name in header[header.index("status") + 1 :] if name not in by]
        columns = {role: role for role in _EXPORTED} | columns
    for role in ("replicate", "method") if p else ("replicate", "method", "estimate"):
        if role not in columns and reading.has_column(table, role):
            columns[role] = role
    _check_roles(columns, table)
    if null is not None:
        _check_null(null, p, columns)

    rows = _Rows(table, columns, by, metrics, exported)
    cells = rows.scenarios(replicates)
    if null is not None:
        rows.test_against(float(null), cells)
    if reference is not None:
        reference = reading.find_name(reference, rows.methods.categories, "reference method")
    outline = Outline(
        factors={name: found.categories.tolist() for name, found in rows.factors.items()},
        estimands=rows.summaries,
        methods=rows.methods.categories.tolist(),
        scenarios=[scenario.outline for scenario in cells],
        performance=Performance(level=level, reference=reference, mcse=mcse),
        labels=dict(labels or {}),
        versions={"simstudy": __version__},
    )
    return Results(outline, lambda index: rows.fits(cells[index]))


def _check_roles(columns: Mapping[str, Any], table: pd.DataFrame) -> None:
    found = f"The columns are: {', '.join(map(str, table.columns))}."
    if "estimate" not in columns and "p" not in columns:
        raise InputError(f"name the column of estimates (--estimate), or of p-values (--p). {found}")
    if "replicate" not in columns:
        raise InputError(f"name the column that tells the replicates apart (--replicate). {found}")
    if ("lci" in columns) != ("uci" in columns):
        raise InputError("--lower and --upper go together; found only one")
    if "df" in columns and "se" not in columns:
        raise InputError("degrees of freedom (--df) need standard errors (--se)")


def _check_null(null: Any, p: str | None, columns: Mapping[str, Any]) -> None:
    if not isinstance(null, Real) or not isfinite(null):
        raise InputError(f"null: found {null!r}; allowed: a number")
    if p is not None:
        raise InputError("a p-value tests its own null, so give --p or --null, not both")
    if "se" not in columns and "lci" not in columns:
        raise InputError("--null is tested against intervals, which need --se, or --lower and --upper")


@dataclass
class _Scenario:
    outline: ScenarioOutline
    rows: np.ndarray  # positions in the table
    places: np.ndarray  # of each row among the scenario's replicates
    varying: set[str]  # the estimands whose truth differs between rows


class _Rows:
    """The table as checked arrays."""

    def __init__(
        self, table: pd.DataFrame, columns: dict[str, Any], by: list[str], metrics: list[str], exported: bool
    ) -> None:
        self.table, self.columns, self.exported = table, columns, exported
        self.factors = {_factor_name(name): self._key(name) for name in by}
        self.replicates = self._key(columns["replicate"])
        only = str(columns.get("estimate", columns.get("p")))
        self.estimands, self.methods = (self._names(role, only) for role in ("estimand", "method"))
        self.values = {role: self._numbers(role) for role in (*ESTIMATE_FIELDS, "df") if role in columns}
        self.metrics = {name: reading.numbers(table, name) for name in metrics}
        self._check_ranges()
        self.summaries = {name: self._summary(code) for code, name in enumerate(self.estimands.categories)}
        self.status = self._status()

    def scenarios(self, planned: int | None) -> list[_Scenario]:
        number = np.zeros(len(self.table), np.int64)
        for found in self.factors.values():
            number = pd.factorize(number * len(found.categories) + found.codes, sort=True)[0]
        self._refuse_duplicates(number)
        return [self._scenario(rows, planned) for rows in _groups(number)]

    def test_against(self, null: float, scenarios: list[_Scenario]) -> None:
        """Estimates are then tested by their intervals, as an export's p-values are of another null."""
        for code, (name, summary) in enumerate(self.summaries.items()):
            if summary == "estimate":
                self.values["p"] = np.where(self.estimands.codes == code, np.nan, self._get("p"))
                for truths in (scenario.outline.truths for scenario in scenarios):
                    truths[name] = replace(truths.get(name, Truth()), null=null)

    def fits(self, scenario: _Scenario) -> dict[Pair, Fits]:
        pairs = self.estimands.codes[scenario.rows].astype(np.int64) * len(self.methods.categories)
        groups = _groups(pairs + self.methods.codes[scenario.rows])
        if self.exported:  # the study's own order names its default reference
            groups.sort(key=lambda members: members[0])
        size, fits = scenario.outline.replicates, {}
        for members in groups:
            rows, places = scenario.rows[members], scenario.places[members]
            estimand, method = self.estimands[rows[0]], self.methods[rows[0]]
            found = Fits(np.full(size, Status.NOT_ESTIMABLE, np.int8))
            found.status[places] = self.status[rows]
            good = self.status[rows] == Status.OK
            source = self.metrics if self.summaries[estimand] == "metrics" else self.values
            for name, column in source.items():
                if name != "true" or estimand in scenario.varying:
                    found.values[name] = np.full(size, np.nan)
                    found.values[name][places[good]] = column[rows[good]]
            found.messages = dict.fromkeys(np.flatnonzero(found.status).tolist(), "the row is left out")
            found.messages |= dict.fromkeys(places[~good].tolist(), "the row holds no result")
            fits[estimand, method] = found
        return fits

    def _scenario(self, rows: np.ndarray, planned: int | None) -> _Scenario:
        levels = {name: _plain(found[rows[0]]) for name, found in self.factors.items()}
        codes, places = np.unique(self.replicates.codes[rows], return_inverse=True)
        present = self.replicates.categories[codes]
        where = levels_text(levels) or "the table"
        if len(present) == len(rows) > 2 * len(np.unique(self.methods.codes[rows])) > 2:
            raise InputError(
                f"in {where}, no two methods share a label in column {self.columns['replicate']!r}. "
                "Fits to the same data set need the same replicate label."
            )
        if planned is not None and planned < len(present):
            raise InputError(f"--replicates is {planned}, but {where} has {len(present)}")
        labels = _with_absent(present, planned)
        outline = ScenarioOutline(levels, len(labels), replicate_labels=labels.tolist())
        varying = set()
        for members in _groups(self.estimands.codes[rows]) if "true" in self.values else ():
            own = rows[members]
            name, truths = self.estimands[own[0]], self.values["true"][own]
            known = truths[~np.isnan(truths)]
            if not len(known):
                continue
            self._refuse(own[np.isnan(truths) & (self.status[own] == Status.OK)], "true", "is missing")
            if known.min() < known.max():
                varying.add(name)
                outline.truths[name] = Truth(float(known.mean()), note="mean over the replicates")
            elif self.exported and self.summaries[name] == "test":
                outline.truths[name] = Truth(float(known[0]), note="size" if known[0] else "power")
            else:
                outline.truths[name] = Truth(float(known[0]))
        return _Scenario(outline, rows, labels.get_indexer(present)[places], varying)

    def _key(self, column: str) -> pd.Categorical:
        """Sorted, unless the table states an order, so that the order of the rows changes nothing."""
        found = reading.labels(self.table, column, keep_na=True)
        if (found.codes < 0).any():
            rows = reading.rows_text(self.table.index[found.codes < 0])
            raise InputError(f"column {column!r} is missing in {rows}. Every row needs this label.")
        stated = isinstance(self.table[reading.find_column(self.table, column)].dtype, pd.CategoricalDtype)
        if stated or self.exported or found.categories.dtype != object:
            return found
        return found.reorder_categories(sorted(found.categories, key=_natural_order))

    def _names(self, role: str, only: str) -> pd.Categorical:
        if role not in self.columns:
            return pd.Categorical.from_codes(np.zeros(len(self.table), np.int8), [only])
        return self._key(self.columns[role]).rename_categories(str)

    def _numbers(self, role: str) -> np.ndarray:
        column = self.columns[role]
        if role in ("true", "df") and not reading.has_column(self.table, column):
            with suppress(ValueError):  # then it was meant as a column
                if not np.isnan(float(column)):
                    return np.full(len(self.table), float(column))
        return reading.numbers(self.table, column)

    def _get(self, role: str) -> np.ndarray:
        return self.values[role] if role in self.values else np.full(len(self.table), np.nan)

    def _check_ranges(self) -> None:
        for role, wrong, problem in (
            ("se", self._get("se") < 0, "is negative"),
            ("df", self._get("df") <= 0, "is not positive"),
            ("p", (self._get("p") < 0) | (self._get("p") > 1), "is outside [0, 1]"),
            ("lci", self._get("lci") > self._get("uci"), "is above the upper limit"),
            ("true", np.isinf(self._get("true")), "is infinite"),
        ):
            self._refuse(np.flatnonzero(wrong), role, problem)

    def _refuse(self, positions: np.ndarray, role: str, problem: str) -> None:
        if len(positions):
            rows = reading.rows_text(self.table.index[positions])
            raise InputError(f"column {self.columns[role]!r} {problem} in {rows}")

    def _refuse_duplicates(self, scenario: np.ndarray) -> None:
        keys = [self.estimands, self.methods, self.replicates]
        fit = pd.MultiIndex.from_arrays([scenario, *(key.codes for key in keys)])
        repeats = fit.duplicated()
        if repeats.any():
            first = repeats.argmax()
            same = (scenario == scenario[first]) & np.all([key == key[first] for key in keys], axis=0)
            raise InputError(
                f"{reading.rows_text(self.table.index[same])} each hold replicate {self.replicates[first]} "
                f"of {self.methods[first]!r}, and {repeats.sum():,} rows are repeats. Name the "
                "columns that tell them apart (--by, --method, --estimand), or remove the repeats."
            )

    def _summary(self, code: int) -> Summary:
        own = self.estimands.codes == code
        if np.isfinite(self._get("estimate")[own]).any():
            return "estimate"
        if "estimate" not in self.values or np.isfinite(self._get("p")[own]).any():
            return "test"
        scored = any(np.isfinite(column[own]).any() for column in self.metrics.values())
        return "metrics" if scored else "estimate"

    def _status(self) -> np.ndarray:
        summary = np.array(list(self.summaries.values()))[self.estimands.codes]
        result = np.where(summary == "test", self._get("p"), self._get("estimate"))
        status = np.where(np.isfinite(result) | (summary == "metrics"), Status.OK, Status.NOT_ESTIMABLE)
        if "status" in self.columns:
            found = self._key("status")
            codes = [STATUSES.index(reading.find_name(name, STATUSES, "status")) for name in found.categories]
            stated = np.array(codes)[found.codes]
            status = np.where(stated == Status.OK, status, stated)
        return status.astype(np.int8)


def _groups(codes: np.ndarray) -> list[np.ndarray]:
    """The positions that share each code, in order of code."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def _with_absent(present: pd.Index, planned: int | None) -> pd.Index:
    """A scenario's replicates, with those in which every method failed and so left no row."""
    if present.dtype.kind not in "iu":
        absent = [f"absent {number + 1}" for number in range((planned or 0) - len(present))]
        return present.append(pd.Index(absent)) if absent else present
    first, last = int(present.min()), int(present.max())
    if planned is not None:
        taken = set(present.tolist())
        start = min(first, 1) if last <= planned else first
        unused = (number for number in count(start) if number not in taken)
        return pd.Index(sorted([*taken, *islice(unused, planned - len(present))]))
    # Sparser numbers are seeds or row numbers rather than a count with gaps.
    return pd.RangeIndex(first, last + 1) if 3 * len(present) > 2 * (last - first + 1) + 1 else present


def _factor_name(column: str) -> str:
    """The results have columns of their own, which a factor must not shadow."""
    return f"{column}_level" if column in RESERVED else column


def _natural_order(label: str) -> list[Any]:
    parts = re.split(r"(\d+(?:\.\d+)?)", label.casefold())
    return [[float(part) if place % 2 else part for place, part in enumerate(parts)], label]


def _plain(level: Any) -> Any:
    return level.item() if isinstance(level, np.generic) else level
