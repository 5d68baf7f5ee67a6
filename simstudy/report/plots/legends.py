"""Legends that fit the figure and show every label as it is."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from simstudy.report.plots.labels import wrap

Entry = tuple[str, Artist]  # a label from `literal` or `Labels`, and what it stands for
_HANDLE, _LETTER, _LINE = 0.52, 0.06, 0.145  # inches


def key(**properties: Any) -> Line2D:
    return Line2D([], [], **properties)


def legend(on: Figure | Axes, entries: Sequence[Entry], title: str = "") -> Legend:
    """Above all panels of a figure, which grows to make room, or inside one axes."""
    labels, handles = [label for label, _ in entries], [handle for _, handle in entries]
    options: dict[str, Any] = {}
    if isinstance(on, Figure):
        width = on.get_figwidth() - 0.1
        room = width / (min(3, ceil(len(labels) / 3)) if width > 5 else 1) - _HANDLE - 0.1
        labels, title = [wrap(label, room, 7.5) for label in labels], wrap(title, width)
        longest = max(len(line) for label in labels for line in label.split("\n"))
        rows = ceil(len(labels) / max(1, int((width + 0.15) / (_HANDLE + _LETTER * longest))))
        options = {"loc": "outside upper center", "ncols": ceil(len(labels) / rows), "borderaxespad": 0.1}
        lines = sum(label.count("\n") + 1 for label in labels) / options["ncols"] + len(title.splitlines())
        on.set_figheight(on.get_figheight() + _LINE * lines)
    made = on.legend(handles, labels, title=title or None, **options)
    made.get_title().set_multialignment("center")
    return made
