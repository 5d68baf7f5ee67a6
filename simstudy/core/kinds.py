"""Tables that choose their class by `kind`. A class is imported only when a study uses it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import core_schema

from simstudy.core.errors import InputError, unknown
from simstudy.core.spec import Spec, mistakes_at
from simstudy.lazy import locate


@dataclass(frozen=True, eq=False)
class Kinds:
    """Maps each kind to its `module:Class`. As `Annotated[Base, kinds]` it validates a field."""

    places: Mapping[str, str]
    default: str | None = None

    def parse(self, table: Any, key: str) -> Any:
        with mistakes_at(key, table):
            return self._build(table)

    def classes(self) -> dict[str, str]:
        """The places by class name, for `lazy_names`."""
        return {place.partition(":")[2]: place for place in self.places.values()}

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self._build)

    def _build(self, table: Any) -> Spec:
        if isinstance(table, Spec) and (table.kind in self.places or table.is_own_kind):
            return table
        allowed = ", ".join(self.places)
        if not isinstance(table, Mapping):
            raise InputError(f"found {table!r}; allowed: a table with a kind, one of {allowed}")
        kind = table.get("kind", self.default)
        if kind is None:
            raise InputError(f"the key 'kind' is required; found only {list(table)}. Allowed: {allowed}.")
        if not isinstance(kind, str) or kind not in self.places:
            raise InputError(unknown("kind", kind, self.places))
        return locate(self.places[kind]).model_validate(table)
