"""The search, on measures whose curves are known."""

import numpy as np
import pytest
from scipy.stats import norm

from simstudy.searching.axis import Axis
from simstudy.searching.search import Point, Search

BOTH = norm.ppf(0.975) + norm.ppf(0.8)


def power(n):
    return norm.cdf(BOTH * (n / 688.5) ** 0.5 - norm.ppf(0.975))


def coverage(risk):
    """Flat at first, so no parabola fits it. A bias of 0.6524 SEs gives 90%."""
    return norm.cdf(1.96 - 5 * risk) - norm.cdf(-1.96 - 5 * risk)


def searched(curve, levels, target, sd=None, seed=0, allowed=(-np.inf, np.inf), between=None, most=200_000):
    """Without an `sd`, the measure is a share."""
    axis, rng, sums = Axis.of(levels, type(levels[0]) is int, 0.02, between), np.random.default_rng(seed), {}
    search = Search(axis, target, sd is None, most)
    while wanted := search.wanted():
        for level, count in wanted.items():
            if not allowed[0] <= level < allowed[1]:
                search.refused[level] = "impossible"
                continue
            total, before = sums.get(level, (0, 0))
            more, mean = count - before, curve(level)
            total += rng.binomial(more, mean) if sd is None else rng.normal(more * mean, sd * more**0.5)
            sums[level], search.points[level] = (
                (total, count),
                Point(total / count, (sd or 0) / count**0.5, count, count),
            )
    return search


@pytest.mark.parametrize(
    ("curve", "levels", "target", "sd", "root"),
    [
        (power, [100, 300], 0.8, None, 689),
        (power, [20, 50_000], 0.8, None, 689),
        (coverage, [0.02, 0.4], 0.9, None, 0.6524 / 5),
        (lambda n: n / (n + 100), [5000.0, 9000.0], 0.9, 0.1, 900),
        (lambda risk: 0.1 * risk / (1 - risk), [0.0, 0.5], 0.025, 0.01, 0.2),
        (lambda effect: np.exp(-effect), [1.0, -1.0], np.exp(3), 5, -3),
    ],
)
def test_the_interval_is_narrow_and_covers_over_200_seeds(curve, levels, target, sd, root):
    answers = [
        answer
        for seed in range(200)
        for answer in searched(curve, levels, target, sd, seed, most=10**6).answers()
    ]
    assert [answer.status for answer in answers] == ["found"] * 200
    _, lower, upper = np.array([answer[1:] for answer in answers]).T
    assert 0.92 <= np.mean((lower <= root) & (root <= upper)) <= 0.99
    assert (upper - lower).max() < 2 * 0.023 * abs(root)


def test_replicates_are_spent_near_the_answer():
    """With the slope known and every replicate at the answer, it would take `least`."""
    slope = norm.pdf(norm.ppf(0.8)) * BOTH / 2
    least = 0.8 * 0.2 * (1.96 / slope / np.log(1.02)) ** 2
    searches = [searched(power, [100, 300], 0.8, seed=seed) for seed in range(30)]
    assert np.mean([search.replicates for search in searches]) < 1.5 * least
    assert all(type(level) is int for search in searches for level in search.points)


def test_a_small_whole_answer_is_the_first_level_past_the_crossing():
    assert searched(lambda count: power(80 * count), [2, 50], 0.8).answers()[0][:2] == ("found", 9)


def test_a_jump_is_bracketed():
    (answer,) = searched(lambda x: 0.2 + 0.7 * (x > 3.3333), [1.0, 9.0], 0.5).answers()
    assert 3.2 < answer.lower < 3.3333 < answer.upper < 3.47


def test_a_measure_without_noise_is_solved_at_once():
    search = searched(lambda x: x**3, [1.0, 9.0], 27, sd=0)
    assert search.answers()[0].level == pytest.approx(3, rel=1e-3) and search.replicates < 1500


def test_the_bracket_widens_up_to_an_impossible_level():
    options = {"sd": 0.01, "allowed": (0, 0.8)}
    assert searched(lambda x: x, [0.0, 0.3], 0.75, **options).answers()[0].level == pytest.approx(
        0.75, rel=0.01
    )
    search = searched(lambda x: x, [0.0, 0.3], 0.9, **options)
    assert search.answers()[0].status == "never met" and max(search.points) > 0.77


def test_two_crossings_are_both_found():
    answers = searched(lambda effect: norm.cdf(8 * abs(effect) - 1.96), [-1.0, 1.0], 0.8).answers()
    assert [answer.status for answer in answers] == ["one of several"] * 2
    np.testing.assert_allclose([answer.level for answer in answers], [-BOTH / 8, BOTH / 8], rtol=0.03)


@pytest.mark.parametrize(
    ("curve", "target", "options", "status"),
    [
        (lambda n: 0.05, 0.8, {}, "never met"),
        (power, 0.8, {"between": (100, 400)}, "never met"),
        (lambda n: 0.95 - 2 / (n + 10), 0.95, {}, "unclear"),
        (power, 0.8, {"most": 3000}, "imprecise"),
    ],
)
def test_what_is_not_found_is_said(curve, target, options, status):
    search = searched(curve, [100, 300], target, **options)
    assert [answer.status for answer in search.answers()] == [status]
    assert search.replicates <= options.get("most", 50_000) + 10
    assert max(search.points) <= options.get("between", [30_000])[-1]


def test_a_flat_curve_is_not_crossed_far_from_its_points():
    for seed in range(100):
        (answer,) = searched(lambda n: 0.05 + 0.1 / n**0.5, [5.0, 100.0], 0.075, seed=seed).answers()
        assert answer.status == "imprecise" and 8 < answer.level < 32
