"""What the figures of a cohort share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.report.numbers import evenly_spaced
from simstudy.report.plots.theme import REFERENCE

Drawn = tuple[str, str, Figure]
DOTS: dict[str, Any] = {"linestyle": "none", "marker": "o", "markeredgewidth": 0, "rasterized": True}
_MOST_DOTS = 5000


def diagonal(ax: Axes, top: float) -> None:
    """A square panel from 0 to `top`, with the line of equality."""
    top = max(top, 1e-6)
    ax.plot([0, top], [0, top], **REFERENCE)
    ax.set(xlim=(0, top), ylim=(0, top), box_aspect=1)
    ax.locator_params(nbins=5, steps=[1, 2, 5, 10])


def thinned_positions(values: np.ndarray, most: int = _MOST_DOTS) -> np.ndarray:
    """The positions of at most `most` values, evenly spread over their order, with both ends."""
    return np.argsort(values, kind="stable")[evenly_spaced(len(values), most)]
