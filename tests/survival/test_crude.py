import numpy as np
import pytest

import simstudy as ss
from simstudy.survival.crude import density_risk, proportion

# By time 5: 2 cases, 1 other event, and a time at risk of 20.
Y = ss.Outcome.of(ss.outcome([1, 2, 3, 4, 6, 8], [1, 0, 2, 1, 1, 0]))


def test_the_proportion_is_binomial():
    found = proportion(Y, 1, 5, 0.95)
    assert (found.value, found.se) == pytest.approx((1 / 3, np.sqrt(2 / 9 / 6)))


@pytest.mark.parametrize("net", [True, False])
def test_the_density_by_the_delta_method(net):
    def risk(counts):
        events = counts[0] if net else counts.sum()
        return counts[0] / events * (1 - np.exp(-events / 20 * 5))

    counts = np.array([2.0, 1.0])
    slopes = np.array([risk(counts + step) - risk(counts - step) for step in 1e-6 * np.eye(2)]) / 2e-6
    found = density_risk(Y, 1, 5, 0.95, net)
    assert (found.value, found.se) == pytest.approx((risk(counts), np.sqrt(slopes**2 @ counts)))
