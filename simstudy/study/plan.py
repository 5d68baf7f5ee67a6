"""Gives each part of each scenario its cache key, and gathers scenarios with the same data into series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import simstudy
from simstudy.core.errors import InputError
from simstudy.core.files import file_digest
from simstudy.core.outline import levels_text
from simstudy.core.protocols import Part
from simstudy.core.seeds import Streams, digest, identity
from simstudy.core.spec import plain
from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.heartbeat import MOST_POSITIONS
from simstudy.engine.job import OBSERVED, Cell, Job, RunContext
from simstudy.engine.keys import (
    OWN_CODE,
    Ingredients,
    code_identity,
    code_in,
    ingredients_of,
    readers_in,
    version_of,
)
from simstudy.engine.series import SampleSeries
from simstudy.performance.replicates import Pair
from simstudy.study.compiled import Compiled, Scenario

A_FILE_IT_READS = "a file that it reads"
MOST_FILE_BYTES = 100 * 2**20


@dataclass
class Keys:
    """Where the store keeps the fits of one scenario."""

    data: str
    estimands: dict[str, str]
    methods: dict[str, str]
    pairs: list[Pair]
    timeouts: dict[str, float | None]

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "pairs": [tuple(pair) for pair in stored["pairs"]]})

    @property
    def cells(self) -> dict[Pair, Cell]:
        return {
            (estimand, method): (self.estimands[estimand], self.methods[method])
            for estimand, method in self.pairs
        }


class Plan:
    def __init__(self, compiled: Compiled, inputs: FileVersions) -> None:
        self.compiled, self.outline = compiled, compiled.outline()
        self._study, self._inputs = compiled.study, inputs
        self._files = _declared_files(self._study.folder, self._study.files)
        self._known: dict[int, Ingredients] = {}
        self._name_code: set[int] = set()
        self._modules: dict[str, Any] = {}
        self.ingredients: dict[str, Ingredients] = {}
        self.with_code: set[str] = set()  # the keys of the parts that name code
        self.series: dict[str, SampleSeries] = {}
        self.members: dict[str, list[int]] = {}  # the scenarios of each series
        self.keys = [self._add(index, scenario) for index, scenario in enumerate(compiled.scenarios)]
        versions = {name: v for found in self._known.values() for name, v in found["versions"].items()}
        self.versions = versions | {name: version_of(name) for name in ("python", OWN_CODE)}
        self.outline.versions = {"simstudy": simstudy.__version__} | {
            name: self.versions[name] for name in sorted(self.versions) if name != OWN_CODE
        }
        for series in self.series.values():
            self.want(series)

    def want(self, series: SampleSeries) -> None:
        """Sets what the series needs from its scenarios' numbers of replicates."""
        for index in self.members[series.key]:
            count = self.outline.scenarios[index].replicates
            for cell in (*self.keys[index].cells.values(), OBSERVED):
                series.wanted[cell] = max(series.wanted.get(cell, 0), count)

    def set_replicates(self, counts: Sequence[int]) -> None:
        """By scenario."""
        for scenario, count in zip(self.outline.scenarios, counts, strict=True):
            scenario.replicates = count
        for series in self.series.values():
            series.wanted.clear()
            self.want(series)

    def take_truths(self) -> None:
        """Copies what the workers prepared into the outline."""
        for scenario, keys in zip(self.outline.scenarios, self.keys, strict=True):
            series = self.series[keys.data]
            scenario.facts = series.facts
            scenario.truths = {name: series.truths[key] for name, key in keys.estimands.items()}

    def run_context(self) -> RunContext:
        files = {Path(name).as_posix(): path.read_bytes() for name, path in self._files.items()}
        return RunContext(uuid4().hex, self._study.folder.as_posix(), files, self.versions)

    def _add(self, index: int, scenario: Scenario) -> Keys:
        study = self._study
        common = {"common_random_numbers": True} if study.common_random_numbers else {}
        apart = {"apart": scenario.apart} if scenario.apart else {}
        data = self._key(scenario.source, {"seed": study.seed} | common | apart)
        if data not in self.series:
            streams = Streams(
                study.seed, "" if common else identity(scenario.source.stated()) + scenario.apart
            )
            job = Job(scenario.source, streams, {}, {}, self.compiled.estimand_names)
            self.series[data] = SampleSeries(data, job, levels_text(scenario.levels), {"": study.timeout})
        series = self.series[data]
        self.members.setdefault(data, []).append(index)
        estimands, methods = {}, {}
        for name, posed in scenario.posed_estimands.items():
            estimands[name] = self._key(scenario.estimands[name], {"name": name, **posed.depends_on()})
            series.job.posed_estimands.setdefault(estimands[name], posed)
        for name, method in scenario.methods.items():
            timeout = method.timeout or study.timeout
            key = self._key(method)
            if series.timeouts.setdefault(key, timeout) != timeout:  # the same method under two timeouts
                key = self._key(method, {"timeout": timeout})
                series.timeouts[key] = timeout
            methods[name] = key
            series.job.methods.setdefault(key, method)
        if max(len(series.job.methods), len(series.job.posed_estimands)) > MOST_POSITIONS:
            raise InputError(
                f"more than {MOST_POSITIONS:,} methods or estimands would share the same data sets"
            )
        return Keys(data, estimands, methods, scenario.pairs, series.timeouts)

    def _key(self, part: Part, more: Mapping[str, Any] | None = None) -> str:
        found = self._ingredients(part)
        for name, value in (more or {}).items():
            other = self._ingredients(value) if isinstance(value, Part) else {"contents": {}, "versions": {}}
            found = {
                "settings": found["settings"] | {f"({name})": plain(value)},
                "contents": found["contents"] | {f"{k} ({name})": v for k, v in other["contents"].items()},
                "versions": found["versions"] | other["versions"],
            }
        key = digest(found)
        self.ingredients.setdefault(key, found)
        if id(part) in self._name_code:
            self.with_code.add(key)
        return key

    def _ingredients(self, part: Part) -> Ingredients:
        if id(part) not in self._known:
            found = self._known[id(part)] = ingredients_of(part)
            readers = sorted(readers_in(part))
            if file_versions := "".join(map(self._inputs.version, readers)):
                found["contents"][A_FILE_IT_READS] = file_versions
            if readers:
                found["contents"] |= {f"file {name}": file_digest(path) for name, path in self._files.items()}
            if code_in(part):
                self._name_code.add(id(part))
                if behaviour := self._inputs.behaviour(code_identity(part)):
                    found["contents"]["what it returns"] = behaviour
            self._check_modules(part)
        return self._known[id(part)]

    def _check_modules(self, part: Part) -> None:
        """All of a study's code shares one process, where a name can mean only one module."""
        for code in code_in(part):
            for name, source in code.imports.sources.items():
                if (other := self._modules.setdefault(name, source)).path != source.path:
                    raise InputError(
                        f"{other.path} and {source.path} are both imported as {name}; rename one"
                    )


def _declared_files(folder: Path, names: tuple[str, ...]) -> dict[str, Path]:
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts or not (folder / name).is_file():
            raise InputError(f"files: found {name!r}; allowed: an existing file in or below {folder}")
    if (size := sum((folder / name).stat().st_size for name in names)) > MOST_FILE_BYTES:
        raise InputError(
            f"files: they hold {size / 2**20:,.0f} MB; the limit is {MOST_FILE_BYTES // 2**20} MB"
        )
    return {name: folder / name for name in names}
