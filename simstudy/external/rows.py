"""A table of estimates as checked arrays with one entry a fit, and as the fits of each scenario."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd

from simstudy import reading
from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.core.fits import Fits, Status
from simstudy.core.outline import RESERVED, ScenarioOutline, levels_text
from simstudy.core.protocols import Summary, Truth
from simstudy.external.columns import NUMBERS, FitColumns
from simstudy.external.labels import (
    combinations,
    joined,
    require_filled,
    sorted_labels,
    with_blank_level,
)
from simstudy.performance.replicates import Pair
from simstudy.performance.summaries import STATUSES
from simstudy.reading.cells import as_number


@dataclass
class _Scenario:
    outline: ScenarioOutline
    rows: np.ndarray  # positions in the table
    pairs: list[np.ndarray]  # for each estimand and method, positions among the rows
    places: np.ndarray  # of each row among the scenario's replicates
    varying: set[str]  # the estimands whose truth differs between rows


class FitRows:
    """A wide table is stacked: all its rows for the first column of results, then all for the second."""

    def __init__(self, table: pd.DataFrame, columns: FitColumns) -> None:
        self.table, self.columns, self.exported = table, columns.roles, columns.is_export
        self._width, self._size = len(columns.results), len(columns.results) * len(table)
        self._read_labels(columns.results)
        self._pairs = _compact(combinations([self.estimands, self.methods], self._size))
        self.values = {role: self._numbers(role) for role in NUMBERS if role in self.columns}
        if columns.named_truths:
            self.values["true"] = self._by_estimand(columns.named_truths)
        self.metrics = {name: reading.numbers(table, name) for name in columns.metrics}
        self._check_ranges()
        if "variance" in self.values:
            self.values["se"] = np.sqrt(self.values.pop("variance"))
        self.summaries = {name: self._summary(code) for code, name in enumerate(self.estimands.categories)}
        self.status = self._status()

    def scenarios(self, planned: int | None) -> list[_Scenario]:
        number = combinations([*self.factors.values()], self._size)
        return [self._scenario(rows, planned) for rows in _groups(number)]

    def test_against(self, null: float, scenarios: list[_Scenario]) -> None:
        """Estimates are then tested by their intervals, as an export's p-values are of another null."""
        for code, (name, summary) in enumerate(self.summaries.items()):
            if summary == "estimate":
                self.values["p"] = np.where(self.estimands.codes == code, np.nan, self._get("p"))
                for truths in (scenario.outline.truths for scenario in scenarios):
                    truths[name] = replace(truths.get(name, Truth()), null=null)

    def fits(self, scenario: _Scenario) -> dict[Pair, Fits]:
        groups = list(scenario.pairs)
        if self.exported:  # the study's own order names its default reference
            groups.sort(key=lambda members: members[0])
        size, fits = scenario.outline.replicates, {}
        for members in groups:
            rows, places = scenario.rows[members], scenario.places[members]
            estimand, method = self.estimands[rows[0]], self.methods[rows[0]]
            found = Fits.blank(size, Status.NOT_ESTIMABLE)
            found.status[places] = status = self.status[rows]
            good = status == Status.OK
            filled, read = places[good], rows[good]
            source = self.metrics if self.summaries[estimand] == "metrics" else self.values
            for name, column in source.items():
                if name != "true" or estimand in scenario.varying:
                    found.values[name] = np.full(size, np.nan)
                    found.values[name][filled] = column.take(read)
            found.messages = dict.fromkeys(np.flatnonzero(found.status).tolist(), "the row is left out")
            found.messages |= dict.fromkeys(places[~good].tolist(), "the row holds no result")
            fits[estimand, method] = found
        return fits

    def _scenario(self, rows: np.ndarray, planned: int | None) -> _Scenario:
        levels = {name: _plain(found[rows[0]]) for name, found in self.factors.items()}
        places, codes = pd.factorize(self.replicates.codes[rows], sort=True)
        pairs = _groups(self._pairs[rows])
        for members in pairs:
            self._refuse_duplicates(rows, members, places[members])
        present = self.replicates.categories[codes]
        where = levels_text(levels) or "the table"
        if (
            len(present)
            == len(rows)
            > 2 * len({self.methods.codes[rows[members[0]]] for members in pairs})
            > 2
        ):
            raise InputError(
                f"in {where}, no two methods share a label in column {self.columns['replicate'][0]!r}. "
                "Fits to the same data set need the same replicate label."
            )
        if planned is not None and planned < len(present):
            raise InputError(f"{option('replicates')} is {planned}, but {where} has {len(present)}")
        labels = _with_absent(present, planned)
        outline = ScenarioOutline(levels, len(labels), replicate_labels=labels.tolist())
        varying = set()
        if "true" in self.values:
            for members in _groups(self.estimands.codes[rows]):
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
        return _Scenario(outline, rows, pairs, labels.get_indexer(present)[places], varying)

    def _read_labels(self, results: list[Any]) -> None:
        def labels_of(role: str) -> dict[Any, pd.Categorical]:
            return {
                name: sorted_labels(self.table, name, self.exported) for name in self.columns.get(role, ())
            }

        keys = {role: joined(parts) for role in ("estimand", "method") if (parts := labels_of(role))}
        (replicates,), factors = labels_of("replicate").values(), labels_of("by")
        for role, found in (keys | {"replicate": replicates}).items():
            require_filled(self.table, self.columns[role][0], found.codes < 0)
        self.factors = {}
        for name, found in factors.items():
            others = [*keys.values(), *(other for other in factors.values() if other is not found)]
            self.factors[_factor_name(name)] = self._stacked(
                with_blank_level(self.table, name, found, others)
            )
        self.replicates, keys = (
            self._stacked(replicates),
            {role: self._stacked(key) for role, key in keys.items()},
        )
        across = pd.Categorical.from_codes(
            np.arange(self._width, dtype=np.int16).repeat(len(self.table)), list(map(str, results))
        )
        if self._width == 1:
            keys = {"estimand": across, "method": across} | keys
        elif "method" not in keys:
            keys = {
                "estimand": pd.Categorical.from_codes(np.zeros(self._size, np.int8), ["estimate"]),
                "method": across,
            } | keys
        elif "estimand" not in keys:
            keys["estimand"] = across
        else:
            keys["method"] = joined({"method": keys["method"], "column": across})
        self.estimands, self.methods = keys["estimand"], keys["method"]

    def _stacked(self, labels: pd.Categorical) -> pd.Categorical:
        return pd.Categorical.from_codes(
            np.tile(labels.codes, self._width), dtype=labels.dtype, validate=False
        )

    def _numbers(self, role: str) -> np.ndarray:
        read = self._column_or_number if role in ("true", "df") else partial(reading.numbers, self.table)
        parts = list(map(read, self.columns[role]))
        return parts[0] if self._width == 1 else np.concatenate(parts * (self._width // len(parts)))

    def _column_or_number(self, given: Any) -> np.ndarray:
        number = None if reading.has_column(self.table, given) else as_number(given)
        if number is None or np.isnan(number):
            return reading.numbers(self.table, given)
        return np.full(len(self.table), number)

    def _by_estimand(self, truths: dict[str, Any]) -> np.ndarray:
        names = self.estimands.categories
        given = {reading.find_name(str(name), names, "estimand"): truth for name, truth in truths.items()}
        if len(given) != len(names) or len(given) < len(truths):
            raise InputError(
                f"{option('truth')}: found {list(truths)}; allowed: one for each of {list(names)}"
            )
        values = np.empty(self._size)
        for name, truth in given.items():
            np.copyto(
                values, np.tile(self._column_or_number(truth), self._width), where=self.estimands == name
            )
        self.columns["true"] = [" or ".join(map(str, truths.values()))]
        return values

    def _get(self, role: str) -> np.ndarray:
        return self.values[role] if role in self.values else np.broadcast_to(np.nan, self._size)

    def _check_ranges(self) -> None:
        tests: dict[str, tuple[Callable[[np.ndarray], np.ndarray], str]] = {
            "se": (lambda se: se < 0, "is negative"),
            "variance": (lambda variance: variance < 0, "is negative"),
            "df": (lambda df: df <= 0, "is not positive"),
            "p": (lambda p: (p < 0) | (p > 1), "is outside [0, 1]"),
            "lci": (lambda lower: lower > self._get("uci"), "is above the upper limit"),
            "true": (np.isinf, "is infinite"),
        }
        for role, (is_wrong, problem) in tests.items():
            if role in self.values:
                self._refuse(np.flatnonzero(is_wrong(self.values[role])), role, problem)

    def _refuse(self, positions: np.ndarray, role: str, problem: str) -> None:
        if len(positions):
            blocks, rows = np.divmod(positions, len(self.table))
            column = self.columns[role][blocks[0] % len(self.columns[role])]
            text = reading.rows_text(self.table.index[rows[blocks == blocks[0]]])
            raise InputError(f"column {column!r} {problem} in {text}")

    def _refuse_duplicates(self, rows: np.ndarray, members: np.ndarray, replicates: np.ndarray) -> None:
        """Among the `members` of a scenario's `rows` that share an estimand and a method."""
        if (counts := np.bincount(replicates)).max() > 1:
            same = rows[members[replicates == counts.argmax()]]
            raise InputError(
                f"{reading.rows_text(self.table.index[same % len(self.table)])} each hold replicate "
                f"{self.replicates[same[0]]} of {self.methods[same[0]]!r}. Name the columns that tell them "
                f"apart ({option('by')}, {option('method')}, {option('estimand')}), or remove the repeats."
            )

    def _summary(self, code: int) -> Summary:
        own = self.estimands.codes == code
        if (np.isfinite(self._get("estimate")) & own).any():
            return "estimate"
        if "estimate" not in self.values or np.isfinite(self._get("p")[own]).any():
            return "test"
        scored = any(np.isfinite(column[own]).any() for column in self.metrics.values())
        return "metrics" if scored else "estimate"

    def _status(self) -> np.ndarray:
        good = np.isfinite(self._get("estimate"))
        for code, summary in enumerate(self.summaries.values()):
            if summary != "estimate":
                own = self.estimands.codes == code
                good[own] = summary == "metrics" or np.isfinite(self._get("p")[own])
        status = np.where(good, np.int8(Status.OK), np.int8(Status.NOT_ESTIMABLE))
        if "status" in self.columns:
            found = sorted_labels(self.table, "status", as_found=True)
            require_filled(self.table, "status", found.codes < 0)
            codes = [STATUSES.index(reading.find_name(name, STATUSES, "status")) for name in found.categories]
            stated = np.array(codes, np.int8)[found.codes]
            status = np.where(stated == Status.OK, status, stated)
        return status


def _compact(codes: np.ndarray) -> np.ndarray:
    """Small types sort fastest."""
    return codes.astype(np.min_scalar_type(codes.max()), copy=False)


def _groups(codes: np.ndarray) -> list[np.ndarray]:
    """The positions that share each code, in order of code."""
    codes = _compact(codes)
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


def _plain(level: Any) -> Any:
    return level.item() if isinstance(level, np.generic) else level
