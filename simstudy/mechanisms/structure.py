"""What follows from a mechanism's effects alone, with no scale solved for, such as its own coefficients."""

from functools import cached_property
from typing import Literal

import numpy as np

from simstudy.mechanisms.causes import FineGray
from simstudy.mechanisms.covariates import Discrete
from simstudy.mechanisms.joint import Joint, connected
from simstudy.mechanisms.predictors import Effects
from simstudy.mechanisms.stated import StatedMechanism
from simstudy.survival.outcome import ANY_CAUSE
from simstudy.survival.questions import ModelTerms
from simstudy.survival.terms.arithmetic import Form, Term
from simstudy.survival.terms.compiling import parse_term
from simstudy.survival.terms.matrix import ModelMatrix, fixed_matrix

ModelledQuantity = Literal["hazard", "incidence"]  # Cox's, or Fine and Gray's

_TYPICAL_SUBJECTS = 2**15
_REACH = 4.5  # standard deviations of a latent


class Structure:
    """Which covariates act on which hazards, and how. Causes are event codes."""

    def __init__(self, mechanism: StatedMechanism) -> None:
        self.mechanism = mechanism
        self.joint = Joint(mechanism.covariates, mechanism.correlation)
        self.effects = Effects(mechanism.hazards, self.joint.columns)
        self.acting = self.joint.latents(self.effects.columns())
        self.live = [k for k, cause in enumerate(mechanism.causes) if not cause.is_off]
        self.is_mixture = any(isinstance(mechanism.causes[k], FineGray) for k in self.live)
        self.not_noise = mechanism.columns.positions(*self.joint.columns.covariates)

    @cached_property
    def informative_columns(self) -> frozenset[int]:
        """The columns of a sample that act, or depend on one that does. Others move no coefficient."""
        related = connected(self.joint.dependence, self.acting)
        pairs = zip(self.not_noise, self.joint.latent_of, strict=True)
        return frozenset(column for column, latent in pairs if latent in related)

    def matrix(self, terms: ModelTerms) -> ModelMatrix:
        """Knots and centres that the formula leaves open are the population's."""
        columns = self.mechanism.columns
        formula = terms.as_formula(columns)
        return fixed_matrix(formula, columns) or ModelMatrix(formula, columns, self._typical)

    def shape_of(self, terms: ModelTerms) -> frozenset[Form]:
        """Equal for models whose coefficients have the same limits."""
        if terms.formula is None:
            kept = self.mechanism.columns.positions(*terms.variables(self.mechanism.columns))
            return frozenset(("column", j) for j in self.informative_columns.intersection(kept))
        blocks = self.matrix(terms).blocks
        return frozenset(
            form for block in blocks if block.columns & self.informative_columns for form in block.forms
        )

    def causes_of(self, cause: int) -> list[int]:
        """The positions of the causes that an event code stands for."""
        return self.live if cause == ANY_CAUSE else [cause - 1]

    def predictor(self, model: ModelledQuantity, cause: int) -> int | None:
        """The position of the cause's linear predictor, if `model`'s hazard is proportional in it."""
        effects = self.effects
        periods = np.flatnonzero(
            np.isin(effects.hazard_of, self.causes_of(cause)) & (effects.start < self.mechanism.end)
        )
        coefficients = np.vstack([effects.linear, *(values for _, values in effects.curved.values())])
        if self.mechanism.frailty_variance or np.ptp(coefficients[:, periods], axis=1).any():
            return None
        if cause == ANY_CAUSE:  # hazards with the same effects sum to a proportional one
            return None if self.is_mixture and len(self.live) > 1 else int(periods[0])
        if isinstance(self.mechanism.causes[cause - 1], FineGray):
            proportional = model == "incidence"
        else:
            proportional = model == "hazard" and not self.is_mixture
        return int(periods[0]) if proportional or self.live == [cause - 1] else None

    def coefficient(
        self, model: ModelledQuantity, cause: int, term: str, terms: ModelTerms, completed: bool = False
    ) -> float | None:
        """The coefficient of `term` if a model with these `terms` is exactly right, else None.

        If `completed`, the model is first given whichever transforms of its covariates the mechanism has.
        """
        columns, predictor = self.mechanism.columns, self.predictor(model, cause)
        if predictor is None:
            return None
        held = columns.positions(*terms.variables(columns))
        if not {self.not_noise[j] for j in self.effects.columns([predictor])} <= set(held):
            return None
        wanted = parse_term(term, columns)
        curved = {self.not_noise[j] for j in self.effects.curved_columns([predictor])}
        if terms.formula is None and (not curved or completed and curved.isdisjoint(wanted.columns)):
            [column] = wanted.columns
            acts = column in self.not_noise
            return float(self.effects.linear[self.not_noise.index(column), predictor]) if acts else 0.0
        return self._by_projection(predictor, wanted, self.matrix(terms), completed)

    def _by_projection(
        self, predictor: int, wanted: Term, matrix: ModelMatrix, completed: bool
    ) -> float | None:
        """Writes the predictor as a sum of the model's columns, on subjects from all over the population."""
        X = self._scattered(len(matrix.names) + len(self.effects.curved))
        design = matrix(X)
        if completed:
            for text, (_, coefficients) in self.effects.curved.items():
                extra = parse_term(text, self.mechanism.columns)
                if coefficients[predictor] and _combination(design, extra.evaluate(X)) is None:
                    if extra.columns == wanted.columns and not self._is_written(predictor, wanted):
                        return None  # x acts through log(x) alone, say, and so has no coefficient
                    design = np.column_stack([design, extra.evaluate(X)])
        weights = _combination(design, self.effects(X[:, self.not_noise])[:, predictor])
        j = matrix.forms.index(wanted.form)
        if weights is None or _combination(np.delete(design, j, axis=1), design[:, j]) is not None:
            return None
        return float(f"{weights[j]:.10g}")

    def _is_written(self, predictor: int, wanted: Term) -> bool:
        stated = self.mechanism.causes[self.effects.hazard_of[predictor]].effects
        return any(
            term.form == wanted.form or term.is_linear and wanted.is_linear and wanted.columns <= term.columns
            for term in (parse_term(text, self.mechanism.columns) for text in stated)
        )

    def _scattered(self, unknowns: int) -> np.ndarray:
        """Rows spread evenly over all that the covariates can be, however rare."""
        outcomes = {i: e.outcomes() for i, e in enumerate(self.joint.entries) if isinstance(e, Discrete)}
        count = max(500, 10 * unknowns, *(2 * len(rows) for rows in outcomes.values()))
        rng = np.random.default_rng(0)
        X = self.joint.matrix(rng.uniform(-_REACH, _REACH, (count, len(self.joint.entries))))
        for latent, rows in outcomes.items():
            X[:, self.joint.places[latent]] = rows[rng.permutation(count) % len(rows)]
        return self._with_noise(X, rng)

    @cached_property
    def _typical(self) -> np.ndarray:
        """A sample in which each covariate has exactly its quantiles."""
        from scipy.special import ndtri

        rng, joint = np.random.default_rng(0), self.joint
        z = (
            rng.standard_normal((_TYPICAL_SUBJECTS, len(joint.entries)))
            @ np.linalg.cholesky(joint.correlation).T
        )
        ranks = z.argsort(axis=0).argsort(axis=0)
        return self._with_noise(joint.matrix(ndtri((ranks + 0.5) / _TYPICAL_SUBJECTS)), rng)

    def _with_noise(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        whole = rng.standard_normal((len(X), len(self.mechanism.columns.names)))
        whole[:, self.not_noise] = X
        return whole


_LATEST: list[Structure] = []


def structure_of(mechanism: StatedMechanism) -> Structure:
    """Keeps the latest, as each scenario asks several times. A mechanism is pickled, so cannot keep it."""
    found = next((each for each in _LATEST if each.mechanism is mechanism), None) or Structure(mechanism)
    _LATEST[:] = [found]
    return found


def _combination(design: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """The weights of the columns that give these values but for a constant, or None if there are none."""
    design, values = design - design.mean(axis=0), values - values.mean()
    sizes, size = np.linalg.norm(design, axis=0) + 1e-300, np.linalg.norm(values)
    weights = np.linalg.lstsq(design / sizes, values)[0]
    if np.linalg.norm(design / sizes @ weights - values) > 1e-9 * size:
        return None
    return np.where(np.abs(weights) > 1e-10 * size, weights, 0) / sizes
