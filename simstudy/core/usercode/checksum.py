"""One number that tells whether a user's generator drew the same data set again."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from math import asinh, isfinite
from typing import Any

import numpy as np

_MOST_NUMBERS, _MOST_PARTS, _DEEPEST = 2000, 50, 4
_WEIGHTS = 1 + np.sin(np.arange(1, 2 * _MOST_NUMBERS)) / 2  # so that order counts


def checksum(thing: Any, depth: int = 0) -> float:
    """A weighted sum rather than a hash, as another processor may round the last digits otherwise."""
    if isinstance(thing, np.ndarray) and thing.dtype.kind in "biuf":
        values = thing.ravel()[:: thing.size // _MOST_NUMBERS or 1]
        terms = np.arcsinh(values, dtype=np.float64)
        total = float(terms @ _WEIGHTS[: len(terms)])
        return total if isfinite(total) else checksum(np.nan_to_num(terms))
    if isinstance(thing, int | float | np.integer | np.floating | np.bool_):
        return asinh(thing) if -1e300 < thing < 1e300 else 0.0
    if isinstance(thing, str):
        return zlib.crc32(thing.encode(errors="replace")) / 2**32
    with suppress(Exception):  # it may be anything, and what cannot be read tells nothing
        parts = islice(_parts(thing), _MOST_PARTS if depth < _DEEPEST else 0)
        return float(
            sum(weight * checksum(part, depth + 1) for weight, part in zip(_WEIGHTS, parts, strict=False))
        )
    return 0.0


def _parts(thing: Any) -> Any:
    if hasattr(thing, "columns") and hasattr(thing, "items"):  # a DataFrame
        return (column.to_numpy() for _, column in thing.items())
    if isinstance(thing, Mapping):
        return thing.values()
    if isinstance(thing, list | tuple):
        return thing
    if isinstance(thing, np.ndarray):
        return thing.flat
    return [np.asarray(thing)] if hasattr(thing, "__array__") else vars(thing).values()
