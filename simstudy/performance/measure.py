"""What a performance measure is: a function of the means of a few numbers from each replicate.

The jackknife, and with it the MCSE of any paired difference, then follows from leave-one-out means.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Any, NamedTuple

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.plug_ins import Named
from simstudy.core.protocols import Summary
from simstudy.performance.replicates import ReplicateFits

Terms = tuple[np.ndarray, ...]


class Measured(NamedTuple):
    value: float = nan
    mcse: float = nan
    n_used: int = 0


def variance_of(values: np.ndarray) -> Any:
    centred = values - values.sum() / len(values)
    return (centred * centred).sum() / (len(values) - 1)


def _mean(n: Any, mean: Any) -> Any:
    return mean


def mcse_of_mean(value: float, n: int, term: np.ndarray) -> float:
    return np.sqrt(variance_of(term) / n)


def _mcse_of_share(share: float, n: int, term: np.ndarray) -> float:
    return np.sqrt(share * (1 - share) / n)


class Measure(Named):
    """A performance measure: a function of the means, over replicates, of a few numbers from each.

    A subclass defines `terms`, and `value` unless the measure is the mean of one term. Its MCSE, and that of
    a difference between methods, follow by the jackknife.

    Attributes
    ----------
    name
        In results; by default that of the class, or of its entry point.
    label
        In tables and figures.
    applies_to
        The sorts of estimand: any of "estimate", "test" and "metrics".
    """

    applies_to: tuple[Summary, ...] = ("estimate",)
    is_share = False

    def terms(self, fits: ReplicateFits) -> np.ndarray | Terms:
        """One array or several, by replicate. A replicate counts where none of them is NaN.

        `fits` has the arrays `estimate`, `se`, `truth`, `error` and `rejects`, the pair `interval`, and
        `field(name)` for a stored number such as "p" or a metric. They are NaN where a fit failed. `family`
        holds the like for each time or term of a list.
        """
        raise NotImplementedError

    def value(self, n: Any, *means: Any) -> Any:
        """From the count of replicates and each term's mean. It must work on arrays of means too."""
        (mean,) = means
        return mean

    def _terms(self, fits: ReplicateFits) -> Terms:
        """A comparison such as `error > 0` is false for a failed fit, so those are taken out here."""
        found = self.terms(fits)
        terms = [np.asarray(term, np.float64) for term in (found if isinstance(found, tuple) else [found])]
        if wrong := [term.shape for term in terms if term.shape != fits.used.shape]:
            raise InputError(
                f"the measure {self.name} must give a number for each of {len(fits.used)} replicates; "
                f"found the shape {wrong[0]}"
            )
        return tuple(np.where(fits.used, term, np.nan) for term in terms)

    def _mcse(self, value: float, terms: Terms, jackknife: bool) -> float:
        return _jackknife(self._left_out(terms))

    def of(self, replicates: ReplicateFits, jackknife: bool = False) -> Measured:
        """Its value and MCSE. That is by formula if it has one, unless the `jackknife` is asked for."""
        with np.errstate(all="ignore"):
            terms = _complete(self._terms(replicates))
            if len(terms[0]) == 0:
                return Measured()
            value = self._value(terms)
            return Measured(float(value), float(self._mcse(value, terms, jackknife)), len(terms[0]))

    def difference(self, first: ReplicateFits, second: ReplicateFits) -> Measured:
        """First minus second, on the replicates that count for both."""
        with np.errstate(all="ignore"):
            both = _complete(self._terms(first) + self._terms(second))
            ours, theirs = both[: len(both) // 2], both[len(both) // 2 :]
            if len(ours[0]) == 0:
                return Measured()
            mcse = _jackknife(self._left_out(ours) - self._left_out(theirs))
            return Measured(float(self._value(ours) - self._value(theirs)), float(mcse), len(ours[0]))

    def noise_of_variance(self, replicates: ReplicateFits) -> float:
        """The relative standard error of its squared MCSE, which heavy tails make large."""
        with np.errstate(all="ignore"):
            left_out = self._left_out(_complete(self._terms(replicates)))
            squares = (left_out - left_out.mean()) ** 2
            return float(np.nan_to_num(np.sqrt(variance_of(squares) / len(squares)) / squares.mean()))

    def _value(self, terms: Terms) -> Any:
        n = np.float64(len(terms[0]))
        return self.value(n, *(term.sum() / n for term in terms))

    def _left_out(self, terms: Terms) -> np.ndarray:
        n = np.float64(len(terms[0]) - 1)
        return self.value(n, *((term.sum() - term) / n for term in terms))


@dataclass
class FormulaMeasure(Measure):
    """One with a formula for its MCSE."""

    of_replicates: Callable[[ReplicateFits], Terms]  # NaN where a replicate does not count
    of_means: Callable[..., Any] = _mean  # of n and the mean of each term
    mcse: Callable[..., Any] = mcse_of_mean  # of the value, n and the terms
    is_share: bool = False

    def value(self, n: Any, *means: Any) -> Any:
        return self.of_means(n, *means)

    def _terms(self, fits: ReplicateFits) -> Terms:
        return self.of_replicates(fits)

    def _mcse(self, value: float, terms: Terms, jackknife: bool) -> float:
        if not jackknife:
            return self.mcse(value, len(terms[0]), *terms)
        if self.of_means is _mean:  # whose jackknife has this closed form
            return mcse_of_mean(value, len(terms[0]), *terms)
        return super()._mcse(value, terms, jackknife)


def _complete(terms: Terms) -> Terms:
    missing = np.isnan(sum(terms[1:], terms[0]))
    return tuple(term[~missing] for term in terms) if missing.any() else terms


def _jackknife(left_out: np.ndarray) -> Any:
    n = len(left_out)
    return np.sqrt(variance_of(left_out) / n) * (n - 1)


def share_of(indicator: Callable[[ReplicateFits], np.ndarray]) -> Measure:
    return FormulaMeasure(lambda r: (indicator(r),), mcse=_mcse_of_share, is_share=True)
