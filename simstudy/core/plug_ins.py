"""Classes from outside simstudy, named as `package.module:Class`, as `file.py:Class` or by an entry point."""

import inspect
from collections.abc import Callable, Collection, Iterable
from importlib import metadata
from typing import Any

from simstudy.core.arguments import signature_of
from simstudy.core.errors import InputError
from simstudy.core.usercode import Code


def outside_class[T](name: object, base: type[T], group: str) -> type[T] | None:
    """The subclass of `base` that `name` stands for. None if it is neither a path nor an entry point."""
    found = _loaded(name, group)
    if found is not None and not (isinstance(found, type) and issubclass(found, base)):
        advice = ' A function goes in a table with kind = "python".' if inspect.isfunction(found) else ""
        raise InputError(f"{name!r} is not a subclass of simstudy.{base.__name__}.{advice}")
    return found


def _loaded(name: object, group: str) -> Any:
    if not isinstance(name, str):
        return None
    places = (
        {name} if ":" in name else {point.value for point in metadata.entry_points(group=group, name=name)}
    )
    if len(places) > 1:
        raise InputError(f"{name!r} could be any of {sorted(places)}; write the one you mean")
    return Code(places.pop()).load() if places else None


def installed_names(group: str) -> list[str]:
    """Of the entry points in a group."""
    return [point.name for point in metadata.entry_points(group=group)] if group else []


class Named:
    """A metric or a measure: a study lists it by name, and it has no table of its own."""

    name: str
    label = ""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = vars(cls).get("name", cls.__name__)
        cls.label = vars(cls).get("label", "")

    def __str__(self) -> str:
        return self.name


def outside_named[N: Named](
    given: object, base: type[N], group: str, of_function: Callable[[Any], N]
) -> N | None:
    """An instance of `base` from an instance, a subclass, a function, or the name of one.

    None for other text.
    """
    found = _loaded(given, group) if isinstance(given, str) else given
    if found is None or isinstance(found, base):
        return found
    if isinstance(found, type) and issubclass(found, base):
        try:
            signature_of(found).bind()
        except TypeError as error:
            raise InputError(f"{found.__name__} cannot be made without arguments: {error}") from None
        made = found()
    elif inspect.isfunction(found):
        made = of_function(found)
        made.name = found.__name__
    else:
        wanted = "Measure or simstudy.Metric" if base is Named else base.__name__
        raise InputError(f"{given!r} is not a subclass of simstudy.{wanted}, nor a function")
    if isinstance(given, str) and ":" not in given:
        made.name = given
    return made


def by_name[N: Named](chosen: Iterable[N], taken: Collection[str] = ()) -> dict[str, N]:
    """Without repeats. Two that differ cannot share a name, and none may have one that is `taken`."""
    named: dict[str, N] = {}
    for one in chosen:
        other = named.setdefault(one.name, one)
        differs = other is not one and (type(other) is not type(one) or vars(other) != vars(one))
        if differs or one.name in taken:
            raise InputError(f"the name {one.name!r} is taken; give {type(one).__name__} another `name`")
    return named
