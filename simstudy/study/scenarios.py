"""Compiles a study: fills in the factors, and checks each scenario's tables."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from itertools import product
from math import prod
from typing import Any

from simstudy.core.errors import InputError
from simstudy.core.external import files_relative_to
from simstudy.core.names import Variant, Variants
from simstudy.core.outline import Level, levels_text
from simstudy.core.plug_ins import Named
from simstudy.core.protocols import Estimand, Method, PosedEstimand, ScenarioContext, Source
from simstudy.core.spec import as_given, mistakes_at
from simstudy.estimands import ESTIMANDS
from simstudy.mechanisms import SOURCES
from simstudy.methods import METHODS
from simstudy.performance.replicates import reference_among
from simstudy.study.compiled import Compiled, Scenario
from simstudy.study.consistency import check_consistency
from simstudy.study.design import FactorialDesign, design_of
from simstudy.study.measures import kept_measures
from simstudy.study.tables import StudyTables

MOST_VARIANTS = 1000


def compile_study(study: StudyTables, strict: bool = True) -> Compiled:
    """Unless `strict`, the study may be a part of one, with factors or estimands that nothing uses."""
    design = design_of(as_given(study.factors), as_given(study.scenarios), as_given(study.exclude))
    with files_relative_to(study.folder), mistakes_at("performance.measures"):
        measures = kept_measures(study.performance)
    compiler = Compiler(study, design, measures or [])
    if strict:
        compiler.check_factors_used(design)
    with files_relative_to(study.folder):
        scenarios = [compiler.scenario(levels) for levels in design.scenarios]
    names = frozenset(name for scenario in scenarios for name in scenario.posed_estimands)
    compiled = Compiled(study, design.factors, scenarios, names, compiler.variants, measures)
    if strict:
        check_consistency(compiled)
    return compiled


class TableTemplate:
    """A table of the study, parsed once for each combination of the factors that it mentions."""

    def __init__(
        self, key: str, table: Any, design: FactorialDesign, parse: Callable[[Any, str], Any]
    ) -> None:
        self._key, self._table, self._design, self._parse = key, as_given(table), design, parse
        self.factors = design.factors_behind(self._table)
        self._parsed: dict[tuple[Any, ...], Any] = {}

    def at(self, levels: Mapping[str, Level]) -> Any:
        relevant = {name: levels[name] for name in self.factors if name in levels}
        key = tuple(relevant.values())
        if key not in self._parsed:
            with mistakes_at(self._key):
                filled = self._design.fill(self._table, levels)
            try:
                self._parsed[key] = self._parse(filled, self._key)
            except InputError as error:
                raise InputError(
                    f"{error}\n(where {levels_text(relevant)})" if relevant else str(error)
                ) from None
        return self._parsed[key]


class Compiler:
    """Makes the scenario of any levels that the design has values for."""

    def __init__(self, study: StudyTables, design: FactorialDesign, kept: list[str | Named]) -> None:
        self._study, self._measures = study, [*kept, *_measures_with_targets(study)]
        self.variants = Variants()
        self._timed: dict[tuple[int, tuple[float, ...]], Method] = {}
        self._data = TableTemplate("data", study.data, design, parse_source)
        self._estimands = [
            TableTemplate(f"estimands.{k}", v, design, self._estimand) for k, v in study.estimands.items()
        ]
        self._methods = [
            TableTemplate(f"methods.{k}", v, design, parse_methods) for k, v in study.methods.items()
        ]

    def shapes_data(self, factor: str) -> bool:
        return factor in self._data.factors

    def check_factors_used(self, design: FactorialDesign) -> None:
        used = {name for table in (self._data, *self._estimands, *self._methods) for name in table.factors}
        # A misspelt reference leaves its factor unused too, but is better reported where it stands.
        if used <= design.values.keys():
            for name in design.values:
                if name not in used:
                    raise InputError(
                        f'factors.{name}: nothing uses it. Write "${name}" where it belongs, or remove it.'
                    )

    def _estimand(self, table: Any, key: str) -> Mapping[Variant, Estimand]:
        estimand = ESTIMANDS.parse(table, key)
        with mistakes_at(key):
            return estimand.with_measures(self._measures).expand(Variant(key.partition(".")[2]))

    def scenario(self, levels: dict[str, Level]) -> Scenario:
        source = self._data.at(levels)
        listed = [item for table in self._estimands for item in table.at(levels).items()]
        estimands = self._by_name("estimands", [_for_source(name, one, source) for name, one in listed])
        methods = self._by_name("methods", [table.at(levels) for table in self._methods])
        where = f" (where {levels_text(levels)})" if levels else ""
        place_of, times = {name: f"estimands.{name}{where}" for name in estimands}, {}
        for name, estimand in estimands.items():
            with mistakes_at(place_of[name]):
                times[name] = estimand.times(source)
        methods = {name: self._at_times(method, times) for name, method in methods.items()}

        def reporting(posed: PosedEstimand) -> list[str]:
            return [name for name, method in methods.items() if self._is_scored(method, posed)]

        def reference(posed: PosedEstimand) -> Method | None:
            names = reporting(posed)
            return methods[reference_among(names, self._study.performance.reference)] if names else None

        context, posed_estimands = ScenarioContext(source, self._study.performance.level, reference), {}
        for name, method in methods.items():
            with mistakes_at(f"methods.{name}"):
                method.check(source)
        for name, estimand in estimands.items():
            with mistakes_at(place_of[name]):
                posed_estimands[name] = estimand.pose(name, context)
        pairs = [(name, method) for name, posed in posed_estimands.items() for method in reporting(posed)]
        return Scenario(levels, source, estimands, posed_estimands, methods, pairs)

    def _by_name[T](self, section: str, parts: list[Mapping[Variant, T]]) -> dict[str, T]:
        named: dict[str, T] = {}
        for variant, value in (item for part in parts for item in part.items()):
            if (name := str(variant)) in named:
                raise InputError(f"{section}: the name {name!r} is there twice")
            named[name] = value
            if variant.settings:
                self.variants[name] = variant
        return named

    def _is_scored(self, method: Method, posed: PosedEstimand) -> bool:
        return self._is_wanted(method, posed.name) and method.reports(posed)

    def _is_wanted(self, method: Method, estimand: str) -> bool:
        return (
            method.estimands is None
            or estimand in method.estimands
            or self.variants[estimand].family in method.estimands
        )

    def _at_times(self, method: Method, times: Mapping[str, tuple[float, ...]]) -> Method:
        """Scenarios with the same times share one, whose key is then found once."""
        own = tuple(sorted({time for name in times if self._is_wanted(method, name) for time in times[name]}))
        if (id(method), own) not in self._timed:
            self._timed[id(method), own] = method.at_times(own)
        return self._timed[id(method), own]


def parse_source(table: Any, key: str) -> Source:
    source = SOURCES.parse(table, key)
    with mistakes_at(key):
        source.check()
    return source


def _for_source(name: Variant, estimand: Estimand, source: Source) -> Mapping[Variant, Estimand]:
    with mistakes_at(f"estimands.{name}"):
        return estimand.expand_for(name, source)


def _measures_with_targets(study: StudyTables) -> list[str]:
    targets = {} if isinstance(study.replicates, int) else study.replicates.mcse
    return [name for key, value in targets.items() for name in (value if isinstance(value, dict) else [key])]


def parse_methods(table: Any, key: str) -> dict[Variant, Method]:
    """One method or, with `vary`, one for each combination of settings, named as in `forest[leaf=5]`."""
    name = Variant(key.partition(".")[2])
    if isinstance(table, Method) and table.vary:
        raise InputError(
            f"{key}.vary: {type(table).__name__} is a class of your own; list its variants as methods"
        )
    if not isinstance(table, Mapping) or not table.get("vary"):
        return dict(METHODS.parse(table, key).expand(name))
    settings = dict(_varied(table["vary"], f"{key}.vary"))
    if (count := prod(map(len, settings.values()))) > MOST_VARIANTS:
        raise InputError(f"{key}.vary: it gives {count:,} methods; the limit is {MOST_VARIANTS:,}")
    methods: dict[Variant, Method] = {}
    for values in product(*settings.values()):
        own, variant = {setting: value for setting, value in table.items() if setting != "vary"}, name
        for path, value in zip(settings, values, strict=True):
            own, variant = _with(own, path, value), variant.with_setting(path[-1], value)
        parts = METHODS.parse(own, key).expand(variant)
        if parts.keys() & methods.keys():
            raise InputError(f"{key}.vary: {variant} is there twice; values must differ")
        methods |= parts
    return methods


def _varied(table: Any, key: str) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    if isinstance(table, list | tuple) and table and not key.endswith(".vary"):
        yield (), list(table)
    elif isinstance(table, Mapping):
        for name, inner in table.items():
            yield from (
                ((*name.split("."), *path), values) for path, values in _varied(inner, f"{key}.{name}")
            )
    else:
        raise InputError(f"{key}: found {table!r}; allowed: lists of values, as in vary = {{ ties = [...] }}")


def _with(table: Any, path: tuple[str, ...], value: Any) -> Any:
    if not path:
        return value
    changed = copy(table) if isinstance(table, dict) else {}
    changed[path[0]] = _with(changed.get(path[0]), path[1:], value)
    return changed
