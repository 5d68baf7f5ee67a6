"""Snapshots of live Python objects, such as a notebook's function with the globals that it uses."""

import dis
import hashlib
import io
import pickle
import sys
from annotationlib import Format, get_annotations
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel

from simstudy import _compat
from simstudy.core.errors import InputError
from simstudy.core.usercode.shipping import CACHED, Shipper, dumps, users_module
from simstudy.core.usercode.sources import Imports
from simstudy.core.usercode.statements import global_names

# Members that change no answer, with those that pydantic makes for a class.
_INCIDENTAL = (
    *("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__"),
    *_compat.CLASS_BOOKKEEPING,
    *("__signature__", "__class_vars__", "__private_attributes__", "__abstractmethods__"),
    "__annotat",  # Python's own ways to defer and cache annotations
)
_HAS_DOCSTRING = 1 << 26  # a flag of code objects


def snapshot(thing: Any, imports: Imports) -> tuple[str, bytes]:
    """A hash that is the same in every session while `thing` behaves the same, and a pickle of it by value.

    Adds to `imports` the modules and libraries that it uses.
    """
    description = io.BytesIO()
    try:
        _Describer(description, imports).dump(thing)
        return hashlib.sha256(description.getbuffer()).hexdigest()[:32], dumps(thing)
    except Exception as error:
        raise InputError(
            f"{getattr(thing, '__name__', thing)!r}, or a global that it uses, cannot be sent to workers: "
            f'{error}. Put it in a file and name it as "file.py:name".'
        ) from None


class _Describer(Shipper):
    """Writes what an object does, without the file names, line numbers and addresses that a pickle holds."""

    def __init__(self, file: io.BytesIO, imports: Imports) -> None:
        super().__init__(file)
        self.imports = imports
        self._seen: dict[int, tuple[int, Any]] = {}

    def persistent_id(self, thing: Any) -> Any:
        if type(thing) is str:  # a pickle would tell equal strings from identical ones
            return thing.encode(errors="replace")
        if type(thing) in (set, frozenset):
            return ["set", *sorted(thing, key=repr)]
        if isinstance(thing, CodeType):
            self._add_imports(thing)
            counts = [thing.co_argcount, thing.co_kwonlyargcount, thing.co_flags & ~_HAS_DOCSTRING]
            # By value, since a docstring takes a place among the constants and moves the others.
            steps = [[step.opname, step.argval] for step in dis.get_instructions(thing)]
            return [steps, thing.co_exceptiontable.hex(), [*thing.co_varnames], counts]
        if isinstance(thing, FunctionType | type | ModuleType):
            return self._definition(thing)
        if isinstance(thing, CACHED) or (
            type(thing).__module__.startswith("numba") and hasattr(thing, "__wrapped__")
        ):
            return [type(thing), thing.__wrapped__]
        if isinstance(thing, np.ufunc):
            self._is_users(pickle.whichmodule(thing, thing.__name__), thing.__name__)  # type: ignore[attr-defined]
        return None

    def _definition(self, thing: Any) -> list[Any]:
        module = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
        name = getattr(thing, "__qualname__", module)
        # A wrapper takes the name of what it wraps, so its own module counts too.
        ours = isinstance(thing, FunctionType) and (
            "<" in name or self._is_users(thing.__globals__.get("__name__"), name)
        )
        if not self._is_users(module, "" if isinstance(thing, ModuleType) else name) and not ours:
            return [module, name]
        if id(thing) in self._seen:
            return ["again", self._seen[id(thing)][0]]
        self._seen[id(thing)] = len(self._seen), thing
        if isinstance(thing, ModuleType):
            return [name, {key: value for key, value in vars(thing).items() if not key.startswith("__")}]
        members = {key: value for key, value in vars(thing).items() if not key.startswith(_INCIDENTAL)}
        if isinstance(thing, type):
            fields = thing.model_fields.items() if issubclass(thing, BaseModel) else ()
            members["annotations"] = get_annotations(thing, format=Format.STRING)
            return [name, [*thing.__bases__], members, {key: repr(field.default) for key, field in fields}]
        used = {key: thing.__globals__[key] for key in _globals(thing.__code__) if key in thing.__globals__}
        named = sorted(set(global_names(thing.__code__)))
        used = {key: self._members_named(value, named) for key, value in used.items()}
        closure = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__code__, used, closure, [*(thing.__defaults__ or ())], thing.__kwdefaults__, members]

    def _members_named(self, thing: Any, names: list[str], depth: int = 0) -> Any:
        """Of a module, only what a function could take from it, so that the rest may change."""
        if not isinstance(thing, ModuleType) or depth > 3:
            return thing
        if users_module(thing.__name__) is None and thing.__name__ != "__main__":
            for name in names:
                self._is_users(thing.__name__, name)
            return thing.__name__
        self.imports.add(thing.__name__)
        members = {name: vars(thing)[name] for name in names if name in vars(thing)}
        return {
            name: self._members_named(value, names, depth + 1) for name, value in members.items()
        } or thing

    def _is_users(self, module: str | None, name: str) -> bool:
        """The user's own are described here, and what is a library's is noted by name."""
        if module is None or module == "__main__" or module not in sys.modules:
            return True
        self.imports.add(module)
        if users_module(module) is None:
            self.imports.roots.add(f"{module}.{name}".rstrip("."))
        return users_module(module) is not None

    def _add_imports(self, code: CodeType) -> None:
        module = previous = ""
        for instruction in dis.get_instructions(code):
            if instruction.opname == "IMPORT_NAME":
                module = instruction.argval
            if instruction.opname in ("IMPORT_NAME", "IMPORT_FROM") and module:
                self.imports.add(f"{module}.{instruction.argval}")
            if instruction.opname == "IMPORT_FROM" and module:
                self.imports.roots.add(f"{module}.{instruction.argval}")
            elif previous == "IMPORT_NAME" and module:  # the module itself, of which anything may be used
                self.imports.roots.add(module)
            previous = instruction.opname


def _globals(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals(constant)
