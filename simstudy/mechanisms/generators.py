"""The user's own function, in Python or R, as the source of data."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from simstudy.core.protocols import CHECKSUM, Source
from simstudy.core.spec import Spec
from simstudy.core.usercode import Code
from simstudy.core.usercode.calling import call_seeded, check_call
from simstudy.core.usercode.checksum import checksum
from simstudy.core.usercode.r.code import RCode
from simstudy.core.usercode.r.wire import in_pandas
from simstudy.mechanisms.own_survival import RSurvivalGenerator, SurvivalGenerator, calling_phrase

_SURVIVAL_KEYS = {"n", "horizon", "causes", "true_risk"}


class Generator(Source):
    """The user's own data: `function(rng, **params)` returns one data set, of any type that the methods take.

    Parameters
    ----------
    function
        "file.py:name", "package.module.name", or in Python the function.
    params
        Its further arguments, by name.
    """

    kind = "python"

    function: Code
    params: dict[str, Any] = {}

    @classmethod
    def class_for(cls, table: Mapping[str, Any]) -> type[Spec]:
        return cls if _SURVIVAL_KEYS.isdisjoint(table) else SurvivalGenerator

    def describe(self) -> str:
        return f"Data were drawn by {calling_phrase(self)}."

    def population(self, prepared: Mapping[str, Any]) -> Self:
        check_call(self.function, ("rng",), self.params)
        return self

    def draw(self, rng: np.random.Generator) -> Any:
        """One data set."""
        return call_seeded(self.function, (), rng, self.params)

    def observe(self, sample: Any) -> dict[str, float]:
        return {CHECKSUM: checksum(sample)}

    def facts(self) -> dict[str, float]:
        """None is known of the user's data."""
        return {}


class RGenerator(Generator):
    """The user's own data from R: `function(...)` returns a data frame, a vector or a list.

    Parameters
    ----------
    function
        "file.R:name".
    """

    kind = "r"

    function: RCode

    @classmethod
    def class_for(cls, table: Mapping[str, Any]) -> type[Spec]:
        return cls if _SURVIVAL_KEYS.isdisjoint(table) else RSurvivalGenerator

    def population(self, prepared: Mapping[str, Any]) -> Self:
        self.function.load()
        return self

    def draw(self, rng: np.random.Generator) -> Any:
        return in_pandas(self.function.call(None, rng, self.params))
