"""The measures that lead for an estimand: in the printout, the findings, and the default figures."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simstudy.core.outline import Outline

if TYPE_CHECKING:
    from simstudy.performance.results import Results

# For each sort of estimand, the measures that may lead and those that may follow, in order of preference.
_USUAL = {
    "estimate": (("bias", "mean"), ("coverage", "empirical_se", "rmse")),
    "test": (("rejection",),),
    "metrics": (
        ("rmse", "brier", "mae", "true_selections"),
        ("bias", "auc", "harrell_c", "uno_c", "calibration_slope", "false_selections"),
    ),
}
_MOST = 8


class Family(NamedTuple):
    """An estimand, or several such as `risk[time=1]` and `risk[time=5]`, with their main measures."""

    name: str
    estimands: list[str]
    measures: list[str]


def main_measures(outline: Outline, estimand: str, available: list[str]) -> list[str]:
    """Those that the study asks for by name; and the usual ones, unless it lists all that it wants."""
    table = outline.table_of("estimands", estimand)
    named = table.get("metrics") if isinstance(table, dict) else None
    usual = [
        next((name for name in choice if name in available), "")
        for choice in _USUAL[outline.estimands[estimand]]
    ]
    asked = [*(outline.kept_measures or ()), *(named if isinstance(named, list) else ())]
    # The user's own is named by its code, and its values by the name that the code gives it.
    asked += [name for name in available if name in outline.labels and any(":" in str(one) for one in asked)]
    wanted = asked if outline.kept_measures else [*asked, *usual]
    main = [name for name in dict.fromkeys(map(str, wanted)) if name in available]
    return (main or [name for name in available if name != "failure_rate"][:2])[:_MOST]


def families(results: "Results") -> list[Family]:
    """Those that have any value."""
    outline, table = results.outline, results.summaries.measures
    table = table[np.isfinite(table["value"].to_numpy(float))]
    members: dict[str, list[str]] = {}
    for name in outline.estimands:
        family = outline.variants[name].family
        members.setdefault(name if family in outline.estimands else family, []).append(name)
    found = []
    for name, own in members.items():
        available = list(table["measure"][table["estimand"].isin(own)].unique())
        if measures := main_measures(outline, own[0], available):
            found.append(Family(name, own, measures))
    return found
