"""Calibration, discrimination and net benefit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from simstudy.cohorts.evaluation_sets import AVERAGED, EvaluationSet
from simstudy.cohorts.figures.layout import Drawn, diagonal
from simstudy.cohorts.results import Findings
from simstudy.report.plots.labels import literal, wrap
from simstudy.report.plots.legends import key, legend
from simstudy.report.plots.looks import method_looks, nth_look
from simstudy.report.plots.rows import label_axes, panels, title
from simstudy.report.plots.theme import GREY, GRID, REFERENCE, style

_GROUPS: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 3, "linestyle": "none"}
_SMOOTHERS = {"spline": ("Spline, 95% band", nth_look(0)), "loess": ("Loess on pseudo-values", nth_look(1))}
_TREAT_ALL: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": (0, (2, 2))}
_BAND: dict[str, Any] = {"alpha": 0.15, "linewidth": 0}
_BY_SUBGROUP = ("auc", "brier", "oe_ratio")


def _parts(result: Findings, table: str, judged_on: EvaluationSet) -> list[tuple[str, str, pd.DataFrame]]:
    """A set's rows by model and view, with the net view first."""
    rows = result.rows(table, **judged_on.keys)
    found = [(*keys, part) for keys, part in rows.groupby(["model", "view"], sort=False)] if len(rows) else []
    return sorted(found, key=lambda part: part[1])


def _heading(result: Findings, model: str, view: str) -> str:
    return f"{result.label(model)}\nvs {'net' if view == 'net' else 'real-world'} risk"


def _observed(ax: Axes, x: pd.Series, groups: pd.DataFrame) -> None:
    ax.vlines(x, groups.lower, groups.upper, color="black", linewidth=0.6)
    ax.plot(x, groups.observed, clip_on=False, zorder=4, **_GROUPS)


@style()
def calibration(result: Findings, judged_on: EvaluationSet) -> Drawn | None:
    if not (parts := _parts(result, "calibration_groups", judged_on)):
        return None
    figure, axes = panels(len(parts), 2.9 if len(parts) < 3 else 2.15)
    ends = {model: np.quantile(judged_on.predictions[model].risk, [0.01, 0.99]) for model, _, _ in parts}
    for ax, (model, view, groups) in zip(axes, parts, strict=True):
        top = min(1.05 * max(ends[model][1], groups.upper.max()), 1)
        diagonal(ax, top)
        counts, edges = np.histogram(judged_on.predictions[model].risk, 40, (0, top))
        ax.stairs(0.1 * top * counts / counts.max(initial=1), edges, fill=True, color="0.85", zorder=0)
        for smoother, (_, look) in _SMOOTHERS.items():
            curve = result.rows(
                "calibration_curves", **judged_on.keys, model=model, view=view, smoother=smoother
            )
            if len(curve):
                curve = curve[curve.predicted.between(*ends[model])]
                ax.plot(curve.predicted, curve.observed, **look.line())
                ax.fill_between(curve.predicted, curve.lower, curve.upper, color=look.color, **_BAND)
        _observed(ax, groups.predicted, groups)
        title(ax, _heading(result, model, view))
    label_axes(
        figure, result.worded(f"Predicted risk by time {judged_on.subjects.horizon:g}"), "Observed risk"
    )
    drawn = set(result.rows("calibration_curves", **judged_on.keys).get("smoother", ()))
    smooths = [(label, key(**look.line())) for name, (label, look) in _SMOOTHERS.items() if name in drawn]
    legend(figure, [("Groups, 95% interval", key(**_GROUPS)), *smooths])
    caption = (
        f"{result.title(judged_on)}: calibration. Points are equal groups by predicted risk; curves span "
        "the 1st to 99th percentile of the predictions, whose histogram is in grey. Each panel has its own "
        "scale."
    )
    return "calibration", caption, figure


@style()
def by_score(result: Findings, judged_on: EvaluationSet) -> Drawn | None:
    if not (parts := _parts(result, "calibration_by_score", judged_on)):
        return None
    figure, axes = panels(len(parts), 2.3, sharey=True)
    line = nth_look(0).line()
    for ax, (model, view, groups) in zip(axes, parts, strict=True):
        _observed(ax, groups.score, groups)
        if nomogram := result.nomograms.get(model):
            totals = np.linspace(*ax.get_xlim())
            ax.plot(totals, nomogram.risk(totals, judged_on.subjects.horizon), **line)
        ax.set_xlabel("Total points" if nomogram else "Score")
        ax.locator_params(nbins=5)
        title(ax, _heading(result, model, view))
    axes[0].set_ylim(0, None)
    figure.supylabel(literal(result.worded(f"Risk by time {judged_on.subjects.horizon:g}")))
    predicted = [("Predicted", key(**line))] * any(model in result.nomograms for model, _, _ in parts)
    legend(figure, [("Observed, 95% interval", key(**_GROUPS)), *predicted])
    caption = (
        f"{result.title(judged_on)}: calibration in bands of the nomogram's total points, or of a score."
    )
    return "score", caption, figure


@style()
def decisions(result: Findings, judged_on: EvaluationSet) -> Drawn | None:
    rocs = [part for part in _parts(result, "roc", judged_on) if part[1] == "real"]
    if not rocs or judged_on.sample == AVERAGED:
        return None
    benefits, looks = _parts(result, "decision_curves", judged_on), method_looks(result.models)
    views = [view for view in ("real", "net") if any(part[1] == view for part in benefits)]
    figure, (roc, *axes) = panels(1 + len(views), 2.3 if len(views) > 1 else 2.8)
    diagonal(roc, 1)
    for model, _, curve in rocs:
        roc.plot(curve.false_positive_rate, curve.true_positive_rate, **looks[model].line())
    roc.set(xlabel="1 − specificity", ylabel="Sensitivity")
    title(roc, "ROC, real-world outcome")
    for ax, view in zip(axes, views, strict=True):
        curves = {model: curve for model, own, curve in benefits if own == view}
        longest = max(curves.values(), key=lambda curve: curve.threshold.max())
        ax.plot(longest.threshold, longest.treat_all, **_TREAT_ALL)
        ax.axhline(0, **REFERENCE)
        top = max(1.08 * longest.treat_all.max(), 1e-3)
        for model, curve in curves.items():
            # Once below the frame it ends, rather than come back as a fragment.
            has_left = (curve.net_benefit < -0.25 * top).cummax().shift(fill_value=False)
            ax.plot(curve.threshold[~has_left], curve.net_benefit[~has_left], **looks[model].line())
        ax.set(
            xlabel="Threshold risk",
            ylabel="Net benefit",
            xlim=(0, None),
            ylim=(-0.25 * top, top),
            box_aspect=1,
        )
        ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
        title(ax, f"Decisions, {'net' if view == 'net' else 'real-world'} risk")
    entries = [(literal(result.label(model)), key(**looks[model].line())) for model, _, _ in rocs]
    legend(figure, [*entries, ("Treat all", key(**_TREAT_ALL))])
    caption = (
        f"{result.title(judged_on)}: ROC and decision curves at time {judged_on.subjects.horizon:g}. "
        "Treating no one has net benefit 0."
    )
    return "decisions", caption, figure


@style()
def subgroups(result: Findings) -> Drawn | None:
    caption = (
        f"{'Apparent performance' if result.fitted else 'Performance'} against the real-world risk by "
        "subgroup (events/patients), with 95% intervals."
    )
    return _by_part(result, result.subgroup_rows(), "subgroups", caption)


@style()
def centres(result: Findings) -> Drawn | None:
    caption = (
        f"Performance against the real-world risk in each {result.cohort.layout.centres} (events/patients), "
        "of models that were fitted to the others, with 95% intervals."
    )
    return (
        _by_part(result, result.tables["left_out"], "centres", caption)
        if "left_out" in result.tables
        else None
    )


def _by_part(result: Findings, table: pd.DataFrame, stem: str, caption: str) -> Drawn | None:
    looks = method_looks(result.models)
    table = table[(table["view"] == "real") & table.metric.isin(_BY_SUBGROUP)]
    if table.empty:
        return None
    sizes, models = table.groupby("sample", sort=False).first(), list(table.model.unique())
    metrics = [name for name in _BY_SUBGROUP if name in set(table.metric)]
    figure, axes = panels(len(metrics), 0.5 + len(sizes) * (0.1 + 0.09 * len(models)), sharey=True)
    for ax, metric in zip(axes, metrics, strict=True):
        for k, model in enumerate(models):
            rows = table[(table.metric == metric) & (table.model == model)]
            places = sizes.index.get_indexer(rows["sample"]) + 0.7 * ((k + 0.5) / len(models) - 0.5)
            ax.hlines(places, rows.lower, rows.upper, color=looks[model].color, linewidth=0.8)
            ax.plot(rows.value, places, markersize=3, **looks[model].points())
        if metric == "oe_ratio":
            ax.axvline(1, **REFERENCE)
        ax.set(xlabel=result.settings.label(metric), ylim=(len(sizes) - 0.5, -0.5))
        ax.set_yticks(
            range(len(sizes)),
            [
                wrap(literal(f"{result.term(row.Index)} ({row.cases:,}/{row.n:,})"), 1.6, 7)
                for row in sizes.itertuples()
            ],
        )
        ax.tick_params(axis="y", length=0)
        ax.grid(axis="x", **GRID)
    legend(figure, [(literal(result.label(model)), key(**looks[model].points())) for model in models])
    return stem, caption, figure
