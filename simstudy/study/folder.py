"""A results folder: the record of each run in its store, and opening it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, astuple, dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

from simstudy.core.errors import InputError
from simstudy.core.external import files_relative_to
from simstudy.core.fits import Fits
from simstudy.core.names import Variant, Variants
from simstudy.core.outline import Outline, Performance, ScenarioOutline, levels_text
from simstudy.core.protocols import Truth
from simstudy.core.seeds import digest
from simstudy.engine.keys import Ingredients
from simstudy.engine.store import FORMAT, Store
from simstudy.performance.replicates import Pair
from simstudy.report.displayed import DisplayedResults
from simstudy.study.design import FactorialDesign, recorded_design
from simstudy.study.migrations import migrated
from simstudy.study.plan import Keys


@dataclass
class Manifest:
    """What a run was, and which rows of the store are its results."""

    outline: Outline
    keys: list[Keys]
    ingredients: dict[str, Ingredients]
    study_folders: list[str]  # absolute, and relative to the results for a project that has moved
    finished: bool
    study_file: str | None = None  # its name in the study's folder

    def stored(self) -> dict[str, Any]:
        scenarios = [
            vars(scenario)
            | {"truths": _each(asdict, scenario.truths)}
            | {"aims": {name: _each(asdict, aims) for name, aims in scenario.aims.items()}}
            for scenario in self.outline.scenarios
        ]
        outline = vars(self.outline) | {
            "scenarios": scenarios,
            "performance": self.outline.performance.stated(),
            "variants": {name: astuple(variant) for name, variant in self.outline.variants.items()},
        }
        del outline["own_measures"]
        return vars(self) | {"outline": outline, "keys": list(map(vars, self.keys)), "format": FORMAT}

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        stored = migrated(stored)
        outline = stored["outline"]
        scenarios = [
            ScenarioOutline(
                **found
                | {"truths": _each(_truth, found["truths"])}
                | {"aims": {name: _each(_truth, aims) for name, aims in found["aims"].items()}}
            )
            for found in outline["scenarios"]
        ]
        variants = Variants(
            (name, Variant(family, tuple(map(tuple, settings))))
            for name, (family, settings) in outline.get("variants", {}).items()
        )
        performance = Performance(**outline["performance"])
        outline = Outline(
            **outline | {"scenarios": scenarios, "performance": performance, "variants": variants}
        )
        return cls(
            outline,
            list(map(Keys.of, stored["keys"])),
            stored["ingredients"],
            stored["study_folders"],
            stored["finished"],
            stored["study_file"],
        )

    @classmethod
    def last(cls, store: Store) -> Self | None:
        found = store.note("run")
        return cls.of(found) if found else None

    def save(self, store: Store) -> None:
        stored = self.stored()
        if digest(stored) != digest(store.note("run")):
            store.add_note("run", "", stored)
            store.commit()

    def design(self) -> FactorialDesign:
        return recorded_design(self.outline.study)


def _each(function: Callable[[Any], Any], table: Mapping[str, Any]) -> dict[str, Any]:
    return {name: function(value) for name, value in table.items()}


def _truth(fields: Mapping[str, Any]) -> Truth:
    return Truth(**fields)


class StoredResults(DisplayedResults):
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        super().__init__(manifest.outline, self._read, folder)
        self.manifest, self._path = manifest, folder.resolve()

    @property
    def study_folder(self) -> Path:
        absolute, relative = ((self._path / place).resolve() for place in self.manifest.study_folders)
        return absolute if absolute.is_dir() else relative

    def _read(self, index: int) -> dict[Pair, Fits]:
        scenario = self.outline.scenarios[index]
        with Store.reading(self._path) as store:
            fits, complete = read_fits(store, self.manifest.keys[index], scenario.replicates)
        if complete < scenario.replicates:
            raise InputError(
                f"{self.folder}: the stored fits of {levels_text(scenario.levels) or 'the study'} are "
                "damaged from "
                f"replicate {complete} on. Run the study again to recompute them."
            )
        return fits

    def population(self, **levels: Any) -> Any:
        """The population of one scenario, rebuilt from the recorded study."""
        from simstudy.mechanisms import SOURCES

        chosen = self.outline.scenarios[self.outline.find(levels)].levels
        with files_relative_to(self.study_folder):
            source = SOURCES.parse(self.manifest.design().fill(self.outline.study["data"], chosen), "data")
        return source.population(source.prepare())


def read_fits(store: Store, keys: Keys, count: int) -> tuple[dict[Pair, Fits], int]:
    cells = keys.cells
    fits, complete = store.fits(keys.data, set(cells.values()), count, keys.timeouts)
    return {pair: fits[cell] for pair, cell in cells.items()}, complete


def open_results(folder: str | Path, *, partial: bool = False, earlier: int = 0) -> StoredResults:
    """The stored results of a run. Neither the study file nor the user's code is needed.

    Parameters
    ----------
    folder
        The folder of the run.
    partial
        Accept a run that has not finished, with the replicates that each scenario has so far.
    earlier
        1 gives the finished run before the last one, and so on.

    Returns
    -------
    Results
    """
    folder = Path(folder)
    with Store.reading(folder) as store:
        manifest = Manifest.of(_record(store, earlier))
        if not manifest.finished and not partial:
            raise InputError(
                f"the last run in {folder} has not finished. Run the same command again, or look at "
                "what there "
                "is with ss.open_results(folder, partial=True)."
            )
        if partial:
            for scenario, keys in zip(manifest.outline.scenarios, manifest.keys, strict=True):
                scenario.replicates = read_fits(store, keys, scenario.replicates)[1]
    return StoredResults(folder, manifest)


def _record(store: Store, earlier: int) -> dict[str, Any]:
    def records() -> Iterator[Any]:
        for position, found in enumerate(store.notes("run")):
            if position == 0 or found is None or found["finished"]:
                yield found

    chosen = list(islice(records(), max(earlier, 0), max(earlier, 0) + 1))
    if not chosen:
        raise InputError(f"{store.path.parent} holds no {'such earlier run' if earlier else 'results yet'}")
    if chosen[0] is None:
        raise InputError(
            f"the record of the run in {store.path} is damaged. Run the study again to rewrite it."
        )
    return chosen[0]
