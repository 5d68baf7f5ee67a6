"""A cohort's covariates and formula in the words of a study file: distributions, a copula and terms."""

import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from simstudy.cohorts.mimicking.pooling import LEAST_TO_HIDE
from simstudy.core.errors import InputError
from simstudy.survival.sample import Columns
from simstudy.survival.terms.compiling import RESCALINGS, is_category, parse_term
from simstudy.survival.terms.expanding import Product, products_of
from simstudy.survival.terms.syntax import COMPARISON, Node

_MOST_VALUES = 10  # of an ordinal covariate
_BY_CHANCE = 3.3  # standard errors: the 5% point of the largest deviation of a sample's cumulative shares
_NEGLIGIBLE = 0.05  # as a deviation, in any sample: 2.5 points at the median, and 0.5 at the 1st percentile
_MOST_CUT_OFF = 0.01  # the share of the patients that a family's range may leave out
# Where no family fits, groups of patients stand at their means. They are narrow in the tails.
_TAIL = (0.0025, 0.01, 0.025, 0.05)
_GROUP_ENDS = (*_TAIL, *np.arange(1, 10) / 10, *(1 - share for share in reversed(_TAIL)))


def rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def _located(value: float, spread: float) -> float:
    """Rounded to what the spread makes matter, so that a calendar year keeps its decimals."""
    return round(float(value), 3 - int(np.floor(np.log10(spread))))


class Covariates:
    """`terms` are keys of `effects` that span the formula, and `matrix` holds their values for the patients.

    A study's terms cannot hold a spline basis, so such a variable is `piecewise_linear` by tertiles.
    Distributions are fitted under `weights`, which start equal.
    """

    def __init__(self, table: pd.DataFrame, formula: str) -> None:
        self.table, self.weights = table, pd.Series(1.0, table.index)
        levels = {
            name: tuple(map(str, values.cat.categories))
            for name, values in self.table.items()
            if values.dtype == "category"
        }
        self.columns = Columns(tuple(self.table), levels)
        blocks = [
            pd.get_dummies(values).iloc[:, 1:] if name in levels else values
            for name, values in self.table.items()
        ]
        X = np.column_stack([np.empty((len(table), 0)), *blocks]).astype(np.float64)
        self.piecewise_linear: list[str] = []
        self.terms = list(dict.fromkeys(key for term in products_of(formula) for key in self._keys(term)))
        values = [parse_term(key, self.columns).evaluate(X) for key in self.terms]
        self.matrix = np.column_stack([np.empty((len(table), 0)), *values])

    def tables(self, file: str | None) -> dict[str, Any]:
        """A study's `covariates` and `correlation`: fitted, or drawn from a `file` of rows."""
        if file:
            named = {"levels": dict(self.columns.levels)} if self.columns.levels else {}
            return {
                "covariates": {
                    "patients": {"kind": "resampled", "file": file, "columns": [*self.table]} | named
                }
            }
        fitted = {str(name): self._distribution(str(name), values) for name, values in self.table.items()}
        return {"covariates": fitted} | (
            {"correlation": self._correlation().tolist()} if len(fitted) > 1 else {}
        )

    def _correlation(self) -> np.ndarray:
        """Of the copula's latent normals: that of normal scores, corrected for what ties take from it."""
        weights = self.weights.to_numpy()
        scores = np.array([_normal_scores(values, weights) for _, values in self.table.items()])
        covariance = np.cov(scores, aweights=weights, ddof=0)
        found = (covariance / np.outer(covariance.diagonal(), covariance.diagonal())).clip(-0.95, 0.95)
        while True:
            np.fill_diagonal(found, 1)
            if np.linalg.eigvalsh(matrix := ((found + found.T) / 2).round(2) + 0.0)[0] > 0.02:
                return matrix
            found *= 0.98

    def _keys(self, term: Product) -> list[str]:
        """With the margins of categories, which a formula would otherwise code by all their levels."""
        choices = [self._factor(factor) for factor in term]
        return [key for parts in product(*choices) if (key := ":".join(filter(None, parts)))]

    def _factor(self, factor: Node) -> list[str]:
        text, read = factor.text, list(factor.names)
        if is_category(factor, self.columns) and read[0] in self.columns.levels and len(read) == 1:
            return ["", *self.columns.of(read[0])]
        if is_category(factor, self.columns) and factor.parts[0].joins_by(COMPARISON):
            return ["", f"({factor.parts[0].text})"]
        rescaled = factor.kind == "call" and factor.value in RESCALINGS and factor.parts[0].kind == "name"
        if factor.kind == "name" or rescaled:
            return read
        try:
            parse_term(text, self.columns)
            return [text]
        except InputError as error:
            if len(read) != 1:
                raise InputError(f"a study file cannot state the term {text!r}: {error}") from None
        values = self.table[read[0]]
        knots = sorted({_located(knot, values.std() * 10) for knot in values.quantile([1 / 3, 2 / 3])})
        self.piecewise_linear += read
        return [read[0], *(f"max({read[0]} - {knot:.10g}, 0)" for knot in knots)]

    def _distribution(self, name: str, values: pd.Series) -> dict[str, Any]:
        weights, shares = self.weights, self._shares(values)
        if name in self.columns.levels:
            return {
                "kind": "categorical",
                "levels": list(self.columns.levels[name]),
                "p": list(map(rounded, shares)),
            }
        if shares.index.tolist() == [0, 1]:
            return {
                "kind": "bernoulli",
                "p": 1 - rounded(shares[0]) if shares[1] > 0.999 else rounded(shares[1]),
            }
        order, sd, groups = values.to_numpy().argsort(), values.std(), values
        x, w = values.to_numpy()[order], weights.to_numpy()[order] / weights.sum()
        if len(shares) > _MOST_VALUES:
            distances = [(_distance(x, w, cdf), table) for table, cdf in self._families(name, x, w)]
            distance, best = min(distances, key=lambda pair: pair[0], default=(np.inf, {}))
            if distance <= max(_BY_CHANCE * (w @ w) ** 0.5, _NEGLIGIBLE):
                return best
            groups = pd.Series(np.searchsorted(_GROUP_ENDS, (values.rank() - 0.5) / len(x)), values.index)
        if len(shares) > _MOST_VALUES or values.value_counts().min() < LEAST_TO_HIDE:
            groups = _pooled(groups)
            means = (values * weights).groupby(groups).transform("sum") / weights.groupby(groups).transform(
                "sum"
            )
            shares = self._shares(means.map(lambda mean: rounded(mean, 8)))
            short = shares.index.map(lambda mean: _located(mean, sd) or rounded(mean))
            shares.index = short if short.is_unique else shares.index
        return {"kind": "ordinal", "values": shares.index.tolist(), "p": list(map(rounded, shares))}

    def _shares(self, values: pd.Series) -> pd.Series:
        return self.weights.groupby(values, observed=False).sum() / self.weights.sum()

    def _families(self, name: str, x: np.ndarray, w: np.ndarray) -> list[tuple[dict[str, Any], np.ndarray]]:
        """Those under which its terms stay finite and moderate, each with its cumulative shares at `x`."""
        column = self.columns.names.index(name)
        own = " ".join(
            key.replace(name, "") for key in self.terms if column in parse_term(key, self.columns).columns
        )
        positive, steep = (
            re.search(r"log|sqrt|/|(\*\*|\^) ?\(?(-|\d*\.)", own),
            re.search(r"exp|\*\*|\^", own),
        )
        mean, sd, families = w @ x, float(np.cov(x, aweights=w)) ** 0.5, []
        if not positive:
            families.append(
                ({"kind": "normal", "mean": _located(mean, sd), "sd": rounded(sd)}, ndtr((x - mean) / sd))
            )
        if x[0] > 0 and not steep and (logs := np.log(x)).std() > 0.05 * (not positive):
            meanlog, sdlog = w @ logs, float(np.cov(logs, aweights=w, ddof=0)) ** 0.5
            table = {"kind": "lognormal", "meanlog": _located(meanlog, sdlog), "sdlog": rounded(sdlog)}
            families.append((table, ndtr((logs - meanlog) / sdlog)))
        low, high = (_located(mean + side * 3**0.5 * sd, sd) for side in (-1, 1))
        if (not positive or low >= x[0]) and ((x < low) | (x > high)).mean() <= _MOST_CUT_OFF:
            families.append(
                ({"kind": "uniform", "low": low, "high": high}, ((x - low) / (high - low)).clip(0, 1))
            )
        return families


def _pooled(groups: pd.Series) -> pd.Series:
    """Joins each small group to the nearest one, so that no listed value is a single patient's own."""
    while len(counts := groups.value_counts().sort_index()) > 2 and counts.min() < LEAST_TO_HIDE:
        others = counts.index.drop(smallest := counts.idxmin())
        if (counts >= LEAST_TO_HIDE).sum() == 1:  # the rest must make a group of their own
            others = others.drop(counts.idxmax())
        groups = groups.replace(smallest, others[np.abs(others - smallest).argmin()])
    return groups


def _distance(x: np.ndarray, w: np.ndarray, cdf: np.ndarray) -> float:
    """The largest deviation of the cumulative shares, each over its binomial SD, so that the tails count.

    Tied values stand at the middle of their step, so that rounding does not count against a family.
    """
    below = np.append(0, w.cumsum())
    shares = (below[x.searchsorted(x, "left")] + below[x.searchsorted(x, "right")]) / 2
    least = min(LEAST_TO_HIDE / len(x), 0.5)
    middle = ((shares + cdf) / 2).clip(least, 1 - least)
    return (np.abs(cdf - shares) / np.sqrt(middle * (1 - middle))).max()


def _normal_scores(values: pd.Series, weights: np.ndarray) -> np.ndarray:
    """The mean of a standard normal variable over each value's share of it."""
    codes = values.cat.codes if values.dtype == "category" else values
    places = np.unique(codes, return_inverse=True)[1]
    reached = np.append(0, np.bincount(places, weights).cumsum())
    reached /= reached[-1]
    density = np.exp(-(ndtri(reached) ** 2) / 2) / np.sqrt(2 * np.pi)
    return (-np.diff(density) / np.diff(reached))[places]
