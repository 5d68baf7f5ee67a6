"""From what competing risk on does it matter: for the overall risk, a coefficient and a prediction?"""

from math import log

import pandas as pd
from common import Analysis
from matplotlib.figure import Figure
from public_cohorts import checked_rule

import simstudy as ss

# What counts as mattering is what `validate` counts: (estimand, method, measure, target).
QUESTIONS = {
    "Overall risk": ("risk", "km", "relative_bias", 0.1),
    "Coefficient": ("shr", "cox", "bias", log(1.1)),
    "Predictions": ("risks", "fine_gray", "p20", 0.9),
}


def main() -> None:
    analysis = Analysis("frontiers", __doc__)
    study = analysis.study("frontiers", 100, on_death=[0.5, 1.0], event=[0.25])
    found = pd.concat(frontier(analysis, study, question) for question in QUESTIONS)
    analysis.save_figure("frontiers", figure_of(found))
    analysis.save_table("frontiers", table_of(found))
    analysis.save_table("cohorts", checked_rule(analysis))


def frontier(analysis: Analysis, study: ss.Study, question: str) -> pd.DataFrame:
    estimand, method, measure, target = QUESTIONS[question]
    solution = ss.solve(
        study,
        "competing",
        measure,
        target,
        estimand=estimand,
        method=method,
        between=(0.01, 0.7),
        precision=0.1 if analysis.quick else 0.02,
        out=analysis.folder_of(study, estimand),
        report=False,
    )
    return solution.table().assign(question=question)


def figure_of(found: pd.DataFrame) -> Figure:
    with ss.plots.style():
        figure = Figure((6.9, 2.6), layout="constrained")
        axes = figure.subplots(1, len(QUESTIONS), sharex=True, sharey=True)
        for ax, question in zip(axes, QUESTIONS, strict=True):
            for (event, rows), marker in zip(
                found[found.question == question].groupby("event"), "os", strict=False
            ):
                margins = [rows.level - rows.lower, rows.upper - rows.level]
                ax.errorbar(
                    rows.on_death, rows.level, margins, marker=marker, label=f"Risk of the event {event:g}"
                )
            ax.set(title=question, ylim=(0, 0.7))
        axes[0].set_ylabel("Competing risk from which it matters")
        axes[0].legend()
        axes[1].set_xlabel("Log hazard ratio of the competing event, for one SD of the covariate")
    return figure


def table_of(found: pd.DataFrame) -> ss.tables.Table:
    def cell(row: pd.Series) -> str:
        mcse = (row.upper - row.lower) / (2 * 1.96)
        return row.status if pd.isna(row.level) else ss.tables.with_mcse(row.level, mcse)

    cells = found.assign(cell=found.apply(cell, axis=1).to_numpy())
    wide = cells.pivot(index=["event", "on_death"], columns="question", values="cell")[list(QUESTIONS)]
    rows = [[f"{event:g}", f"{on_death:g}", *row] for (event, on_death), row in wide.iterrows()]
    header = ["Risk of the event", "Log HR of the competing event", *QUESTIONS]
    note = "Monte Carlo standard errors are in parentheses. Competing risks up to 0.7 were tried."
    return ss.tables.Table("The competing risk from which ignoring it matters.", header, rows, 2, note)


if __name__ == "__main__":
    main()
