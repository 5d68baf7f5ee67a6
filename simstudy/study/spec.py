"""A study, as a file states it or as Python builds it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PrivateAttr, field_validator

from simstudy.core.outline import Performance, find_scenario
from simstudy.core.spec import Spec, as_given, study_path
from simstudy.study.stopping import Count, Precision

if TYPE_CHECKING:
    from simstudy.study.scenarios import Compiled


class RealCohort(Spec):
    """The real cohort that the scenario `at` stands for, with its own values of that scenario's `facts`."""

    name: str
    at: dict[str, Any]
    facts: dict[str, float] = {}


class Study(Spec):
    """The tables of a study file. Wherever the file has a table, Python may pass a dict or its class.

    Making one checks every scenario, and raises `InputError` for a mistake.
    """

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

    def __new__(cls, /, **fields: Any) -> Self:
        return object.__new__(cls)

    def __init__(self, /, **fields: Any) -> None:
        super().__init__(**fields)
        self.compile()

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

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

    def compile(self) -> "Compiled":
        """The flat list of scenarios, with the user's code and files as they are now."""
        from simstudy.study.scenarios import compile_study

        return compile_study(self)

    def replace(self, **changes: Any) -> Self:
        """The same study with other values for some top-level keys, such as `replicates=100`."""
        from simstudy.study.consistency import names_in

        study = self.from_tables(as_given(self) | {"labels": {}} | changes, self._folder, self._name)
        names = names_in(study.compile())  # labels of what is gone go too
        labels = {name: text for name, text in self.labels.items() if name in names}
        return study if "labels" in changes else study.model_copy(update={"labels": labels})

    @classmethod
    def from_tables(cls, tables: Any, folder: Path, name: str) -> Self:
        """Checks the top-level keys alone; `compile` checks the scenarios."""
        study = cls.parse(tables)
        study._folder, study._name = folder, name
        return study

    def population(self, **levels: Any) -> Any:
        """The population of one scenario, with its scales solved: `.draw(rng)` gives a sample."""
        compiled = self.compile()
        scenarios = compiled.scenarios
        source = scenarios[find_scenario(compiled.factors, [one.levels for one in scenarios], levels)].source
        return source.population(source.prepare())

    def _repr_html_(self) -> str:
        from simstudy.report.notebook import study_html

        return study_html(self.compile().outline())
