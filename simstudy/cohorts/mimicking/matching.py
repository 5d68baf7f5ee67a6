"""Bends a mechanism's hazards until it gives the cohort's answer.

A hazard whose curve leaves the cohort's confidence band becomes piecewise constant, and gains a break
wherever it is still furthest outside. Each piece is scaled to give the cohort's own rise in incidence.
"""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from itertools import pairwise

import numpy as np

from simstudy.cohorts.cohort import Cohort
from simstudy.cohorts.description import censoring_curve
from simstudy.cohorts.mimicking.covariates import rounded
from simstudy.cohorts.mimicking.hazards import SHAPES, Hazards, HazardTable
from simstudy.cohorts.mimicking.pooling import LEAST_TO_HIDE
from simstudy.core.estimate import Estimate
from simstudy.mechanisms.causes import Hazard
from simstudy.mechanisms.facts import rates
from simstudy.mechanisms.mechanism import Mechanism
from simstudy.survival.risk_curves import aalen_johansen, kaplan_meier

Tables = dict[int, HazardTable]  # as `Hazards.tables`

GAP_WITHIN = 0.1  # of the cohort's gap between 1 - KM and the incidence
_LEAST_GAP = 1e-4  # a difference that nobody would report
_SHARES_OF_BAND = (1.0, 0.6, 0.3, 0.1)  # tried in turn, while the gap is off
# The first events give many nearly independent chances to stray, so a Weibull hazard has more room there.
_EARLY, _SIMULTANEOUS = 0.05, 1.5  # of the horizon; times the pointwise band
_MOST_ROUNDS = 24
_SETTLING = 3  # rounds
_MOST_VISITS = 24  # up to the horizon; finer ties hardly move 1 - KM


@dataclass(frozen=True)
class Candidate:
    """A mechanism with what it implies. `curves` are by event code, at the matcher's `times`."""

    tables: Tables
    hazards: dict[int, Hazard]
    curves: dict[int, np.ndarray]
    gap: float


class Matcher:
    """`data` holds the rest of the mechanism: its size, horizon and covariates."""

    def __init__(self, cohort: Cohort, hazards: Hazards, data: HazardTable) -> None:
        self._hazards, self._size, horizon = hazards, len(cohort), data["horizon"]
        step = _step_of(cohort.time, horizon)
        self.visits_every = step if step and horizon / step <= _MOST_VISITS and "entry" not in data else None
        self._data = data | ({"reporting": {"every": self.visits_every}} if self.visits_every else {})
        self.times = _checked_times(cohort.time, horizon, step)
        self.observed: dict[int, Estimate] = {
            code: (aalen_johansen(cohort.y, code) if code else censoring_curve(cohort, horizon)).at(
                self.times
            )
            for code in hazards.tables
        }
        # A band means little at a curve's first few events, and events at time 0 count in the first piece.
        self._judged = {
            code: (
                np.sort(cohort.time[cohort.event == code]).searchsorted(self.times, "right") >= LEAST_TO_HIDE
            )
            & (self.times > 0)
            for code in hazards.tables
        }
        net = kaplan_meier(cohort.y, cohort.cause).at(horizon).value
        self.gap = net - self.observed[cohort.cause].value[-1]

    def match(self) -> Candidate:
        found = self._candidate(self._hazards.tables)
        for share in _SHARES_OF_BAND:
            found = self._refined(found, share)
            for candidate in [found] if self.has_gap(found, 0.5) else [self._tilted(found), found]:
                if self.has_gap(candidate) and self.is_inside(candidate):
                    return candidate
        return found

    def has_gap(self, candidate: Candidate, share: float = 0.9) -> bool:
        return abs(candidate.gap - self.gap) <= max(share * GAP_WITHIN * self.gap, _LEAST_GAP)

    def is_inside(self, candidate: Candidate) -> bool:
        return all(self._strays(candidate, code).max() <= 1 for code in candidate.tables)

    def curves(self, candidate: Candidate, times: np.ndarray) -> dict[int, np.ndarray]:
        return self._candidate(candidate.tables, times).curves

    def _candidate(self, tables: Tables, times: np.ndarray | None = None) -> Candidate:
        times, causes = (
            self.times if times is None else times,
            {code: t for code, t in tables.items() if code},
        )
        censoring = {"censoring": tables[0]} if 0 in tables else {}
        mechanism = Mechanism(**self._data, causes=list(causes.values()), **censoring)
        population = mechanism.population()
        found, facts = population.incidences(times), rates(population.truths, self._size)
        hazards: dict[int, Hazard] = dict(zip(causes, mechanism.causes, strict=True))
        curves = dict(zip(causes, found, strict=True))
        if censoring:
            hazards[0] = loss = mechanism.loss
            if mechanism.reporting:  # nobody counts as lost at the last visit
                times = np.minimum(times, mechanism.reporting.visits(mechanism.end)[-2])
            curves[0] = -np.expm1(-loss.cumulative(times) / facts["censoring_scale"] ** loss.power)
        return Candidate(tables, hazards, curves, facts[f"km_gap[{mechanism.causes[0].name}]"])

    def _strays(self, candidate: Candidate, code: int) -> np.ndarray:
        """By time, the curve's distance from the cohort's, as a share of the way to the edge of its band."""
        seen, distance = self.observed[code], candidate.curves[code] - self.observed[code].value
        room = np.where(distance > 0, seen.upper - seen.value, seen.value - seen.lower)
        if "shape" in candidate.tables[code]:
            room = np.where(self.times < _EARLY * self.times[-1], _SIMULTANEOUS * room, room)
        else:
            room = 0.9 * room  # so that it also holds between the times
        return np.divide(
            np.abs(distance), room, out=np.zeros(len(room)), where=(room > 0) & self._judged[code]
        )

    def _refined(self, candidate: Candidate, share: float) -> Candidate:
        allowed = {code: share if code else 1 for code in candidate.tables}  # censoring leaves the gap alone
        for round_number in range(_MOST_ROUNDS):
            excess = {code: self._strays(candidate, code).max() / allowed[code] for code in allowed}
            outside = [code for code in excess if excess[code] > 1]
            if not outside:
                break
            piecewise = [code for code, table in candidate.tables.items() if "breaks" in table]
            # One cause's misfit bends the others' curves, so they are given up as Weibull one at a time.
            weibull = [code for code in outside if code not in piecewise]
            if weibull and (weibull == outside or round_number % _SETTLING == 0):
                piecewise.append(max(weibull, key=lambda code: excess[code]))
            tables = candidate.tables | {
                code: self._in_pieces(candidate, code, allowed[code]) for code in piecewise
            }
            if tables == candidate.tables:
                break
            candidate = self._candidate(tables)
        return candidate

    def _in_pieces(self, candidate: Candidate, code: int, share: float) -> HazardTable:
        table, strays, last = candidate.tables[code], self._strays(candidate, code), len(self.times) - 1
        ends = [0, *np.flatnonzero(np.isin(self.times, table.get("breaks", []))), last]  # among the times
        for start, stop in pairwise(list(ends)):
            inner = strays[start + 1 : stop]
            if len(inner) and inner.max() > max(share, strays[start], strays[stop]):
                ends.append(start + 1 + int(inner.argmax()))
        if len(ends) == 2:
            return table
        ends.sort()
        times = self.times[ends]
        seen = np.append(0, self.observed[code].value[ends[1:]])
        least = 0.01 / self._size  # a hazard cannot be 0
        if code:
            left = 1 - np.sum(
                [curve[ends[:-1]] for other, curve in candidate.curves.items() if other], axis=0
            )
            wanted, achieved = (
                _hazards(seen, left, least),
                _hazards(candidate.curves[code][ends], left, 1e-12),
            )
            totals = np.diff(candidate.hazards[code].cumulative(times)) * wanted / achieved
        else:
            totals = _hazards(seen, 1 - seen[:-1], least)
        effects = {"effects": self._hazards.cox_effects(code)} if code and "shape" in table else {}
        pieces = {
            "kind": "piecewise",
            "breaks": times[1:-1].tolist(),
            "hazards": _relative(totals / np.diff(times)),
        }
        return {key: value for key, value in table.items() if key != "shape"} | pieces | effects

    def _tilted(self, candidate: Candidate) -> Candidate:
        """Moves the cause of interest later and the competing ones earlier, or the reverse, to meet the gap.

        In a small cohort that is well within the bands, and spares breaks at single patients' times.
        """
        first = next(iter(candidate.tables))

        def tilted(amount: float) -> Candidate:
            tables = candidate.tables.items()
            return self._candidate(
                {code: _later(t, amount if code == first else -amount) if code else t for code, t in tables}
            )

        (before, old), (now, new) = (0.0, candidate), (0.05, tilted(0.05))
        for _ in range(6):  # the secant method
            if self.has_gap(new, 0.2) or new.gap == old.gap:
                break
            amount = float(np.clip(now + (self.gap - new.gap) * (now - before) / (new.gap - old.gap), -1, 1))
            (before, old), (now, new) = (now, new), (amount, tilted(amount))
        return new


def _hazards(curve: np.ndarray, left: np.ndarray, least: float) -> np.ndarray:
    """That give each rise of the curve, among the share who are `left` at its start."""
    return -np.log1p(-np.minimum(np.maximum(np.diff(curve), least) / np.maximum(left, 1e-12), 0.9999))


def _later(table: HazardTable, amount: float) -> HazardTable:
    if "shape" in table:
        return table | {"shape": rounded(np.clip(table["shape"] * np.exp(amount), *SHAPES))}
    levels = np.array(table["hazards"])
    return table | {"hazards": _relative(levels * np.exp(3 * amount * np.linspace(0, 1, len(levels))))}


def _relative(levels: np.ndarray) -> list[float]:
    return [rounded(level) for level in np.maximum(levels / levels.max(), 1e-9)]


def _step_of(time: np.ndarray, horizon: float) -> float | None:
    """The unit of which all times up to the horizon are whole multiples, where many are tied."""
    early = time[time < horizon]
    distinct = np.unique(np.append(early, 0))
    if not 1 < len(distinct) <= len(early) / 2:
        return None
    step = float(f"{np.diff(distinct).min():.10g}")
    return step if np.allclose(distinct / step, np.rint(distinct / step), atol=1e-6, rtol=0) else None


def _checked_times(time: np.ndarray, horizon: float, step: float | None) -> np.ndarray:
    """Round times from 0 to the horizon, dense where the events are. Tied times are judged at the ties."""
    early = np.sort(np.append(time[time < horizon], horizon))
    times = np.concatenate(
        [early[:30], np.quantile(early, np.linspace(0, 1, 200)), np.linspace(0, horizon, 101)]
    )
    if step:
        times = np.array([float(f"{count * step:.12g}") for count in np.rint(times / step)])
    else:
        times = np.array([float(Context(3, ROUND_CEILING).create_decimal(repr(t))) for t in times.tolist()])
    return np.unique(np.append(times[times < horizon], [0, horizon]))
