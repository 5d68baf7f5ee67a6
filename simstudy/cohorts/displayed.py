"""What `validate` returns."""

import pandas as pd

from simstudy.cohorts import verdict
from simstudy.cohorts.catalogue import all_tables
from simstudy.cohorts.results import Findings
from simstudy.cohorts.tables import headline
from simstudy.core.errors import InputError, unknown
from simstudy.report.notebook import fragment, paragraph
from simstudy.report.table import Table


class Validation(Findings):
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

    def __repr__(self) -> str:
        return "\n".join([*self.verdict(), *self.warnings(), f"Results are in {self.folder}."])

    def verdict(self) -> list[str]:
        """Whether competing risks matter, and how well the models predict, in a few sentences."""
        return [" ".join(answer) for answer in verdict.answers(self)]

    def warnings(self) -> list[str]:
        """On the models that are of no use, and the assumptions that fail."""
        return verdict.warnings(self)

    def to_frame(self) -> pd.DataFrame:
        """Every metric with its interval: the table `performance`."""
        return self.tables["performance"].copy()

    def table(self, name: str) -> Table:
        """One of the report's tables, for a paper. `name` is its file's in tables/, such as "ratios"."""
        found = all_tables(self)
        if name not in found:
            raise InputError(unknown("table", name, found))
        return found[name]

    def _repr_html_(self) -> str:
        said = [*self.verdict(), *(f"Warning: {text}" for text in self.warnings()), *self.notes]
        table = headline(self)
        return fragment(*map(paragraph, said), *([table.to_html()] if table else []))
