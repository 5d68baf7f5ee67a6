"""A cohort in which no category or competing cause stands for only a few patients."""

from dataclasses import replace

import numpy as np
import pandas as pd

from simstudy.cohorts.cohort import Cohort, is_coded
from simstudy.core.errors import InputError
from simstudy.core.prose import level_text
from simstudy.survival.terms.expanding import product_text, products_of

LEAST_TO_HIDE = 5  # patients who share a value
_OTHER = "other"


def pooled(cohort: Cohort, horizon: float) -> Cohort:
    """Its notes say what was pooled, and never the rare values themselves."""
    covariates, notes = cohort.covariates.copy(), list(cohort.notes)
    for name, values in cohort.covariates.items():
        if values.nunique() < 2:
            raise InputError(f"column {name!r} is constant; take it out of the formula")
        if len(values) - values.value_counts().max() < LEAST_TO_HIDE:
            del covariates[name]
            notes.append(f"{name} is left out, as under {LEAST_TO_HIDE} patients differ from the rest in it.")
        elif values.dtype == "category" or is_coded(str(name), cohort.formula):
            found = pd.Categorical(values).rename_categories(level_text)
            names = _pooled_names(pd.Series(found).value_counts(sort=False))
            covariates[name] = pd.Categorical(
                np.asarray(found.map(names, None)), list(dict.fromkeys(names.values()))
            )
            if len(set(names.values())) < len(names):
                notes.append(
                    f"Categories of {name} with under {LEAST_TO_HIDE} patients are pooled as '{_OTHER}'."
                )
    formula = cohort.formula
    if len(covariates.columns) < len(cohort.covariates.columns):
        kept = [
            term for term in products_of(formula) if all({*factor.names} <= {*covariates} for factor in term)
        ]
        formula = " + ".join(map(product_text, kept)) or "1"
    event, causes = _pooled_causes(cohort, horizon, notes)
    outcome = replace(cohort.outcome, event=event)
    return replace(
        cohort, formula=formula, covariates=covariates, outcome=outcome, causes=causes, notes=notes
    )


def _pooled_names(counts: pd.Series) -> dict[str, str]:
    """By label, its own or its pool's. A pool that is still too small joins the smallest other label."""
    rare = counts < LEAST_TO_HIDE
    pool, name = list(counts.index[rare]), _OTHER
    if own := [label for label in counts.index[~rare] if label.casefold() == _OTHER]:
        name = own[0]
    elif 0 < counts[rare].sum() < LEAST_TO_HIDE and not rare.all():
        pool.append(smallest := counts[~rare].idxmin())
        name = f"{smallest} or {_OTHER}"
    # The pool goes last, so that it is not the reference.
    return {label: label for label in counts.index if label not in pool} | dict.fromkeys(pool, name)


def _pooled_causes(cohort: Cohort, horizon: float, notes: list[str]) -> tuple[np.ndarray, dict[int, str]]:
    """Causes that nobody has by the horizon are left out."""
    counts = pd.Series(
        {name: cohort.cases(horizon, code).sum() for code, name in cohort.causes.items()}
    ).iloc[1:]
    names = _pooled_names(counts[counts > 0])
    if any(label != name for label, name in names.items()):
        notes.append(
            f"Competing causes with under {LEAST_TO_HIDE} events by the horizon are pooled as '{_OTHER}'."
        )
    if (counts == 0).any():
        notes.append("Causes that nobody has by the horizon are left out.")
    event, codes = cohort.event.copy(), {cohort.causes[cohort.cause]: cohort.cause}
    for code, label in list(cohort.causes.items())[1:]:
        if label in names:
            name = f"{_OTHER} causes" if names[label] == cohort.causes[cohort.cause] else names[label]
            event[cohort.event == code] = codes.setdefault(name, code)
    return event, {code: name for name, code in codes.items()}
