"""The cumulative incidence plot, for anyone's data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError, require_known
from simstudy.core.prose import level_text
from simstudy.core.round_numbers import round_times
from simstudy.report.plots.labels import literal, time_label, wrap
from simstudy.report.plots.legends import key, legend
from simstudy.report.plots.looks import checked_colors, nth_look
from simstudy.report.plots.panels import given_axes
from simstudy.report.plots.risk_curves import ROW, draw_curve, write_at_risk
from simstudy.report.plots.rows import panels
from simstudy.report.plots.theme import GRID, Width, inches, style
from simstudy.survival.checks import check_times, group_codes, is_pandas, require_same_index
from simstudy.survival.incidence import RiskCurve
from simstudy.survival.outcome import Outcome, checked_outcome
from simstudy.survival.risk_curves import risk_curve
from simstudy.survival.support import OPTIONAL_FIELDS

_MOST_GROUPS, _MOST_CAUSES = 12, 9


@style()
def incidence(
    y: Any,
    group: Any = None,
    *,
    causes: int | Sequence[int] | None = None,
    until: float | None = None,
    times: Sequence[float] | None = None,
    bands: bool = True,
    level: float = 0.95,
    at_risk: bool = True,
    unit: str = "",
    labels: Mapping[Any, str] | None = None,
    group_labels: Mapping[Any, str] | None = None,
    colors: Sequence[Any] | None = None,
    ax: Any = None,
    width: Width = None,
) -> Figure:
    """Each cause's Aalen-Johansen curve, with bands and numbers at risk. With groups, each cause has a panel.

    Parameters
    ----------
    y
        An `outcome`; the table from `read_outcome`, which names its causes; or one estimated curve.
    group
        A label for each row. A pandas Categorical keeps its order.
    causes
        The event codes to show, in order; by default all.
    until
        The end of the axis; by default that of follow-up.
    times
        Of the ticks and the numbers at risk.
    bands
        Show pointwise confidence intervals.
    level
        Their confidence level.
    at_risk
        Show the numbers of subjects at risk.
    unit
        Of time, such as "years".
    labels
        Display text by event code.
    group_labels
        Display text by group.
    colors
        One for each group or, without groups, for each cause.
    ax
        An axes, or an array with one for each panel; by default a new figure.
    width
        "single" (85 mm), "double" (175 mm) or inches.

    Returns
    -------
    matplotlib.figure.Figure
    """
    require_same_index(y=y, group=group)
    outcome, names = _outcome_and_names(y)
    is_net = isinstance(y, RiskCurve) and y.is_net
    codes = _chosen([y.cause] if isinstance(y, RiskCurve) else outcome.sets.causes, causes)
    names = (
        {code: f"Cause {code}" for code in codes}
        | names
        | _known("labels", labels, [*names, *codes, *outcome.sets.causes])
    )
    groups = _groups(outcome, group, group_labels)
    until = outcome.time.max() if until is None else check_times([until], "until").item()
    if not until > 0:
        raise InputError("there is no time to show: follow-up, or `until`, is 0")
    ticks = _ticks(until) if times is None else check_times(times)

    lines = list(groups) if group is not None else [names[code] for code in codes]
    if colors is not None and len(colors := as_list(colors)) != len(lines):
        raise InputError(f"colors: found {len(colors)}; allowed: one for each of {', '.join(lines)}")
    looks = [nth_look(k) for k in range(len(lines))]
    for k, color in checked_colors(dict(enumerate(colors or ()))).items():
        looks[k] = looks[k]._replace(color=color)
    count = len(codes) if group is not None else 1
    if ax is None:
        height = 2.5 + at_risk * ROW * (len(groups) + 1)
        figure, axes = panels(count, height, 2 if count == 4 else min(count, 3), sharey=True)
        figure.set_layout_engine("constrained", wspace=0.08)
        figure.set_figwidth(inches(width) if width else figure.get_figwidth())
    else:
        axes = given_axes(ax, count, "one for each cause")
        figure = axes[0].figure.figure  # type: ignore[assignment]

    for place, code in enumerate(codes):
        panel = axes[place % count]
        for k, own in enumerate(groups.values()):
            look = looks[place if group is None else k]
            draw_curve(panel, risk_curve(own, code, is_net), until, look, bands, level)
        if group is not None or len(codes) == 1:
            panel.set_title(wrap(literal(names[code]), 2.2))
    shades = [look.color for look in looks] if group is not None else ["black"]
    rows = {literal(name): (own, shade) for (name, own), shade in zip(groups.items(), shades, strict=True)}
    for panel in axes:
        place_in_grid: Any = panel.get_subplotspec()
        is_first = place_in_grid.is_first_col() if ax is None else panel is axes[0]
        panel.set(xticks=ticks, xlim=(0, 1.01 * until), xlabel=time_label(unit))
        panel.set_ylim(0, min(panel.get_ylim()[1], 1.01))
        panel.set_ylabel(("1 − Kaplan-Meier" if is_net else "Cumulative incidence") * is_first)
        panel.grid(axis="y", **GRID)
        if at_risk:
            write_at_risk(panel, ticks[ticks <= until], rows, is_first)
    if len(lines) > 1:
        entries = [(literal(name), key(**look.line())) for name, look in zip(lines, looks, strict=True)]
        legend(figure if ax is None else axes[0], entries)
    return figure


def _outcome_and_names(y: Any) -> tuple[Outcome, dict[Any, str]]:
    if isinstance(y, RiskCurve):
        return y.outcome, {}
    if not is_pandas(y):
        return Outcome.of(y), {}
    if y.ndim != 2 or not {"time", "event"} <= set(y.columns):
        raise InputError("y: a table needs the columns time and event, as `read_outcome` gives them")
    outcome = checked_outcome(**{name: y[name] for name in ("time", "event", *OPTIONAL_FIELDS) if name in y})
    return outcome, dict(
        zip(outcome.event.tolist(), map(str, y["cause"]), strict=True)
    ) if "cause" in y else {}


def _chosen(occurring: list[int], causes: Any) -> list[int]:
    codes = occurring if causes is None else list(dict.fromkeys(as_list(causes)))
    _known("causes", dict.fromkeys(codes, ""), occurring)
    if not 0 < len(codes) <= _MOST_CAUSES:
        raise InputError(
            f"found {len(codes)} causes; allowed: 1 to {_MOST_CAUSES}, which `causes` can choose"
        )
    return codes


def _known(option: str, given: Mapping[Any, str] | None, allowed: list[Any]) -> dict[Any, str]:
    require_known(option, "value", given or (), allowed)
    return {name: str(text) for name, text in (given or {}).items()}


def _groups(outcome: Outcome, group: Any, labels: Mapping[Any, str] | None) -> dict[str, Outcome]:
    if group is None:
        return {"": outcome}
    codes, found = group_codes(group, len(outcome))
    if len(found) > _MOST_GROUPS:
        raise InputError(f"group has {len(found)} different values; allowed: up to {_MOST_GROUPS}")
    stated = getattr(getattr(group, "dtype", None), "categories", found)
    column, texts = getattr(group, "name", None), _known("group_labels", labels, found)
    groups = {}
    for value in (value for value in stated if value in found):
        plain = (
            level_text(value)
            if isinstance(value, str) or column is None
            else f"{column} = {level_text(value)}"
        )
        groups[texts.get(value, plain)] = outcome.take(np.flatnonzero(codes == found.index(value)))
    if len(groups) < len(found):
        raise InputError("group_labels: two groups have the same label")
    return groups


def _ticks(until: float) -> np.ndarray:
    """They end at the axis' end only if that is a round number itself."""
    step = round_times(until)[1]
    return np.arange(0, until * (1 + 1e-9), step).round(12)
