"""The fits that deserve a second look, failures and outliers, with the command that replays each."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np

from simstudy.core.outline import levels_text
from simstudy.performance.replicates import ReplicateFits
from simstudy.performance.results import Results
from simstudy.report.layout import varied_factors
from simstudy.report.markup import table_labels
from simstudy.report.numbers import plain
from simstudy.report.table import Table

FAR = 10
_LISTED = 20
_FEWEST = 20  # values, below which the median absolute deviation is too rough a scale
_MAD_TO_SD = 1.4826


def reasons(results: Results) -> Table | None:
    """The commonest messages of failures and warnings."""
    messages, labels = results.summaries.messages, table_labels(results.outline)
    if messages.empty:
        return None
    groups = messages.groupby(["method", "status", "message"], sort=False, as_index=False).agg(
        count=("count", "sum"), scenario=("_scenario", "first"), replicate=("replicate", "first")
    )
    commonest = groups.sort_values("count", ascending=False, kind="stable").head(_LISTED)
    rows = [
        [labels.name(row["method"]), row["status"], f"{row['count']:,}", shorten(row["message"], 300)]
        + [where_to_find(results, row["scenario"], row["replicate"], row["method"])]
        for row in commonest.to_dict("records")
    ]
    header = ["Method", "Status", "Fits", "Message", "First case"]
    note = f"These are the {_LISTED} commonest of {len(groups):,}." if len(groups) > _LISTED else ""
    return Table("Messages of failures and warnings.", header, rows, 2, note, texts=2)


def outliers(results: Results) -> Table | None:
    """Values more than `FAR` robust SDs from their median, and SEs more than `FAR` times theirs."""
    labels = table_labels(results.outline)
    total = 0
    worst: list[Any] = []
    for index in range(len(results.outline.scenarios)):
        for pair, replicates in results.replicates(index).items():
            for name, values, distances in _distances(replicates):
                total += int((distances > FAR).sum())
                row = int(np.nanargmax(distances))
                if distances[row] > FAR:
                    worst.append(
                        (-distances[row], index, *pair, name, row, values[row], np.nanmedian(values))
                    )
    if not worst:
        return None
    rows = [
        [labels.name(method), labels.name(estimand), labels.measure(name), plain(value), plain(median)]
        + [where_to_find(results, index, row, method)]
        for _, index, estimand, method, name, row, value, median in sorted(worst)[:_LISTED]
    ]
    note = (
        "The furthest are shown, at most one for each method, quantity and scenario."
        if total > len(rows)
        else ""
    )
    header = ["Method", "Estimand", "Quantity", "Value", "Median", "Case"]
    return Table(f"{total:,} outlier{'s' if total > 1 else ''}.", header, rows, 3, note, texts=1)


def where_to_find(results: Results, index: int, row: int, method: str) -> str:
    """The command that replays a fit; without a stored study, its scenario and label."""
    scenario = results.outline.scenarios[index]
    levels = {name: scenario.levels[name] for name in varied_factors(results.outline)}
    if results.folder is None:
        label = scenario.replicate_labels[row] if scenario.replicate_labels else row
        return ", ".join(filter(None, [table_labels(results.outline).levels(levels), f"replicate {label}"]))
    folder = results.folder.resolve()
    name = str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)
    at = ["--at", levels_text(levels)] if levels else []
    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)(
        [
            "simstudy",
            "replay",
            f"./{name}" if name.startswith("-") else name,
            *at,
            "--replicate",
            str(row),
            "--method",
            method,
        ]
    )


def _distances(replicates: ReplicateFits) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if replicates.summary == "metrics":
        quantities = {name: values for name, values in replicates.values.items() if values.ndim == 1}
    elif "true" in replicates.values:
        quantities = {"Error": replicates.error, "SE": replicates.se}
    else:
        quantities = {"Estimate": replicates.estimate, "SE": replicates.se}
    for name, values in quantities.items():
        known = values[np.isfinite(values)]
        if len(known) < _FEWEST:
            continue
        median = _median(known)
        centre, scale = (
            (0, median) if name == "SE" else (median, _MAD_TO_SD * _median(np.abs(known - median)))
        )
        if scale > 1e-9 * abs(median):
            yield name, values, np.abs(values - centre) / scale


def _median(values: np.ndarray) -> float:
    """The upper median, in a tenth of numpy's time for short arrays."""
    return np.partition(values, len(values) // 2)[len(values) // 2]
