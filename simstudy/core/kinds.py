"""Tables that choose their class by `kind`. A class is imported only when a study uses it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import core_schema

from simstudy.core.errors import InputError, unknown
from simstudy.core.plug_ins import installed_names, outside_class
from simstudy.core.spec import Spec, mistakes_at
from simstudy.lazy import locate


@dataclass(frozen=True, eq=False)
class Kinds:
    """Maps each kind to its `module:Class`. As `Annotated[Base, kinds]` it validates a field.

    With a `base` it is open: a kind may also be any subclass of that, named as `package.module:Class` or
    `file.py:Class`, or by an entry point in the `group`.
    """

    places: Mapping[str, str]
    default: str | None = None
    base: type[Spec] | None = None
    group: str = ""

    def parse(self, table: Any, key: str) -> Any:
        with mistakes_at(key, table):
            return self._build(table)

    def classes(self) -> dict[str, str]:
        """The places by class name, for `lazy_names`."""
        return {place.partition(":")[2]: place for place in self.places.values()}

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self._build)

    def _build(self, table: Any) -> Spec:
        if isinstance(table, Spec) and (table.kind in self.places or isinstance(table, self.base or ())):
            return table
        if not isinstance(table, Mapping):
            raise InputError(
                f"found {table!r}; allowed: a table with a kind, one of {', '.join(self._names())}"
            )
        kind = table.get("kind", self.default)
        if kind is None:
            raise InputError(
                f"the key 'kind' is required; found only {list(table)}. Allowed: {', '.join(self._names())}."
            )
        if isinstance(kind, str) and kind in self.places:
            return locate(self.places[kind]).class_for(table).model_validate(table)
        settings = {key: value for key, value in table.items() if key != "kind"}
        return self._outside_class(kind).model_validate(settings)

    def _outside_class(self, kind: object) -> type[Spec]:
        found = None if self.base is None else outside_class(kind, self.base, self.group)
        if found is None:
            raise InputError(unknown("kind", kind, self._names()))
        return found

    def _names(self) -> list[str]:
        return [*self.places, *installed_names(self.group)]
