"""The results of a study, read one scenario at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError, unknown
from simstudy.core.files import write_new_file
from simstudy.core.fits import Fits, Status
from simstudy.core.outline import Outline
from simstudy.performance.measures import difference, measure_names, measured
from simstudy.performance.notes import Notes, Place, Usage
from simstudy.performance.replicates import Pair, ReplicateFits, reference_among, with_failures_handled
from simstudy.performance.summaries import ESTIMATE_FIELDS, STATUSES, Summaries
from simstudy.writing import check_suffix, write_table

if TYPE_CHECKING:
    import xarray as xr


class Results:
    """The fits of a study and their performance. `run`, `open_results` and `summarize` give one.

    `table()` gives the measures as a DataFrame, `differences()` the paired comparisons, and `failures()` what
    went wrong.

    Parameters
    ----------
    outline
        The study's factors, scenarios, estimands and methods.
    load
        Reads the fits of a scenario, by its position in `outline.scenarios`.
    folder
        Where the results are stored, if they are.

    Attributes
    ----------
    performance, estimates
        xarray Datasets of the measures and of every fit.
    """

    def __init__(
        self, outline: Outline, load: Callable[[int], dict[Pair, Fits]], folder: Path | None = None
    ) -> None:
        self.outline = outline
        self.folder = folder
        self._load = load

    @cached_property
    def performance(self) -> "xr.Dataset":
        """`value`, `mcse` and `n_used` by measure; `fits` by status; the `truth`; and notes on both."""
        from simstudy.performance.datasets import performance_dataset

        return performance_dataset(self.outline, self.summaries)

    @cached_property
    def estimates(self) -> "xr.Dataset":
        """Every fit, read only when values are asked for. `status` is -1 where there is no fit."""
        from simstudy.performance.datasets import estimates_dataset

        return estimates_dataset(self.outline, self.metrics, self._fields_at)

    def _fields_at(self, index: int) -> dict[Pair, dict[str, np.ndarray]]:
        return self.fields(index, self.fits(index))

    def table(self) -> pd.DataFrame:
        """One row a measure, as in performance.csv."""
        measures = self.summaries.measures
        notes = Notes(self.outline, self.summaries.usage).by_row(measures)
        return self._with_levels(measures.assign(value_note=notes))

    def notes(self, estimand: str | None = None, measure: str | None = None) -> list[str]:
        """What a reader must know of the numbers, as sentences for a caption.

        Parameters
        ----------
        estimand, measure : str, optional
            The one to speak of. By default, all.

        Returns
        -------
        list of str
            On log scales, least-false truths, methods that aim at something else, and fits that were left
            out or replaced.
        """
        rows = self.summaries.measures
        families = rows["estimand"].map(
            {name: self.outline.variants[name].family for name in self.outline.estimands}
        )
        if estimand is not None:
            rows = rows[(rows["estimand"] == estimand) | (families == estimand)]
            if rows.empty:
                raise InputError(unknown("estimand", estimand, self.outline.estimands))
        if measure is not None:
            if measure not in set(rows["measure"]):
                raise InputError(unknown("measure", measure, rows["measure"].unique()))
            rows = rows[rows["measure"] == measure]
        return Notes(self.outline, self.summaries.usage).on_rows(rows)

    def failures(self) -> pd.DataFrame:
        """One row for each status and message: its `count`, and the first `replicate` that has it.

        Warnings are listed too, under the status `warning`.
        """
        return self._with_levels(self.summaries.messages)

    def differences(self, measures: str | list[str] = "bias", reference: str | None = None) -> pd.DataFrame:
        """Each method's measure minus the reference's, on the replicates that both completed."""
        names = [measures] if isinstance(measures, str) else measures
        if unknown_names := sorted(
            set(names) - set(known := self.summaries.measures["measure"].unique()), key=str
        ):
            raise InputError(unknown("measure", unknown_names[0], known))
        if reference is not None and reference not in self.outline.methods:
            raise InputError(unknown("method", reference, self.outline.methods))
        require_code(self, names, "a difference in")
        rows = []
        for index in range(len(self.outline.scenarios)):
            treated = self.replicates(index)
            for (estimand, method), ours in treated.items():
                methods = [other for name, other in treated if name == estimand]
                base = reference_among(methods, reference or self.outline.performance.reference)
                for name in names:
                    if method != base and name in measure_names(ours, self.outline):
                        found = difference(name, ours, treated[estimand, base], self.outline)
                        rows.append((index, estimand, method, base, name, *found))
        columns = ["_scenario", "estimand", "method", "reference", "measure", "value", "mcse", "n_used"]
        return self._with_levels(pd.DataFrame(rows, columns=columns))

    def export(self, path: str | Path, force: bool = False, estimand: str | None = None) -> None:
        """Writes one row a fit to a .csv, .parquet or .dta file.

        rsimsum needs every method in every group, which the rows of one `estimand` give it.
        """
        check_suffix(Path(path))
        parts = (self.rows(index) for index in range(len(self.outline.scenarios)))
        if estimand is not None:
            names = [
                name
                for name in self.outline.estimands
                if estimand in (name, self.outline.variants[name].family)
            ]
            if not names:
                raise InputError(unknown("estimand", estimand, self.outline.estimands))
            counts = self.summaries.counts
            methods = list(counts["method"][counts["estimand"].isin(names)].unique())
            parts = (
                rows[rows["estimand"].isin(names)].astype(
                    {"estimand": pd.CategoricalDtype(names), "method": pd.CategoricalDtype(methods)}
                )
                for rows in parts
            )
        write_new_file(Path(path), lambda draft: write_table(parts, draft), force)

    def rows(self, index: int) -> pd.DataFrame:
        """The fits of a scenario as they came, one a row, in order of estimand, method and replicate."""
        scenario, fits = self.outline.scenarios[index], self.fits(index)
        fields = self.fields(index, fits)
        numbers = np.asarray(scenario.replicate_labels or range(scenario.replicates))
        estimands, methods = list(self.outline.estimands), self.outline.methods

        def labels(position: int, names: list[str]) -> pd.Categorical:
            codes = np.array([names.index(pair[position]) for pair in fits], int)
            return pd.Categorical.from_codes(codes.repeat(scenario.replicates), names)

        def joined(name: str) -> np.ndarray:
            return np.concatenate([fields[pair][name] for pair in fits] or [np.empty(0)])

        return pd.DataFrame(
            {"replicate": np.tile(numbers, len(fits))}
            | scenario.levels
            | {"estimand": labels(0, estimands), "method": labels(1, methods)}
            | {name: joined(name) for name in ESTIMATE_FIELDS}
            | {"status": pd.Categorical.from_codes(joined("status").astype(int), STATUSES)}
            | {name: joined(name) for name in self.metrics}
        )

    def fields(self, index: int, fits: dict[Pair, Fits]) -> dict[Pair, dict[str, np.ndarray]]:
        """The variables of `estimates` for one scenario. Failures stay failures, whatever their treatment."""
        as_they_came = self.outline.performance.model_copy(
            update={"failures": "drop_method", "fallback": None}
        )
        treated = with_failures_handled(
            fits,
            self.outline.estimands,
            self.outline.scenarios[index].truths,
            as_they_came,
            self.outline.variants,
        )
        return {
            pair: {name: found.field(name) for name in ("estimate", "p", *self.metrics)}
            | {"se": found.se, "lci": found.interval[0], "uci": found.interval[1], "true": found.truth}
            | {"status": fits[pair].status}
            for pair, found in treated.items()
        }

    def fits(self, index: int) -> dict[Pair, Fits]:
        """The stored fits of a scenario by (estimand, method)."""
        return reported(self._load(index))

    def replicates(self, index: int, fits: dict[Pair, Fits] | None = None) -> dict[Pair, ReplicateFits]:
        """As `fits`, with failures treated as the study asks: what the measures are computed from."""
        truths = self.outline.scenarios[index].truths
        return with_failures_handled(
            fits or self.fits(index),
            self.outline.estimands,
            truths,
            self.outline.performance,
            self.outline.variants,
        )

    @cached_property
    def metrics(self) -> list[str]:
        """The numbers that prediction estimands record."""
        scored = [name for name, summary in self.outline.estimands.items() if summary == "metrics"]
        if not scored:
            return []
        table = self.summaries.measures
        names = table["measure"][table["estimand"].isin(scored)].unique()
        return [
            name
            for name in names
            if name not in ("failure_rate", "instability", *ESTIMATE_FIELDS, *self._own_names)
        ]

    @cached_property
    def _own_names(self) -> set[str]:
        """Of the user's measures."""
        stored = (by_method for one in self.outline.scenarios for by_method in one.own_values.values())
        return {name for by_method in stored for values in by_method.values() for name in values}.union(
            self.outline.own_measures
        )

    @cached_property
    def summaries(self) -> Summaries:
        """All that is made from the fits, in one pass."""
        usage: dict[Place, Usage] = {}
        unreported: list[Place] = []
        measures: list[Any] = []
        counts: list[Any] = []
        messages: list[Any] = []
        for index in range(len(self.outline.scenarios)):
            stored = self._load(index)
            fits = reported(stored)
            treated = self.replicates(index, fits)
            measures += self._measures(index, treated)
            usage |= {(index, *pair): Usage.of(found) for pair, found in treated.items()}
            unreported += [(index, *pair) for pair in stored if pair not in fits]
            for pair, found in fits.items():
                counts.append((index, *pair, *np.bincount(found.status, minlength=len(STATUSES))))
                messages += [(index, *pair, *row) for row in _messages(found)]
        keys = ["_scenario", "estimand", "method"]
        return Summaries(
            pd.DataFrame(measures, columns=[*keys, "measure", "value", "mcse", "n_used", "truth"]),
            pd.DataFrame(counts, columns=[*keys, *STATUSES]),
            pd.DataFrame(messages, columns=[*keys, "status", "message", "count", "replicate"]),
            usage,
            unreported,
        )

    def _measures(self, index: int, treated: dict[Pair, ReplicateFits]) -> Iterator[tuple[Any, ...]]:
        outline, kept = self.outline, self.outline.kept_measures
        stored, jackknife = outline.scenarios[index].own_values, outline.performance.mcse == "jackknife"
        # A metric that does not apply to a method keeps its row, with n_used 0.
        names: dict[str, dict[str, None]] = {}
        for (estimand, method), found in treated.items():
            listed = [*measure_names(found, outline), *stored.get(estimand, {}).get(method, ())]
            names.setdefault(estimand, {}).update(dict.fromkeys(listed))
        for (estimand, method), found in treated.items():
            truth = found.target.value
            if "true" in found.values and not np.isnan(found.truth).all():
                truth = np.nanmean(found.truth)
            for name in sorted(names[estimand], key=lambda name: name == "failure_rate"):
                if kept is None or name in kept or name == "failure_rate":
                    value = stored.get(estimand, {}).get(method, {}).get(name) or measured(
                        name, found, jackknife, outline
                    )
                    yield index, estimand, method, name, *value, truth

    def _with_levels(self, table: pd.DataFrame) -> pd.DataFrame:
        levels = pd.DataFrame([scenario.levels for scenario in self.outline.scenarios])
        levels = levels.take(table["_scenario"].to_numpy(int)).reset_index(drop=True)
        return pd.concat([levels, table.drop(columns="_scenario")], axis="columns")

    def __repr__(self) -> str:
        outline = self.outline
        return (
            f"<Results: {len(outline.scenarios)} scenarios; estimands {', '.join(outline.estimands)}; "
            f"methods {', '.join(outline.methods)}>"
        )


def require_code(results: Results, measures: list[str], purpose: str) -> None:
    """Of the user's own measures, results that were opened hold only the values."""
    for name in measures:
        if name in results._own_names and name not in results.outline.own_measures:
            raise InputError(
                f"{purpose} {name} needs its code, which opening results never runs. "
                "Take the results from `run`, which reuses every fit."
            )


def reported(fits: dict[Pair, Fits]) -> dict[Pair, Fits]:
    """Drops what a method never reported. What it left out only at times counts as not estimable."""
    kept = {}
    for pair, found in fits.items():
        left_out = found.status == Status.NOT_REPORTED
        if not left_out.all():
            found.status[left_out] = Status.NOT_ESTIMABLE
            kept[pair] = found
    return kept


def _messages(fits: Fits) -> Iterator[tuple[str, str, int, int]]:
    failures = {row: (STATUSES[fits.status[row]], text) for row, text in fits.messages.items()}
    for texts in (failures, {row: ("warning", text) for row, text in fits.warnings.items()}):
        first = {texts[row]: row for row in sorted(texts, reverse=True)}
        counts = Counter(texts.values())
        for key in sorted(first, key=first.__getitem__):
            yield key[0], key[1], counts[key], first[key]
