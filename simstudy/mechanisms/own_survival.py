"""The user's own generator of survival data, which keeps the built-in methods and estimands."""

import traceback
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager, chdir
from functools import cached_property
from math import ceil
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from simstudy.core.arguments import signature_of
from simstudy.core.errors import InputError, WrongReturn
from simstudy.core.prose import in_words
from simstudy.core.protocols import CHECKSUM, Source
from simstudy.core.spec import mistakes_at
from simstudy.core.usercode import Code
from simstudy.core.usercode.calling import call_seeded, check_call, global_generators_kept, own_copy
from simstudy.core.usercode.checksum import checksum
from simstudy.core.usercode.r.code import RCode
from simstudy.core.usercode.r.wire import Factor, Frame
from simstudy.mechanisms.many_subjects import Curves, ManySubjects
from simstudy.mechanisms.own_tables import CENSORING_TIME, TableLayout, as_table
from simstudy.survival.outcome import ANY_CAUSE
from simstudy.survival.sample import Columns, Sample
from simstudy.survival.source import SurvivalSource
from simstudy.survival.support import OptionalField

_FIRST_SUBJECTS, _MOST_FIRST_DRAWS = 2000, 20  # from which its columns are learnt
_ROWS_A_CALL = 25_000  # of true_risk, which may integrate over a grid for each
_ROUNDING = 1e-9


def calling_phrase(generator: Source) -> str:
    stated = generator.stated()
    params = ", ".join(f"{name} = {value}" for name, value in stated.get("params", {}).items())
    return f"the {'R ' if generator.kind == 'r' else ''}function {stated['function']}" + (
        f" ({params})" if params else ""
    )


class SurvivalGenerator(SurvivalSource):
    """The user's survival data: `function(rng, n, **params)` returns `time`, `event` and the covariates.

    Parameters
    ----------
    function
        "file.py:name", "package.module.name", or in Python the function. For R, "file.R:name".
    params
        Its further arguments, by name.
    n
        Subjects in each data set.
    horizon
        The time of interest.
    causes
        Their names, for the event codes 1, 2, ...
    true_risk
        A function `(covariates, cause, time)` that gives each subject's cumulative incidence. It also gets
        those of `params` that it names.
    """

    kind = "python"

    function: Code
    params: dict[str, Any] = {}
    n: PositiveInt
    causes: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=1)]
    true_risk: Code | None = None

    @field_validator("causes")
    @classmethod
    def _names_differ(cls, causes: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(causes)) < len(causes):
            raise ValueError(f"the names must differ; found {list(causes)}")
        return causes

    @field_validator("params")
    @classmethod
    def _n_is_a_key(cls, params: dict[str, Any]) -> dict[str, Any]:
        if "n" in params:
            raise ValueError("the function gets n from the key n, so it cannot be among params too")
        return params

    def check(self) -> None:
        self.layout  # noqa: B018

    @cached_property
    def layout(self) -> TableLayout:
        """Learnt from a few data sets, which are drawn where the study is read."""
        rng, wanted = np.random.default_rng(0), ceil(_FIRST_SUBJECTS / self.n)
        returned, trace = [], ""
        with (
            chdir(self.function.imports.folder),
            global_generators_kept(),
            warnings.catch_warnings(action="ignore"),
        ):
            self.load()
            for _ in range(_MOST_FIRST_DRAWS):
                try:
                    returned.append(self.call(rng, self.n, self.params))
                except Exception, SystemExit:  # in a run, a draw that fails now and then is a result
                    trace = traceback.format_exc()
                if len(returned) == wanted:
                    break
        if not returned:
            raise InputError(f"{self.function.stated()} failed in each of its first draws.\n\n{trace}")
        with self.returned():
            tables = [as_table(one, self.n) for one in returned]
            layout = TableLayout.of(tables)
            for table in tables:
                layout.sample(table, self.causes, self.horizon)
        return layout

    @cached_property
    def columns(self) -> Columns:
        return self.layout.columns

    @property
    def cause_names(self) -> tuple[str, ...]:
        return self.causes

    @property
    def outcome_fields(self) -> tuple[OptionalField, ...]:
        return self.layout.outcome_fields

    @property
    def has_missing(self) -> bool:
        return self.layout.has_missing

    @property
    def has_complete_values(self) -> bool:
        return not self.has_missing

    @property
    def has_censoring_times(self) -> bool:
        return CENSORING_TIME in self.layout.names and "entry" not in self.outcome_fields

    @property
    def has_true_risks(self) -> bool:
        return self.true_risk is not None

    def check_changes(self, changes: Mapping[str, Any]) -> None:
        if changes.keys() != {"params"} or not isinstance(changes["params"], Mapping):
            raise InputError(f"found {dict(changes)}; allowed for a generator: {{ params = {{ ... }} }}")

    def describe(self) -> str:
        causes = (
            f"The causes were {in_words(self.causes)}."
            if self.causes[1:]
            else f"The event was {self.causes[0]}."
        )
        return f"Each data set had {self.n:,} subjects, drawn by {calling_phrase(self)}. {causes}"

    def observe(self, sample: Sample) -> dict[str, float]:
        return super().observe(sample) | {CHECKSUM: checksum([sample.time, sample.event, sample.X])}

    def sample_bytes(self) -> int:
        return 8 * self.n * (6 * len(self.columns.names) + 30)

    def population(self, prepared: Mapping[str, Any]) -> "OwnPopulation":
        self.load()
        return OwnPopulation(self, self.params)

    def load(self) -> None:
        """Refuses a function that cannot take its arguments."""
        check_call(self.function, ("rng", "n"), self.params)

    def call(self, rng: np.random.Generator, n: int, params: Mapping[str, Any]) -> Any:
        """What the function returns."""
        return call_seeded(self.function, (), rng, params, after=(n,))

    def risks(self, X: np.ndarray, cause: int, time: float, params: Mapping[str, Any]) -> Any:
        """What `true_risk` returns."""
        assert self.true_risk is not None
        function = self.true_risk.load()
        taken = signature_of(function).parameters
        takes_all = any(argument.kind is argument.VAR_KEYWORD for argument in taken.values())
        named = {name: value for name, value in params.items() if takes_all or name in taken}
        return function(self.columns.frame(X), cause, time, **own_copy(named))

    def returned(self) -> AbstractContextManager[None]:
        """Within it, a mistake is said to be in what the function returned."""
        return mistakes_at(f"in what {self.function.stated()} returned")


class RSurvivalGenerator(SurvivalGenerator):
    """The user's survival data from R: `function(n, ...)` returns a data frame, as in Python.

    Parameters
    ----------
    function
        "file.R:name".
    true_risk
        "file.R:name", of a `function(covariates, cause, time)`.
    """

    kind = "r"

    function: RCode
    true_risk: RCode | None = None

    def load(self) -> None:
        self.function.load()

    def call(self, rng: np.random.Generator, n: int, params: Mapping[str, Any]) -> Any:
        return self.function.call(n, rng, params)

    def risks(self, X: np.ndarray, cause: int, time: float, params: Mapping[str, Any]) -> Any:
        assert self.true_risk is not None
        named = {name: value for name, value in params.items() if self.true_risk.takes(name)}
        found = self.true_risk.call(
            Frame(self.columns.by_covariate(X, Factor)), None, {"cause": cause, "time": time} | named
        )
        return list(found.values()) if isinstance(found, Mapping) else found


class OwnPopulation:
    def __init__(self, source: SurvivalGenerator, params: Mapping[str, Any]) -> None:
        self.source, self._params = source, params
        self._changed: dict[str, OwnPopulation] = {}

    @property
    def last_time(self) -> float:
        return self.source.horizon

    def facts(self) -> dict[str, float]:
        return {}

    def draw(self, rng: np.random.Generator, n: int | None = None) -> Sample:
        source, n = self.source, n or self.source.n
        returned = source.call(rng, n, self._params)
        try:
            with source.returned():
                return source.layout.sample(as_table(returned, n), source.causes, source.horizon)
        except InputError as error:  # to leave out such data sets would select among the replicates
            raise WrongReturn(str(error)) from None

    def changed(self, changes: Mapping[str, Any]) -> "OwnPopulation":
        return self._changed.setdefault(
            repr(changes), OwnPopulation(self.source, {**self._params, **changes["params"]})
        )

    def true_risk(self, X: np.ndarray, cause: int, times: Any, net: bool = False) -> np.ndarray:
        """Shape (rows, times). `net` can be asked only where no event competes."""
        source = self.source
        if cause == ANY_CAUSE:
            return np.minimum(sum(self.true_risk(X, code, times) for code in source.live_causes), 1)
        if len(X) > _ROWS_A_CALL:
            parts = np.array_split(X, ceil(len(X) / _ROWS_A_CALL))
            return np.vstack([self.true_risk(part, cause, times) for part in parts])
        risks = np.empty((len(X), len(times)))
        for column, time in enumerate(times):
            found = np.asarray(source.risks(X, cause, float(time), self._params), float).squeeze()
            if found.shape not in ((), (len(X),)):
                raise InputError(
                    f"true_risk must give a risk for each of {len(X)} subjects; found the shape {found.shape}"
                )
            risks[:, column] = found
        if (bad := ~((risks >= -_ROUNDING) & (risks <= 1 + _ROUNDING))).any():
            raise InputError(f"true_risk must give risks from 0 to 1; found {risks[bad][0]}")
        return risks.clip(0, 1)

    def curves(self, times: np.ndarray) -> dict[str, Curves]:
        """Estimated from many subjects."""
        with chdir(self.source.function.imports.folder), global_generators_kept():
            many = ManySubjects.of(self, share=0.2)
            risk = self.true_risk if self.source.has_true_risks and self.source.has_complete_values else None
            return {name: many.curves(code, times, risk) for code, name in enumerate(self.source.causes, 1)}
