"""A validation before any resampling: its models, and what the cohort and its regressions show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from simstudy.cohorts import description, effects
from simstudy.cohorts.candidates import FittedModels, RiskView
from simstudy.cohorts.cohort import AtHorizon
from simstudy.cohorts.development import Development
from simstudy.cohorts.evaluation_sets import (
    APPARENT,
    EXTERNAL,
    EvaluationSet,
    Partition,
    whole_cohort,
)
from simstudy.cohorts.nomogram import Nomogram
from simstudy.cohorts.settings import Settings
from simstudy.cohorts.specification import specification
from simstudy.core.errors import InputError, NotEstimable


@dataclass(frozen=True)
class Analysis:
    """All that is settled before any resampling. `cohorts` starts with the development cohort."""

    settings: Settings
    development: Development
    cohorts: list[AtHorizon]
    models: FittedModels
    whole_cohorts: list[EvaluationSet]  # in the order of `cohorts`
    partitions: dict[str, Partition]

    @property
    def views(self) -> dict[str, tuple[RiskView, ...]]:
        """Of each model and comparator."""
        of_models = {name: fitted.candidate.views for name, fitted in self.models.by_name.items()}
        return of_models | {str(name): ("real",) for name in self.development.cohort.scores}


def whole_cohorts(
    development: Development, externals: Sequence[AtHorizon], models: FittedModels, curves: bool
) -> list[EvaluationSet]:
    """To a published model that is judged alone, the first cohort is external too."""
    sample = APPARENT if models.by_name else EXTERNAL
    apparent = whole_cohort(development.cohort, sample, development.subjects, models, curves)
    return [
        apparent,
        *(
            whole_cohort(one.cohort, EXTERNAL, development.subjects_of(one), models, curves)
            for one in externals
        ),
    ]


@dataclass(frozen=True)
class Described:
    tables: dict[str, pd.DataFrame]
    groupings: dict[str, pd.Categorical]
    nomograms: dict[str, Nomogram]
    notes: list[str]


def describe(analysis: Analysis, groups: Sequence[str]) -> Described:
    development, cohorts = analysis.development, analysis.cohorts
    cohort, horizon = cohorts[0]
    notes = [note for found, at in cohorts[1:] for note in analysis.models.notes_on_horizon(at, found.name)]
    groupings = description.groupings(cohort, groups)
    tables = {
        "description": description.description(cohorts),
        "follow_up": description.follow_up(cohorts, len(development.design.names)),
        "incidence": description.incidence(cohorts),
        "group_risks": description.group_risks(cohort, horizon, groupings),
        "group_tests": description.group_tests(cohort, groupings),
    }
    if not analysis.models.by_name:
        return Described(tables, groupings, {}, notes)
    fits = {name: analysis.models.by_name[name].models[0] for name in ("cox", "fine_gray")}
    nomograms = {}
    for name, fit in fits.items() if cohort.outcome.strata is None and not development.imputations else ():
        try:
            nomograms[name] = Nomogram(fit, development.design, cohort.covariates, horizon)
        except (NotEstimable, InputError) as error:
            notes.append(f"There is no nomogram: {error}.")
    by_cause, unfitted = effects.regressions(development)
    proportionality, untested = effects.proportionality_tests(by_cause, development.design)
    tables |= specification(development, analysis.models) | {
        "ratios": effects.ratios(by_cause),
        "proportionality": proportionality,
        "schoenfeld": effects.schoenfeld(fits),
        "influential": effects.influential(fits, cohort.rows),
    }
    if nomograms:
        tables["nomogram_points"] = _by_model({name: one.points_table() for name, one in nomograms.items()})
        tables["nomogram_risks"] = _by_model({name: one.risk_table() for name, one in nomograms.items()})
    return Described(tables, groupings, nomograms, [*notes, *unfitted, *untested])


def _by_model(parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts, names=["model"]).reset_index("model").reset_index(drop=True)
