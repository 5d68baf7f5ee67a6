"""Names that are imported on first use, so that a worker or `--help` pays only for what it needs."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def locate(place: str) -> Any:
    """The object at `module:name`, or the module at `module`, inside this package."""
    module, _, name = place.partition(":")
    found = import_module(f"simstudy.{module}")
    return getattr(found, name) if name else found


def lazy_names(
    module: str, places: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a module that offers `places`."""

    def get(name: str) -> Any:
        if name == "__all__":
            return sorted(places)
        if name not in places:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        found = locate(places[name])
        setattr(sys.modules[module], name, found)
        return found

    return get, lambda: sorted(places)
