"""Every table of a validation's report, by the stem of its files."""

from dataclasses import replace

from simstudy.cohorts import model_tables, tables
from simstudy.cohorts.evaluation_sets import EXTERNAL, EvaluationSet
from simstudy.cohorts.results import Findings
from simstudy.report.table import Table


def all_tables(result: Findings) -> dict[str, Table]:
    found = {
        "description": tables.description(result),
        "incidence": tables.incidence(result),
        "groups": tables.groups(result),
        "ratios": tables.ratios(result),
        "coefficients": model_tables.coefficients(result),
        "baseline": model_tables.baseline(result),
        "knots": model_tables.knots(result),
        "proportionality": tables.proportionality(result),
        "influential": tables.influential(result),
        "optimism": tables.optimism(result),
        "subgroups": tables.subgroups(result),
        "centres": tables.centres(result),
        "nomogram_points": tables.points(result),
        "refits": tables.refits(result),
    }
    for judged_on in result.evaluation_sets:
        found[f"performance-{suffix(result, judged_on)}"] = tables.performance(result, judged_on)
        found[f"differences-{suffix(result, judged_on)}"] = tables.differences(result, judged_on)
    return {
        stem: replace(table, caption=result.worded(table.caption), label=f"tab:{stem}")
        for stem, table in found.items()
        if table
    }


def suffix(result: Findings, judged_on: EvaluationSet) -> str:
    """What a set's files end in. External cohorts go by number, as their names are the user's."""
    number = [cohort.name for cohort, _ in result.cohorts].index(judged_on.cohort)
    return f"external-{number}" if judged_on.sample == EXTERNAL else judged_on.sample
