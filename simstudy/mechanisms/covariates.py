"""The kinds of covariate. Each is a function of one standard normal variable, its latent."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from simstudy.core.outline import Fraction
from simstudy.core.prose import in_words
from simstudy.core.spec import Spec
from simstudy.mechanisms.gaussian import normal_cdf, normal_cuts

Share = Annotated[float, Field(ge=0, lt=1)]
Correlation = Annotated[float, Field(gt=-1, lt=1)]
Label = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)]


_LARGEST_BLOCK = 2000  # of covariates
_MOST_NOISE = 1_000_000


def listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)


def effects_text(effects: Mapping[str, float], noun: str) -> str:
    items = [f"{value:g} for {term}" for term, value in effects.items() if value]
    return f"{f'{noun}s' if len(items) > 1 else f'a {noun}'} of {in_words(items)}" if items else ""


class Missing(Spec):
    """Missingness that is logistic in the complete data.

    Parameters
    ----------
    share
        The share of values that are missing. The intercept is solved for to give it.
    intercept
        In place of `share`: the log odds of being missing where all the terms are 0.
    effects
        Log odds ratios, by term of any covariates, itself too, and of the recorded `time` and `event` code.
    per_sd
        The effects are for one standard deviation of each term in the population, and not for one unit.
    """

    share: Share | None = None
    intercept: float | None = None
    effects: dict[str, float] = {}
    per_sd: bool = False

    @model_validator(mode="after")
    def _has_one_rate(self) -> Self:
        if (self.share is None) == (self.intercept is None):
            raise ValueError("state exactly one of share and intercept")
        return self

    def describe(self) -> str:
        """For a methods section."""
        rate = (
            f"with an intercept of {self.intercept:g}" if self.share is None else f"in {100 * self.share:g}%"
        )
        effects = effects_text(self.effects, "log odds ratio")
        return (
            f"missing {rate} by a logistic model with {effects}"
            + ", for one standard deviation" * self.per_sd
            if effects
            else f"missing completely at random {rate}"
        )


class Covariate(Spec):
    """An entry of `[data.covariates]`.

    Parameters
    ----------
    missing
        The chance that a value is missing completely at random, or a table for a logistic model of that.
    by_cluster
        All the subjects of a cluster have the same value.
    """

    missing: Share | Missing = 0.0
    by_cluster: bool = False

    @property
    def can_be_missing(self) -> bool:
        """Whether any of its values can be."""
        return (self.missing.share if isinstance(self.missing, Missing) else self.missing) != 0

    @property
    def correlated(self) -> bool:
        """Whether `correlation` applies to it."""
        return True

    def names(self, key: str) -> tuple[str, ...]:
        """The covariates that the entry `key` stands for."""
        return (key,)

    def categories(self, key: str) -> dict[str, tuple[str, ...]]:
        """The levels of those that are categorical."""
        return {}

    def few_values(self, key: str) -> dict[str, tuple[float, ...]]:
        """The values of those that are numeric and discrete."""
        return {}

    def transform(self, z: np.ndarray) -> np.ndarray:
        """Its columns at values of the latent: shape (len(z), columns)."""
        raise NotImplementedError

    def draw(self, z: np.ndarray) -> np.ndarray:
        """As `transform`, for the latents of one sample."""
        return self.transform(z)

    def describe(self) -> str:
        """Its distribution, for a methods section."""
        raise NotImplementedError


class BlockCorrelation(Spec):
    """The correlation of a block's latent normal variables. State one of the two.

    Parameters
    ----------
    ar1
        Of neighbours. It is raised to the power k for two that are k apart.
    exchangeable
        Of every pair.
    """

    ar1: Correlation | None = None
    exchangeable: Correlation | None = None

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if (self.ar1 is None) == (self.exchangeable is None):
            raise ValueError("state exactly one of ar1 and exchangeable")
        return self

    def matrix(self, count: int) -> np.ndarray:
        """For a block of that size."""
        apart = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
        return np.where(apart == 0, 1.0, self.exchangeable or 0.0) if self.ar1 is None else self.ar1**apart

    def describe(self) -> str:
        """For a methods section."""
        if self.ar1 is None:
            return f"an exchangeable correlation of {self.exchangeable:g}"
        return f"an AR(1) correlation of {self.ar1:g}"


class Repeatable(Covariate):
    """A covariate that can stand for a block of several alike.

    Parameters
    ----------
    count
        Makes a block of so many, whose names are numbered from 1.
    correlation
        Within the block: `{ ar1 = 0.5 }`, or `{ exchangeable = 0.5 }`, for which the number alone will do.
    """

    count: Annotated[int, Field(ge=1, le=_LARGEST_BLOCK)] | None = None
    correlation: Correlation | BlockCorrelation | None = None

    @model_validator(mode="after")
    def _correlates_a_block(self) -> Self:
        if self.correlation is not None and (self.count is None or not self.correlated):
            raise ValueError(
                "correlation is that within a block, so it needs a count; "
                "an arm or a covariate with effects takes none"
            )
        return self

    @property
    def structure(self) -> BlockCorrelation | None:
        """Its `correlation` as a table."""
        return (
            BlockCorrelation(exchangeable=self.correlation)
            if isinstance(self.correlation, float)
            else self.correlation
        )

    def names(self, key: str) -> tuple[str, ...]:
        return (
            (key,) if self.count is None else tuple(f"{key}{number}" for number in range(1, self.count + 1))
        )


class Normal(Repeatable):
    """A normal covariate.

    Parameters
    ----------
    mean
        Its mean.
    sd
        Its standard deviation.
    """

    kind = "normal"

    mean: float = 0.0
    sd: PositiveFloat = 1.0

    def transform(self, z: np.ndarray) -> np.ndarray:
        return (self.mean + self.sd * z)[:, None]

    def describe(self) -> str:
        return f"normal with mean {self.mean:g} and standard deviation {self.sd:g}"


class LogNormal(Repeatable):
    """A covariate whose logarithm is normal.

    Parameters
    ----------
    meanlog
        The mean of the logarithm.
    sdlog
        The standard deviation of the logarithm.
    """

    kind = "lognormal"

    meanlog: float = 0.0
    sdlog: PositiveFloat = 1.0

    def transform(self, z: np.ndarray) -> np.ndarray:
        return np.exp(self.meanlog + self.sdlog * z)[:, None]

    def describe(self) -> str:
        return f"log-normal with mean {self.meanlog:g} and standard deviation {self.sdlog:g} on the log scale"


class Uniform(Repeatable):
    """A uniform covariate.

    Parameters
    ----------
    low
        Its least value.
    high
        Its greatest value.
    """

    kind = "uniform"

    low: float = 0.0
    high: float = 1.0

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low must be below high; found {self.low:g} and {self.high:g}")
        return self

    def transform(self, z: np.ndarray) -> np.ndarray:
        return self.quantile(normal_cdf(z))

    def quantile(self, chance: np.ndarray) -> np.ndarray:
        """The values below which lie these shares of subjects."""
        return (self.low + (self.high - self.low) * chance)[:, None]

    def describe(self) -> str:
        return f"uniform from {self.low:g} to {self.high:g}"


class Discrete(Covariate):
    """Takes row i of `outcomes()` where the latent lies between cuts i - 1 and i."""

    def outcomes(self) -> np.ndarray:
        """Its columns' values: a row for each outcome."""
        raise NotImplementedError

    def probabilities(self) -> Sequence[float]:
        """Of each outcome."""
        raise NotImplementedError

    def few_values(self, key: str) -> dict[str, tuple[float, ...]]:
        return (
            {}
            if self.categories(key)
            else dict.fromkeys(self.names(key), tuple(self.outcomes()[:, 0].tolist()))
        )

    def cuts(self) -> np.ndarray:
        """The values of its latent normal at which one outcome gives way to the next."""
        return normal_cuts(self.probabilities())

    def transform(self, z: np.ndarray) -> np.ndarray:
        return self.outcomes().take(np.searchsorted(self.cuts(), z), axis=0)


class Bernoulli(Discrete, Repeatable):
    """A covariate that is 0 or 1.

    Parameters
    ----------
    p
        The share with 1.
    effects
        Log odds ratios, by term of earlier covariates. The intercept is solved for to give the share `p`.
    intercept
        In place of `p`: the log odds where all those terms are 0.
    """

    kind = "bernoulli"

    p: Fraction = 0.5
    effects: dict[str, float] = {}
    intercept: float | None = None

    @model_validator(mode="after")
    def _has_one_rate(self) -> Self:
        if self.intercept is not None and "p" in self.model_fields_set:
            raise ValueError("state p or intercept; found both")
        return self

    @property
    def is_logistic(self) -> bool:
        """Whether it has a logistic model, even one whose effects a scenario sets to 0."""
        return bool(self.effects) or self.intercept is not None

    @property
    def correlated(self) -> bool:
        return not self.is_logistic

    def outcomes(self) -> np.ndarray:
        return np.array([[0.0], [1.0]])

    def probabilities(self) -> Sequence[float]:
        return (1 - self.p, self.p)

    def transform(self, z: np.ndarray) -> np.ndarray:
        return (z > -NormalDist().inv_cdf(self.p)).astype(float)[:, None]

    def describe(self) -> str:
        if not self.is_logistic:
            return f"binary with probability {self.p:g}"
        rate = f"an intercept chosen to give an overall probability of {self.p:g}"
        rate = rate if self.intercept is None else f"an intercept of {self.intercept:g}"
        return "binary and logistic, with " + ", and ".join(
            filter(None, [effects_text(self.effects, "log odds ratio"), rate])
        )


class Arm(Bernoulli):
    """Exactly the share `p` of each sample, chosen at random, is in arm 1; or of its clusters."""

    kind = "arm"

    @model_validator(mode="after")
    def _is_randomised(self) -> Self:
        if self.is_logistic:
            raise ValueError(
                'an arm is randomised, so it takes no effects or intercept; use kind = "bernoulli"'
            )
        return self

    @property
    def correlated(self) -> bool:
        return False

    def draw(self, z: np.ndarray) -> np.ndarray:
        # The mean of the latents is independent of their ranks, so it can round n p without bias.
        count = int(round(len(z) * self.p, 9) + NormalDist().cdf(z.sum() / math.sqrt(len(z))))
        arm = np.zeros((len(z), 1))
        if count:
            arm[np.argpartition(z, -count)[-count:]] = 1
        return arm

    def describe(self) -> str:
        return f"a randomised arm with a fixed share of {self.p:g} in arm 1"


def _check_probabilities(p: Sequence[float], count: int, of: str) -> None:
    if len(p) != count:
        raise ValueError(f"p needs one probability for each of the {count} {of}; found {len(p)}")
    if abs(sum(p) - 1) > 0.002:  # leaves room for rounded shares
        raise ValueError(f"p must sum to 1; found {sum(p):g}")


class Categorical(Discrete, Repeatable):
    """Categories, with a column `name[level]` for each level but the first.

    Parameters
    ----------
    levels
        Their labels.
    p
        The share of each; by default equal.
    """

    kind = "categorical"

    levels: Annotated[tuple[Label, ...], Field(min_length=2)]
    p: tuple[Fraction, ...] | None = None  # default: equal

    @model_validator(mode="after")
    def _matches_levels(self) -> Self:
        if len(set(self.levels)) < len(self.levels):
            raise ValueError(f"levels must differ; found {list(self.levels)}")
        _check_probabilities(self.probabilities(), len(self.levels), "levels")
        return self

    def categories(self, key: str) -> dict[str, tuple[str, ...]]:
        return dict.fromkeys(self.names(key), self.levels)

    def outcomes(self) -> np.ndarray:
        return np.eye(len(self.levels))[:, 1:]

    def probabilities(self) -> Sequence[float]:
        return [1 / len(self.levels)] * len(self.levels) if self.p is None else self.p

    def describe(self) -> str:
        return f"categorical with levels {', '.join(self.levels)} in shares {listed(self.probabilities())}"


class Ordinal(Discrete, Repeatable):
    """One column of scores.

    Parameters
    ----------
    p
        The share of each score.
    values
        The scores, ascending; by default 0, 1, ...
    """

    kind = "ordinal"

    p: Annotated[tuple[Fraction, ...], Field(min_length=2)]
    values: tuple[float, ...] | None = None  # default: 0, 1, ...

    @model_validator(mode="after")
    def _matches_values(self) -> Self:
        _check_probabilities(self.p, len(self.outcomes()), "values")
        if np.any(np.diff(self.outcomes()[:, 0]) <= 0):
            raise ValueError(f"values must increase; found {self.values}")
        return self

    def outcomes(self) -> np.ndarray:
        return np.array(range(len(self.p)) if self.values is None else self.values, float)[:, None]

    def probabilities(self) -> Sequence[float]:
        return self.p

    def describe(self) -> str:
        return f"ordinal with scores {listed(self.outcomes()[:, 0].tolist())} in shares {listed(self.p)}"


class Noise(Covariate):
    """Independent standard normal covariates with no effect, numbered from 1.

    Parameters
    ----------
    count
        How many.
    """

    kind = "noise"

    count: Annotated[int, Field(ge=1, le=_MOST_NOISE)]

    @property
    def correlated(self) -> bool:
        return False

    def names(self, key: str) -> tuple[str, ...]:
        return tuple(f"{key}{number}" for number in range(1, self.count + 1))

    def describe(self) -> str:
        return f"a block of {self.count} independent standard normal variables with no effect"
