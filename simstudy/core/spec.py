"""The base of everything that a study file states, and the wording of its mistakes."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, Union, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from simstudy import _compat
from simstudy.core.arithmetic import calculated, expression
from simstudy.core.docstrings import entries, sections
from simstudy.core.errors import InputError, unknown
from simstudy.core.external import External
from simstudy.core.plug_ins import Named
from simstudy.core.usercode import Code

_SCALARS = str | int | float | None


class Spec(BaseModel):
    """A frozen, validated table of a study file. Validators raise `ValueError` or `InputError`."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
    )

    kind: ClassVar[str | None] = None

    def __new__(cls, /, **fields: Any) -> Any:
        # A table that refers to a factor can be validated only once the scenario is known.
        if factors_in(fields):
            if is_from_outside(cls):
                raise InputError(
                    f"{cls.__name__} is a class of your own, so its settings cannot refer to factors"
                )
            return fields if cls.kind is None else {"kind": cls.kind, **fields}
        return super().__new__(cls)

    @_compat.not_for_nested_tables
    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(_explain(error, fields, type(self).__name__)) from None

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Each key takes its description from the docstring, which in turn gains the inherited keys."""
        super().__pydantic_init_subclass__(**options)
        if is_from_outside(cls):
            return
        own, inherited = entries(sections(cls.__doc__).get("Parameters", "")), []
        for key, field in cls.model_fields.items():
            field.description = own.get(key, field.description)
            if key not in own and field.description:
                inherited.append(f"{key}\n    {field.description}")
        if inherited and cls.__doc__:
            cls.__doc__ = "\n".join(
                [inspect.cleandoc(cls.__doc__), "", "Other Parameters", "-" * 16, *inherited]
            )

    @classmethod
    def class_for(cls, table: Mapping[str, Any]) -> type["Spec"]:
        """The class that validates this table, where one kind has several."""
        return cls

    @classmethod
    def has_table(cls) -> bool:
        """Whether a table can stand for an instance. If not, a study keeps the instance itself."""
        return not is_from_outside(cls)

    @classmethod
    def parse(cls, table: Any, key: str = "") -> Self:
        """Validates a table that stands at `key` in a study file."""
        with mistakes_at(key, table):
            return cls.model_validate(table)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        fields = {}
        for key, value in table.items():
            if key == "kind" and value == cls.kind:
                continue
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
            if value is False and not _takes_bool(cls, key) and cls.model_fields[key].default is None:
                continue  # TOML has no null, and a level of a factor may need to leave an option out
            is_table = isinstance(value, Mapping) and _takes_table(cls, key)  # which checks its own keys
            if _holds_bool(value) and not _takes_bool(cls, key) and not is_table:
                raise ValueError(f"{key} cannot be true or false; found {value!r}")
            if _takes_numbers(cls, key):
                with mistakes_at(key):
                    value = _calculated(value)
            fields[key] = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        return fields

    def stated(self) -> dict[str, Any]:
        """The values that differ from their defaults, as plain data. A new option thus moves no seed."""
        table = {} if self.kind is None else {"kind": self.kind}
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if field.is_required() or value != field.get_default(call_default_factory=True):
                table[name] = plain(value)
        return table

    def externals(self) -> list[External]:
        """The user's code and the files that it names, at any depth."""
        return list(_externals_in(self))

    def nested(self) -> Iterator["Spec"]:
        """Itself and the tables in its fields, at any depth."""
        yield self
        for name in type(self).model_fields:
            value = getattr(self, name)
            for member in (value, *_members(value)):
                if isinstance(member, Spec):
                    yield from member.nested()


def plain(value: Any) -> Any:
    """`value` as data that JSON can hold."""
    if isinstance(value, Spec | External):
        return value.stated()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Path | Named):
        return str(value)
    return value if isinstance(value, _SCALARS) else getattr(value, "__name__", type(value).__name__)


def as_given(value: Any) -> Any:
    """`value` with each Spec turned back into the table that a study file would hold."""
    if isinstance(value, External):
        return value.given()
    if isinstance(value, Spec) and value.has_table():
        names = [name for name in type(value).model_fields if name in value.model_fields_set]
        kind = {} if value.kind is None else {"kind": value.kind}
        return kind | {name: as_given(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {key: as_given(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(as_given, value))
    return value.item() if isinstance(value, np.generic) else value


def factors_in(value: Any) -> set[str]:
    """The names of the `"$factor"` references anywhere in `value`."""
    if isinstance(value, str):
        if "$" in value and (found := expression(value)):
            return set(found.references)
        return {value[1:]} if value.startswith("$") else set()
    return set().union(*map(factors_in, _members(value)))


@contextmanager
def mistakes_at(key: str, table: Any = None) -> Iterator[None]:
    """Turns mistakes found inside into one `InputError` that names the key of each."""
    try:
        yield
    except ValidationError as error:
        raise InputError(_explain(error, table, key)) from None
    except InputError as error:
        raise InputError(f"{key}: {error}" if key else str(error)) from None


def is_from_outside(spec: type[Spec]) -> bool:
    """A subclass made outside simstudy. Its `kind` names its parent, so no table stands for it."""
    return spec.__module__.partition(".")[0] != "simstudy"


def _members(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []


def _externals_in(value: Any) -> Iterator[External]:
    if isinstance(value, External):
        yield value
    elif isinstance(value, Spec):
        if is_from_outside(type(value)):
            yield from _externals_in(type(value))
        yield from _externals_in([getattr(value, name) for name in type(value).model_fields])
    elif isinstance(value, Mapping | list | tuple):
        for member in _members(value):
            yield from _externals_in(member)
    elif not isinstance(value, _SCALARS | Path | np.ndarray | np.generic):
        yield Code(value)  # any other object among the parameters, such as an estimator


def _holds_bool(value: Any) -> bool:
    return isinstance(value, bool) or any(isinstance(member, bool) for member in _members(value))


@cache
def _takes_bool(spec: type[Spec], key: str) -> bool:
    def allows(annotation: Any) -> bool:
        return annotation in (bool, Any) or any(map(allows, get_args(annotation)))

    return allows(spec.model_fields[key].annotation)


@cache
def _takes_table(spec: type[Spec], key: str) -> bool:
    annotation = spec.model_fields[key].annotation
    choices = get_args(annotation) if get_origin(annotation) is Union else [annotation]
    return any(isinstance(choice, type) and issubclass(choice, Spec) for choice in choices)


@cache
def _takes_numbers(spec: type[Spec], key: str) -> bool:
    """Whether all that it holds are numbers, or fixed words, so that other text can only be arithmetic."""

    def leaves(annotation: Any) -> list[Any]:
        origin, inner = get_origin(annotation), get_args(annotation)
        if origin is None:
            return [annotation]
        inner = (
            ()
            if origin is Literal
            else inner[:1]
            if origin is Annotated
            else inner[1:]
            if origin is dict
            else inner
        )
        return [leaf for one in inner for leaf in leaves(one)]

    found = set(leaves(spec.model_fields[key].annotation))
    return not found.isdisjoint({int, float}) and str not in found and Any not in found


def _calculated(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _calculated(item) for key, item in value.items()}
    return list(map(_calculated, value)) if isinstance(value, list | tuple) else calculated(value)


def _explain(error: ValidationError, table: Any, root: str) -> str:
    problems: dict[str, list[Any]] = {}
    for problem in error.errors(include_url=False):
        key = _key(root, table, problem["loc"], missing=problem["type"] == "missing")
        problems.setdefault(key, []).append(problem)
    # Each branch of a union complains; the one that got furthest into the value is the one that was meant.
    deepest = [key for key in problems if not any(o.startswith((f"{key}.", f"{key}[")) for o in problems)]
    lines = [f"{key}: {_wording(problems[key])}".removeprefix(": ") for key in deepest]
    return "\n".join(lines)


def _key(key: str, value: Any, location: tuple[int | str, ...], missing: bool) -> str:
    """The key as the user wrote it: pydantic's location less the names of union branches."""
    for part in location:
        if isinstance(value, Mapping) and part in value:
            key, value = f"{key}.{part}", value[part]
        elif isinstance(value, list | tuple) and isinstance(part, int) and part < len(value):
            value = value[part]
            named = isinstance(value, Mapping) and "name" in value
            key = f"{key}[{value['name'] if named else part + 1}]"
    return (f"{key}.{location[-1]}" if missing else key).lstrip(".")


def _wording(problems: list[Any]) -> str:
    for problem in problems:
        if problem["type"] == "missing":
            return "this key is required"
        if problem["type"] == "value_error":
            return str(problem["ctx"]["error"])
        if problem["type"] == "literal_error" and len(problems) == 1:
            allowed = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return unknown("value", problem["input"], allowed)
    wanted = [
        "a table" if problem["type"] in ("model_type", "dict_type") else
        "a list" if problem["type"] in ("tuple_type", "list_type") else
        problem["msg"].removeprefix("Input should be ").split(", unable")[0]
        for problem in problems
    ]  # fmt: skip
    return f"found {problems[0]['input']!r}; allowed: {' or '.join(dict.fromkeys(wanted))}"
