"""Values as bytes, to and from `server.R`.

A value is three 32-bit integers (its tag, length and number of attributes), its elements, and then each
attribute's name and value. Text ends with a zero byte.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from simstudy.core.errors import InputError

_HEAD = struct.Struct("3i")
_MISSING_INTEGER, _MISSING_TEXT = -(2**31), "\x01"


class _Tag(IntEnum):
    NULL = 1
    DOUBLE = 2
    INTEGER = 3
    LOGICAL = 4
    TEXT = 5
    LIST = 6
    FUNCTION = 7
    CONDITION = 8


class Factor(NamedTuple):
    """`codes` count from 0, and are -1 where a value is missing."""

    codes: np.ndarray
    levels: Sequence[str]


class Frame(dict[str, Any]):
    """A data frame, by column. It is made many times faster than a DataFrame."""


class NamedVector(dict[str, Any]):
    """Such as `c(a = 1, b = 2)`."""


class RList(list[Any]):
    """A list that stays one in R, where a list of numbers or of texts becomes a vector."""


class Condition(NamedTuple):
    """An error, raised or returned."""

    kind: str
    message: str


def encoded(value: Any) -> bytes:
    if value is None:
        return _HEAD.pack(_Tag.NULL, 0, 0)
    if isinstance(value, str):
        return _HEAD.pack(_Tag.TEXT, 1, 0) + _text(value)
    if isinstance(value, Factor):
        codes = np.where(value.codes < 0, _MISSING_INTEGER, value.codes + 1).astype(np.int32)
        return _vector(codes, {"levels": list(value.levels), "class": "factor"})
    if isinstance(value, Mapping):
        attributes: dict[str, Any] = {"names": list(map(str, value))} if value else {}
        if isinstance(value, Frame):
            first = next(iter(value.values()), ())
            rows = len(first.codes if isinstance(first, Factor) else first)
            attributes |= {"class": "data.frame", "row.names": np.array([_MISSING_INTEGER, -rows], np.int32)}
        return _packed(_Tag.LIST, len(value), b"".join(map(encoded, value.values())), attributes)
    if isinstance(value, list | tuple) and (isinstance(value, RList) or not _is_vector(value)):
        return _packed(_Tag.LIST, len(value), b"".join(map(encoded, value)), {})
    if isinstance(value, list | tuple | np.ndarray | np.generic | int | float):
        values = np.asarray(value)
        return _vector(values.ravel("F"), {"dim": np.array(values.shape)} if values.ndim > 1 else {})
    return encoded(_from_pandas(value))


def _is_vector(values: Sequence[Any]) -> bool:
    return all(isinstance(one, str) for one in values) or all(isinstance(one, int | float) for one in values)


def _vector(values: np.ndarray, attributes: Mapping[str, Any]) -> bytes:
    kind = values.dtype.kind
    if kind in "UO":
        texts = (
            one if isinstance(one, str) else _MISSING_TEXT if one != one or one is None else str(one)
            for one in values
        )
        return _packed(_Tag.TEXT, len(values), b"".join(map(_text, texts)), attributes)
    if kind not in "biuf":
        raise InputError(f"values of the type {values.dtype} cannot go to R; make numbers or text of them")
    if kind == "b" or values.dtype == np.int32 or kind in "iu" and np.abs(values).max(initial=0) < 2**31:
        tag = _Tag.LOGICAL if kind == "b" else _Tag.INTEGER
        return _packed(tag, len(values), values.astype(np.int32, copy=False).tobytes(), attributes)
    return _packed(_Tag.DOUBLE, len(values), values.astype(np.float64, copy=False).tobytes(), attributes)


def _packed(tag: _Tag, length: int, elements: bytes, attributes: Mapping[str, Any]) -> bytes:
    named = (_text(name) + encoded(value) for name, value in attributes.items())
    return b"".join([_HEAD.pack(tag, length, len(attributes)), elements, *named])


def _text(text: str) -> bytes:
    return text.replace("\0", "").encode() + b"\0"


def _from_pandas(value: Any) -> Any:
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        return Frame({str(name): _from_pandas(column) for name, column in value.items()})
    if isinstance(value, pd.Series | pd.Categorical) and value.dtype == "category":
        categories = pd.Categorical(value)
        return Factor(categories.codes.astype(np.int32), list(map(str, categories.categories)))
    if isinstance(value, pd.Series):
        is_number = value.dtype.kind in "biuf"
        return value.to_numpy(float, na_value=np.nan) if is_number and value.hasnans else np.asarray(value)
    raise InputError(
        f"a {type(value).__name__} cannot go to R; allowed: numbers, text, arrays, DataFrames, and lists "
        "and dicts of them"
    )


def decoded(pipe: BinaryIO, function: Callable[[int, int], Any]) -> Any:
    """The next value. One without names and of length 1 is a scalar. Raises `EOFError` if R has gone.

    `function` makes what stands for an R function, from its number and its count of arguments.
    """
    return _scalars(_read(pipe, function))


def _read(pipe: BinaryIO, function: Callable[[int, int], Any]) -> Any:
    tag, length, count = _HEAD.unpack(_exactly(pipe, _HEAD.size))
    if tag == _Tag.FUNCTION:
        return function(length, int(_read(pipe, function)[0]))
    if tag == _Tag.CONDITION:
        return Condition(*_read(pipe, function))
    values = (
        [_read(pipe, function) for _ in range(length)] if tag == _Tag.LIST else _elements(pipe, tag, length)
    )
    attributes = {_read_text(pipe): _read(pipe, function) for _ in range(count)}
    if "levels" in attributes:
        return Factor(np.nan_to_num(values).astype(np.int64) - 1, list(attributes["levels"]))
    if "dim" in attributes and tag != _Tag.LIST:
        return np.reshape(values, attributes["dim"], order="F")
    if "names" in attributes:
        kind = Frame if "class" in attributes else dict if tag == _Tag.LIST else NamedVector
        named = kind(zip(attributes["names"], values, strict=True))
        if len(named) == length:
            return named
        if tag == _Tag.LIST:
            return Condition("error", f"a list has repeated or empty names: {list(attributes['names'])}")
    return values


def _elements(pipe: BinaryIO, tag: int, length: int) -> Any:
    if tag == _Tag.NULL:
        return None
    if tag == _Tag.TEXT:
        texts = (_read_text(pipe) for _ in range(length))
        return np.array([None if text == _MISSING_TEXT else text for text in texts], object)
    if tag == _Tag.DOUBLE:
        return np.frombuffer(_exactly(pipe, 8 * length)).copy()
    integers = np.frombuffer(_exactly(pipe, 4 * length), np.int32)
    if (missing := integers == _MISSING_INTEGER).any():
        return np.where(missing, np.nan, integers)
    return integers.astype(bool if tag == _Tag.LOGICAL else np.int64)


def _scalars(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.item() if value.size == 1 else value
    if type(value) is dict:
        return {name: _scalars(item) for name, item in value.items()}
    return list(map(_scalars, value)) if type(value) is list else value


def _read_text(pipe: BinaryIO) -> str:
    return b"".join(iter(lambda: _exactly(pipe, 1), b"\0")).decode(errors="replace")


def _exactly(pipe: BinaryIO, size: int) -> bytes:
    if len(found := pipe.read(size)) < size:
        raise EOFError
    return found


def in_pandas(value: Any) -> Any:
    """With DataFrames and Categoricals, as Python code would expect them."""
    if isinstance(value, Frame | Factor):
        import pandas as pd

        if isinstance(value, Factor):
            return pd.Categorical.from_codes(value.codes, value.levels)
        return pd.DataFrame({name: in_pandas(column) for name, column in value.items()})
    if isinstance(value, dict):
        return {name: in_pandas(item) for name, item in value.items()}
    return list(map(in_pandas, value)) if type(value) is list else value
