"""Calling the user's functions so that a call depends on its arguments alone, and leaves no trace."""

import random
import sys
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np

from simstudy import _compat
from simstudy.core.arguments import signature_of
from simstudy.core.errors import InputError
from simstudy.core.usercode.code import Code


def check_call(function: Code, arguments: tuple[str, ...], params: Mapping[str, Any]) -> None:
    """Loads the function, and refuses one that cannot take these arguments."""
    loaded = function.load()
    try:
        signature_of(loaded, follow_wrapped=False).bind(*arguments, **params)
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{name}=..." for name in params)])
        raise InputError(f"{function.stated()} is called as {function.stated()}({call}): {error}") from None


def call_seeded(
    function: Code,
    before: tuple[Any, ...],
    rng: np.random.Generator,
    params: Mapping[str, Any],
    after: tuple[Any, ...] = (),
) -> Any:
    """Calls `function(*before, rng, *after, **params)`.

    Code that ignores `rng` draws from the global generators, or from one at the top of its file. Unseeded,
    those would repeat their numbers in every worker.
    """
    loaded = function.load()
    seed = seed_global_generators(rng)
    for namespace in _namespaces(function):
        if _GENERATORS.isdisjoint(map(type, namespace.values())):
            continue
        for name, value in namespace.items():
            if type(value) in _GENERATORS:
                _reseed(value, np.append(seed, np.uint32(zlib.crc32(name.encode()))))
    filters, errors = function.settings
    with warnings.catch_warnings(), np.errstate(**errors):
        warnings.filters[:0] = filters  # type: ignore[index]
        return loaded(*before, rng, *after, **own_copy(params))


def seed_global_generators(rng: np.random.Generator) -> np.ndarray:
    seed = rng.integers(2**32, size=4, dtype=np.uint32)
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed.tobytes())
    return seed


def own_copy(thing: Any) -> Any:
    """A deep copy that still draws from the global generators, which each call seeds."""
    if type(thing) is np.ndarray and not thing.dtype.hasobject:
        return thing.copy(order="K")
    if type(thing) is dict and _IMMUTABLE.issuperset(map(type, thing.values())):
        return thing.copy()
    return deepcopy(thing, {id(generator): generator for generator in _compat.global_generators()})


_IMMUTABLE = {bool, int, float, str}
_GENERATORS = {np.random.Generator, np.random.RandomState, random.Random}


def _namespaces(function: Code) -> list[dict[str, Any]]:
    modules = (vars(sys.modules[name]) for name in function.imports.sources if name in sys.modules)
    own = getattr(function.load(), "__globals__", {})
    return [own, *(namespace for namespace in modules if namespace is not own)]


def _reseed(generator: Any, seed: np.ndarray) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(seed.tobytes() if isinstance(generator, random.Random) else seed)


@contextmanager
def global_generators_kept() -> Iterator[None]:
    """For code that seeds them while it runs in the user's own process."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
