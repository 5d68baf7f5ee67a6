"""Tables of what is known of each scenario: its truths, its rates and its parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import isnan, nan

from simstudy.core.errors import InputError
from simstudy.core.outline import Outline
from simstudy.core.protocols import Truth
from simstudy.performance.notes import Notes
from simstudy.report.layout import varied_factors
from simstudy.report.markup import in_sentence, table_labels
from simstudy.report.numbers import MISSING, plain
from simstudy.report.table import Table

_SCENARIOS_AS_COLUMNS = 3
_RATES = {
    "risk": "Cumulative incidence of {}",
    "net_risk": "Net risk of {}",
    "observed": "Share observed with {}",
    "events": "Events of {}",
    "censoring_share": "Share censored",
    "censoring_by_horizon": "Share censored if there were no events",
    "at_risk": "Number at risk",
    "follow_up_events": "Events of {} in all follow-up",
    "follow_up_lost": "Share lost in all follow-up",
    "follow_up_censored": "Share censored in all follow-up, or at its end",
    "duration": "Time from the first entry to the analysis",
    "enrolled": "Number enrolled by the analysis",
    "truncated": "Share of the population who are never seen",
    "share": "Share with {}",
    "missing": "Share of {} that is missing",
}
_SCALES = {
    "scale": "Scale of {}",
    "censoring_scale": "Scale of censoring",
    "entry_scale": "Scale of entry",
    "intercept": "Intercept of {}",
    "missing_intercept": "Intercept of the missingness of {}",
}
_LIMITS = {
    "km_limit": "Limit of 1 − KM for {}",
    "km_gap": "Limit of 1 − KM minus incidence of {}",
    "log_hazard_ratio": "Log HR of {}",
    "log_subhazard_ratio": "Log SHR of {}",
    "log_ratio_gap": "Log SHR minus log HR of {}",
}


def truths(outline: Outline) -> Table | None:
    labels, columns = table_labels(outline), {}
    for name in outline.estimands:
        found = [scenario.truths.get(name, Truth()) for scenario in outline.scenarios]
        notes = {truth.note for truth in found} - {"size", "power"}
        shared = notes.pop() if len(notes) == 1 else ""
        columns[labels.name(name) + (f" ({shared})" if shared else "")] = [
            _truth(truth, shared) for truth in found
        ]
    table = _by_scenario(outline, "True values.", "Estimand", columns)
    return table and replace(table, remarks=" ".join(Notes(outline, {}, labels.name).on_study()))


def achieved_rates(outline: Outline) -> Table | None:
    has_targets = any(scenario.facts for scenario in outline.scenarios)
    columns = {
        _fact_label(outline, name): [
            (f"{_rate(scenario.facts.get(name, nan))} / " if has_targets else "")
            + _rate(scenario.achieved.get(name, nan))
            for scenario in outline.scenarios
        ]
        for name in _names(scenario.achieved for scenario in outline.scenarios)
    }
    caption = (
        "Target / achieved rates, at the horizon unless stated: as computed, and averaged over the samples."
        if has_targets
        else "Achieved rates, at the horizon unless stated, averaged over the samples."
    )
    if any("truncated" in scenario.facts for scenario in outline.scenarios):
        caption += " They are among those who are seen, while stated rates hold before delayed entry."
    return _by_scenario(outline, caption, "Quantity", columns)


def beside_cohort(outline: Outline) -> Table | None:
    """A real cohort's numbers and those of its scenario, if the study names one and still has it."""
    try:
        cohort = outline.study["cohort"]
        scenario = outline.scenarios[outline.find(cohort["at"])]
    except KeyError, TypeError, InputError:
        return None
    rows = [
        [_fact_label(outline, name), plain(value, 3), plain(scenario.facts.get(name, nan), 3)]
        for name, value in cohort.get("facts", {}).items()
    ]
    labels = table_labels(
        replace(outline, labels={name: text for name, text in outline.labels.items() if "=" not in name})
    )
    levels = labels.levels(scenario.levels)
    caption = f"The real patients ({cohort['name']}) beside their own scenario ({levels}), at the horizon."
    note = "The cohort's values are estimates, and the scenario's are computed from its mechanism."
    return Table(caption, ["Quantity", "Cohort", "Scenario"], rows, 1, note)


def facts(outline: Outline) -> list[Table]:
    """What `achieved_rates` does not show."""
    achieved = _names(scenario.achieved for scenario in outline.scenarios)
    groups = {
        "Rates computed from the mechanism, at the horizon unless stated.": _RATES,
        "Scale parameters.": _SCALES,
        "Large-sample values. KM is Kaplan-Meier at the horizon; HR and SHR are the cause-specific and "
        "subdistribution hazard ratios of the first cause.": _LIMITS,
    }
    tables: dict[str, dict[str, list[str]]] = {caption: {} for caption in groups}
    for name in _names(scenario.facts for scenario in outline.scenarios):
        if name not in achieved:
            caption = next(
                (text for text in groups if name.partition("[")[0] in groups[text]), "Other values."
            )
            texts = [plain(scenario.facts.get(name, nan)) for scenario in outline.scenarios]
            tables.setdefault(caption, {})[_fact_label(outline, name)] = texts
    found = (_by_scenario(outline, caption, "Quantity", columns) for caption, columns in tables.items())
    return [table for table in found if table]


def _rate(value: float) -> str:
    """With trailing zeros, so that a pair lines up."""
    return f"{value:#.3g}".rstrip(".") if 0 < abs(value) < 100 else plain(value, 3)


def _truth(truth: Truth, shared_note: str) -> str:
    if truth.note in ("size", "power"):
        return f"null is {'true' if truth.note == 'size' else 'false'}"
    noted = truth.note not in ("", shared_note) and not isnan(truth.value)
    return plain(0 if abs(truth.value) <= truth.margin else truth.value) + (
        f" ({truth.note})" if noted else ""
    )


def _fact_label(outline: Outline, name: str) -> str:
    labels, (fact, _, subject) = table_labels(outline), name.removesuffix("]").partition("[")
    wording = (_RATES | _SCALES | _LIMITS).get(fact)
    return wording.format(labels.name(subject)) if wording else labels.name(name)


def _names(mappings: Iterable[Mapping[str, float]]) -> list[str]:
    return list(dict.fromkeys(name for mapping in mappings for name in mapping))


def _by_scenario(outline: Outline, caption: str, what: str, columns: Mapping[str, list[str]]) -> Table | None:
    """In a table with a row for each scenario, what is the same in all is said once, in the note."""
    columns = {name: texts for name, texts in columns.items() if set(texts) != {MISSING}}
    if not columns:
        return None
    labels, scenarios, factors = table_labels(outline), outline.scenarios, varied_factors(outline)
    same = {name: texts[0] for name, texts in columns.items() if len(set(texts)) == 1}
    if len(same) == len(columns):
        top = "In every scenario" if len(scenarios) > 1 else "Value"
        return Table(caption, [what, top], [list(pair) for pair in same.items()])
    if len(scenarios) <= _SCENARIOS_AS_COLUMNS:
        tops = [labels.levels({name: found.levels[name] for name in factors}) for found in scenarios]
        return Table(caption, [what, *tops], [[name, *texts] for name, texts in columns.items()])
    differing = {name: texts for name, texts in columns.items() if name not in same}
    rows = [
        [labels.level(name, scenario.levels[name]) for name in factors] + list(texts)
        for scenario, texts in zip(scenarios, zip(*differing.values(), strict=True), strict=True)
    ]
    note = "; ".join(f"{in_sentence(name)}: {text}" for name, text in same.items())
    header = [*map(labels.name, factors), *differing]
    return Table(caption, header, rows, len(factors), note and f"In every scenario, {note}.")
