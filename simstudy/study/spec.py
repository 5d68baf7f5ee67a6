"""A study, as a file states it or as Python builds it."""

from pathlib import Path
from typing import Any, Self

from simstudy import _compat
from simstudy.core.outline import Outline, find_scenario
from simstudy.core.spec import as_given
from simstudy.study.compiled import Compiled
from simstudy.study.consistency import names_in
from simstudy.study.scenarios import compile_study
from simstudy.study.tables import StudyTables


class Study(StudyTables):
    """The tables of a study file. Wherever the file has a table, Python may pass a dict or its class.

    Making one checks every scenario, and raises `InputError` for a mistake.
    """

    def __new__(cls, /, **fields: Any) -> Self:
        return object.__new__(cls)

    @_compat.not_for_nested_tables
    def __init__(self, /, **fields: Any) -> None:
        super().__init__(**fields)
        self.compile()

    def compile(self) -> Compiled:
        """The flat list of scenarios, with the user's code and files as they are now."""
        return compile_study(self)

    @property
    def outline(self) -> Outline:
        """Its factors, scenarios, estimands and methods, without the truths that a run computes."""
        return self.compile().outline()

    def replace(self, **changes: Any) -> Self:
        """The same study with other values for some top-level keys, such as `replicates=100`."""
        study = self.from_tables(
            as_given(self) | {"labels": {}, "colors": {}} | changes, self._folder, self._name
        )
        names = names_in(study.compile())  # labels of what is gone go too
        labels = {name: text for name, text in self.labels.items() if name in names}
        kept = {"labels": labels, "colors": {name: one for name, one in self.colors.items() if name in names}}
        return study.model_copy(update={key: one for key, one in kept.items() if one and key not in changes})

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

        return study_html(self.outline)
