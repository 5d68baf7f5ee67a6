"""A function, class or object that a study names."""

import ast
import inspect
import pickle
import warnings
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from pydantic_core import core_schema

from simstudy.core.arguments import signature_of
from simstudy.core.errors import InputError, unknown
from simstudy.core.external import External, study_path
from simstudy.core.usercode.importing import install
from simstudy.core.usercode.reach import Reach
from simstudy.core.usercode.sources import Imports, SourceFile

_SETTINGS: dict[SourceFile, tuple[list[Any], Any]] = {}  # by file, as only the first to load one runs it


class Code(External):
    """`"file.py:name"`, `"package.module.Name"`, or a Python object.

    It holds the text of the user's modules as they were when it was made, so what is hashed is what runs.
    """

    def __init__(self, given: Any) -> None:
        self._given = given
        self._loaded: Any = None
        self._module, self._pickled = "", None
        # The warning filters and floating-point rules that its file sets, which hold for its own calls alone.
        self.settings: tuple[list[Any], Any] = [], {}
        self.imports = Imports(study_path("."))
        if isinstance(given, str):
            self._module, self._path = self._find(given.strip())
            self._name = self._path[-1]
            self._identity = ".".join([self._module, *self._path])
            self.imports.roots.add(self._identity)
        else:
            from simstudy.core.usercode.objects import snapshot

            self._name = getattr(given, "__name__", type(given).__name__)
            self._identity, self._pickled = snapshot(given, self.imports)

    def _find(self, reference: str) -> tuple[str, list[str]]:
        """The module to import first, and the names to follow from it."""
        file, separator, name = reference.rpartition(".py:")
        if separator:
            return self.imports.add_file(study_path(f"{file}.py")), name.strip().split(".")
        module, *path = reference.replace(":", ".").split(".")
        if not path or path == ["py"] or not all(part.isidentifier() for part in (module, *path)):
            raise InputError(f'found {reference!r}; allowed: "file.py:name" or "package.module.Name"')
        if not self.imports.add(".".join([module, *path])):
            raise InputError(f"{reference!r} needs the package {module!r}, which is not installed")
        return module, path

    def load(self) -> Any:
        if self._loaded is None:
            install(self.imports)
            usual = list(warnings.filters)
            with warnings.catch_warnings(), np.errstate():
                self._loaded = self._follow() if self._pickled is None else pickle.loads(self._pickled)
                made = [rule for rule in warnings.filters if rule not in usual], np.geterr()
            source = self.imports.sources.get(self._module)
            self.settings = _SETTINGS.setdefault(source, made) if source else ([], np.geterr())
        return self._loaded

    def _follow(self) -> Any:
        found = import_module(self._module)
        for name in self._path:
            if not hasattr(found, name) and hasattr(found, "__path__"):
                submodule = f"{found.__name__}.{name}"
                try:
                    import_module(submodule)
                except ModuleNotFoundError as error:
                    if error.name != submodule:
                        raise
            if not hasattr(found, name):
                public = [other for other in dir(found) if not other.startswith("_")]
                raise InputError(f"{self._given!r}: {unknown('name', name, public)}")
            found = getattr(found, name)
        return found

    def requires(self, argument: str) -> bool:
        """Whether it is a function with such an argument that has no default.

        A user's file is not run for it.
        """
        source = self.imports.sources.get(self._module)
        if source is None:
            with suppress(TypeError, ValueError, KeyError):  # it has no signature, or no such argument
                function = self.load() if isinstance(self._given, str) else self._given
                return signature_of(function).parameters[argument].default is inspect.Parameter.empty
            return False
        for node in ast.parse(source.text).body:
            if isinstance(node, ast.FunctionDef) and node.name == self._name:
                given = node.args
                named = [
                    one
                    for one, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
                    if not default
                ]
                required = [*given.args[: len(given.args) - len(given.defaults)], *named]
                return argument in [one.arg for one in required]
        return False

    def given(self) -> Any:
        return self._given

    def stated(self) -> str:
        """The bare name, so that a function draws the same numbers from a file as from a notebook."""
        return self._name

    @property
    def is_users(self) -> bool:
        """As opposed to a name in an installed library."""
        return bool(self.imports.sources) or self._pickled is not None

    @cached_property
    def _reach(self) -> Reach:
        return self.imports.reach()

    def fingerprint(self) -> dict[str, str]:
        files = {f"file {place}": state for place, state in self._reach.digests.items()}
        return {f"the code of {self._name}": self._identity} | files

    def uses(self) -> set[str]:
        return self._reach.outside

    def readers(self) -> set[str]:
        """Names for the pieces of the user's code in it. A file that any of them reads is its input too."""
        pieces = {source.place for source in self.imports.sources.values()} | self.imports.unfound
        return pieces if self._pickled is None else pieces | {self._identity}

    def __getstate__(self) -> dict[str, Any]:
        given = self._given if self._pickled is None else self._name
        return vars(self) | {"_given": given, "_loaded": None, "settings": ([], {})}

    def __repr__(self) -> str:
        return f"Code({self._given!r})"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            lambda value: value if isinstance(value, cls) else cls(value)
        )
