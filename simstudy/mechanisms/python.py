"""The user's own function as the source of data."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from simstudy.core.protocols import CHECKSUM, Source
from simstudy.core.usercode import Code
from simstudy.core.usercode.calling import call_seeded, check_call
from simstudy.core.usercode.checksum import checksum


class Generator(Source):
    """The user's own data: `function(rng, **params)` returns one data set, of any type that the methods take.

    Parameters
    ----------
    function
        "file.py:name", "package.module.name", or in Python the function.
    params
        Its keyword arguments.
    """

    kind = "python"

    function: Code
    params: dict[str, Any] = {}

    def describe(self) -> str:
        params = ", ".join(f"{name} = {value}" for name, value in self.stated().get("params", {}).items())
        return f"Data were drawn by the function {self.function.stated()}{f' ({params})' if params else ''}."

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
