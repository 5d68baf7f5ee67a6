"""The true values of one scenario. None depends on the sample size."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.protocols import Truth
from simstudy.mechanisms.causes import FineGray
from simstudy.mechanisms.joint import Effects, Joint, connected
from simstudy.mechanisms.least_false import least_false
from simstudy.mechanisms.marginals import grid_for, mean_curves
from simstudy.mechanisms.nodes import Nodes, make_nodes, single_node
from simstudy.mechanisms.process import make_process
from simstudy.mechanisms.solving import LogScales, levels_of, solve
from simstudy.mechanisms.space import Bounds

if TYPE_CHECKING:
    from simstudy.mechanisms.mechanism import Mechanism

Quantity = Literal["risk", "net_risk", "time_lost"]
Model = Literal["hazard", "incidence"]  # Cox's, or Fine and Gray's


_ROUNDING = 1e-9  # what the time grid leaves, relative to the value
_MOST_CELLS = 2.5e8  # of a table by node and time, at 8 bytes each


class Integrals:
    """A mechanism's covariates and effects, with the quadrature nodes made for them so far."""

    def __init__(self, mechanism: "Mechanism") -> None:
        self.mechanism = mechanism
        self.joint = Joint(mechanism.covariates, mechanism.correlation)
        self.effects = Effects(mechanism.hazards, self.joint.columns.names)
        self.acting = self.joint.latents(self.effects.columns())
        self._nodes: dict[tuple[frozenset[int], Bounds], Nodes] = {}

    def nodes(self, latents: frozenset[int] = frozenset(), within: Bounds = ()) -> Nodes:
        key = (latents | self.acting, within)
        if key not in self._nodes:
            self._nodes[key] = make_nodes(self.joint, self.effects, *key)
        return self._nodes[key]

    def solve(self, known: Mapping[int, float | None]) -> LogScales:
        log_scales = solve(self.mechanism, self.effects, self.nodes(), known)
        Truths(self, log_scales).check_hazards(self.nodes())
        return log_scales


class Truths:
    """Causes are event codes, and covariates are named as in the study."""

    def __init__(self, integrals: Integrals, log_scales: LogScales) -> None:
        self.integrals, self.log_scales = integrals, log_scales
        self.mechanism, self.joint, self.effects = integrals.mechanism, integrals.joint, integrals.effects
        self.process = make_process(self.mechanism, self.effects, levels_of(self.mechanism, log_scales), True)
        self._limits: dict[tuple[object, ...], dict[int, Truth]] = {}

    def check_hazards(self, nodes: Nodes) -> None:
        rates = self.process.rates(nodes.predictors)
        if (share := nodes.weights @ self.process.is_immediate(rates, self.mechanism.end)) > 1e-4:
            raise InputError(
                f"{100 * share:.3g}% of these subjects have a hazard too large to compute with. Check that "
                "each effect suits its covariate's units; a lognormal one usually acts through its log()."
            )

    def risk(
        self,
        quantity: Quantity,
        cause: int,
        time: float,
        subgroup: tuple[tuple[str, float, float], ...] = (),
        at: tuple[float, ...] | None = None,
    ) -> Truth:
        """`subgroup` and `at` are as in `RiskQuestion`."""
        names = self.joint.columns.names
        if at is None:
            within = tuple((names.index(name), low, high) for name, low, high in subgroup if name in names)
            nodes = self.integrals.nodes(within=within)
        else:
            nodes = single_node(self.effects, np.array(at)[self.mechanism.columns.positions(*names)])
        self.check_hazards(nodes)
        process, grid = self.process, grid_for(self.process, nodes, time, censored=False)
        weights = grid.weights * (time - grid.times if quantity == "time_lost" else 1)

        def compute(rule: Nodes) -> np.ndarray:
            """The value, and the probability that the time grid misses."""
            if quantity == "net_risk":
                net = process.net_risk(process.rates(rule.predictors), cause - 1, np.array([time]))
                return np.array([rule.weights @ net[:, 0], 0])
            curves, _ = mean_curves(process, rule, np.append(grid.times, time))
            return np.array(
                [curves[cause, :-1] @ weights, 1 - curves[0, -1] - curves[1:, :-1].sum(0) @ grid.weights]
            )

        (value, missed), (error, _) = nodes.integrate(compute)
        missed = abs(missed) * (time if quantity == "time_lost" else 1)
        return Truth(float(value), float(error + missed + _ROUNDING * value) if value else 0.0)

    def coefficient(
        self, model: Model, cause: int, column: str, covariates: tuple[str, ...] | None, censored: bool
    ) -> Truth:
        """The mechanism's own log hazard ratio where it has one, and otherwise `limit`."""
        if cause - 1 not in self.process.live:
            return Truth(note="undefined, as the cause is switched off")
        own = self._own_predictor(model, cause, self._terms(covariates))
        if model == "hazard" and own is not None:
            columns = self.joint.positions([self.mechanism.covariate_of(column)])
            if self.effects.curved_columns([own]).isdisjoint(columns):
                return self._stated(own, column)
        truth = self.limit(model, cause, column, covariates, censored)
        if np.isnan(truth.value):
            raise InputError(
                f"the least-false coefficient of {column} has no finite, stable value here. Either the "
                "covariates are collinear, or it rests on the far tail of one, as a lognormal's can. "
                "Try a smaller sdlog, a normal covariate for its logarithm, or `adjust` without it."
            )
        return truth

    def limit(
        self,
        model: Model,
        cause: int,
        column: str,
        covariates: tuple[str, ...] | None = None,
        censored: bool = True,
    ) -> Truth:
        """What the model, linear in `covariates`, converges to. NaN if that cannot be computed."""
        names, terms = self.joint.columns.names, self._terms(covariates)
        own = self._own_predictor(model, cause, terms)
        if own is not None and not self.effects.curved_columns([own]):
            return self._stated(own, column)
        # A covariate that is independent of all that act has the coefficient 0, and moves no other.
        related = connected(self.joint.correlation != 0, self.integrals.acting)
        terms = [term for term in terms if self.joint.latent_of[term] in related]
        if column not in names or names.index(column) not in terms:
            return Truth(0.0, note="least-false value")
        key = (model, cause, tuple(terms), censored)
        if key not in self._limits:
            self._limits[key] = self._least_false(model, cause, terms, censored)
        return self._limits[key][names.index(column)]

    def _least_false(self, model: Model, cause: int, terms: list[int], censored: bool) -> dict[int, Truth]:
        nodes = self.integrals.nodes(frozenset(self.joint.latents(terms)))
        process, visits = self.process, self.process.visits
        # Loss that is the same for all only weights the times, so visits then need no panels of their own.
        by_weights = censored and visits is not None and process.censors_alike
        grid = grid_for(process, nodes, self.mechanism.end, censored and not by_weights)
        if by_weights and visits is not None:
            followed = process.followed(process.rates(nodes.pilot.predictors), visits[1:])[0]
            grid.weights = np.diff(grid.until(visits)) @ followed
        elif visits is not None and len(nodes.weights) * len(grid.times) > _MOST_CELLS:
            raise InputError(
                f"reporting.every: {len(visits) - 1} visits are too many to integrate over with these "
                "covariates and censoring that depends on them; space the visits more widely"
            )
        values, errors = least_false(
            process, nodes, grid, model == "incidence", cause - 1, terms, censored and not by_weights
        )
        note = "least-false value"
        if model == "incidence" and censored and process.is_censored and not process.censors_alike:
            note += ", under censoring weights that allow for the covariates"
        return {
            term: Truth(float(v), float(e), note) for term, v, e in zip(terms, values, errors, strict=True)
        }

    def _terms(self, covariates: tuple[str, ...] | None) -> list[int]:
        return sorted(
            set(self.joint.positions(self.joint.columns.covariates if covariates is None else covariates))
        )

    def _stated(self, predictor: int, column: str) -> Truth:
        names = self.joint.columns.names  # which leave out noise
        return Truth(float(self.effects.linear[names.index(column), predictor]) if column in names else 0.0)

    def _own_predictor(self, model: Model, cause: int, terms: list[int]) -> int | None:
        """The cause's predictor, if `terms` hold its columns and `model`'s hazard is proportional in it."""
        periods = np.flatnonzero(
            (self.effects.owner == cause - 1) & (self.effects.start < self.mechanism.end)
        )
        coefficients = np.vstack(
            [self.effects.linear, *(values for _, values in self.effects.curved.values())]
        )
        if self.mechanism.frailty or np.ptp(coefficients[:, periods], axis=1).any():
            return None
        if not self.effects.columns(periods) <= set(terms):
            return None
        alone = self.process.live == [cause - 1]
        if isinstance(self.mechanism.causes[cause - 1], FineGray):
            proportional = alone or model == "incidence"
        else:
            proportional = alone or (model == "hazard" and not self.process.is_mixture)
        return int(periods[0]) if proportional else None
