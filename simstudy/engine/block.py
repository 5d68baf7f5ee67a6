"""Runs replicates in this process. Whatever a fit raises becomes its status."""

import traceback
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from simstudy.core.errors import Crashed, NotConverged, NotEstimable, NotReported, WrongReturn
from simstudy.core.fits import Fits, Status
from simstudy.core.protocols import Method, PosedEstimand, Record, Replicate, Sampler
from simstudy.engine.job import NONE, OBSERVED, Block, Cell, Job, Step, WorkOrder

_LONGEST_MESSAGE = 500
_BATCH_SECONDS = 0.01  # which also bounds the memory that the samples of a batch can have filled


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "its message cannot be printed"


def _storable(text: str, longest: int | None = _LONGEST_MESSAGE) -> str:
    """An undecodable file name leaves characters in a message that no file takes."""
    return text[:longest].encode(errors="backslashreplace").decode().replace("\0", "\\x00")


class _Failure:
    def __init__(self, status: Status, message: str, trace: str = "") -> None:
        self.status, self.message, self.trace = status, _storable(message), _storable(trace, None)

    @classmethod
    def of(cls, error: BaseException) -> "_Failure":
        for kind, status in _MEANINGS:
            if isinstance(error, kind):
                return cls(status, _text_of(error))
        trace = "".join(traceback.format_exception(type(error), error, error.__traceback__.tb_next))  # type: ignore[union-attr]
        return cls(Status.ERROR, f"{type(error).__name__}: {_text_of(error)}", trace)

    def during(self, stage: str) -> "_Failure":
        return _Failure(self.status, f"while {stage}: {self.message}", self.trace)


_MEANINGS = (
    (NotReported, Status.NOT_REPORTED),
    (NotEstimable, Status.NOT_ESTIMABLE),
    (NotConverged, Status.NOT_CONVERGED),
    (Crashed, Status.CRASHED),
)


class _Column:
    """The outcomes of one cell as they arrive."""

    def __init__(self, keeps_empty: bool) -> None:
        self.outcomes: list[Record | _Failure] = []
        self.warnings: dict[int, str] = {}
        self.keeps_empty = keeps_empty

    def fits(self) -> Fits:
        fits = Fits(np.zeros(len(self.outcomes), np.int8), warnings=self.warnings)
        records = {}
        for row, outcome in enumerate(self.outcomes):
            if isinstance(outcome, _Failure):
                fits.status[row], fits.messages[row] = outcome.status, outcome.message
            else:
                records[row] = outcome
        for name in dict.fromkeys(name for record in records.values() for name in record):
            rows = [row for row, record in records.items() if name in record]
            given = np.array([records[row][name] for row in rows], np.float64)
            if self.keeps_empty or not np.isnan(given).all():
                fits.values[name] = np.full((len(fits), *given.shape[1:]), np.nan)
                fits.values[name][rows] = given
        return fits


class _Asked(NamedTuple):
    position: int
    key: str
    posed: PosedEstimand


class _Answering(NamedTuple):
    position: int
    key: str
    method: Method
    estimands: list[_Asked]


class BlockRunner:
    """`mark` is told each step before it starts. Only `in_driver` can an interrupt be the user's."""

    def __init__(
        self,
        job: Job,
        population: Sampler,
        order: WorkOrder,
        mark: Callable[[Step], None],
        in_driver: bool = False,
    ) -> None:
        self._stops = (WrongReturn, KeyboardInterrupt) if in_driver else (WrongReturn,)
        self._job, self._population, self._order, self._mark = job, population, order, mark
        self._columns = {
            cell: _Column(cell == OBSERVED or job.posed_estimands[cell[0]].summary == "metrics")
            for cell in order.cells
        }
        wanted = {key for key, _ in order.cells}
        self._estimands = [
            _Asked(position, key, posed)
            for position, (key, posed) in enumerate(job.posed_estimands.items())
            if key in wanted
        ]
        self._methods = []
        for position, (key, method) in enumerate(job.methods.items()):
            if asked := [one for one in self._estimands if (one.key, key) in self._columns]:
                self._methods.append(_Answering(position, key, method, asked))
        self._undrawn: set[int] = set()
        self._warned: list[str] = []
        self._seconds: dict[str, float] = defaultdict(float)
        self._tracebacks: dict[str, str] = {}

    def run(self) -> Block:
        order = self._order
        stop, size, deadline = order.start, 1, perf_counter() + order.budget
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.showwarning = self._note_warning
            while stop < order.stop and (
                stop == order.start or stop < order.least_stop or perf_counter() < deadline
            ):
                numbers, clock = range(stop, min(stop + size, order.stop)), perf_counter()
                self._batch(numbers)
                if self._job.source.has_separate_samples:
                    affordable = _BATCH_SECONDS * len(numbers) / max(perf_counter() - clock, 1e-6)
                    size = min(max(int(affordable), 1), 2 * size)
                stop = numbers.stop
        fits: dict[Cell, Fits] = {cell: column.fits() for cell, column in self._columns.items()}
        return Block(order.start, stop, fits, dict(self._seconds), self._tracebacks, self._undrawn)

    def _batch(self, numbers: range) -> None:
        """Stage by stage, since code that has just run is still in the processor's caches."""
        clock = perf_counter()
        rngs = [self._job.streams.rng("data", number) for number in numbers]
        drawn = [*map(self._draw, numbers, rngs, strict=True)]
        clock = self._charge("", clock)
        for answering in self._methods:
            for replicate, targets in drawn:
                self._answer(answering, replicate, targets)
            clock = self._charge(answering.key, clock)

    def _draw(self, number: int, rng: np.random.Generator) -> tuple[Replicate | _Failure, dict[str, Any]]:
        """A replicate, and by key the target of each estimand."""
        self._warned.clear()
        sample = self._attempt(Step(number), self._population.draw, rng)
        no_data = sample.during("drawing the data") if isinstance(sample, _Failure) else None
        if OBSERVED in self._columns:
            self._keep(self._columns[OBSERVED], no_data or self._job.source.observe(sample))
        if no_data:
            self._undrawn.add(number)
            return no_data, {}
        replicate, targets = Replicate(number, sample, self._population, self._job.streams), {}
        for asked in self._estimands:
            target = self._attempt(Step(number, NONE, asked.position), asked.posed.target, replicate)
            targets[asked.key] = (
                target.during("building the target") if isinstance(target, _Failure) else target
            )
        return replicate, targets

    def _answer(
        self, answering: _Answering, replicate: Replicate | _Failure, targets: dict[str, Any]
    ) -> None:
        position, key, method, estimands = answering
        self._warned.clear()
        if isinstance(replicate, _Failure):
            for asked in estimands:
                self._keep(self._columns[asked.key, key], replicate)
            if replicate.trace:
                self._tracebacks.setdefault(key, replicate.trace)
            return
        fit = self._attempt(Step(replicate.number, position), method.fit_in, replicate)
        if not isinstance(fit, _Failure):
            method.check_answers(fit, self._job.estimands)
        from_fit = len(self._warned)
        for asked in estimands:
            del self._warned[from_fit:]
            target = targets[asked.key]
            if isinstance(fit, _Failure):
                outcome = fit
            elif isinstance(target, _Failure):
                outcome = target
            else:
                step = Step(replicate.number, position, asked.position)
                outcome = self._attempt(step, asked.posed.record, fit, target)
            self._keep(self._columns[asked.key, key], outcome)
            if isinstance(outcome, _Failure) and outcome.trace:
                self._tracebacks.setdefault(key, outcome.trace)

    def _attempt(self, step: Step, work: Callable[..., Any], *arguments: Any) -> Any:
        if step in self._order.lost:
            return _Failure(*self._order.lost[step])
        self._mark(step)
        try:
            return work(*arguments)
        except self._stops:
            raise
        except BaseException as error:  # such as the panic of an extension in Rust
            return _Failure.of(error)

    def _keep(self, column: _Column, outcome: Mapping[str, Any] | _Failure) -> None:
        if self._warned:
            column.warnings[len(column.outcomes)] = _storable("\n".join(dict.fromkeys(self._warned)))
        column.outcomes.append(outcome)

    def _charge(self, key: str, since: float) -> float:
        now = perf_counter()
        self._seconds[key] += now - since
        return now

    def _note_warning(self, message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
        # These come once a process or from the garbage collector, so they belong to no fit.
        if not issubclass(
            category, ResourceWarning | ImportWarning | DeprecationWarning | PendingDeprecationWarning
        ):
            self._warned.append(f"{category.__name__}: {message}")
