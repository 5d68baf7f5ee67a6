"""The top-level keys of a study file."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveFloat, PrivateAttr, field_validator

from simstudy.core.external import study_path
from simstudy.core.outline import Performance
from simstudy.core.spec import Spec
from simstudy.report.plots.looks import checked_colors
from simstudy.study.stopping import Count, Precision


class RealCohort(Spec):
    """A real cohort, whose numbers the report sets beside those of its scenario.

    Parameters
    ----------
    name
        What to call it.
    at
        The scenario, as a level for each factor.
    facts
        The cohort's own values of that scenario's facts, such as `risk[relapse]`.
    """

    name: str
    at: dict[str, Any]
    facts: dict[str, float] = {}


class StudyTables(Spec):
    """A study as stated. Its scenarios are not yet checked.

    Parameters
    ----------
    title
        Of the report.
    aim
        Text for the report.
    seed
        A whole number from 0, from which all random numbers follow.
    replicates
        A count, or a table of target MCSEs.
    factors
        By name, a list of levels or a table of named ones. Any value under `data`, `estimands` or `methods`
        may be "$factor".
    scenarios
        Combinations of levels, which are crossed with any other factors.
    exclude
        Rules. A scenario that matches all the keys of one is left out.
    data
        A mechanism, or the user's generator.
    estimands
        A table for each, by name.
    methods
        A table for each, by name.
    performance
        The measures, and the treatment of failures.
    labels
        Display text for any name, or for a level as "size=200".
    colors
        By method, its colour in figures, such as "#0072B2".
    time_unit
        Such as "years", for the report's text and figures.
    cohort
        The real cohort that one scenario stands for. `mimic` writes it.
    timeout
        Seconds that one fit may take, unless its method says otherwise.
    common_random_numbers
        Give every scenario the same random numbers. Curves are smoother; scenarios' errors are then
        correlated, and MCSEs still hold for each alone.
    files
        Data files of the user's code, for workers that share no disk.
    """

    title: str = ""
    aim: str = ""
    seed: NonNegativeInt
    replicates: Count | Precision
    factors: dict[str, Any] = {}
    scenarios: tuple[dict[str, Any], ...] = ()
    exclude: tuple[dict[str, Any], ...] = ()
    data: Any
    estimands: Annotated[dict[str, Any], Field(min_length=1)]
    methods: Annotated[dict[str, Any], Field(min_length=1)]
    performance: Performance = Performance()
    labels: dict[str, str] = {}
    colors: dict[str, str] = {}
    time_unit: str = ""
    cohort: RealCohort | None = None
    timeout: PositiveFloat | None = None  # seconds for one fit, unless its method says otherwise
    common_random_numbers: bool = False
    files: tuple[str, ...] = ()  # that the user's code reads, for workers that share no disk

    _folder: Path = PrivateAttr(default_factory=lambda: study_path("."))
    _name: str = "study"

    @field_validator("methods")
    @classmethod
    def _functions_are_methods(cls, methods: dict[str, Any]) -> dict[str, Any]:
        return {name: {"kind": "python", "function": m} if callable(m) else m for name, m in methods.items()}

    @field_validator("colors")
    @classmethod
    def _are_colors(cls, colors: dict[str, str]) -> dict[str, str]:
        return checked_colors(colors)

    @property
    def folder(self) -> Path:
        """What the names of files are relative to."""
        return self._folder

    @property
    def name(self) -> str:
        """That of its file, which names its default folder."""
        return self._name
