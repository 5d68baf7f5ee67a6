"""What `validate` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohorts.cohort import Cohort
from simstudy.cohorts.models import LABELS, Model
from simstudy.cohorts.nomogram import Nomogram
from simstudy.cohorts.trials import APPARENT, AVERAGED, CROSS_VALIDATED, EXTERNAL, SPLIT, EvaluationSet


@dataclass(eq=False, repr=False)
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
        The models fitted to the whole cohort, by name.
    nomograms
        Those of `cox` and `fine_gray`.
    """

    folder: Path
    cohorts: list[tuple[Cohort, float]]  # with their horizons; the first is the development cohort
    settings: dict[str, Any]
    models: dict[str, Model] = field(default_factory=dict)
    fitted: dict[str, Any] = field(default_factory=dict)
    nomograms: dict[str, Nomogram] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    trials: list[EvaluationSet] = field(default_factory=list)  # without the subgroups
    groupings: dict[str, pd.Categorical] = field(default_factory=dict)
    refits: dict[str, np.ndarray] = field(default_factory=dict)  # risks, by resample and patient

    def __repr__(self) -> str:
        return f"<Validation in {self.folder}, with the tables {', '.join(self.tables)}>"

    @property
    def cohort(self) -> Cohort:
        return self.cohorts[0][0]

    @property
    def horizon(self) -> float:
        return self.cohorts[0][1]

    @property
    def event_name(self) -> str:
        return self.cohort.cause_name(self.cohort.causes[self.cohort.cause])

    def label(self, model: str) -> str:
        return LABELS.get(model, model)

    def title(self, trial: EvaluationSet) -> str:
        return {
            APPARENT: "Development cohort, apparent",
            AVERAGED: "Development cohort, bootstrap-averaged predictions",
            CROSS_VALIDATED: f"{self.settings['folds']}-fold cross-validation",
            SPLIT: f"Held-out patients ({self.settings['split']})",
            EXTERNAL: f"External cohort {trial.cohort}",
        }[trial.sample]

    def rows(self, table: str, **keys: Any) -> pd.DataFrame:
        """The rows of a table that have these values; none if there is no such table."""
        found = self.tables.get(table, pd.DataFrame(columns=list(keys)))
        for key, value in keys.items():
            found = found[found[key] == value]
        return found

    def subgroup_rows(self) -> pd.DataFrame:
        table = self.tables["performance"]
        return table[~table["sample"].isin([trial.sample for trial in self.trials])]
