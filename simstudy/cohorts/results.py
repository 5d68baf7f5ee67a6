"""What a validation found, as its tables, figures and verdict read it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts.candidates import LABELS
from simstudy.cohorts.cohort import AtHorizon, Cohort
from simstudy.cohorts.evaluation_sets import (
    APPARENT,
    AVERAGED,
    CROSS_VALIDATED,
    EXTERNAL,
    LEFT_OUT,
    SPLIT,
    EvaluationSet,
    Partition,
    Views,
)
from simstudy.cohorts.nomogram import Nomogram
from simstudy.cohorts.settings import Settings
from simstudy.core.prose import in_words, with_unit


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """See `Validation`, which adds the ways to show it."""

    folder: Path
    cohorts: list[AtHorizon]  # the first is the development cohort
    settings: Settings
    threshold: float | None
    views: Views
    partitions: dict[str, Partition]
    fitted: dict[str, Any]
    nomograms: dict[str, Nomogram]
    tables: dict[str, pd.DataFrame]
    notes: list[str]
    evaluation_sets: list[EvaluationSet]  # without the subgroups
    groupings: dict[str, pd.Categorical]
    refits: dict[str, np.ndarray]  # risks, by resample and patient

    @property
    def cohort(self) -> Cohort:
        """The one that the models were fitted to."""
        return self.cohorts[0].cohort

    @property
    def horizon(self) -> float:
        """Of that cohort."""
        return self.cohorts[0].horizon

    @property
    def models(self) -> list[str]:
        """The names of the models and comparators."""
        return list(self.views)

    @property
    def event_name(self) -> str:
        """Of the cause of interest."""
        return self.cohort.event_name

    def label(self, model: str) -> str:
        """A model's name as the report shows it."""
        return self.cohort.layout.wording.labels.get(model) or LABELS.get(model, model)

    def term(self, text: str) -> str:
        """A covariate, a term or a group as the report shows it."""
        layout = self.cohort.layout
        return layout.wording.term(text, [*self.cohort.covariates, *layout.groups])

    def worded(self, text: str) -> str:
        """With the unit of time, where that is known."""
        return with_unit(text, self.cohort.time_unit)

    @property
    def heading(self) -> str:
        """The title of its report."""
        name = self.cohort.layout.wording.name(self.cohort.name)
        usual = f"Do competing risks matter in {name}?"
        return self.cohort.layout.wording.title or (
            usual if self.fitted else f"Validation of {in_words(map(self.label, self.models))} in {name}"
        )

    @property
    def by_weight(self) -> list[EvaluationSet]:
        """The evaluation sets, from the strongest evidence to the weakest."""
        order = [EXTERNAL, LEFT_OUT, SPLIT, CROSS_VALIDATED, APPARENT, AVERAGED]
        return sorted(self.evaluation_sets, key=lambda found: order.index(found.sample))

    def title(self, judged_on: EvaluationSet) -> str:
        """Of a set of patients on which the models are judged."""
        return {
            APPARENT: "Development cohort, apparent",
            AVERAGED: "Development cohort, bootstrap-averaged predictions",
            EXTERNAL: f"External cohort {self.cohort.layout.wording.name(judged_on.cohort)}",
        }.get(judged_on.sample) or self.partitions[judged_on.sample].title

    def rows(self, table: str, **keys: Any) -> pd.DataFrame:
        """The rows of a table that have these values; none if there is no such table."""
        found = self.tables.get(table, pd.DataFrame(columns=list(keys)))
        for key, value in keys.items():
            found = found[found[key] == value]
        return found

    def subgroup_rows(self) -> pd.DataFrame:
        """The rows of `performance` that are about subgroups."""
        table = self.tables["performance"]
        return table[~table["sample"].isin([judged_on.sample for judged_on in self.evaluation_sets])]
