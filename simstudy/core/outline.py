"""What a study is, as plain data: enough to summarise and report it without the code that ran it."""

import csv
import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from simstudy.core.errors import InputError, unknown
from simstudy.core.names import Variants
from simstudy.core.plug_ins import Named
from simstudy.core.protocols import Summary, Truth
from simstudy.core.spec import Spec

# No factor may take these: they are columns, dimensions or variables of the results.
RESERVED = (
    *("replicate", "estimand", "method", "reference", "measure", "value", "mcse", "n_used", "fits"),
    *("truth", "truth_error", "truth_note", "estimate", "se", "lci", "uci", "p", "true"),
    *("value_note", "status", "message", "warnings", "count"),
)

Level = bool | int | float | str
Fraction = Annotated[float, Field(gt=0, lt=1)]


class Performance(Spec):
    """The P of ADEMP. None of it but `level` changes a fit.

    Parameters
    ----------
    level
        Of confidence intervals.
    alpha
        Of tests; by default 1 - `level`.
    reference
        The method that others are compared with; by default the first that reports the estimand.
    measures
        The ones to keep; by default the usual ones. `failure_rate` always stays. Your own is "file.py:name",
        "package.module:name" or the name of its entry point.
    failures
        A failed fit is left out for its method ("drop_method"), removes the replicate for all methods of the
        estimand ("drop_replicate"), or is replaced ("fallback").
    fallback
        The method whose fit replaces a failed one, or a table that names one for each method.
    mcse
        "jackknife", or "formula" for Morris's, as in rsimsum.
    """

    level: Fraction = 0.95
    alpha: Fraction | None = None  # default: 1 - level
    reference: str | None = None
    measures: tuple[str | Named | Callable[..., Any], ...] | None = None
    failures: Literal["drop_method", "drop_replicate", "fallback"] = "drop_method"
    fallback: str | dict[str, str] | None = None
    mcse: Literal["formula", "jackknife"] = "jackknife"

    @model_validator(mode="after")
    def _fallback_is_named(self) -> Self:
        if (self.failures == "fallback") != (self.fallback is not None):
            raise ValueError('failures = "fallback" and fallback = "<method>" go together; found only one')
        return self

    @property
    def test_level(self) -> float:
        """`alpha`, or its default."""
        return self.alpha or round(1 - self.level, 12)


@dataclass
class ScenarioOutline:
    levels: dict[str, Level]
    replicates: int
    truths: dict[str, Truth] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)
    achieved: dict[str, float] = field(default_factory=dict)  # means over the samples, of some of the facts
    replicate_labels: list[Any] | None = None  # of estimates made elsewhere; ours count from 0
    # By estimand and method, where that aims at something else. For a test, `value` is of its own null.
    aims: dict[str, dict[str, Truth]] = field(default_factory=dict)
    # The user's measures, which open without their code: by estimand, method and name, a `Measured`.
    own_values: dict[str, dict[str, dict[str, tuple[float, float, int]]]] = field(default_factory=dict)


@dataclass
class Outline:
    factors: dict[str, list[Level]]
    estimands: dict[str, Summary]
    methods: list[str]
    scenarios: list[ScenarioOutline]
    performance: Performance = field(default_factory=Performance)
    labels: dict[str, str] = field(default_factory=dict)  # display text by name
    # The rest is empty for estimates made elsewhere.
    study: dict[str, Any] = field(default_factory=dict)  # the file's tables, with "$factor" left in
    # Prose: `data` of the scenario with the `levels`; `estimands` and `methods` by name.
    descriptions: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    cautions: dict[str, str] = field(default_factory=dict)  # by method, such as "is not reproducible"
    variants: Variants = field(default_factory=Variants)  # of the estimands and methods
    own_measures: dict[str, Named] = field(default_factory=dict)  # the user's; they are code, so never stored

    @property
    def kept_measures(self) -> list[str] | None:
        """The names in `performance.measures`."""
        listed = self.performance.measures
        return None if listed is None else [str(name) for name in listed]

    def table_of(self, section: str, name: str) -> Any:
        """What the study states for one of its "estimands" or "methods"; None if they were made elsewhere."""
        tables = self.study.get(section, {})
        return tables.get(name) or tables.get(self.variants[name].family)

    def find(self, levels: Mapping[str, Any]) -> int:
        """The position of the scenario with these levels, which may be given as text."""
        return find_scenario(self.factors, [scenario.levels for scenario in self.scenarios], levels)


def find_scenario(
    factors: Mapping[str, list[Level]], scenarios: list[dict[str, Level]], levels: Mapping[str, Any]
) -> int:
    wanted = {name: found[0] for name, found in factors.items() if len(found) == 1}
    for name, level in levels.items():
        if name not in factors:
            raise InputError(unknown("factor", name, factors))
        matches = [candidate for candidate in factors[name] if _means(level, candidate)]
        if not matches:
            raise InputError(f"{name}: {unknown('level', level, factors[name])}")
        wanted[name] = matches[0]
    matching = [index for index, found in enumerate(scenarios) if wanted.items() <= found.items()]
    if not matching:
        raise InputError(f"the design leaves out the scenario {levels_text(wanted)}")
    if len(matching) > 1:
        needed = "; ".join(
            f"{name} ({', '.join(map(str, factors[name]))})" for name in factors if name not in wanted
        )
        raise InputError(f"choose one scenario: give a level for {needed}")
    return matching[0]


def levels_text(levels: Mapping[str, Level]) -> str:
    """As `--at` takes them. A pair that holds a comma is quoted as in CSV."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(f"{name}={level}" for name, level in levels.items())
    return line.getvalue()


def _means(given: Any, level: Level) -> bool:
    if isinstance(level, bool):
        return str(given).lower() == str(level).lower()
    if isinstance(level, str):
        return str(given) == level
    try:
        return float(given) == level
    except ValueError:
        return False
