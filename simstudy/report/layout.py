"""Sets out rows of measures as a table: which dimensions run down, and which across."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.arguments import OneOrMore
from simstudy.core.errors import InputError
from simstudy.core.outline import Outline
from simstudy.core.prose import about
from simstudy.performance.notes import RATES, Notes
from simstudy.performance.results import Results
from simstudy.report.cells import CellFormat, checked_names
from simstudy.report.markup import table_labels
from simstudy.report.table import Table

Order = dict[str, list[Any]]  # by dimension, the levels to show; of any other, all in the study's order

_MOST_COLUMNS, _MOST_ROWS = 5, 36
_TRUTH = -1  # as the code of a method or a measure


class _Dimension(NamedTuple):
    heading: str
    codes: np.ndarray  # by row
    texts: list[str]  # by code
    tops: list[str]  # the same above a column, where a factor's level needs its name


def varied_factors(outline: Outline) -> list[str]:
    return [name for name, levels in outline.factors.items() if len(levels) > 1]


def notes_of(results: Results) -> Notes:
    """With the study's labels."""
    return Notes(results.outline, results.summaries.usage, table_labels(results.outline).name)


def layout(
    results: Results,
    rows: pd.DataFrame,
    across: OneOrMore | None = None,
    order: Order | None = None,
    cells: CellFormat | None = None,
    truth: bool = False,
) -> Table:
    """`rows` are like those of `results.summaries.measures`."""
    outline, notes, cells = results.outline, notes_of(results), cells or CellFormat()
    cells.check(list(rows["measure"].unique()))
    dimensions, texts = _dimensions(outline, notes, rows, order or {}, cells), cells.texts(rows)
    sizes = {name: len(np.unique(one.codes)) for name, one in dimensions.items()}
    top = checked_names(
        "dimension", _usual_across(sizes, len(rows)) if across is None else across, list(sizes)
    )
    if not 1 <= len(top) <= 2:
        raise InputError(f"across: found {top}; allowed: one dimension, or two for a header of two levels")
    stub = [name for name in ("estimand", "measure", *outline.factors, "method") if name not in top]
    fixed = [name for name in stub if sizes[name] == 1]
    only = {name: dimensions[name].texts[dimensions[name].codes[0]] for name in fixed}
    if truth:
        # It is a column if methods or measures are, and else a row among the measures.
        instead_of = [name for name in top if name in ("method", "measure")] or ["method", "measure"]
        texts = _add_truths(outline, rows, dimensions, texts, instead_of, cells)
        fixed = [name for name in fixed if name != instead_of[-1]]
    stub = [name for name in stub if name not in fixed] or fixed[-1:]
    only = {name: text for name, text in only.items() if name not in stub}

    keys, row_of = np.unique([dimensions[name].codes for name in stub], axis=1, return_inverse=True)
    columns, column_of = np.unique([dimensions[name].codes for name in top], axis=1, return_inverse=True)
    grid = np.full((keys.shape[1], columns.shape[1]), "", object)
    grid[row_of.ravel(), column_of.ravel()] = texts
    body = [
        [dimensions[name].texts[code] for name, code in zip(stub, key, strict=True)] + line
        for key, line in zip(keys.T, grid.tolist(), strict=True)
    ]
    *above, names = (
        [dimensions[name].tops[code] for code in codes] for name, codes in zip(top, columns, strict=True)
    )
    return Table(
        _caption(outline, rows, only),
        [dimensions[name].heading for name in stub] + names,
        body,
        len(stub),
        cells.note(rows, table_labels(outline)),
        remarks=" ".join(notes.on_rows(rows)),
        groups=[""] * len(stub) + above[0] if above else (),
    )


def _usual_across(sizes: Mapping[str, int], cells: int) -> str:
    """Methods are easiest to compare side by side, unless that makes the table wide or far longer."""
    shorter = sizes["measure"] > sizes["method"] and cells > _MOST_ROWS * sizes["method"]
    side_by_side = 1 < sizes["method"] <= _MOST_COLUMNS and not shorter
    too_wide = sizes["measure"] > max(_MOST_COLUMNS, sizes["method"])
    return "method" if side_by_side or too_wide else "measure"


def _dimensions(
    outline: Outline, notes: Notes, rows: pd.DataFrame, order: Order, cells: CellFormat
) -> dict[str, _Dimension]:
    labels, scenarios, found = table_labels(outline), rows["_scenario"].to_numpy(int), {}
    for name, levels in (
        outline.factors | {key: order[key] for key in order.keys() & outline.factors}
    ).items():
        places = {level: place for place, level in enumerate(levels)}
        codes = np.array([places.get(scenario.levels[name], 0) for scenario in outline.scenarios])[scenarios]
        texts = [labels.level(name, level) for level in levels]
        found[name] = _Dimension(
            labels.name(name), codes, texts, [labels.levels({name: one}) for one in levels]
        )
    for name, everyone in (("estimand", list(outline.estimands)), ("method", outline.methods)):
        texts = list(map(labels.name, names := order.get(name, everyone)))
        found[name] = _Dimension(name.capitalize(), pd.Index(names).get_indexer(rows[name]), texts, texts)
    measures = rows["measure"].to_numpy(object, copy=True)
    rejections = np.flatnonzero(measures == "rejection")
    tested = list(
        rows.iloc[rejections][["_scenario", "estimand", "method"]].itertuples(index=False, name=None)
    )
    measures[rejections] = [rate or "rejection" for rate in notes.rates_at(tested)]
    codes, distinct = pd.factorize(measures)
    # Not by their labels: a factor is often named size.
    texts = [
        (name.capitalize() if name in RATES else labels.measure(name))
        + " (%)" * cells.is_percent("rejection" if name in RATES else name)
        for name in distinct
    ]
    return found | {"measure": _Dimension("Measure", codes, texts, texts)}


def _add_truths(
    outline: Outline,
    rows: pd.DataFrame,
    dimensions: dict[str, _Dimension],
    texts: np.ndarray,
    instead_of: list[str],
    cells: CellFormat,
) -> np.ndarray:
    """Adds a cell for each row that has a true value, to the `dimensions` and to the `texts` returned."""
    is_estimate = rows["estimand"].map(outline.estimands) == "estimate"
    if not (known := (is_estimate & rows["truth"].notna()).to_numpy()).any():
        raise InputError("truth: these estimands have no true value to show, as tests and predictions do not")
    heading = table_labels(outline).measure("truth") + " (%)" * cells.is_percent("truth")
    for name, one in dimensions.items():
        own = np.full(known.sum(), _TRUTH) if name in instead_of else one.codes[known]
        last = [heading if name == instead_of[-1] else ""]
        dimensions[name] = _Dimension(
            one.heading, np.append(one.codes, own), one.texts + last, one.tops + last
        )
    return np.append(texts, cells.truth_texts(rows["truth"].to_numpy()[known]))


def _caption(outline: Outline, rows: pd.DataFrame, only: Mapping[str, str]) -> str:
    """Names what is the same in every cell."""
    labels = table_labels(outline)
    first = outline.scenarios[rows["_scenario"].iat[0]].levels
    levels = labels.levels({name: level for name, level in first.items() if name in only})
    caption = only.get("measure", "Performance")
    caption += f" of {only['method']}" if "method" in only else ""
    caption = about(caption, only["estimand"]) if "estimand" in only else caption
    caption += f" ({levels})" if levels else ""
    if "reference" not in rows:
        return f"{caption}."
    bases = rows[["reference", "estimand"]].drop_duplicates()
    against = labels.name(bases["reference"].iat[0])
    if bases["reference"].nunique() > 1:
        against = ", ".join(f"{labels.name(base)} for {labels.name(name)}" for base, name in bases.to_numpy())
    return f"{caption}. Paired differences: each method minus {against}."
