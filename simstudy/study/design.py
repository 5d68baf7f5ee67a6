"""Which combinations of levels a study runs, and what each `"$factor"` stands for in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import isfinite, prod
from typing import Any

import numpy as np

from simstudy.core.arithmetic import expression
from simstudy.core.errors import InputError, unknown
from simstudy.core.outline import RESERVED, Level, levels_text
from simstudy.core.spec import factors_in, mistakes_at

MOST_SCENARIOS = 100_000


@dataclass(frozen=True)
class FactorialDesign:
    values: dict[str, dict[Level, Any]]  # by factor, what each level stands for
    scenarios: list[dict[str, Level]]

    @property
    def factors(self) -> dict[str, list[Level]]:
        return {name: list(values) for name, values in self.values.items()}

    def factors_behind(self, table: Any) -> list[str]:
        """The factors that `table` refers to, itself or through their levels."""
        found: set[str] = set()
        while new := {reference.partition(".")[0] for reference in factors_in(table)} - found:
            found |= new
            table = [self.values.get(name) for name in new]
        return sorted(found)

    def fill(self, table: Any, levels: Mapping[str, Level], within: tuple[str, ...] = ()) -> Any:
        """`table` with each `"$factor"`, `"$factor.key"` of a named level, and arithmetic worked out."""
        if isinstance(table, Mapping):
            return {key: self.fill(value, levels, within) for key, value in table.items()}
        if type(table) in (list, tuple):
            return type(table)(self.fill(value, levels, within) for value in table)
        if isinstance(table, str) and "$" in table and (found := expression(table)):
            return found.value(lambda reference: self.fill(f"${reference}", levels, within))
        if not (isinstance(table, str) and table.startswith("$")):
            return table
        name, *keys = table[1:].split(".")
        if name not in self.values:
            raise InputError(f"{table!r}: {unknown('factor', name, self.values)}")
        if name in within:
            raise InputError(f"{table!r}: a level of {name} refers to {name} itself")
        value = self.fill(self.values[name][levels[name]], levels, (*within, name))
        for key in keys:
            if not isinstance(value, Mapping) or key not in value:
                allowed = value if isinstance(value, Mapping) else ()
                raise InputError(f"{table!r} at the level {levels[name]!r}: {unknown('key', key, allowed)}")
            value = value[key]
        return value


def recorded_design(study: Mapping[str, Any]) -> FactorialDesign:
    """Of a study's tables as the record of a run holds them."""
    return design_of(*(study.get(key, {}) for key in ("factors", "scenarios", "exclude")))


def design_of(
    factors: Mapping[str, Any], listed: Sequence[Mapping[str, Any]], excluded: Sequence[Mapping[str, Any]]
) -> FactorialDesign:
    """The listed scenarios, if any, crossed with the other factors, less the excluded ones."""
    names = list(listed[0]) if listed else []
    for position, scenario in enumerate(listed, 1):
        if set(scenario) != set(names):
            raise InputError(
                f"scenarios[{position}]: found the keys {list(scenario)}; allowed: {names}, as in the first"
            )
    values = {}
    for name in dict.fromkeys([*factors, *names]):
        with mistakes_at(f"factors.{name}" if name in factors else f"scenarios.{name}"):
            _check_name(name)
            values[name] = _levels(
                factors[name] if name in factors else _distinct(row[name] for row in listed)
            )
    crossed = [name for name in values if name not in names]
    if (count := prod(len(values[name]) for name in crossed) * max(len(listed), 1)) > MOST_SCENARIOS:
        raise InputError(f"factors: they give {count:,} scenarios; the limit is {MOST_SCENARIOS:,}")
    rows: dict[tuple[Level, ...], dict[str, Level]] = {}
    for position, scenario in enumerate(listed, 1):
        with mistakes_at(f"scenarios[{position}]"):
            row = {name: _level(values, name, scenario[name]) for name in names}
            if rows.setdefault(tuple(row.values()), row) is not row:
                raise InputError(f"{levels_text(row)} is listed twice")
    combinations = (
        row | dict(zip(crossed, levels, strict=True))
        for row in rows.values() or [{}]
        for levels in product(*(values[name] for name in crossed))
    )
    scenarios = _without([{name: found[name] for name in values} for found in combinations], excluded, values)
    used = {name: {scenario[name] for scenario in scenarios} for name in values}
    kept = {name: {k: v for k, v in levels.items() if k in used[name]} for name, levels in values.items()}
    return FactorialDesign(kept, scenarios)


def _without(
    scenarios: list[dict[str, Level]],
    excluded: Sequence[Mapping[str, Any]],
    values: dict[str, dict[Level, Any]],
) -> list[dict[str, Level]]:
    dropped: set[int] = set()
    for position, rule in enumerate(excluded, 1):
        with mistakes_at(f"exclude[{position}]"):
            levels = {
                name: {
                    _level(values, name, one)
                    for one in (given if isinstance(given, list | tuple) else [given])
                }
                for name, given in rule.items()
            }
            matched = {
                i for i, found in enumerate(scenarios) if all(found[k] in v for k, v in levels.items())
            }
            if not matched:
                raise InputError(f"{dict(rule)} matches no scenario")
        dropped |= matched
    if len(dropped) == len(scenarios):
        raise InputError("exclude: no scenario is left")
    return [scenario for index, scenario in enumerate(scenarios) if index not in dropped]


def _check_name(name: str) -> None:
    if name in RESERVED or not name.isidentifier() or name.startswith("_"):
        raise InputError(
            f"found the name {name!r}; allowed: letters, digits and underscores, starting with a letter, "
            f"other than these names of the results: {', '.join(RESERVED)}"
        )


def _distinct(values: Any) -> list[Any]:
    found: list[Any] = []
    for value in values:
        if value not in found:
            found.append(value)
    return found


def _levels(given: Any) -> dict[Level, Any]:
    """Labels get one type, as a dimension needs. The values stay as they were written."""
    if isinstance(given, Mapping) and given:
        return {str(label): value for label, value in given.items()}
    values = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(values, list | tuple | range) or not values:
        raise InputError(
            f"found {given!r}; allowed: a list of levels such as [200, 1000], or a table of named levels"
        )
    if len(values) > MOST_SCENARIOS:
        raise InputError(f"found {len(values):,} levels; the limit is {MOST_SCENARIOS:,} scenarios")
    for value in values:
        if not isinstance(value, Level) or (isinstance(value, float) and not isfinite(value)):
            raise InputError(
                f"found the level {value!r}; allowed: finite numbers, text, true and false. "
                "Give other levels names, as in { weak = ..., strong = ... }."
            )
    types = set(map(type, values))
    label: Any = types.pop() if len(types) == 1 else float if types == {int, float} else str
    levels: dict[Level, Any] = {}
    for value in values:
        if label(value) in levels:
            raise InputError(f"the level {value!r} is there twice; levels must differ")
        levels[label(value)] = value
    return levels


def _level(values: dict[str, dict[Level, Any]], name: str, given: Any) -> Level:
    if name not in values:
        raise InputError(unknown("factor", name, values))
    for label in values[name]:
        if given == label or str(given) == label:
            return label
    raise InputError(f"{name}: {unknown('level', given, values[name])}")
