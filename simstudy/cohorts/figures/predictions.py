"""Patients' predictions against those of another model, and of the same model on resamples."""

import numpy as np

from simstudy.cohorts.candidates import LABELS
from simstudy.cohorts.evaluation_sets import APPARENT, EXTERNAL, EvaluationSet
from simstudy.cohorts.figures.layout import DOTS, Drawn, diagonal, thinned_positions
from simstudy.cohorts.results import Findings
from simstudy.metrics.loess import loess
from simstudy.report.plots.labels import literal, wrap
from simstudy.report.plots.looks import method_looks, nth_look
from simstudy.report.plots.rows import panels, title
from simstudy.report.plots.theme import style

_RESAMPLES_SHOWN = 40


@style()
def agreement(result: Findings, judged_on: EvaluationSet) -> Drawn | None:
    if judged_on.sample not in (APPARENT, EXTERNAL):
        return None
    pairs = result.rows("agreement", cohort=judged_on.cohort)
    pairs = pairs[pairs.model.isin(list(LABELS)) | (pairs.reference == "fine_gray")]
    if pairs.empty:
        return None
    figure, axes = panels(len(pairs), 2.2 if len(pairs) > 2 else 2.8, min(len(pairs), 3))
    top = 1.03 * max(judged_on.predictions[name].risk.max() for name in {*pairs.model, *pairs.reference})
    for ax, pair in zip(axes, pairs.itertuples(), strict=True):
        x, y = (judged_on.predictions[name].risk for name in (pair.reference, pair.model))
        shown = thinned_positions(x)
        ax.fill_between([0, top], [0, 0.8 * top], [0, 1.2 * top], color="0.92", linewidth=0)
        diagonal(ax, top)
        ax.plot(x[shown], y[shown], color=nth_look(0).color, markersize=2, alpha=0.4, **DOTS)
        ax.plot(x[shown], loess(x, y)[shown], color=nth_look(1).color)
        ax.set_xlabel(literal(f"Risk: {result.label(pair.reference)}"))
        ax.set_ylabel(literal(f"Risk: {result.label(pair.model)}"))
        title(ax, f"P20 = {pair.p20:.1%}")
    caption = (
        f"{result.title(judged_on)}: each patient's predicted risk by time {judged_on.subjects.horizon:g} "
        "under two models, with a loess curve. P20 is the share in the grey wedge, within 20% of the risk "
        "along x."
    )
    return "agreement", caption, figure


@style()
def instability(result: Findings) -> Drawn | None:
    count, looks = len(result.refits), method_looks(result.models)
    if not count:
        return None
    figure, axes = panels(2 * count, 2.4 if count < 3 else 6.3 / count, count, sharex=True, sharey="row")
    tables = {
        name: result.rows("predictions", cohort=result.cohort.name, model=name) for name in result.refits
    }
    top = min(1.05 * max(max(table.upper.max(), table.prediction.max()) for table in tables.values()), 1)
    for above, below, (name, table) in zip(axes, axes[count:], tables.items(), strict=False):
        risk, color = table.prediction.to_numpy(), looks[name].color
        few, shown = thinned_positions(risk, 1000), thinned_positions(risk)
        again = result.refits[name][:_RESAMPLES_SHOWN, few]
        above.plot(
            np.tile(risk[few], len(again)), again.ravel(), color="0.5", markersize=1.2, alpha=0.25, **DOTS
        )
        diagonal(above, top)
        above.plot([0, top], [0, top], color="black", linewidth=0.6, zorder=3)
        for limit in (table.lower, table.upper):
            above.plot(
                risk[shown], loess(risk, limit.to_numpy())[shown], color=color, linestyle=(0, (4, 1.5))
            )
        title(above, result.label(name))
        below.plot(risk[shown], table.mape.to_numpy()[shown], color=color, markersize=2, alpha=0.4, **DOTS)
        below.set(box_aspect=1, xlabel=wrap("Original prediction", 6.9 / count))
        title(below, f"Mean MAPE = {table.mape.mean():#.3g}")
    axes[0].set_ylabel("Bootstrap prediction")
    axes[count].set(ylabel="MAPE", ylim=(0, None))
    caption = (
        "Prediction instability. Above: predictions of models refitted to bootstrap resamples (dots: up to "
        f"{_RESAMPLES_SHOWN} resamples and 1,000 patients), with smoothed 2.5th and 97.5th percentiles. "
        "Below: each patient's mean absolute difference from the original prediction (MAPE)."
    )
    return "instability", caption, figure
