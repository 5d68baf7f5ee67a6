"""Calling the user's functions."""

import inspect
import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.usercode.code import Code


def check_call(function: Code, arguments: tuple[str, ...], params: Mapping[str, Any]) -> None:
    """Loads the function, and refuses one that cannot take these arguments."""
    loaded = function.load()
    try:
        inspect.signature(loaded).bind(*arguments, **params)
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{name}=..." for name in params)])
        raise InputError(f"{function.stated()} is called as {function.stated()}({call}): {error}") from None


def call_seeded(
    function: Callable[..., Any], rng: np.random.Generator, /, *before: Any, **params: Any
) -> Any:
    """Calls `function(*before, rng, **params)`.

    Code that ignores `rng`, such as an estimator without `random_state`, draws from the global generators,
    so those are seeded too.
    """
    seed = rng.integers(2**32, size=4, dtype=np.uint32)
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed.tobytes())
    return function(*before, rng, **params)
