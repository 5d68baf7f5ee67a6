"""A series of data sets with all that is fitted to it: the unit that the engine schedules."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from simstudy.core.protocols import Truth
from simstudy.core.seeds import Streams, digest
from simstudy.core.usercode.shipping import dumps
from simstudy.engine.job import Cell, Job, WorkOrder
from simstudy.engine.pool import Request
from simstudy.engine.store import Row, Store


class Gap(NamedTuple):
    start: int
    stop: int
    cells: tuple[Cell, ...]


@dataclass(eq=False)
class SampleSeries:
    """Scenarios that differ only in methods or estimands share one, and so their data and common fits."""

    key: str
    job: Job
    place: str  # one of its scenarios, for messages
    timeouts: dict[str, float | None]  # by method key, with "" for data and targets
    wanted: dict[Cell, int] = field(default_factory=dict)  # how many replicates
    facts: dict[str, float] = field(default_factory=dict)
    truths: dict[str, Truth] = field(default_factory=dict)
    _pickled: bytes = b""

    def take(self, prepared: dict[str, Any], facts: dict[str, float]) -> None:
        self.job, self.facts, self._pickled = replace(self.job, prepared=prepared), facts, b""

    def request(self, about: Any = None, **order: Any) -> Request:
        self._pickled = self._pickled or dumps(self.job)
        timeouts = [self.timeouts[key] for key in (*self.job.methods, "")]
        return Request(WorkOrder(self._pickled, **order), timeouts, about or self, self.place)

    def apart(self, purpose: str, count: int) -> "SampleSeries":
        """The same fits, of other data sets."""
        streams = Streams(self.job.streams.seed, f"{self.job.streams.scenario} {purpose}")
        return replace(
            self,
            key=key_apart(self.key, purpose),
            job=replace(self.job, streams=streams),
            wanted=dict.fromkeys(self.wanted, count),
            _pickled=b"",
        )

    def recall(self, store: Store) -> bool:
        """Takes its preparation and truths from the store, if all are there."""
        found = store.note("prepared", self.key)
        truths = (
            {key: store.note("truth", self.key + key) for key in self.job.posed_estimands} if found else {}
        )
        if found:
            self.take(found["prepared"], found["facts"])
            self.truths = {key: Truth(*truth) for key, truth in truths.items() if truth}
        return bool(found) and all(truths.values())

    def remember(self, store: Store) -> None:
        store.add_note("prepared", self.key, {"prepared": self.job.prepared, "facts": self.facts})
        for key, truth in self.truths.items():
            store.add_note(
                "truth", self.key + key, [float(truth.value), float(truth.error), *astuple(truth)[2:]]
            )


def key_apart(key: str, purpose: str) -> str:
    return digest([key, purpose])


def gaps(wanted: Mapping[Cell, int], rows: Iterable[Row], retry_up_to: int = 0) -> list[Gap]:
    """What is wanted minus what is present. Broken rows up to the id `retry_up_to` count as absent."""
    marks: dict[Cell, list[tuple[int, int, bool]]] = {cell: [] for cell in wanted}
    for row in rows:
        marks[row.cell].append((row.start, row.stop, not (row.broken and row.id <= retry_up_to)))
    missing = {}
    for cell, count in wanted.items():
        present = bytearray(count)
        for start, stop, usable in marks[cell]:  # a later row replaces an earlier one
            present[start:stop] = bytes([usable]) * max(min(stop, count) - start, 0)
        if 0 in present:
            missing[cell] = present
    edges = {0, *wanted.values(), *(edge for cell in missing for mark in marks[cell] for edge in mark[:2])}
    found: list[Gap] = []
    for start, stop in pairwise(sorted(edges)):
        cells = tuple(
            cell for cell, present in missing.items() if start < len(present) and not present[start]
        )
        if cells and found and found[-1][1:] == (start, cells):
            found[-1] = found[-1]._replace(stop=stop)
        elif cells:
            found.append(Gap(start, stop, cells))
    return found
