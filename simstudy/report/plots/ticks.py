"""Ticks that do not run into each other."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from simstudy.core.prose import level_text
from simstudy.report.plots.labels import wrap

_LETTER, _LINE = 0.06, 0.125  # inches


def log_suits(levels: Sequence[float]) -> bool:
    """Whether the levels span over a factor of ten, and are more evenly spaced on a log scale."""
    ordered = np.sort(np.array(levels, float))
    if len(ordered) < 3 or ordered[0] <= 0 or ordered[-1] <= 10 * ordered[0]:
        return False
    plain, logged = np.diff(ordered), np.diff(np.log(ordered))
    return bool(logged.min() / logged.sum() > 2 * plain.min() / plain.sum())


def log_x(ax: Axes, span: float) -> None:
    """A log scale with plain numbers. `span` is the ratio of its ends."""
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1,) if span > 30 else (1, 3)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: level_text(float(value))))
    ax.xaxis.set_minor_locator(NullLocator())


def few_ticks(ax: Axes, inches: float) -> None:
    """On x, with room for numbers such as -0.025."""
    ax.xaxis.set_major_locator(MaxNLocator(int(np.clip(inches / 0.45, 2, 7)), steps=[1, 2, 4, 5, 10]))


def level_ticks(axis: Axis, places: Any, spaced: Any, texts: list[str], inches: float) -> None:
    """Ticks at numeric levels, labelled where there is room. `spaced` are their places on the drawn scale."""
    positions = (spaced - spaced[0]) / (np.ptp(spaced) or 1) * inches * 0.85
    sizes = [_LETTER * (len(text) + 0.7) if axis.axis_name == "x" else _LINE for text in texts]  # type: ignore[attr-defined]
    # A level that the user has named is the last to lose its label.
    named_first = sorted(range(len(texts)), key=lambda index: not any(map(str.isalpha, texts[index])))
    kept: list[int] = []
    for index in named_first:
        if all(abs(positions[index] - positions[k]) >= (sizes[index] + sizes[k]) / 2 for k in kept):
            kept.append(index)
    shown = [text if index in kept else "" for index, text in enumerate(texts)]
    axis.set_ticks(places, shown)


def category_ticks(ax: Axes, texts: list[str], inches: float) -> float:
    """Labels 0, 1, ... on x: level if the words fit, else upright. Returns the inches that they take."""
    room = inches / len(texts)
    if _LETTER * max(len(word) for text in texts for word in text.replace("-", "- ").split() or [""]) <= room:
        texts = [wrap(text, room, 7) for text in texts]
        ax.set_xticks(range(len(texts)), texts)
        return _LINE * max(text.count("\n") for text in texts)
    if room > 2 * _LINE:
        texts = [wrap(text, max(1.1, _LETTER * len(text) / int(room / _LINE) * 1.2), 7) for text in texts]
    step = ceil(0.1 / room)
    ax.set_xticks(range(0, len(texts), step), texts[::step], rotation=90, ma="right")
    return _LETTER * max(len(line) for text in texts for line in text.split("\n"))


def row_ticks(ax: Axes, texts: list[str]) -> None:
    """Labels 0, 1, ... on y, from the top."""
    ax.set_yticks(range(len(texts)), texts)
    ax.set_ylim(len(texts) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def plain_log_ticks(axis: Axis) -> None:
    """Round numbers, written out, on a log axis whose limits are set."""
    span = np.ptp(np.log10(axis.get_view_interval()))
    steps = (1, 2, 3, 5) if span < 1.2 else (1, 2, 5) if span < 2 else (1,)
    axis.set_major_locator(
        MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3)
        if span < 0.8
        else LogLocator(subs=steps, numticks=5)
    )
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
