"""Arguments: those that take one thing or several, and their names as the caller writes them."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

OneOrMore = str | Sequence[str]

_IN_A_COMMAND = ContextVar("in_a_command", default=False)


def as_list(given: Any) -> list[Any]:
    """Text counts as one thing."""
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def signature_of(function: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
    """Of the user's function, whose annotations may name types that were never imported."""
    return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=Format.STRING)


@contextmanager
def in_a_command() -> Iterator[None]:
    token = _IN_A_COMMAND.set(True)
    try:
        yield
    finally:
        _IN_A_COMMAND.reset(token)


def option(name: str, value: object = None) -> str:
    """For a message: `--date-order dmy` in a command, and `date_order='dmy'` in Python."""
    if not _IN_A_COMMAND.get():
        return f"`{name}`" if value is None else f"{name}={value!r}"
    flag = f"--{name.replace('_', '-')}"
    return flag if value is None or value is True else f"{flag} {value or repr(value)}"
