"""Arguments that take one thing or several."""

from collections.abc import Iterable
from typing import Any


def as_list(given: Any) -> list[Any]:
    """Text counts as one thing."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
