"""All that a reader needs to compute the fitted models' risks: coefficients, centres, baselines and knots."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts.candidates import LABELS, FittedModels
from simstudy.cohorts.development import Development
from simstudy.core.prose import level_text
from simstudy.core.round_numbers import round_times
from simstudy.reading.events import POOLED
from simstudy.survival.cause_specific import CauseSpecificFit
from simstudy.survival.cox import CoxFit

_KEYS = ["model", "cause", "imputation"]


def specification(development: Development, models: FittedModels) -> dict[str, pd.DataFrame]:
    """A hazard is its baseline times exp(sum(coef * (column - centre))). Imputations count from 1."""
    coefficients, baselines, steps = [], [], []
    times, strata = round_times(development.subjects.horizon)[1:], development.cohort.outcome.strata
    for keys, fit in _fits(development, models):
        coefficients.append(
            pd.DataFrame(keys | {"term": fit.names, "coef": fit.coef, "se": fit.se, "centre": fit.centre})
        )
        for code, stratum in enumerate(fit.strata.labels if strata is not None else [""]):
            own, follow_up = fit.cases_of(code), fit.follow_up(code)
            hazards = pd.Series(fit.solution.jumps[own]).groupby(fit.case_times[own]).sum().cumsum()
            place = keys | {"stratum": stratum}
            steps.append(
                pd.DataFrame(place | {"time": hazards.index, "cumulative_hazard": hazards.to_numpy()})
            )
            if keys["model"] != "cause_specific_cox":
                reached = times[times <= (follow_up.last if follow_up.censored else np.inf)]
                hazard = np.append(0, hazards)[hazards.index.searchsorted(reached, "right")]
                found = {"time": reached, "cumulative_hazard": hazard, "risk": -np.expm1(-hazard)}
                baselines.append(pd.DataFrame(place | found))
    design = development.design
    references = [(name, level_text(levels[0])) for name, levels in design.levels.items()]
    constants = [
        (term, name, value)
        for term, learnt in design.model.learnt.items()
        for name, values in learnt.items()
        for value in values
    ]
    parts = {"coefficients": coefficients, "baseline": baselines, "baseline_steps": steps}
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()} | {
        "reference_levels": pd.DataFrame(references, columns=["variable", "level"]),
        "knots": pd.DataFrame(constants, columns=["term", "constant", "value"]),
    }


def _fits(development: Development, models: FittedModels) -> Iterator[tuple[dict[str, Any], CoxFit]]:
    causes = development.cohort.causes
    for name in (name for name in LABELS if name in models.by_name):
        method: Any = models.by_name[name].candidate.method
        is_pooled = getattr(getattr(method, "method", method), "pool_competing", False)
        for imputation, model in enumerate(models.by_name[name].models, 1):
            for fit in model.fits.values() if isinstance(model, CauseSpecificFit) else [model]:
                cause = POOLED if is_pooled and fit.cause != model.cause else causes[fit.cause]
                yield dict(zip(_KEYS, (name, cause, imputation), strict=True)), fit
