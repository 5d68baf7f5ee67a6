"""The top-level keys of a study file."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveFloat, PrivateAttr, field_validator

from simstudy.core.external import study_path
from simstudy.core.outline import Performance
from simstudy.core.spec import Spec
from simstudy.study.stopping import Count, Precision


class RealCohort(Spec):
    """The real cohort that the scenario `at` stands for, with its own values of that scenario's `facts`."""

    name: str
    at: dict[str, Any]
    facts: dict[str, float] = {}


class StudyTables(Spec):
    """A study as stated. Its scenarios are not yet checked."""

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

    @property
    def folder(self) -> Path:
        """What the names of files are relative to."""
        return self._folder

    @property
    def name(self) -> str:
        return self._name
