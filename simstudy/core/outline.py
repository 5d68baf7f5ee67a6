"""What a study is, as plain data: enough to summarise and report it without the code that ran it."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from simstudy.core.protocols import Summary, Truth
from simstudy.core.spec import Spec

Level = bool | int | float | str
Fraction = Annotated[float, Field(gt=0, lt=1)]


class Performance(Spec):
    """The P of ADEMP. None of it but `level` changes a fit."""

    level: Fraction = 0.95
    alpha: Fraction | None = None  # default: 1 - level
    reference: str | None = None
    measures: tuple[str, ...] | None = None
    failures: Literal["drop_method", "drop_replicate", "fallback"] = "drop_method"
    fallback: str | dict[str, str] | None = None
    mcse: Literal["formula", "jackknife"] = "formula"

    @model_validator(mode="after")
    def _fallback_is_named(self) -> Self:
        if (self.failures == "fallback") != (self.fallback is not None):
            raise ValueError('failures = "fallback" and fallback = "<method>" go together; found only one')
        return self


@dataclass
class ScenarioOutline:
    levels: dict[str, Level]
    replicates: int
    pairs: list[tuple[str, str]]  # (estimand, method)
    truths: dict[str, Truth] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)


@dataclass
class Outline:
    factors: dict[str, list[Level]]
    estimands: dict[str, Summary]
    methods: list[str]
    scenarios: list[ScenarioOutline]
    performance: Performance = field(default_factory=Performance)
    labels: dict[str, str] = field(default_factory=dict)  # display text by name
    # The rest is empty for estimates made elsewhere.
    study: dict[str, Any] = field(
        default_factory=dict
    )  # the tables of the study file, with "$factor" left in
    descriptions: dict[str, Any] = field(default_factory=dict)  # data: str; estimands, methods: str by name
    versions: dict[str, str] = field(default_factory=dict)
