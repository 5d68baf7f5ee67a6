"""What `validate` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts.candidates import LABELS
from simstudy.cohorts.cohort import AtHorizon, Cohort
from simstudy.cohorts.evaluation_sets import APPARENT, AVERAGED, EXTERNAL, EvaluationSet, Partition, Views
from simstudy.cohorts.nomogram import Nomogram
from simstudy.cohorts.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """What `validate` found.

    Attributes
    ----------
    folder
        Where it is written.
    tables
        Each CSV file's DataFrame, by name. `rows(table, **keys)` picks from one.
    notes
        What the reader must know.
    fitted
        The models fitted to the whole cohort, by name. Under `impute` each is a list, with one for each
        imputation.
    nomograms
        Those of `cox` and `fine_gray`.
    """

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

    def __repr__(self) -> str:
        return f"<Validation in {self.folder}, with the tables {', '.join(self.tables)}>"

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
        return LABELS.get(model, model)

    def title(self, judged_on: EvaluationSet) -> str:
        """Of a set of patients on which the models are judged."""
        return {
            APPARENT: "Development cohort, apparent",
            AVERAGED: "Development cohort, bootstrap-averaged predictions",
            EXTERNAL: f"External cohort {judged_on.cohort}",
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
