"""The tables that state a fitted model for its readers."""

from simstudy.cohorts.results import Findings
from simstudy.cohorts.texts import crossed
from simstudy.report.table import Table


def coefficients(result: Findings) -> Table | None:
    cells = [
        ((result.term(row.term),), *cell)
        for row in _of_one_fit(result, "coefficients")
        for name in [result.label(row.model)]
        for cell in (
            ("Centre", f"{row.centre:.6g}"),
            (f"{name} coefficient (SE)", f"{row.coef:.6g} ({row.se:.3g})"),
        )
    ]
    note = (
        "A patient's risk is 1 − exp(−H × exp(Σ coefficient × (term − centre))), with H the baseline "
        "cumulative hazard. Cox gives the net risk, and Fine-Gray the real-world risk."
    )
    return crossed(f"The models of {result.event_name} in full.", ["Term"], cells, note)


def baseline(result: Findings) -> Table | None:
    strata = [] if result.cohort.outcome.strata is None else ["Stratum"]
    cells = [
        (
            (*[str(row.stratum)] * len(strata), f"{row.time:g}"),
            f"{result.label(row.model)} {name}",
            f"{value:.6g}",
        )
        for row in _of_one_fit(result, "baseline")
        for name, value in (("H", row.cumulative_hazard), ("risk", row.risk))
    ]
    caption = "The baseline cumulative hazard H and risk, of a patient with every term at its centre."
    return crossed(caption, [*strata, result.cohort.time_label], cells)


def knots(result: Findings) -> Table | None:
    rows = result.rows("knots")
    body = [
        [result.term(term), name, ", ".join(f"{value:.8g}" for value in own.value)]
        for (term, name), own in (rows.groupby(["term", "constant"], sort=False) if len(rows) else ())
    ]
    note = "The first and last knots are the boundaries. The columns of ns() are those of R's splines::ns."
    caption = "The constants that the terms took from the cohort."
    return Table(caption, ["Term", "Constant", "Values"], body, 2, note, texts=1) if body else None


def _of_one_fit(result: Findings, table: str) -> list:
    """Under imputation there are several fits, which only the CSV files hold."""
    rows = result.rows(table)
    if rows.empty or rows.imputation.max() > 1:
        return []
    return list(rows[rows.model != "cause_specific_cox"].itertuples())
