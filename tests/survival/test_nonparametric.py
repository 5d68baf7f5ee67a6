"""Hand-solved samples, identities, and awkward data for the estimators without covariates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose as close
from scipy import stats

import simstudy as ss
from simstudy.survival.normal import chi_squared
from simstudy.survival.outcome import Outcome
from simstudy.survival.weights import ipcw_weights

SIX = ss.outcome([3, 0, 2, 2, 4, 2], [1, 1, 0, 2, 0, 1])
SEEDS = range(8)


def test_six_subjects_by_hand():
    # At risk: 6 at time 0, 5 at time 2 (a case, a competing event, a censoring), 2 at time 3.
    close(ss.aalen_johansen(SIX).at([0, 1, 2, 3]).value, [1 / 6, 1 / 6, 1 / 3, 1 / 3 + 1 / 4])
    km = ss.kaplan_meier(SIX).at(3.5)
    close([km.value, km.se], [2 / 3, np.sqrt(1 / 30 + 1 / 20 + 1 / 2) / 3])
    close(ss.aalen_johansen(SIX).time_lost(4).value, 4 / 6 + 2 / 6 + 1 / 4)
    assert ss.aalen_johansen(SIX).at_risk([0, 2, 2.5, 9]).tolist() == [6, 5, 2, 0]


def test_censoring_curves_and_weights_by_hand():
    outcome = Outcome.of(SIX)
    sets = outcome.sets
    close(
        [
            sets.censoring.before(2),
            sets.censoring.at(2),
            sets.product_limit(sets.censored, sets.at_risk)[sets.times.searchsorted(2, "right")],
        ],
        [1, 2 / 3, 4 / 5],
    )
    close(
        ipcw_weights(outcome, 4), [1.5, 1, 0, 1, 1.5, 1]
    )  # censored at the horizon: event-free, though G(4) = 0
    close(ipcw_weights(outcome, 2), 1)


def test_logrank_by_hand():
    # Expected in group a: 1/2 + 1/3; variance 1/4 + 2/9.
    test = ss.logrank_test(ss.outcome([1, 2, 3, 4], [1, 1, 0, 0]), ["a", "a", "b", "b"])
    close(test.statistic, (2 - 5 / 6) ** 2 / (17 / 36))


@pytest.mark.parametrize("seed", SEEDS)
def test_incidences_sum_to_one_minus_survival_and_km_overstates(draw, seed):
    _, y = draw(seed, causes=3)
    curves = [ss.aalen_johansen(y, cause).curve().value for cause in (1, 2, 3)]
    close(sum(curves), ss.kaplan_meier(ss.outcome(y["time"], y["event"] > 0)).curve().value)
    assert (ss.kaplan_meier(y).curve().value >= curves[0] - 1e-14).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_without_censoring_incidence_is_a_share_and_time_lost_a_mean(draw, seed):
    _, y = draw(seed, censored=False)
    case = (y["event"] == 1) & (y["time"] <= 3)
    curve, lost = ss.aalen_johansen(y), case * (3 - y["time"])
    close([curve.at(3).value, curve.at(3).se], [case.mean(), case.std() / np.sqrt(len(y))])
    close([curve.time_lost(3).value, curve.time_lost(3).se], [lost.mean(), lost.std() / np.sqrt(len(y))])
    close(ss.pseudo_values(y, 3), case, atol=1e-11)


@pytest.mark.parametrize("seed", SEEDS)
def test_weights_average_one_and_give_aalen_johansen(draw, seed):
    X, y = draw(seed)
    outcome, case, group = Outcome.of(y), (y["event"] == 1) & (y["time"] <= 3), X[:, 1].astype(int)
    weights = ipcw_weights(outcome, 3)
    close([weights.mean(), (weights * case).mean()], [1, ss.aalen_johansen(y).at(3).value])
    within = ss.metrics.Observed(outcome, 3, groups=group).weights[group == 1]
    close((within * case[group == 1]).mean(), ss.aalen_johansen(y[group == 1]).at(3).value)


@pytest.mark.parametrize("seed", SEEDS)
def test_pseudo_values_equal_refitting(draw, seed):
    _, y = draw(seed, n=25)
    horizons = [0, 2, y["time"].max()]

    def risk(y):
        return ss.aalen_johansen(y).at(np.minimum(horizons, y["time"].max())).value

    expected = [25 * risk(y) - 24 * risk(np.delete(y, i)) for i in range(25)]
    close(ss.pseudo_values(y, horizons), expected, atol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_row_order_and_labels_are_irrelevant(draw, seed):
    _, y = draw(seed)
    rng = np.random.default_rng(seed)
    rows, group = rng.permutation(len(y)), rng.integers(4, size=len(y))
    assert ss.aalen_johansen(y[rows]).at(3) == ss.aalen_johansen(y).at(3)
    assert (ss.pseudo_values(y[rows], 3) == ss.pseudo_values(y, 3)[rows]).all()
    words = pd.Series(np.array(["z", "b", "m", "a"])[group][rows], dtype="category")
    for test in (ss.gray_test, ss.logrank_test):
        close(test(y[rows], words).statistic, test(y, group).statistic)


def test_lifelines_agrees(draw):
    from lifelines import KaplanMeierFitter
    from lifelines.statistics import multivariate_logrank_test

    _, y = draw(1)
    theirs, ours = KaplanMeierFitter().fit(y["time"], y["event"] == 1), ss.kaplan_meier(y).at(3)
    close(
        [ours.value, ours.upper, ours.lower], 1 - np.r_[theirs.predict(3), theirs.confidence_interval_.loc[3]]
    )
    group = np.arange(len(y)) % 5
    close(
        ss.logrank_test(y, group).p_value,
        multivariate_logrank_test(y["time"], group, y["event"] == 1).p_value,
    )


def test_chi_squared_tail():
    for df in (1, 2, 3, 8, 51):
        close([chi_squared(x, df).p_value for x in (0, 0.01, 7, 300)], stats.chi2.sf([0, 0.01, 7, 300], df))


def test_before_the_first_event_and_after_everyone_has_failed():
    curve = ss.aalen_johansen(ss.outcome(np.arange(1, 50), np.ones(49)))
    for time, risk in ((0.5, 0), (1000, 1)):
        estimate = curve.at(time)
        assert (estimate.value, estimate.se, estimate.lower, estimate.upper) == (risk, 0, risk, risk)


def test_past_follow_up_is_refused_with_the_usable_range():
    curve, outcome = ss.aalen_johansen(SIX), Outcome.of(SIX)
    for ask in (
        curve.at,
        curve.time_lost,
        lambda t: ss.pseudo_values(SIX, t),
        lambda t: ipcw_weights(outcome, t),
    ):
        with pytest.raises(ss.NotEstimable, match="from 0 to 4"):
            ask(4.5)


def test_a_last_competing_event_ends_follow_up_for_km_alone():
    y = ss.outcome([1, 2], [1, 2])
    assert ss.aalen_johansen(y).at(3).value == 0.5
    with pytest.raises(ss.NotEstimable):
        ss.kaplan_meier(y).at(3)


def test_codes_keep_their_meaning():
    y = ss.outcome([1, 2, 3], [2, 2, 0])
    assert ss.aalen_johansen(y, cause=1).at(3).value == 0
    close(ss.aalen_johansen(y, cause=2).at(3).value, 2 / 3)
    assert ss.kaplan_meier(ss.outcome([1, 2], [0, 0])).at(2).value == 0


@pytest.mark.parametrize("test", [ss.gray_test, ss.logrank_test])
def test_degenerate_groups(draw, test):
    X, y = draw(0)
    with pytest.raises(ss.NotEstimable, match="one group"):
        test(y, np.ones(len(y)))
    with pytest.raises(ss.NotEstimable, match="no events"):
        test(y, X[:, 1], cause=3)
    with pytest.raises(ss.NotEstimable, match="variance"):
        test(ss.outcome([1, 2, 3], [0, 1, 1]), [0, 1, 1])
    with pytest.raises(ss.InputError, match="must form groups"):
        test(y, X[:, 0])
    with pytest.raises(ss.InputError, match="position 2"):
        test(SIX, ["a", "b", None, "a", "b", "a"])
    with_idle_group = test(np.append(y, ss.outcome([0], [0])), np.append(X[:, 1], -1))
    close([with_idle_group.statistic, with_idle_group.df], [test(y, X[:, 1]).statistic, 1])


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, -2], [0, 1], "found -2.0 at position 1"),
        ([1, np.nan], [0, 1], "found nan at position 1"),
        (pd.array([1, None], "Float64"), [0, 1], "time must"),
        ([1, 2], [0, 1.5], "found 1.5"),
        ([1, 2], [0, -1], "0 for censored"),
        ([1, 2], ["alive", "dead"], "holds words .alive, dead.. Say which"),
        ([1, 2], [0], "same length"),
        ([], [], "above 0"),
        ([[1], [2]], [0, 1], "one dimension"),
        (pd.to_timedelta([1, 2], "D"), [0, 1], "timedelta"),
        (pd.Series([1, 2]), pd.Series([0, 1], index=[1, 0]), "different indexes"),
    ],
)
def test_bad_outcomes(time, event, message):
    with pytest.raises(ss.InputError, match=message):
        ss.outcome(time, event)


def test_bad_arguments():
    with pytest.raises(ss.InputError, match="event code"):
        ss.aalen_johansen(SIX, cause=0)
    with pytest.raises(ss.InputError, match="simstudy.outcome"):
        ss.aalen_johansen([1, 2])
    with pytest.raises(ss.InputError, match="not negative"):
        ss.aalen_johansen(SIX).at(np.nan)
    with pytest.raises(ss.InputError, match="level"):
        ss.aalen_johansen(SIX).at(1, level=95)


def test_scikit_survival_outcomes():
    outcome = Outcome.of(np.array([(True, 2.0), (False, 3.0)], [("died", "?"), ("days", "f8")]))
    assert (outcome.time.tolist(), outcome.event.tolist()) == ([2, 3], [1, 0])
