"""What figures of a measure share: Monte Carlo intervals, reference values, and the words for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simstudy.core.prose import about
from simstudy.core.protocols import Truth
from simstudy.performance.measures import BUILT_IN
from simstudy.performance.notes import Notes
from simstudy.performance.replicates import ReplicateFits
from simstudy.report.ideals import ideal_of
from simstudy.report.plots.labels import Labels
from simstudy.report.plots.legends import Entry, key
from simstudy.report.plots.looks import Look
from simstudy.report.plots.selection import ESTIMAND, METHOD, SelectedCell, Selection, values
from simstudy.survival.normal import critical_value

Z = critical_value(0.95)
NO_VALUES = ": no values"
TRUTH = Look("black", "_", "-")


def limits(view: Selection, cells: Sequence[SelectedCell]) -> tuple[np.ndarray, np.ndarray]:
    """95% Monte Carlo intervals. Those of a share stay within 0 and 1."""
    value, margin = values(cells), Z * values(cells, "mcse")
    share = view.measure in BUILT_IN and BUILT_IN[view.measure].is_share
    bounds = (0, 1) if share else (-np.inf, np.inf)
    return np.clip(value - margin, *bounds), np.clip(value + margin, *bounds)


def ideal(view: Selection) -> float | None:
    """The value that a faultless method would have, where that is one number."""
    settings = view.results.outline.performance
    if view.measure == "rejection" and any(_null_holds(view, cell) for cell in view.cells):
        return settings.test_level
    return ideal_of(view.results.outline, view.measure)


def shows_truth(view: Selection) -> bool:
    return view.measure == "mean" and bool(np.isfinite(values(view.cells, "truth")).any())


def measure_label(view: Selection, labels: Labels | None = None) -> str:
    """Such as `Bias for risk`. A test's rejection rate is called size or power where it is only one."""
    labels = labels or view.labels
    text = labels.measure(view.measure)
    if view.measure == "rejection" and "rejection" not in view.results.outline.labels:
        nulls = {_null_holds(view, cell) for cell in view.cells}
        text += " (size)" if nulls == {True} else " (power)" if nulls == {False} else ""
    return of_estimand(view, text, labels)


def of_estimand(view: Selection, text: str, labels: Labels | None = None) -> str:
    outline = view.results.outline
    if ESTIMAND in view.order or len(outline.estimands) == 1 and view.estimand not in outline.labels:
        return text
    return about(text, (labels or view.labels).name(view.estimand))


def method_entries(view: Selection, lines: bool = True) -> list[Entry]:
    entries: list[Entry] = []
    for (name,), cells in view.groups([METHOD]).items():
        look = series_look(view, name)
        note = NO_VALUES if np.isnan(values(cells)).all() else ""
        entries.append((view.labels.name(name) + note, key(**(look.both() if lines else look.points()))))
    return entries


def series_look(view: Selection, name: str) -> Look:
    """A method drawn along one of its settings looks like its first variant."""
    return view.looks.get(name) or view.looks[next(c.method for c in view.cells if c.at[METHOD] == name)]


def _null_holds(view: Selection, cell: SelectedCell) -> bool | None:
    """The null that the cell's method tests."""
    results, place = view.results, (cell.scenario, cell.estimand, cell.method)
    if rate := Notes(results.outline, results.summaries.usage).rate_at(place):
        return rate == "size"
    if np.isnan(cell.truth):
        return None
    if results.outline.estimands[cell.estimand] == "test":
        return cell.truth == 1
    truth = results.outline.scenarios[cell.scenario].truths.get(cell.estimand, Truth())
    tested = results.summaries.usage[place].null
    return abs(cell.truth - (float(truth.scale == "ratio") if tested is None else tested)) <= truth.margin


def quantity(found: ReplicateFits, of: str) -> np.ndarray:
    return found.se if of == "se" else found.field(of)


def truth_varies(view: Selection) -> bool:
    """Between the replicates of any one cell."""
    truths = (view.replicates(cell).truth for cell in view.cells)
    return any(np.fmin.reduce(truth) < np.fmax.reduce(truth) for truth in truths)


def cloud(look: Look, count: int) -> dict[str, Any]:
    """Keywords for many points: fainter as they get more, and as an image, which keeps a PDF small."""
    return {
        "color": look.color,
        "marker": "o",
        "linestyle": "none",
        "markersize": 3 if count <= 100 else 2 if count <= 5000 else 1.3,
        "markeredgewidth": 0,
        "alpha": float(np.clip(12 / np.sqrt(count), 0.3, 0.8)),
        "rasterized": bool(count > 200),
    }
