"""The figure of the verdict."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from simstudy.cohorts.figures.layout import Drawn
from simstudy.cohorts.gaps import THRESHOLD
from simstudy.cohorts.results import Findings
from simstudy.report.plots.labels import literal, wrap
from simstudy.report.plots.looks import nth_look
from simstudy.report.plots.theme import GRID, REFERENCE, new_figure, style
from simstudy.report.plots.ticks import row_ticks

_MOST_TERMS, _WIDEST = 6, 1.5
_NAMES = {
    "risk": "Overall risk: excess of 1 − KM",
    "coefficient": "HR against SHR: {}",
    "predictions": "Predictions: share over 20% apart",
}


@style()
def verdict(result: Findings) -> Drawn | None:
    gaps = result.tables["verdict"]
    if len(gaps) < 2:
        return None
    terms = gaps[gaps.question == "coefficient"]
    gaps = gaps.drop(terms.index.difference(terms.nlargest(_MOST_TERMS, "value").index))
    figure = new_figure(5.6, 0.65 + 0.25 * len(gaps))
    ax, end = figure.subplots(), 1.08 * np.clip(np.nanmax(gaps[["value", "upper"]]), 2 * THRESHOLD, _WIDEST)
    ax.axvspan(0, THRESHOLD, color="0.94", linewidth=0, zorder=0)
    ax.axvline(THRESHOLD, **REFERENCE)
    for place, gap in enumerate(gaps.itertuples()):
        look = nth_look(int(gap.value >= THRESHOLD))
        ax.hlines(place, gap.lower, gap.upper, color=look.color, linewidth=1.1)
        look = look._replace(marker=">") if gap.value > end else look
        ax.plot(min(gap.value, end), place, markersize=4.5, clip_on=False, **look.points())
    names = (_NAMES[gap.question].format(result.term(gap.term)) for gap in gaps.itertuples())
    row_ticks(ax, [wrap(literal(name), 2.2, 7) for name in names])
    ax.set(xlim=(0, end), xlabel="Gap that ignoring the competing events makes")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
    ax.grid(axis="x", **GRID)
    caption = (
        f"The gaps behind the verdict, with 95% intervals. Those in the grey band are under {THRESHOLD:.0%}. "
        "HR and SHR are the cause-specific and the subdistribution hazard ratio."
    )
    if len(terms) > _MOST_TERMS:
        caption += f" It shows the {_MOST_TERMS} widest of {len(terms)} terms."
    return "verdict", caption, figure
