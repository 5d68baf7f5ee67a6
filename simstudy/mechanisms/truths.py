"""The true values of one scenario. None depends on the sample size."""

from collections.abc import Callable, Mapping
from functools import cached_property
from math import isfinite
from typing import Literal, Self

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.protocols import Truth
from simstudy.mechanisms.assignment import Assignment
from simstudy.mechanisms.least_false import least_false
from simstudy.mechanisms.marginals import grid_for, mean_curves, seen_curves
from simstudy.mechanisms.nodes import Nodes, make_nodes, single_node
from simstudy.mechanisms.process import make_process
from simstudy.mechanisms.risk_sets import as_reported, at_exact_times
from simstudy.mechanisms.solving import LogScales, log_factors_of, solve
from simstudy.mechanisms.space import Bounds, Shaped
from simstudy.mechanisms.stated import StatedMechanism
from simstudy.mechanisms.structure import ModelledQuantity, Structure
from simstudy.mechanisms.truncation import entry_scale
from simstudy.survival.outcome import ANY_CAUSE
from simstudy.survival.questions import Contrast, ModelTerms
from simstudy.survival.sample import Subgroup
from simstudy.survival.subgroups import subgroup_of
from simstudy.survival.terms.arithmetic import Form, Term
from simstudy.survival.terms.compiling import parse_term

Quantity = Literal["risk", "net_risk", "time_lost"]

LEAST_FALSE = "least-false value"
_ROUNDING = 1e-9  # what the time grid leaves, relative to the value
_NOBODY, _LONGEST = 1e-10, 1e12  # a share of the subjects, and a multiple of the horizon
_MOST_CELLS = 2.5e8  # of a table by node and time, at 8 bytes each


class Integrals(Structure):
    """A mechanism's covariates and effects, with the quadrature nodes made for them so far."""

    def __init__(self, mechanism: StatedMechanism) -> None:
        super().__init__(mechanism)
        self._nodes: dict[tuple[object, ...], Nodes] = {}

    @cached_property
    def assignment(self) -> Assignment:
        return Assignment(self.joint)

    def nodes(
        self, latents: frozenset[int] = frozenset(), within: Bounds = (), shaped: Shaped | None = None
    ) -> Nodes:
        latents, shaped = latents | self.acting, shaped or Shaped()
        key = (latents, within, shaped.columns, tuple(kink.form for kink in shaped.kinks))
        if key not in self._nodes:
            self._nodes[key] = self.assignment.tilted(
                make_nodes(self.joint, self.effects, latents, within, shaped)
            )
        return self._nodes[key]

    def nodes_in(self, subgroup: Subgroup) -> Nodes:
        """Noise is independent of all else, so conditions on it change nothing."""
        names = self.joint.columns.names
        return self.nodes(
            within=tuple((names.index(name), low, high) for name, low, high in subgroup if name in names)
        )

    def solve(self, known: Mapping[int, float | None], multiplied: frozenset[int]) -> LogScales:
        among = [
            self.nodes_in(subgroup_of(self.mechanism, hazard.given)) for hazard in self.mechanism.hazards
        ]
        log_scales = solve(self.mechanism, self.effects, among, known, multiplied)
        Truths(self, log_scales).check_hazards(self.nodes())
        return log_scales


class Truths:
    """Causes are event codes, and covariates are named as in the study."""

    def __init__(self, integrals: Integrals, log_scales: LogScales) -> None:
        self.integrals, self.log_scales = integrals, log_scales
        self.mechanism, self.joint, self.effects = integrals.mechanism, integrals.joint, integrals.effects
        self.process = make_process(
            self.mechanism, self.effects, log_factors_of(self.mechanism, log_scales), range(len(log_scales))
        )
        self._limits: dict[tuple[object, ...], dict[Form, Truth]] = {}

    def with_entry(self) -> Self:
        """Itself, once the scale of any delayed entry is set."""
        if self.mechanism.entry is not None:
            self.process.entry_scale = entry_scale(
                self.process, self.integrals.nodes(), self.last_time(censored=True)
            )
        return self

    def last_time(self, censored: bool) -> float:
        """The end of follow-up or, if it has none, a time at which almost nobody is left."""
        nodes, time = self.integrals.nodes(), self._reach
        while not isfinite(self.mechanism.end) and time < _LONGEST * self.mechanism.horizon:
            whole, seen = seen_curves(self.process, nodes, np.array([time]))
            if (seen if censored else whole)[0, 0] < _NOBODY:
                break
            time *= 1.5
        return time

    @property
    def _reach(self) -> float:
        return self.mechanism.end if isfinite(self.mechanism.end) else self.mechanism.horizon

    def check_hazards(self, nodes: Nodes) -> None:
        rates = self.process.rates(nodes.predictors)
        if (share := nodes.weights @ self.process.is_immediate(rates, self._reach)) > 1e-4:
            raise InputError(
                f"{100 * share:.3g}% of these subjects have a hazard too large to compute with. Check that "
                "each effect suits its covariate's units; a lognormal one usually acts through its log()."
            )

    def risk(
        self,
        quantity: Quantity,
        cause: int,
        time: float,
        subgroup: Subgroup = (),
        at: tuple[float, ...] | None = None,
        assigned: tuple[str, float] | None = None,
    ) -> Truth:
        """`subgroup` and `at` are as in `RiskQuestion`. `assigned` sets a column for all of them."""
        names = self.joint.columns.names
        if at is None:
            nodes = self.integrals.nodes_in(subgroup)
        else:
            nodes = single_node(self.effects, np.array(at)[self.mechanism.columns.positions(*names)])
        if assigned is not None:
            nodes = self.integrals.assignment.assigned(
                nodes, self.effects, names.index(assigned[0]), assigned[1]
            )
        self.check_hazards(nodes)
        codes = [k + 1 for k in self.integrals.causes_of(cause)]
        process, grid = self.process, grid_for(self.process, nodes, time, censored=False)
        weights = grid.weights * (time - grid.times if quantity == "time_lost" else 1)

        def compute(rule: Nodes) -> np.ndarray:
            """The value, and the probability that the time grid misses."""
            if quantity == "net_risk" and cause != ANY_CAUSE:
                net = process.net_risk(process.rates(rule.predictors), cause - 1, np.array([time]))
                return np.array([rule.weights @ net[:, 0], 0])
            curves = mean_curves(process, rule, np.append(grid.times, time))
            return np.array(
                [
                    curves[codes, :-1].sum(axis=0) @ weights,
                    1 - curves[0, -1] - curves[1:, :-1].sum(0) @ grid.weights,
                ]
            )

        (value, missed), (error, _) = nodes.integrate(compute)
        missed = abs(missed) * (time if quantity == "time_lost" else 1)
        return Truth(float(value), float(error + missed + _ROUNDING * value) if value else 0.0)

    def coefficient(
        self,
        model: ModelledQuantity,
        cause: int,
        term: str,
        terms: ModelTerms,
        censored: bool = True,
        completed: bool = True,
        contrast: Contrast | None = None,
    ) -> Truth:
        """The mechanism's own coefficient where it has one, and otherwise `limit`.

        `completed` is as for `Structure.coefficient`. With the `contrast` "ate" or "att", the term is an arm,
        and the model is fitted to everyone, or those of arm 1, once in each arm.
        """
        if cause != ANY_CAUSE and cause - 1 not in self.process.live:
            return Truth(note="undefined, as the cause is switched off")
        if (own := self.integrals.coefficient(model, cause, term, terms, completed)) is not None:
            return Truth(own)
        truth = self.limit(model, cause, term, terms, censored, contrast=contrast)
        if np.isnan(truth.value):
            raise InputError(
                f"the least-false coefficient of {term} has no finite, stable value here. Either the "
                "covariates are collinear, or it rests on the far tail of one, as a lognormal's can. "
                "Try a smaller sdlog, a normal covariate for its logarithm, or `adjust` without it."
            )
        return truth

    def limit(
        self,
        model: ModelledQuantity,
        cause: int,
        term: str,
        terms: ModelTerms,
        censored: bool = True,
        reported: bool = False,
        contrast: Contrast | None = None,
    ) -> Truth:
        """What the model converges to; NaN if nothing. If `reported`, with any visits or delayed entry."""
        if not reported and (own := self.integrals.coefficient(model, cause, term, terms)) is not None:
            return Truth(own)
        wanted = parse_term(term, self.mechanism.columns)
        if wanted.columns.isdisjoint(self.integrals.informative_columns):
            return Truth(0.0, note=LEAST_FALSE)
        arm = (self.joint.columns.names.index(term), contrast) if contrast in ("ate", "att") else None
        key = (model, cause, terms, censored, reported, arm)
        if key not in self._limits:
            self._limits[key] = self._least_false(*key)
        return self._limits[key].get(wanted.form, Truth())

    def _least_false(
        self,
        model: ModelledQuantity,
        cause: int,
        terms: ModelTerms,
        censored: bool,
        reported: bool,
        arm: tuple[int, str] | None,
    ) -> dict[Form, Truth]:
        if censored and self.mechanism.stop_at_events:
            return {}
        process, subdistribution, reporting = self.process, model == "incidence", self.mechanism.reporting
        forms, design, nodes = self._on_nodes(terms, ((arm[0], 1, 1),) if arm and arm[1] == "att" else ())
        if arm is not None:
            nodes = self.integrals.assignment.in_both_arms(nodes, self.effects, arm[0])
        if reported and reporting is not None and process.visits is not None:
            sets = as_reported(process, nodes, process.visits, reporting.between, subdistribution, cause - 1)
        else:
            causes, end = self.integrals.causes_of(cause), self.last_time(censored)
            sets = at_exact_times(process, nodes, end, subdistribution, causes, censored, reported)
        if process.visits is not None and len(nodes.weights) * sets.size > _MOST_CELLS:
            if reported:
                return {}
            raise InputError(
                f"reporting.every: {len(process.visits) - 1} visits are too many to integrate over with "
                "these covariates and censoring that depends on them; space the visits more widely"
            )
        values, errors = least_false(process, nodes, sets, design)
        note = LEAST_FALSE
        if subdistribution and censored and process.is_censored and not process.censors_alike:
            note += ", under censoring weights that allow for the covariates"
        return {
            form: Truth(float(v), float(e), note) for form, v, e in zip(forms, values, errors, strict=True)
        }

    def _on_nodes(
        self, terms: ModelTerms, within: Bounds
    ) -> tuple[list[Form], Callable[[np.ndarray], np.ndarray], Nodes]:
        """The model's columns that tell of the outcome: their forms, their values, and nodes for them."""
        integrals, width = self.integrals, len(self.mechanism.columns.names)
        blocks = [
            block for block in integrals.matrix(terms).blocks if block.columns & integrals.informative_columns
        ]
        place = {column: j for j, column in enumerate(integrals.not_noise)}  # nodes leave noise out
        for block in blocks:
            if not block.columns <= place.keys():
                raise InputError(
                    f"{block.names[0]} holds noise, so its model has no least-false value; make it normal"
                )

        def widened(X: np.ndarray) -> np.ndarray:
            whole = np.zeros((len(X), width))
            whole[:, integrals.not_noise] = X
            return whole

        def narrowed(kink: Term) -> Term:
            return Term(
                lambda X: kink.evaluate(widened(X)), kink.form, frozenset(place[j] for j in kink.columns)
            )

        def design(X: np.ndarray) -> np.ndarray:
            whole = widened(X) if len(place) < width else X
            with np.errstate(all="ignore"):
                values = np.hstack([block.evaluate(whole) for block in blocks])
            if not np.isfinite(values).all():
                raise InputError(f"{terms} are not finite for all values of their covariates")
            return values

        shaped = Shaped(
            frozenset(place[j] for block in blocks if not block.is_linear for j in block.columns),
            tuple(narrowed(kink) for block in blocks for kink in block.kinks),
        )
        latents = self.joint.latents(place[j] for block in blocks for j in block.columns)
        forms = [form for block in blocks for form in block.forms]
        return forms, design, integrals.nodes(frozenset(latents), within, shaped)
