"""Holds the user's code to being a pure function of its replicate, by computing fits again.

No list of what code reads can be complete. But if a fit comes out otherwise than before, two new processes
tell why: if they differ from each other, the code is unseeded; if each changes its answer when asked twice,
it carries state; and otherwise the stored fit is stale.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from simstudy.core.errors import RunStopped
from simstudy.core.fits import FATAL, Fits, Status
from simstudy.core.protocols import Part
from simstudy.engine.job import OBSERVED, Block, Cell
from simstudy.engine.keys import code_in
from simstudy.engine.pool import Pool, Request
from simstudy.engine.series import SampleSeries
from simstudy.engine.store import Store
from simstudy.study.pilot import spread
from simstudy.study.plan import Plan

SHARE = 0.02  # of the stored fits, which are computed again
_DATA = OBSERVED[1]  # in place of a method's key
_PROBE_REPLICATES = 11  # a prime, so that code which cycles through a list is unlikely to be back in step
_PROBE_SECONDS, _ALL_PROBES_SECONDS = 0.2, 1.0


class Piece(NamedTuple):
    """A method or the generator, by its key in a series."""

    series: SampleSeries
    key: str

    @property
    def part(self) -> Part:
        return self.series.job.source if self.key == _DATA else self.series.job.methods[self.key]

    @property
    def code(self) -> str:
        return ", ".join(dict.fromkeys(code.stated() for code in code_in(self.part)))

    @property
    def cells(self) -> tuple[Cell, ...]:
        return tuple(cell for cell in self.series.wanted if cell[1] == self.key)


@dataclass
class Findings:
    """By the names that the study gives its methods, with "" for the generator."""

    stale: dict[str, Piece] = field(default_factory=dict)
    unseeded: dict[str, Piece] = field(default_factory=dict)


class _Trial(NamedTuple):
    """Replicates of some pieces of one series, with what they are expected to give."""

    series: SampleSeries
    start: int
    stop: int
    expected: dict[Cell, Fits]


class Rechecker:
    def __init__(self, plan: Plan, pool: Pool) -> None:
        self._pool, self.findings = pool, Findings()
        self._pieces: dict[str, dict[Piece, None]] = defaultdict(dict)
        self._names: dict[Piece, str] = {}
        for keys in plan.keys:
            for name, key in ({"": keys.data} | keys.methods).items():
                piece = Piece(plan.series[keys.data], key if name else _DATA)
                if key in plan.with_code and piece.cells:
                    self._pieces[name][piece] = None
                    self._names.setdefault(piece, name)

    def recheck(self, store: Store) -> None:
        """Computes again a few stored fits of each piece of the user's code."""
        trials: dict[tuple[SampleSeries, int, int], dict[Cell, Fits]] = defaultdict(dict)
        for pieces in self._pieces.values():
            for piece, stored, count in _shared_out(store, pieces):
                if chosen := _stretch(store, piece, stored, count):
                    trials[chosen[:3]].update(chosen.expected)
        requests = (_request(_Trial(*place, expected)) for place, expected in trials.items())
        outcomes = [
            (trial, _differing(trial.expected, block.fits)) for trial, block in self._replies(requests)
        ]
        for trial, differing in outcomes:
            if self._is_news(trial.series, differing):
                self._diagnose(trial, is_stored=True)

    def probe_first(self, names: Collection[str]) -> None:
        """Before any fit of these methods is stored: asks for some twice, and once in a new process."""
        for series, pieces in self._by_series(names, lambda pieces: pieces[:1]).items():
            is_users = any(code.is_users for piece in pieces for code in code_in(piece.part))
            self._probe(series, pieces, in_new_process=is_users)

    def probe_others(self) -> None:
        """Asks twice in further scenarios, for a short while, as code may take another path in them."""

        def others(pieces: list[Piece]) -> list[Piece]:
            return [pieces[position] for position in reversed(spread(list(range(len(pieces))))[1:])]

        deadline = monotonic() + _ALL_PROBES_SECONDS
        for series, pieces in self._by_series(list(self._pieces), others).items():
            if monotonic() < deadline:
                self._probe(series, pieces, in_new_process=False)

    def _by_series(
        self, names: Collection[str], choose: Callable[[list[Piece]], list[Piece]]
    ) -> dict[SampleSeries, list[Piece]]:
        chosen: dict[SampleSeries, list[Piece]] = defaultdict(list)
        for name in dict.fromkeys(["", *names]):
            if self._pieces.get(name):
                for piece in choose(list(self._pieces[name])):
                    chosen[piece.series].append(piece)
        return chosen

    def _probe(self, series: SampleSeries, pieces: list[Piece], in_new_process: bool) -> None:
        cells = tuple(dict.fromkeys([OBSERVED, *(cell for piece in pieces for cell in piece.cells)]))
        order: dict[str, Any] = {"cells": cells, "stop": _PROBE_REPLICATES, "budget": _PROBE_SECONDS}
        requests = [series.request(**order, twice=True), series.request(**order, fresh=True)]
        blocks = [block for _, block in self._replies(iter(requests[: 1 + in_new_process]))]
        first, *others = [fits for block in blocks for fits in (block.fits, block.again) if fits]
        if self._is_news(series, set().union(*(_differing(first, other) for other in others))):
            stop = max(block.stop for block in blocks)
            self._diagnose(_Trial(series, 0, stop, first), is_stored=False)

    def _is_news(self, series: SampleSeries, differing: set[tuple[Cell, str]]) -> bool:
        known = self.findings.stale.keys() | self.findings.unseeded.keys()
        names = {self._names.get(Piece(series, key)) for (_, key), _ in differing}
        return "" not in known and not names <= {None, *known}

    def _diagnose(self, trial: _Trial, is_stored: bool) -> None:
        series, cells = trial.series, tuple(dict.fromkeys([OBSERVED, *trial.expected]))
        pieces = [
            piece
            for key in dict.fromkeys(key for _, key in cells)
            if (piece := Piece(series, key)) in self._names
        ]
        order: dict[str, Any] = {"cells": cells, "start": trial.start, "twice": True, "fresh": True}
        # Enough replicates that unseeded code with few possible answers will not agree by chance.
        order |= {"stop": max(trial.stop, trial.start + _PROBE_REPLICATES), "least_stop": trial.stop}
        requests = (series.request(**order, budget=_PROBE_SECONDS) for _ in range(2))
        one, other = (block for _, block in self._replies(requests))
        random = _differing(one.fits, other.fits) | _differing(one.again, other.again)
        stateful = _differing(one.fits, one.again) - random
        stale = _differing(trial.expected, one.fits) - random if is_stored else set()
        for piece in pieces:
            name = self._names[piece]
            is_random, is_stateful, is_stale = (
                any(cell[1] == piece.key for cell, _ in found) for found in (random, stateful, stale)
            )
            if is_stateful and not is_random:
                raise RunStopped(_carries_state(name, piece))
            if is_random:
                self.findings.unseeded[name] = piece
            if is_stale:
                self.findings.stale[name] = piece
            if not name and (is_random or is_stale):
                return  # methods differ because their data do

    def _replies(self, requests: Iterator[Request]) -> Iterator[tuple[Any, Block]]:
        for replies in self._pool.stream(lambda: next(requests, None)):
            yield from ((request.about, block) for request, block in replies)


def _shared_out(store: Store, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, int, int]]:
    """How many replicates of each are stored, and how many to compute again. The oldest gets at least one."""
    stored = {piece: store.extent(piece.series.key, piece.cells) for piece in pieces}
    counts = {
        piece: min(stored[piece].stop, max(piece.series.wanted[cell] for cell in piece.cells))
        for piece in sorted(stored, key=lambda piece: stored[piece].first_row)
        if stored[piece].stop
    }
    if counts:
        ends = np.cumsum(list(counts.values()))
        picks = np.linspace(0, ends[-1] - 1, max(1, round(SHARE * ends[-1])))
        shares = np.bincount(ends.searchsorted(picks, "right"), minlength=len(ends))
        yield from (
            (piece, counts[piece], int(share)) for piece, share in zip(counts, shares, strict=True) if share
        )


def _stretch(store: Store, piece: Piece, stored: int, count: int) -> _Trial | None:
    """The first `count` replicates from one that has a result, up to any that crashed or timed out."""
    series = piece.series
    fits = store.fits(series.key, piece.cells, stored, series.timeouts, absent=Status.ERROR)[0]
    statuses = np.array([found.status for found in fits.values()])
    usable = (statuses != Status.ERROR).any(axis=0) & ~np.isin(statuses, FATAL).any(axis=0)
    if not usable.any():
        return None
    start = int((usable * (1 + (statuses == Status.OK).any(axis=0))).argmax())
    stop = start + int(np.append(usable[start : start + count], False).argmin())
    return _Trial(series, start, stop, {cell: found.part(start, stop) for cell, found in fits.items()})


def _request(trial: _Trial) -> Request:
    return trial.series.request(trial, cells=tuple(trial.expected), start=trial.start, stop=trial.stop)


def _differing(before: dict[Cell, Fits], now: dict[Cell, Fits]) -> set[tuple[Cell, str]]:
    return {
        (cell, name) for cell in before.keys() & now.keys() for name in before[cell].differences(now[cell])
    }


def _carries_state(name: str, piece: Piece) -> str:
    subject, repeated = (
        (f"Method {name}", "its random numbers") if name else ("The generator", "its data sets")
    )
    return (
        f"{subject} ({piece.code}) carries state from one call to the next: asked twice for the same "
        "replicate, it gave two answers, and the same two in every new process. Each worker and each resumed "
        f"run would repeat {repeated}. Draw from the argument rng, and keep no generator, counter or earlier "
        "result in an object or a global."
    )
