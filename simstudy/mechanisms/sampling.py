"""How subjects come into a sample: late, or in clusters."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from simstudy.core.outline import Fraction
from simstudy.core.spec import Spec
from simstudy.mechanisms.causes import Shape
from simstudy.mechanisms.covariates import Share


class Entry(Spec):
    """Delayed entry, independent of all else. Only those who enter before their event or censoring are seen.

    Its methods take the `scale`, as stated or solved for.

    Parameters
    ----------
    at_start
        The share of the population who enter at time 0.
    truncated
        The share of the population who are never seen. The times of entry are scaled to give it.
    """

    scale_key: ClassVar[str]

    at_start: Share = 0.0
    truncated: Fraction | None = None

    @model_validator(mode="after")
    def _has_one_rate(self) -> Self:
        if (self.truncated is None) == (self.stated_scale is None):
            raise ValueError(f"state exactly one of {self.scale_key} and truncated")
        if self.truncated is not None and self.truncated + self.at_start >= 1:
            raise ValueError("truncated and at_start must sum to less than 1, as all who start at 0 are seen")
        return self

    @property
    def stated_scale(self) -> float | None:
        """None if it is to be solved for."""
        return getattr(self, self.scale_key)

    def waiting(self, times: np.ndarray, scale: float) -> np.ndarray:
        """The share of the population who have not entered by each time."""
        return (1 - self.at_start) * self._survival(times / scale)

    def times(self, uniform: np.ndarray, scale: float) -> np.ndarray:
        """At these quantiles."""
        return scale * self._quantile(np.maximum(uniform - self.at_start, 0) / (1 - self.at_start))

    def describe(self) -> str:
        """Its distribution, for a methods section."""
        raise NotImplementedError

    def _survival(self, times: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _quantile(self, shares: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class UniformEntry(Entry):
    """Delayed entry at uniform times.

    Parameters
    ----------
    maximum
        The latest entry. State this or `truncated`.
    """

    kind = "uniform"
    scale_key = "maximum"

    maximum: PositiveFloat | None = None

    def describe(self) -> str:
        return "uniform" + ("" if self.maximum is None else f" up to time {self.maximum:g}")

    def _survival(self, times: np.ndarray) -> np.ndarray:
        return np.maximum(1 - times, 0)

    def _quantile(self, shares: np.ndarray) -> np.ndarray:
        return shares


class WeibullEntry(Entry):
    """Delayed entry at Weibull times, which are by default exponential.

    Parameters
    ----------
    scale
        In the chance exp(-(t / scale) ** shape) of entering after t. State this or `truncated`.
    shape
        From 0.1 to 20.
    """

    kind = "weibull"
    scale_key = "scale"

    scale: PositiveFloat | None = None
    shape: Shape = 1.0

    def describe(self) -> str:
        return f"Weibull with shape {self.shape:g}" + (
            "" if self.scale is None else f" and scale {self.scale:g}"
        )

    def _survival(self, times: np.ndarray) -> np.ndarray:
        return np.exp(-(np.minimum(times, 1e15) ** self.shape))

    def _quantile(self, shares: np.ndarray) -> np.ndarray:
        return (-np.log1p(-shares)) ** (1 / self.shape)


class Clusters(Spec):
    """Subjects in clusters of one size, such as centres or families.

    Parameters
    ----------
    size
        Subjects in each. The last is smaller if it does not divide `n`.
    frailty
        The variance of a gamma frailty, up to 10, that multiplies all the hazards of a cluster's subjects.
    """

    size: PositiveInt
    frailty: Annotated[float, Field(ge=0, le=10)] = 0.0
