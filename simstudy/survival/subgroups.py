"""Subjects who are picked by their covariates' values, as in `{ treated = 0, age = { min = 65 } }`."""

import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import model_validator

from simstudy.core.arithmetic import calculated
from simstudy.core.errors import InputError, unknown
from simstudy.core.spec import Spec, mistakes_at
from simstudy.survival.sample import Subgroup
from simstudy.survival.source import SurvivalSource


class Range(Spec):
    """A range of a covariate in a subgroup. Both ends are included.

    Parameters
    ----------
    min
        The least value.
    max
        The greatest value.
    """

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        low, high = self.limits
        if low > high or (self.min is None and self.max is None):
            raise ValueError(f"a range needs a min, a max or both, in order; found {self.stated()}")
        return self

    @property
    def limits(self) -> tuple[float, float]:
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max

    def __str__(self) -> str:
        ends = {"at least": self.min, "at most": self.max}
        return " and ".join(f"{words} {end:g}" for words, end in ends.items() if end is not None)


Conditions = dict[str, float | str | Range]


def subgroup_of(source: SurvivalSource, conditions: Conditions) -> Subgroup:
    return tuple(bound for key, value in conditions.items() for bound in _bounds(source, key, value))


def check_covariate(source: SurvivalSource, name: str, key: str) -> None:
    with mistakes_at(key):
        if (whole := source.covariate_of(name)) != name:
            raise InputError(f"found the single level {name!r}; allowed: the whole covariate, {whole!r}")


def conditions_text(values: Mapping[str, Any]) -> str:
    return " and ".join(
        f"{key} {value}" if isinstance(value, Range) else f"{key} = {_label(value)}"
        for key, value in values.items()
    )


def _label(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"


def coded_value(source: SurvivalSource, covariate: str, value: float | str | Range) -> dict[str, float]:
    """One value of a covariate, as the values of its columns."""
    check_covariate(source, covariate, "")
    columns = source.columns.of(covariate)
    if levels := source.columns.levels.get(covariate):
        label = str(value) if isinstance(value, Range) else _label(value)
        if label not in levels:
            raise InputError(unknown(f"level of {covariate}", label, levels))
        return {column: float(label == level) for column, level in zip(columns, levels[1:], strict=True)}
    number = calculated(value)
    if not isinstance(number, int | float):
        raise InputError(f"found {covariate} = {value!r}; allowed: a number")
    return {covariate: float(number)}


def _bounds(
    source: SurvivalSource, covariate: str, value: float | str | Range
) -> list[tuple[str, float, float]]:
    if isinstance(value, Range) and covariate not in source.columns.levels:
        check_covariate(source, covariate, "")
        bounds = [(covariate, *value.limits)]
    else:
        bounds = [(column, code, code) for column, code in coded_value(source, covariate, value).items()]
    for column, low, high in bounds:
        values = source.values_of(column)
        if values is None and low == high:
            raise InputError(f"{column} is continuous, so it needs a range such as {{ min = {low:g} }}")
        if values is not None and not ((values >= low) & (values <= high)).any():
            raise InputError(f"nobody has {conditions_text({covariate: value})}")
    return bounds
