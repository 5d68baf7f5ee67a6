"""What the driver and the workers send each other."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simstudy.core.fits import Fits, Status
from simstudy.core.protocols import Method, PosedEstimand, Source, Truth
from simstudy.core.seeds import Streams
from simstudy.core.usercode.reads import Reads

Cell = tuple[str, str]  # the keys of an estimand and a method
OBSERVED: Cell = ("", "")  # holds what `Source.observe` saw in each sample

NONE = -1  # as the position of a method or an estimand


class Step(NamedTuple):
    """A replicate, and the positions in the job of a method and an estimand.

    With neither it draws the data. An estimand alone builds its target, and a method alone fits.
    """

    replicate: int
    method: int = NONE
    estimand: int = NONE


@dataclass
class Job:
    """All that is fitted to one series of data sets. Methods and estimands are by key."""

    source: Source
    streams: Streams
    methods: dict[str, Method]
    posed_estimands: dict[str, PosedEstimand]
    estimands: frozenset[str]  # the names of all in the study, in any scenario
    prepared: dict[str, Any] | None = None


@dataclass(frozen=True)
class RunContext:
    """What is the same for every order of a run."""

    run: str
    folder: str  # the user's code runs in it; text, as a worker may have another system's paths
    files: dict[str, bytes]  # for workers that do not have them
    versions: dict[str, str]  # which a worker must match


@dataclass(frozen=True)
class WorkOrder:
    """Replicates `start` to `stop` of some cells or, without cells, the job's preparation."""

    job: bytes
    cells: tuple[Cell, ...] = ()
    start: int = 0
    stop: int = 0
    budget: float = float("inf")  # seconds after which the block ends at the next whole replicate
    lost: dict[Step, tuple[Status, str]] = field(default_factory=dict)  # steps that must not run again
    least_stop: int = 0  # which the block reaches, whatever its budget
    twice: bool = False  # the same process then runs it again
    fresh: bool = False  # it runs in a process that has run nothing else


@dataclass
class Prepared:
    prepared: dict[str, Any]
    facts: dict[str, float]
    truths: dict[str, Truth]
    reads: Reads = field(default_factory=dict)


@dataclass
class Block:
    start: int
    stop: int
    fits: dict[Cell, Fits]
    seconds: dict[str, float]  # by method key; "" for data and targets
    tracebacks: dict[str, str]  # the first of each method's
    undrawn: set[int] = field(default_factory=set)  # the replicates whose data could not be drawn
    reads: Reads = field(default_factory=dict)
    again: dict[Cell, Fits] = field(default_factory=dict)  # of an order that runs twice
