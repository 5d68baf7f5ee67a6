"""The user's Python function as a method."""

from typing import Any

import numpy as np

from simstudy.core.usercode import Code
from simstudy.core.usercode.calling import call_seeded, check_call, own_copy
from simstudy.methods.function import FunctionMethod
from simstudy.survival.risk_model import Predictor
from simstudy.survival.sample import Sample


class Python(FunctionMethod):
    """The user's own method: `function(sample, rng, **params)` returns answers by the names of estimands.

    Parameters
    ----------
    function
        "file.py:name", "package.module.name", or in Python the function.
    """

    kind = "python"

    function: Code

    def load(self) -> None:
        check_call(self.function, ("sample", "rng"), self.arguments)

    def call(self, sample: Any, rng: np.random.Generator) -> Any:
        own = sample.copy() if isinstance(sample, Sample) else own_copy(sample)
        return call_seeded(self.function, (own,), rng, self.arguments)

    def predictor(self, answer: Any, sample: Sample, cause: int) -> Predictor:
        from simstudy.adapters.fitted import as_predictor

        return as_predictor(answer, sample, cause)
