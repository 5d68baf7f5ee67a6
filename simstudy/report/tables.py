"""Tables of a study's results, as "estimate (MCSE)". Each function returns a `Table`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.arguments import OneOrMore, as_list
from simstudy.core.errors import InputError, unknown
from simstudy.core.outline import Outline
from simstudy.performance.notes import RATES, Notes
from simstudy.performance.results import Results
from simstudy.performance.summaries import STATUSES
from simstudy.report.markup import table_labels
from simstudy.report.numbers import with_mcse
from simstudy.report.table import Table

__all__ = ["Table", "differences", "failures", "performance", "with_mcse"]

_USUAL = ("bias", "empirical_se", "model_se", "rmse", "coverage")
_MOST_COLUMNS, _MOST_ROWS = 5, 36


def performance(
    results: Results,
    measures: OneOrMore | None = None,
    *,
    estimand: OneOrMore | None = None,
    methods: OneOrMore | None = None,
    at: Mapping[str, Any] | None = None,
    across: str | None = None,
) -> Table:
    """Performance measures with their MCSEs, as a table for a paper.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    measures
        Their names; by default the usual ones for the estimand.
    estimand
        The estimands to show, by name.
    methods
        A name or a list, in the order to show.
    at
        A level, or a list of levels, by factor; by default all.
    across
        What makes the columns: "method", "measure", "estimand" or a factor.

    Returns
    -------
    Table
    """
    rows = _chosen(results.outline, results.summaries.measures, estimand, methods, at)
    return layout(results, _of_measures(results.outline, rows, measures), across)


def differences(
    results: Results,
    measures: OneOrMore | None = None,
    *,
    reference: str | None = None,
    estimand: OneOrMore | None = None,
    methods: OneOrMore | None = None,
    at: Mapping[str, Any] | None = None,
    across: str | None = None,
) -> Table:
    """Each method minus the reference, with the MCSE of that, on the replicates that both completed.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    measures
        Their names; by default the usual ones for the estimand.
    reference
        The method that is subtracted; by default the study's.
    estimand
        The estimands to show, by name.
    methods
        A name or a list, in the order to show.
    at
        A level, or a list of levels, by factor; by default all.
    across
        What makes the columns: "method", "measure", "estimand" or a factor.

    Returns
    -------
    Table
    """
    outline = results.outline
    known = _of_measures(
        outline, _chosen(outline, results.summaries.measures, estimand, methods, at), measures
    )
    rows = matching(paired_rows(results, list(known["measure"].unique()), reference), known)
    if rows.empty:
        raise InputError("paired differences need a method besides the reference")
    return layout(results, rows, across)


def failures(results: Results) -> Table:
    """The fits that failed, by scenario and status. If none did, the number of fits of each method.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.

    Returns
    -------
    Table
    """
    outline, counts = results.outline, results.summaries.counts
    labels = table_labels(outline)
    counts = counts.assign(fits=counts[STATUSES].sum(axis=1), failed=counts[STATUSES[1:]].sum(axis=1))
    if counts["failed"].any():
        counts, factors = counts[counts["failed"] > 0], varied_factors(outline)
        caption = "Failed fits, with the MCSE of their share. A row is listed only if it has any."
    else:
        counts, factors = counts.groupby(["estimand", "method"], sort=False, as_index=False).sum(), []
        caption = "No fit failed."
    statuses = [status for status in STATUSES[1:] if counts[status].any()]
    rows = []
    for row in counts.to_dict("records"):
        share = row["failed"] / row["fits"]
        rows.append(
            [labels.level(name, outline.scenarios[row["_scenario"]].levels[name]) for name in factors]
            + [labels.name(row["estimand"]), labels.name(row["method"])]
            + [str(row[name]) for name in ("fits", *(statuses or ["failed"]))]
            + ([with_mcse(share, (share * (1 - share) / row["fits"]) ** 0.5)] if statuses else [])
        )
    counted = [*map(str.capitalize, statuses), labels.measure("failure_rate")] if statuses else ["Failed"]
    header = [*map(labels.name, factors), "Estimand", "Method", "Fits", *counted]
    return Table(caption, header, rows, keys=len(factors) + 2)


def varied_factors(outline: Outline) -> list[str]:
    return [name for name, levels in outline.factors.items() if len(levels) > 1]


def estimand_families(results: Results) -> dict[str, list[str]]:
    """The estimands that have results, with those such as `risk[time=1]` and `risk[time=5]` together."""
    families: dict[str, list[str]] = {}
    reported = set(results.summaries.counts["estimand"])
    for name in filter(reported.__contains__, results.outline.estimands):
        families.setdefault(results.outline.variants[name].family, []).append(name)
    return families


def usual_rows(results: Results, estimands: list[str]) -> pd.DataFrame:
    """The measures that `performance` shows by default."""
    rows = results.summaries.measures
    return _of_measures(results.outline, rows[rows["estimand"].isin(estimands)], None)


def paired_rows(results: Results, measures: list[str], reference: str | None = None) -> pd.DataFrame:
    """`results.differences`, with each scenario's position in place of its levels."""
    outline, rows = results.outline, results.differences(measures, reference)
    position = {tuple(scenario.levels.values()): index for index, scenario in enumerate(outline.scenarios)}
    names = list(outline.scenarios[0].levels)
    found = [position[levels] for levels in rows[names].itertuples(index=False, name=None)] if names else 0
    return rows.drop(columns=names).assign(_scenario=found)


def matching(paired: pd.DataFrame, wanted: pd.DataFrame) -> pd.DataFrame:
    """The paired differences of the measures in `wanted`, in its order."""
    keys = ["_scenario", "estimand", "method", "measure"]
    return wanted[keys].merge(paired, on=keys)


def _checked(what: str, names: Any, allowed: Sequence[Any]) -> list[Any]:
    for name in as_list(names):
        if name not in allowed:
            raise InputError(unknown(what, name, allowed))
    return as_list(names)


def _chosen(
    outline: Outline,
    rows: pd.DataFrame,
    estimands: OneOrMore | None,
    methods: OneOrMore | None,
    at: Mapping[str, Any] | None,
) -> pd.DataFrame:
    for column, names, allowed in (
        ("estimand", estimands, list(outline.estimands)),
        ("method", methods, outline.methods),
    ):
        if names is not None:
            rows = rows[rows[column].isin(_checked(column, names, allowed))]
    for factor in _checked("factor", list(at or {}), list(outline.factors)):
        levels = _checked(f"level of {factor}", (at or {})[factor], outline.factors[factor])
        kept = np.array([scenario.levels[factor] in levels for scenario in outline.scenarios])
        rows = rows[kept[rows["_scenario"].to_numpy(int)]]
    if rows.empty:
        raise InputError("no result matches these estimands, methods and levels")
    return rows


def _of_measures(outline: Outline, rows: pd.DataFrame, measures: OneOrMore | None) -> pd.DataFrame:
    """The rows of these measures, or of each estimand's usual ones, in that order."""
    if measures is None:
        wanted = [
            (estimand, name)
            for estimand, own in rows.groupby("estimand", sort=False)
            for name in _usual(outline, str(estimand), list(own["measure"][own["n_used"] > 0].unique()))
        ]
    else:
        names = _checked("measure", measures, list(rows["measure"].unique()))
        wanted = [(estimand, name) for estimand in rows["estimand"].unique() for name in names]
    return pd.DataFrame(wanted, columns=["estimand", "measure"]).merge(rows)


def _usual(outline: Outline, estimand: str, found: list[str]) -> list[str]:
    if outline.kept_measures is not None:
        names = [name for name in outline.kept_measures if name in found]
    elif outline.estimands[estimand] == "estimate":
        names = [name for name in (_USUAL if "bias" in found else ("mean", *_USUAL)) if name in found]
    else:
        names = [name for name in found if name != "failure_rate" and "_decile_" not in name]
    return names or ["failure_rate"]


def _dimensions(
    outline: Outline, notes: Notes, rows: pd.DataFrame
) -> dict[str, tuple[str, np.ndarray, list[str]]]:
    """For each dimension its heading, the code of each row, and the text of each code."""
    labels = table_labels(outline)
    scenarios = rows["_scenario"].to_numpy(int)
    found = {}
    for name, levels in outline.factors.items():
        codes = np.array([levels.index(scenario.levels[name]) for scenario in outline.scenarios])
        found[name] = labels.name(name), codes[scenarios], [labels.level(name, level) for level in levels]
    for name, names in (("estimand", list(outline.estimands)), ("method", outline.methods)):
        found[name] = (
            name.capitalize(),
            pd.Index(names).get_indexer(rows[name]),
            list(map(labels.name, names)),
        )
    measures = rows["measure"].to_numpy(object, copy=True)
    rejections = np.flatnonzero(measures == "rejection")
    places = list(
        rows.iloc[rejections][["_scenario", "estimand", "method"]].itertuples(index=False, name=None)
    )
    measures[rejections] = [rate or "rejection" for rate in notes.rates_at(places)]
    codes, names = pd.factorize(measures)
    # Not by their labels: a factor is often named size.
    texts = [name.capitalize() if name in RATES else labels.measure(name) for name in names]
    return found | {"measure": ("Measure", codes, texts)}


def notes_of(results: Results) -> Notes:
    """With the study's labels."""
    return Notes(results.outline, results.summaries.usage, table_labels(results.outline).name)


def layout(results: Results, rows: pd.DataFrame, across: str | None = None) -> Table:
    """Sets out rows like those of `results.summaries.measures`."""
    outline, notes = results.outline, notes_of(results)
    dimensions = _dimensions(outline, notes, rows)
    sizes = {name: len(np.unique(codes)) for name, (_, codes, _) in dimensions.items()}
    if across is None:
        # Methods are easiest to compare side by side, unless that makes the table wide or far longer.
        shorter = sizes["measure"] > sizes["method"] and len(rows) > _MOST_ROWS * sizes["method"]
        side_by_side = 1 < sizes["method"] <= _MOST_COLUMNS and not shorter
        too_wide = sizes["measure"] > max(_MOST_COLUMNS, sizes["method"])
        across = "method" if side_by_side or too_wide else "measure"
    _checked("dimension", across, list(dimensions))
    stub = [name for name in ("estimand", "measure", *outline.factors, "method") if name != across]
    fixed = [name for name in stub if sizes[name] == 1]
    stub = [name for name in stub if sizes[name] > 1] or [fixed.pop()]

    keys, row_of = np.unique([dimensions[name][1] for name in stub], axis=1, return_inverse=True)
    columns, column_of = np.unique(dimensions[across][1], return_inverse=True)
    cells = np.full((keys.shape[1], len(columns)), "", object)
    cells[row_of.ravel(), column_of] = list(
        map(with_mcse, rows["value"].tolist(), rows["mcse"].tolist(), strict=True)
    )
    body = [
        [dimensions[name][2][code] for name, code in zip(stub, key, strict=True)] + line
        for key, line in zip(keys.T, cells.tolist(), strict=True)
    ]
    labels = table_labels(outline)
    tops = [dimensions[across][2][code] for code in columns]
    if across in outline.factors:
        tops = [labels.levels({across: outline.factors[across][code]}) for code in columns]
    header = [dimensions[name][0] for name in stub] + tops
    only = {name: dimensions[name][2][dimensions[name][1][0]] for name in fixed}
    return Table(
        _caption(outline, rows, only),
        header,
        body,
        len(stub),
        _note(rows),
        remarks=" ".join(notes.on_rows(rows)),
    )


def _caption(outline: Outline, rows: pd.DataFrame, only: Mapping[str, str]) -> str:
    """Names what is the same in every cell."""
    labels = table_labels(outline)
    first = outline.scenarios[rows["_scenario"].iat[0]].levels
    levels = labels.levels({name: level for name, level in first.items() if name in only})
    caption = only.get("measure", "Performance")
    caption += f" of {only['method']}" if "method" in only else ""
    caption += f" for {only['estimand']}" if "estimand" in only else ""
    caption += f" ({levels})" if levels else ""
    if "reference" not in rows:
        return f"{caption}."
    bases = rows[["reference", "estimand"]].drop_duplicates()
    against = labels.name(bases["reference"].iat[0])
    if bases["reference"].nunique() > 1:
        against = ", ".join(f"{labels.name(base)} for {labels.name(name)}" for base, name in bases.to_numpy())
    return f"{caption}: paired differences, each method minus {against}."


def _note(rows: pd.DataFrame) -> str:
    used = rows["n_used"][rows["n_used"] > 0]
    note = "Monte Carlo standard errors are in parentheses"
    if len(used):
        span = f"{used.min():,}" + (f" to {used.max():,}" if used.max() > used.min() else "")
        note += f"; {span} replicates a cell"
    return f"{note}." + (" A dash marks what is undefined." if rows["value"].isna().any() else "")
