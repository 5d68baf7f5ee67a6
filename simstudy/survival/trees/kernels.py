"""Growing one tree, and dropping subjects down it.

Subjects are numbered in time order and every node keeps that order, so nothing is sorted here. An `outcome`
is 4 times the rank of the time, plus 1 for the cause of interest or 2 for any other. `bins` has one row a
covariate. A node's values are gathered in loops of their own, in which cache misses overlap.
"""

import numpy as np

from simstudy.survival.jit import CLEARLY_MORE, kernel

# The columns of a tree's nodes. A leaf has LEFT = 0; otherwise its children are LEFT and LEFT + 1.
# START and STOP delimit its rows while the tree grows, and a leaf's steps afterwards.
FEATURE, CUT, LEFT, START, STOP, DEPTH = range(6)
# A node as predictions read it, in a quarter of a cache line. Values above the threshold go right.
FORK = np.dtype([("threshold", "f8"), ("left", "u4"), ("feature", "u4")])
# The columns of a node's table of log-rank terms, one row a subject.
SCORE, OWN, EARLIER, CARRY, LATER = range(5)
_LANES = 512  # subjects who descend a tree together


@kernel
def _gather(values: np.ndarray, rows: np.ndarray, into: np.ndarray) -> np.ndarray:
    for i in range(len(rows)):
        into[i] = values[rows[i]]
    return into[: len(rows)]


@kernel
def _count_ties(outcome: np.ndarray, first: int) -> tuple[int, int, int]:
    """Where the time of `outcome[first]` ends, with its events of the cause and of other causes."""
    stop, cases, others = first, 0, 0
    while stop < len(outcome) and outcome[stop] >> 2 == outcome[first] >> 2:
        cases += outcome[stop] & 1
        others += outcome[stop] >> 1 & 1
        stop += 1
    return stop, cases, others


@kernel
def _logrank_terms(outcome: np.ndarray, keep_competing: bool, terms: np.ndarray) -> float:
    """Fills `terms`, and returns the node's information: 0 if no split can matter.

    Subject i is at risk with weight r_i(t): 1 up to T_i, then G(t-) CARRY_i, where CARRY is 1 / G(T_i-) for
    a competing event that is kept and 0 otherwise. With Y = sum r, a group's log-rank score is the sum of
    its SCOREs, and its variance sum_t v Y_group (Y - Y_group), v = d (Y - d) / (Y^2 (Y - 1)), expands to
    sum_i OWN_i - sum_{i before j} (EARLIER_i + CARRY_i LATER_j). That needs no pass over event times.
    """
    size = len(outcome)
    G, carried = 1.0, 0.0
    hazard = hazard_g = linear = linear_g = square = square_g = square_gg = 0.0
    first = 0
    while first < size:
        stop, cases, others = _count_ties(outcome, first)
        at_risk = size - first + G * carried
        if cases:
            jump = cases / at_risk
            v = jump * (at_risk - cases) / (at_risk * (at_risk - 1)) if at_risk > cases else 0.0
            hazard += jump
            hazard_g += jump * G
            linear += v * at_risk
            linear_g += v * at_risk * G
            square += v
            square_g += v * G
            square_gg += v * G * G
        weight = 1 / G if keep_competing else 0.0
        for i in range(first, stop):
            carry = weight * (outcome[i] >> 1 & 1)
            terms[i, SCORE] = (outcome[i] & 1) - hazard + carry * hazard_g
            terms[i, OWN] = linear - square - carry * (linear_g - carry * square_gg)
            terms[i, EARLIER] = 2 * (square - carry * square_g)
            terms[i, CARRY] = carry
            terms[i, LATER] = 2 * (square_g - carry * square_gg)
        carried += weight * others
        if stop < size:
            G *= (size - stop) / (size - first - cases - others)
        first = stop
    for i in range(size):  # what follows T_i is the total less what came before
        carry = terms[i, CARRY]
        terms[i, SCORE] -= carry * hazard_g
        terms[i, OWN] += carry * (linear_g - carry * square_gg)
        terms[i, LATER] += 2 * carry * square_gg
    return linear


@kernel
def _best_cut(
    bins: np.ndarray,
    terms: np.ndarray,
    information: float,
    min_leaf: int,
    max_cuts: int,
    offset: float,
    work: np.ndarray,
) -> tuple[float, int]:
    """The largest chi-square of one covariate, or -1 if it allows no cut, and the last bin on the left."""
    counts, scores, cuts, score = work[0], work[1], work[2], work[3]
    variance, earlier, carried = work[4], work[5], work[6]
    low, high = 255, 0
    for i in range(len(bins)):
        b = bins[i]
        counts[b] += 1
        scores[b] += terms[i, SCORE]
        low, high = min(low, b), max(high, b)
    found, left, total = 0, 0.0, 0.0
    for b in range(low, high):
        left += counts[b]
        total += scores[b]
        cuts[found], score[found] = b, total
        found += (counts[b] > 0) & (left >= min_leaf) & (len(bins) - left >= min_leaf)
    tried = min(found, max_cuts)
    for k in range(tried):  # evenly spaced from a random start
        pick = (k * found + int(offset * found)) // tried
        cuts[k], score[k] = cuts[pick], score[pick]
        variance[k] = earlier[k] = carried[k] = 0.0
    for i in range(len(bins) if tried else 0):
        value = np.float64(bins[i])
        own, before, carry, later = terms[i, OWN], terms[i, EARLIER], terms[i, CARRY], terms[i, LATER]
        for k in range(tried):
            goes_left = np.float64(value <= cuts[k])
            variance[k] += goes_left * (own - earlier[k] - later * carried[k])
            earlier[k] += goes_left * before
            carried[k] += goes_left * carry
    best, cut = -1.0, 0
    for k in range(tried):
        # A variance of 0, to rounding, means that one side is never at risk.
        if variance[k] > 1e-9 * information:
            value = score[k] ** 2 / variance[k] * (abs(score[k]) > 1e-9)
            if value > CLEARLY_MORE * best:
                best, cut = value, int(cuts[k])
    last_empty = cut
    while best >= 0 and counts[last_empty + 1] == 0:
        last_empty += 1
    for b in range(low, high + 1):
        counts[b] = scores[b] = 0.0
    return best, (cut + last_empty) // 2


@kernel
def _partition(rows: np.ndarray, values: np.ndarray, cut: int, spare: np.ndarray) -> int:
    """Moves the rows with values <= cut to the front, keeping the order on each side, and counts them."""
    left = right = np.uint64(0)
    for row in rows:
        goes_left = np.uint64(values[row] <= cut)
        rows[left] = spare[right] = row
        left += goes_left
        right += np.uint64(1) - goes_left
    for i in range(right):
        rows[left + i] = spare[i]
    return np.int64(left)  # type: ignore[return-value]


@kernel
def split_nodes(
    rows: np.ndarray,
    outcome: np.ndarray,
    bins: np.ndarray,
    keep_competing: bool,
    limits: tuple[int, int, int, int, int, int],
    nodes: np.ndarray,
    uniform: np.ndarray,
) -> int:
    """Grows a tree into `nodes`, which are zero, reorders `rows` by leaf, and returns the number of nodes.

    `uniform` has a random number a node. With `max_leaves` 0 there is no such limit.
    """
    max_depth, max_leaves, min_split, min_leaf, max_features, max_cuts = limits
    terms, work, spare = np.empty((len(rows), 5)), np.zeros((7, 256)), np.empty_like(rows)
    features = np.arange(len(bins))
    own_outcome, own_bins = np.empty(len(rows), outcome.dtype), np.empty(len(rows), bins.dtype)
    chi_square = np.zeros(len(nodes))
    nodes[0, STOP] = len(rows)
    count, searched, chosen = 1, 0, 0
    while True:
        for node in range(searched, count):
            members = rows[nodes[node, START] : nodes[node, STOP]]
            if len(members) < max(min_split, 2 * min_leaf) or nodes[node, DEPTH] >= max_depth:
                continue
            information = _logrank_terms(_gather(outcome, members, own_outcome), keep_competing, terms)
            state, tried = np.uint64(uniform[node] * 2.0**53), 0
            for j in range(len(features) if information > 1e-9 else 0):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)  # Knuth's
                place = (state >> np.uint64(24)) / 2.0**40 * (len(features) - j)
                other = j + int(place)
                features[j], features[other] = features[other], features[j]
                column = _gather(bins[features[j]], members, own_bins)
                value, cut = _best_cut(column, terms, information, min_leaf, max_cuts, place % 1, work)
                if value > CLEARLY_MORE * chi_square[node]:
                    chi_square[node], nodes[node, FEATURE], nodes[node, CUT] = value, features[j], cut
                tried += value >= 0  # a covariate that cannot be cut here uses up no try
                if tried == max_features:
                    break
        searched = count
        if max_leaves:  # best first
            for node in range(count):
                if chi_square[node] > CLEARLY_MORE * chi_square[chosen]:
                    chosen = node
        else:
            while chosen < count - 1 and chi_square[chosen] == 0:
                chosen += 1
        if chi_square[chosen] == 0 or count == 2 * max_leaves - 1:
            return count
        start, stop = nodes[chosen, START], nodes[chosen, STOP]
        middle = start + _partition(rows[start:stop], bins[nodes[chosen, FEATURE]], nodes[chosen, CUT], spare)
        nodes[count, START], nodes[count, STOP] = start, middle
        nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
        nodes[count, DEPTH] = nodes[count + 1, DEPTH] = nodes[chosen, DEPTH] + 1
        nodes[chosen, LEFT], chi_square[chosen] = count, 0.0
        count += 2


@kernel
def fill_leaves(
    rows: np.ndarray, outcome: np.ndarray, times: np.ndarray, nodes: np.ndarray, steps: np.ndarray
) -> int:
    """Writes each leaf's Aalen-Johansen curve to `steps` as (time, incidence), and returns their number."""
    count, outcome = 0, _gather(outcome, rows, np.empty(len(rows), outcome.dtype))
    for node in nodes:
        if node[LEFT]:
            continue
        members = outcome[node[START] : node[STOP]]
        node[START] = count
        first, event_free, incidence = 0, 1.0, 0.0
        while first < len(members):
            stop, cases, others = _count_ties(members, first)
            share = event_free / (len(members) - first)
            if cases:
                incidence += share * cases
                steps[count, 0], steps[count, 1] = times[members[first] >> 2], incidence
                count += 1
            event_free -= share * (cases + others)
            first = stop
        node[STOP] = count
    return count


@kernel
def find_leaves(forks: np.ndarray, X: np.ndarray) -> np.ndarray:
    """The node where each row of X ends. Many descend together, so that none waits for memory."""
    leaves, active = np.zeros(len(X), np.uint32), np.empty(_LANES, np.uint32)
    for start in range(0, len(X) if forks[0].left else 0, _LANES):
        count = min(_LANES, len(X) - start)
        for a in range(count):
            active[a] = start + a
        while count:
            kept = np.uint64(0)
            for a in range(count):
                row = active[a]
                fork = forks[leaves[row]]
                node = fork.left + np.uint32(X[row, fork.feature] > fork.threshold)
                leaves[row], active[kept] = node, row
                kept += np.uint64(forks[node].left != 0)
            count = np.int64(kept)  # type: ignore[assignment]
    return leaves


@kernel
def add_risks(
    leaves: np.ndarray, spans: np.ndarray, steps: np.ndarray, times: np.ndarray, total: np.ndarray
) -> None:
    """Adds to each row of `total` the risks in its leaf at the rising `times`."""
    place = np.zeros(len(spans), np.uint32)  # of each leaf's curve, once it is needed
    for leaf in leaves:
        place[leaf] = 1
    curves, count = np.empty((min(len(spans), len(leaves)), len(times))), 0
    for leaf in range(len(spans)):
        if place[leaf]:
            step, risk = spans[leaf, 0], 0.0
            for k in range(len(times)):
                while step < spans[leaf, 1] and steps[step, 0] <= times[k]:
                    risk = steps[step, 1]
                    step += 1
                curves[count, k] = risk
            place[leaf] = count
            count += 1
    for row in range(len(leaves)):
        curve = place[leaves[row]]
        for k in range(len(times)):
            total[row, k] += curves[curve, k]
