"""Pickles that load where the user's script, notebook and modules are absent."""

import functools
import io
import pickle
import sys
from annotationlib import Format, ForwardRef, get_annotations
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeAliasType

import cloudpickle

from simstudy._compat import global_generators
from simstudy.core.usercode.sources import is_users

CACHED = type(functools.cache(len))


def global_generator(position: int) -> Any:
    return global_generators()[position]


def users_module(name: str | None) -> ModuleType | None:
    module = sys.modules.get(name or "")
    return module if _is_users_file(getattr(module, "__file__", None)) else None


@functools.cache
def _is_users_file(file: str | None) -> bool:
    return file is not None and is_users(Path(file).resolve())


class Shipper(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=pickle.HIGHEST_PROTOCOL)
        self._by_value: list[ModuleType] = []

    def dump(self, thing: Any) -> None:
        try:
            super().dump(thing)
        finally:
            while self._by_value:
                cloudpickle.unregister_pickle_by_value(self._by_value.pop())

    def reducer_override(self, thing: Any) -> Any:
        for position, generator in enumerate(global_generators()):
            if thing is generator:
                return global_generator, (position,)
        if type(thing) is type(Path()):  # a WindowsPath cannot be made on Linux
            return Path, (thing.as_posix(),)
        if isinstance(thing, ForwardRef):  # which holds all of its module's globals
            return str, (thing.__forward_arg__,)
        if isinstance(thing, TypeAliasType) and (
            thing.__module__ == "__main__" or users_module(thing.__module__)
        ):
            return TypeAliasType, (thing.__name__, thing.__value__)
        if isinstance(thing, FunctionType | type | ModuleType | CACHED):
            name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
            module = users_module(name)
            if module and name not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                self._by_value.append(module)
            if isinstance(thing, CACHED) and (module or name == "__main__"):
                return _cached, (thing.__wrapped__, thing.cache_parameters())
        try:
            return super().reducer_override(thing)
        except NameError:  # cloudpickle evaluated an annotation whose type was never imported
            if not isinstance(thing, FunctionType):
                raise
            thing.__annotations__ = get_annotations(thing, format=Format.STRING)
            return super().reducer_override(thing)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def dumps(thing: Any) -> bytes:
    file = io.BytesIO()
    Shipper(file).dump(thing)
    return file.getvalue()
