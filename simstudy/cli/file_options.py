"""The options that the commands which read a user's table share."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

FILE_TYPES = "CSV, Excel, Parquet, R, SAS, SPSS or Stata"


def option(panel: str, meaning: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=meaning, metavar=metavar, rich_help_panel=panel)


def _flag(name: str, meaning: str, panel: str = "Outcome") -> Any:
    return option(panel, meaning, None, name)


Several = list[str] | None
CohortFile = Annotated[Path, typer.Argument(metavar="COHORT", help=f"One row a patient: {FILE_TYPES}.")]
Event = Annotated[
    list[str], option("Outcome", "What happened. Repeat it for one indicator an event.", "COLUMN")
]
Time = Annotated[
    Several, option("Outcome", "The time to the event or censoring; one for each --event.", "COLUMN")
]
Start = Annotated[
    str | None, option("Outcome", "In place of --time: the date from which time counts.", "COLUMN")
]
End = Annotated[Several, option("Outcome", "The date of the event or censoring.", "COLUMN")]
Unit = Annotated[str | None, option("Outcome", "Between dates: days, weeks, months or years.", "UNIT")]
DateOrder = Annotated[str | None, option("Outcome", "For dates such as 01/02/2015.", "dmy|mdy")]
Cause = Annotated[
    Several, option("Outcome", "The event of interest; several are pooled. Default: 1.", "VALUE")
]
Censored = Annotated[Several, option("Outcome", "Each value that means censored. Default: 0.", "VALUE")]
BlankIsCensored = Annotated[bool, _flag("--blank-is-censored", "An empty event means censored.")]
PoolCompeting = Annotated[bool, _flag("--pool-competing", "Take all competing causes as one.")]
DropMissingOutcomes = Annotated[
    bool, _flag("--drop-missing-outcomes", "Leave out rows with no time or event.")
]
Entry = Annotated[
    str | None, option("Outcome", "Delayed entry: the time, or date, from which each is at risk.", "COLUMN")
]
Weights = Annotated[str | None, option("Outcome", "Sampling weights.", "COLUMN")]
Strata = Annotated[str | None, option("Outcome", "Each value has baseline hazards of its own.", "COLUMN")]
Cluster = Annotated[str | None, option("Outcome", "Patients with one value are not independent.", "COLUMN")]
Sheet = Annotated[
    str | None, option("Columns", "The sheet of a workbook, or the data frame of an R file.", "NAME")
]
Formula = Annotated[str, option("Columns", "The terms, as in 'age + sex + log(creat)'.", "TERMS")]
DropMissing = Annotated[bool, _flag("--drop-missing", "Leave out rows that lack a covariate.", "Columns")]


def outcome_options(context: typer.Context) -> dict[str, Any]:
    """Those of `read_outcome` that the command was given."""
    from simstudy.reading.outcome_layout import OutcomeLayout

    return {field.name: given for field in fields(OutcomeLayout) if (given := context.params[field.name])}
