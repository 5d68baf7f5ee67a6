"""Tables of a study's results, as "estimate (MCSE)". Each function returns a `Table`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.arguments import OneOrMore, as_list
from simstudy.core.errors import InputError
from simstudy.core.outline import Outline
from simstudy.performance.results import Results
from simstudy.performance.summaries import STATUSES
from simstudy.report.cells import CellFormat, checked_names
from simstudy.report.layout import Order, layout, varied_factors
from simstudy.report.markup import table_labels
from simstudy.report.numbers import with_mcse
from simstudy.report.plots.selection import chosen_methods, members, wanted_levels
from simstudy.report.restyling import restyled
from simstudy.report.table import Table

__all__ = ["Table", "differences", "failures", "performance", "with_mcse"]

_USUAL = ("bias", "empirical_se", "model_se", "rmse", "coverage")


def performance(
    results: Results,
    measures: OneOrMore | None = None,
    *,
    estimand: OneOrMore | None = None,
    methods: OneOrMore | None = None,
    at: Mapping[str, Any] | None = None,
    across: OneOrMore | None = None,
    digits: int | Mapping[str, int] | None = None,
    mcse: bool = True,
    percent: bool | OneOrMore = False,
    truth: bool = False,
    caption: str | None = None,
    label: str = "",
    labels: Mapping[str, str] | None = None,
) -> Table:
    """Performance measures with their MCSEs, as a table for a paper.

    Parameters
    ----------
    results
        From `run`, `open_results` or `summarize`.
    measures
        Their names; by default the usual ones for the estimand.
    estimand
        A name or a list, in the order to show.
    methods
        A name or a list, in the order to show.
    at
        A level, or a list of levels, by factor, in the order to show; by default all.
    across
        What makes the columns: "method", "measure", "estimand" or a factor. Two make a header of two levels.
    digits
        Decimal places, by measure or for all; a percentage then has two fewer.
        By default the MCSE decides.
    mcse
        Show each in parentheses. If false, the note gives the largest of each measure.
    percent
        Show shares, such as coverage, as percentages; or the measures that are listed.
    truth
        Add the true values.
    caption
        In place of the computed one.
    label
        For LaTeX's references, such as "tab:risk".
    labels
        Display text by name, besides the study's.

    Returns
    -------
    Table
    """
    results, order = restyled(results, labels), _order(results.outline, estimand, methods, at)
    rows = _of_measures(results.outline, _chosen(results, order), measures)
    table = layout(results, rows, across, order, CellFormat(digits, mcse, percent), truth)
    return replace(table, caption=table.caption if caption is None else caption, label=label)


def differences(
    results: Results,
    measures: OneOrMore | None = None,
    *,
    reference: str | None = None,
    estimand: OneOrMore | None = None,
    methods: OneOrMore | None = None,
    at: Mapping[str, Any] | None = None,
    across: OneOrMore | None = None,
    digits: int | Mapping[str, int] | None = None,
    mcse: bool = True,
    percent: bool | OneOrMore = False,
    caption: str | None = None,
    label: str = "",
    labels: Mapping[str, str] | None = None,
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
        A name or a list, in the order to show.
    methods
        A name or a list, in the order to show.
    at
        A level, or a list of levels, by factor, in the order to show; by default all.
    across
        What makes the columns: "method", "measure", "estimand" or a factor. Two make a header of two levels.
    digits
        Decimal places, by measure or for all; a percentage then has two fewer.
        By default the MCSE decides.
    mcse
        Show each in parentheses. If false, the note gives the largest of each measure.
    percent
        Show shares, such as coverage, as percentages; or the measures that are listed.
    caption
        In place of the computed one.
    label
        For LaTeX's references, such as "tab:risk".
    labels
        Display text by name, besides the study's.

    Returns
    -------
    Table
    """
    results, order = restyled(results, labels), _order(results.outline, estimand, methods, at)
    known = _of_measures(results.outline, _chosen(results, order), measures)
    rows = matching(paired_rows(results, list(known["measure"].unique()), reference), known)
    if rows.empty:
        raise InputError("paired differences need a method besides the reference")
    table = layout(results, rows, across, order, CellFormat(digits, mcse, percent))
    return replace(table, caption=table.caption if caption is None else caption, label=label)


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


def _order(
    outline: Outline, estimands: OneOrMore | None, methods: OneOrMore | None, at: Mapping[str, Any] | None
) -> Order:
    order: Order = {"method": chosen_methods(outline, methods), **wanted_levels(outline.factors, at)}
    if estimands is not None:
        order["estimand"] = [one for name in as_list(estimands) for one in members("estimand", name, outline)]
    return {name: list(dict.fromkeys(levels)) for name, levels in order.items()}


def _chosen(results: Results, order: Order) -> pd.DataFrame:
    outline, rows = results.outline, results.summaries.measures
    for name, levels in order.items():
        if name in outline.factors:
            kept = np.array([scenario.levels[name] in levels for scenario in outline.scenarios])
            rows = rows[kept[rows["_scenario"].to_numpy(int)]]
        else:
            rows = rows[rows[name].isin(levels)]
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
        names = checked_names("measure", measures, list(rows["measure"].unique()))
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
