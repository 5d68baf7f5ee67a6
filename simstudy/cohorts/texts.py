"""A validation's numbers as rounded text, and cells set out as a table."""

from collections.abc import Iterable
from math import floor, isfinite, log10
from typing import Any

import numpy as np

from simstudy.report.numbers import MISSING, plain
from simstudy.report.table import Table

_FINE = ("brier", "integrated_brier", "ici", "e50", "e90", "emax", "root_squared_bias", "net_benefit")


def p_phrase(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_text(p)}"


def p_text(p: float) -> str:
    return MISSING if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def number(value: float, places: int) -> str:
    return f"{value:z.{places}f}" if abs(value) < 1e5 else plain(value, 3)


def interval(value: float, lower: float, upper: float, places: int) -> str:
    limits = f" ({number(lower, places)}\xa0to\xa0{number(upper, places)})"  # a cell breaks only before it
    return number(value, places) + limits * (not np.isnan(lower))


def percent(value: float, lower: float, upper: float) -> str:
    return interval(100 * value, 100 * lower, 100 * upper, 1)


def metric_text(row: Any, more: int = 0) -> str:
    mark = "\xa0†" if getattr(row, "variant", "") == "Poisson" else ""
    return interval(row.value, row.lower, row.upper, 3 + max(more, row.metric in _FINE)) + mark


def ratio_text(row: Any) -> str:
    """With enough places to show the interval of a covariate in days or grams."""
    width = row.upper - row.lower
    places = min(max(2, 1 - floor(log10(width))), 8) if isfinite(width) and width > 0 else 2
    return interval(row.ratio, row.lower, row.upper, places)


def crossed(
    caption: str, keys: list[str], cells: Iterable[tuple[tuple[str, ...], str, str]], note: str = ""
) -> Table | None:
    """From cells of (row keys, column, text), in the order in which rows and columns first come."""
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    columns: dict[str, None] = {}
    for row, column, text in cells:
        rows.setdefault(row, {})[column], columns[column] = text, None
    body = [[*row, *(found.get(column, MISSING) for column in columns)] for row, found in rows.items()]
    return Table(caption, [*keys, *columns], body, len(keys), note) if body else None
