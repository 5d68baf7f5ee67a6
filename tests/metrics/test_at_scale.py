"""The paths that large samples and many horizons take, against slower routes to the same numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import simstudy as ss
from simstudy.metrics.discrimination import Pairs


@pytest.mark.parametrize("size", [1, 50, 2**16, 2**16 + 1, 300_000])
@pytest.mark.parametrize("earlier", [False, True])
def test_pair_sums_equal_a_double_loop(size, earlier):
    rng = np.random.default_rng(size)
    stage = np.sort(rng.integers(200, size=900))
    rank = rng.choice(np.append(rng.integers(size, size=300), [0, size - 1]), 900)
    own, other = rng.random((2, 900)) * (rng.random((2, 900)) < 0.7)
    pairs = np.outer(own, other) * (stage < stage[:, None] if earlier else stage > stage[:, None])
    outranks = (np.sign(rank[:, None] - rank) + 1) / 2
    sums = Pairs(stage, rank, size).sums([(own, other, earlier)] * 2)
    assert_allclose(sums / 2, [(pairs * outranks).sum(axis=1), pairs.sum(axis=1)], rtol=1e-12)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("times", [[0, 1, 2.5, 4], [0, 4]])
def test_the_integrated_brier_score_and_its_influence_are_averages_over_time(grouped, times):
    rng, times = np.random.default_rng(3), np.array(times, float)
    time, event = rng.integers(5, size=400) * 1.0, rng.integers(4, size=400)
    groups, curves = rng.integers(3, size=400) if grouped else None, rng.random((400, len(times))).round(1)
    observed = ss.metrics.Observed.of(time, event, 4, cause=3, groups=groups)
    whole = ss.metrics.Scores(observed, curves[:, -1], curves, times).result("integrated_brier")
    each = [
        ss.metrics.Scores(replace(observed, horizon=t), curves[:, k]).result("brier")
        for k, t in enumerate(times)
    ]
    assert_allclose(whole.value, np.trapezoid([one.value for one in each], times) / 4)
    expected = np.trapezoid([one.influence() for one in each], times, axis=0) / 4
    assert_allclose(whole.influence(), expected, atol=1e-14)


def test_series_with_different_indexes_are_refused(reference):
    risk, y = pd.Series(reference.risk), reference.y
    other, group = pd.Series(reference.other)[::-1], pd.Series(reference.group)[::-1]
    for call in (
        lambda: ss.compare(risk, other, y, 5),
        lambda: ss.score(risk, y, 5, censoring_groups=group),
        lambda: ss.metrics.p20(risk, other),
        lambda: ss.metrics.calibration_groups(risk, y, 5, groups=group),
        lambda: ss.metrics.roc_curve(risk, y, 5, censoring_groups=group),
        lambda: ss.FineGray().fit(risk.to_frame(), y, censoring_groups=group),
    ):
        with pytest.raises(ss.InputError, match="different indexes"):
            call()
