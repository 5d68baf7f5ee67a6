"""The kernels of the one partial likelihood behind Cox, Fine-Gray and parametric regression.

The models differ only in their `Comparisons`. Arrays are covariate-major, (columns, positions), so that
every pass over the subjects is a contiguous loop. Kernels that call each other share this file because
numba's cache notices edits only in a kernel's own file.
"""

from collections.abc import Sequence
from math import floor, isfinite, log, sqrt
from typing import NamedTuple

import numpy as np

from simstudy.survival.jit import kernel

CONVERGED, SINGULAR, UNBOUNDED = range(3)
NO_SHAPES = np.empty((0, 2))

_BLOCK = 1024  # positions whose covariates stay in cache during a cross-product
_PIVOT = 1e-11  # a column with less than this share of its own variation left is collinear
_SOLVED = 1e-16  # the squared length of a last Newton step, in standard errors
_FLAT = 1e-8  # below this, steps that shrink only linearly are heading for infinity
_NOISE = 1e-12  # unless they are this short: then nearly collinear columns have met rounding error
_MAX_RISE = 8.0  # of anyone's linear predictor in one step; further out the information is rounding noise
_TAYLOR = tuple(1 / np.prod(np.arange(1.0, power + 1)) for power in range(12, -1, -1))


class Carried(NamedTuple):
    """Groups of subjects that are added to risk sets, with a weight that is a product of two factors.

    Row g of `starts` says where group g starts in `members` and `inverse`, where in `upto` and `weight`, and
    at which case. That case and the next ones each get the group's first `upto` members, weighted by the
    member's `inverse` times the case's `weight`. Fine-Gray so keeps those with a competing event, and a
    weight of -1 takes out those who have not yet entered.
    """

    members: np.ndarray
    inverse: np.ndarray
    upto: np.ndarray
    weight: np.ndarray
    starts: np.ndarray

    @staticmethod
    def joined(parts: "Sequence[Carried]") -> "Carried":
        parts = [part for part in parts if part.members.size]
        if len(parts) < 2:
            return parts[0] if parts else NOBODY
        *arrays, starts = zip(*parts, strict=True)
        offsets = np.cumsum([np.zeros(3, np.int64), *(each[-1] * [1, 1, 0] for each in starts)], axis=0)
        moved = [each[:-1] + offset for each, offset in zip(starts, offsets, strict=False)]
        return Carried._make([*map(np.concatenate, arrays), np.vstack([*moved, offsets[-1]])])


NOBODY = Carried(
    np.empty(0, np.uint64), np.empty(0), np.empty(0, np.uint64), np.empty(0), np.zeros((1, 3), np.int64)
)


class Comparisons(NamedTuple):
    """Whom each case is compared with. Subjects stand at positions, and `rows` holds their rows in X.

    Case k stands at `cases[k]`, and has the sampling weight `own[k]`. Its risk set is everyone of its
    stratum from position `first[k]` on, less the fraction `share[k]` of those before `after[k]`, its tied
    cases (Efron). That comparison counts `mass[k]` times. `bounds` holds where each stratum's positions
    start, and below that its cases.
    """

    rows: np.ndarray
    cases: np.ndarray
    first: np.ndarray
    after: np.ndarray
    share: np.ndarray
    own: np.ndarray
    mass: np.ndarray
    bounds: np.ndarray
    carried: Carried = NOBODY


@kernel
def risk_sums(Z: np.ndarray, risk: np.ndarray, sets: Comparisons) -> np.ndarray:
    """The sums of Z * risk over each case's risk set: shape (columns, cases)."""
    last, bounds, carried = len(Z) - 1, sets.bounds, sets.carried
    sums, running = np.empty((len(Z) + 3, len(sets.cases))), np.empty((len(risk) + 1, 4))
    # Four columns a pass, since a single running sum waits for each of its own additions.
    for j in range(0, len(Z), 4):
        columns = Z[j], Z[min(j + 1, last)], Z[min(j + 2, last)], Z[min(j + 3, last)]
        for stratum in range(bounds.shape[1] - 1):
            end, totals = bounds[0, stratum + 1], (0.0, 0.0, 0.0, 0.0)
            running[end] = 0.0
            for back in range(end - bounds[0, stratum]):
                i = np.uint64(end - 1 - back)
                totals = _added(totals, columns, i, risk[i])
                running[i, 0], running[i, 1], running[i, 2], running[i, 3] = totals
            for k in range(np.uint64(bounds[1, stratum]), np.uint64(bounds[1, stratum + 1])):
                first, after, share = sets.first[k], sets.after[k], sets.share[k]
                for c in range(4):
                    sums[j + c, k] = (1 - share) * running[first, c] + share * running[after, c]
        for g in range(len(carried.starts) - 1):
            members, inverse, upto, weight, case = _group(carried, g)
            running[0], totals = 0.0, (0.0, 0.0, 0.0, 0.0)
            for m in range(len(members)):
                totals = _added(totals, columns, members[m], risk[members[m]] * inverse[m])
                running[m + 1, 0], running[m + 1, 1], running[m + 1, 2], running[m + 1, 3] = totals
            for m in range(len(upto)):
                for c in range(4):
                    sums[j + c, np.uint64(case + m)] += weight[m] * running[upto[m], c]
    return sums[: len(Z)]


@kernel
def _added(totals: tuple, columns: tuple, i: np.uint64, weight: float) -> tuple:
    (a, b, c, d), (w, x, y, z) = totals, columns
    return a + w[i] * weight, b + x[i] * weight, c + y[i] * weight, d + z[i] * weight


@kernel
def _group(carried: Carried, g: int) -> tuple:
    """Its part of each array, and its first case."""
    starts = carried.starts
    members, cases = slice(starts[g, 0], starts[g + 1, 0]), slice(starts[g, 1], starts[g + 1, 1])
    of_members = carried.members[members], carried.inverse[members]
    return *of_members, carried.upto[cases], carried.weight[cases], starts[g, 2]


@kernel
def exposure(jumps: np.ndarray, risk: np.ndarray, sets: Comparisons) -> np.ndarray:
    """The transpose of `risk_sums`: each subject's risk times the `jumps` of the risk sets that hold it."""
    n, count, bounds = len(risk), len(jumps), sets.bounds
    result = np.zeros(n + 1)
    staying = leaving = 0.0
    for stratum in range(bounds.shape[1] - 1):
        # Tied cases are summed first, since adding to one place in memory is slow.
        for k in range(max(bounds[1, stratum], 0), bounds[1, stratum + 1]):
            staying += (1 - sets.share[k]) * jumps[k]
            leaving += sets.share[k] * jumps[k]
            if k + 1 == count or sets.first[k + 1] != sets.first[k]:
                result[sets.first[k]] += staying
                result[sets.after[k]] += leaving
                staying = leaving = 0.0
        total, end = 0.0, bounds[0, stratum + 1]
        for i in range(np.uint64(bounds[0, stratum]), np.uint64(end)):
            total += result[i]
            result[i] = total * risk[i]
        result[end] = 0.0
    for g in range(len(sets.carried.starts) - 1):
        members, inverse, upto, weight, case = _group(sets.carried, g)
        later, own_jumps = np.zeros(len(members) + 1), jumps[case:]
        for m in range(len(upto)):
            staying += weight[m] * own_jumps[m]
            later[upto[m]] = staying
            staying *= m + 1 < len(upto) and upto[m + 1] == upto[m]
        total = 0.0
        for m in range(len(members) - 1, -1, -1):
            total += later[m + 1]
            result[members[m]] += total * inverse[m] * risk[members[m]]
    return result[:n]


@kernel
def cross_product(Z: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Z diag(weight) Z'."""
    p = len(Z)
    result, weighted = np.zeros((p, p)), np.empty(min(len(weight), _BLOCK))
    for start in range(0, len(weight), _BLOCK):
        w = weight[start : start + _BLOCK]
        for a in range(p):
            z = Z[a][start:]
            for i in range(len(w)):
                weighted[i] = z[i] * w[i]
            for b in range(a, -1, -2):  # two columns a pass, as loading the weights is half the work
                z, other, total, other_total = Z[b][start:], Z[max(b - 1, 0)][start:], 0.0, 0.0
                for i in range(len(w)):
                    total += weighted[i] * z[i]
                    other_total += weighted[i] * other[i]
                result[a, b] = result[b, a] = result[a, b] + total
                if b:
                    result[a, b - 1] = result[b - 1, a] = result[a, b - 1] + other_total
    return result


def standardise(X: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Z with a last row of ones, and each column's mean and SD. A constant column becomes zeros."""
    Z = np.empty((X.shape[1] + 1, len(rows)))
    centre, scale = _standardise(X, rows, Z)
    return Z, centre, scale


@kernel
def _standardise(X: np.ndarray, rows: np.ndarray, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n, p = len(rows), X.shape[1]
    centre, scale = np.empty(p), np.empty(p)
    for i in range(n):
        for j in range(p):
            Z[j, i] = X[rows[i], j]
        Z[p, i] = 1.0
    for j in range(p):
        z, total, squares = Z[j], 0.0, 0.0
        origin = z[0]
        for i in range(n):
            total += z[i] - origin
        centre[j] = mean = origin + total / n
        for i in range(n):
            z[i] -= mean
            squares += z[i] * z[i]
        sd = sqrt(squares / n)
        constant = sd <= 1e-14 * abs(mean)
        scale[j], factor = (1.0, 0.0) if constant else (sd, 1 / sd)
        for i in range(n):
            z[i] *= factor
    return centre, scale


@kernel
def exponentials(values: np.ndarray) -> np.ndarray:
    """As 2^k e^r with a polynomial in r, since a call to the C library's exp does not vectorise."""
    result = np.empty(len(values))
    for i in range(len(values)):
        x = values[i]
        k = floor(min(max(x, -700.0), 700.0) * (1 / log(2)) + 0.5)
        r, series = x - k * log(2), 0.0
        for coefficient in _TAYLOR:
            series = series * r + coefficient
        value = series * np.int64((k + 1023) << 52).view(np.float64)
        result[i] = 0.0 if x < -700 else np.inf if x > 700 else value
    return result


@kernel
def invert(matrix: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, bool]:
    """Sweeps a positive definite matrix. Fails at a pivot negligible beside `reference`'s diagonal."""
    result = matrix.copy()
    for k in range(len(result)):
        pivot = result[k, k]
        if not pivot > _PIVOT * abs(reference[k, k]):
            return result, False
        result[k, k] = 1.0
        for b in range(len(result)):
            result[k, b] /= pivot
        for a in range(len(result)):
            if a != k:
                factor, result[a, k] = result[a, k], 0.0
                for b in range(len(result)):
                    result[a, b] -= factor * result[k, b]
    return result, True


@kernel
def _combine(weights: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """weights @ Z, which numba would hand to scipy."""
    result = np.zeros(Z.shape[1])
    for j in range(len(weights)):
        weight, z = weights[j], Z[j]
        for i in range(len(result)):
            result[i] += weight * z[i]
    return result


@kernel
def _sum_of_logs(values: np.ndarray, weights: np.ndarray) -> float:
    """Takes one log, which is slow, for eight values if they have one weight and their product is safe."""
    total = 0.0
    for start in range(0, len(values), 8):
        block, own = values[start : start + 8], weights[start : start + 8]
        product, least, spread = 1.0, 1.0, 0.0
        for k in range(len(block)):
            product, least, spread = product * block[k], min(least, block[k]), spread + abs(own[k] - own[0])
        if least > 1e-30 and product < 1e300 and not spread:
            total += own[0] * log(product)
        else:
            for k in range(len(block)):
                total += own[k] * log(block[k])
    return total


@kernel
def newton(Z: np.ndarray, sets: Comparisons, offset: np.ndarray, shapes: np.ndarray) -> tuple:
    """Maximises the likelihood on standardised Z, halving steps that do not raise it.

    Each row of `shapes` is for one of the last covariates, a log time. It holds its SD, and the weight of
    the cases that add the Weibull term log(1 + its coefficient). Returns the status, coefficients, last step,
    information, its inverse, relative risks, and for each case the jump mass/S0 and the means S1/S0.
    """
    p, count = len(Z) - 1, len(sets.cases)
    observed, mass, first_shape = np.zeros(p), sets.mass, p - len(shapes)
    for j in range(p):
        for k in range(count):
            observed[j] += sets.own[k] * Z[j, sets.cases[k]]
    beta, step, score, jumps = np.zeros(p), np.zeros(p), np.zeros(p), np.empty(count)
    information, inverse = np.zeros((p, p)), np.zeros((p, p))
    index, change, risk, means = offset.copy(), offset, offset, Z
    status, best, previous, length = UNBOUNDED, -np.inf, np.inf, 0.0
    for iteration in range(200):
        risk = exponentials(index)
        means = risk_sums(Z, risk, sets)
        loglik = -_sum_of_logs(means[p], mass)
        for s in range(len(shapes)):
            loglik += shapes[s, 1] * log(1 + beta[first_shape + s] / shapes[s, 0])
        for j in range(p):
            loglik += observed[j] * beta[j]
        for k in range(count):
            jumps[k] = 1 / means[p, k]
        if iteration and not (isfinite(loglik) and loglik >= best - 1e-10 * (1 + abs(best))):
            length = -abs(length) / 2  # back by half of what was last added
        else:
            best = loglik
            for j in range(p):
                mean, total = means[j], 0.0
                for k in range(count):
                    mean[k] *= jumps[k]
                    total += mass[k] * mean[k]
                score[j] = observed[j] - total
            jumps *= mass
            squares = cross_product(Z[:p], exposure(jumps, risk, sets))
            information = cross_product(means[:p], mass)
            for a in range(p):
                for b in range(p):
                    information[a, b] = squares[a, b] - information[a, b]
            for s in range(len(shapes)):
                j = first_shape + s
                score[j] += shapes[s, 1] / (shapes[s, 0] + beta[j])
                information[j, j] += shapes[s, 1] / (shapes[s, 0] + beta[j]) ** 2
            inverse, regular = invert(information, squares)
            if not regular:
                status = UNBOUNDED if iteration else SINGULAR
                break
            step, decrement = _combine(score, inverse), 0.0
            for j in range(p):
                decrement += step[j] * score[j]
            if decrement < _SOLVED or previous / 10 < decrement < _FLAT:
                status = CONVERGED if decrement < _NOISE else UNBOUNDED
                break
            change, rise, previous = _combine(step, Z), _MAX_RISE, decrement
            for value in change:
                if value > rise:
                    rise = value
            length = _MAX_RISE / rise
        for j in range(p):
            beta[j] += length * step[j]
        for i in range(len(index)):
            index[i] += length * change[i]
    return status, beta, step, information, inverse, risk, jumps, means[:p]


@kernel
def evaluate(index: np.ndarray, observed: np.ndarray, sets: Comparisons) -> tuple:
    """The log-likelihood at these linear predictors, and by position its derivative; then `risk` and `jumps`.

    `observed` is each position's weight as a case. A case of mass 0 may have an empty risk set.
    """
    risk, loglik = exponentials(index), 0.0
    at_risk = risk_sums(risk.reshape(1, -1), np.ones(len(risk)), sets)[0]
    for k in range(len(at_risk)):
        at_risk[k] = at_risk[k] if sets.mass[k] else 1.0
    jumps = sets.mass / at_risk
    for i in sets.cases:
        loglik += observed[i] * index[i] if observed[i] else 0.0
    return loglik - _sum_of_logs(at_risk, sets.mass), observed - exposure(jumps, risk, sets), risk, jumps


@kernel
def tie_means(means: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Efron gives tied cases different risk sets in an arbitrary order, so each gets their average."""
    result, start = means.copy(), 0
    for end in range(1, len(first) + 1):
        if end == len(first) or first[end] != first[start]:
            for j in range(len(means) if end - start > 1 else 0):
                total = 0.0
                for k in range(start, end):
                    total += means[j, k]
                for k in range(start, end):
                    result[j, k] = total / (end - start)
            start = end
    return result


@kernel
def score_residuals(
    Z: np.ndarray,
    means: np.ndarray,
    jumps: np.ndarray,
    risk: np.ndarray,
    sets: Comparisons,
    result: np.ndarray,
) -> None:
    """Fills `result` with the observed less the expected Z - means, for each position."""
    weighted = np.empty(len(jumps))
    expected = exposure(jumps, risk, sets)
    averaged = tie_means(means, sets.first) if sets.share.any() else means
    for j in range(len(Z)):
        for k in range(len(jumps)):
            weighted[k] = means[j, k] * jumps[k]
        z, out, expected_mean = Z[j], result[j], exposure(weighted, risk, sets)
        for i in range(len(z)):
            out[i] = expected_mean[i] - z[i] * expected[i]
        for k in range(len(jumps)):
            out[sets.cases[k]] += sets.own[k] * (z[sets.cases[k]] - averaged[j, k])
