"""The tree kernels against brute force, lifelines and algebra."""

import numpy as np
import pytest
from lifelines.statistics import logrank_test

import simstudy as ss
from simstudy.survival.trees.forest import GrownForest
from simstudy.survival.trees.settings import ForestSettings, TreeSettings


def small(seed, tied, n=60):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=n), rng.integers(0, 5, n), rng.normal(size=n).round(1)])
    time = rng.exponential(3 * np.exp(-0.3 * X[:, 0]))
    return np.floor(time) if tied else time, rng.choice(3, n, p=[0.25, 0.45, 0.3]), X


def subdistribution_logrank(time, event, left):
    """Straight from the definition, one event time after another."""

    def G_before(t):
        lost = [u for u in np.unique(time[event == 0]) if u < t]
        return np.prod([np.sum(time > u) / np.sum((time > u) | (time == u) & (event == 0)) for u in lost])

    own = np.array([G_before(t) for t in time])
    score = variance = 0.0
    for t in np.unique(time[event == 1]):
        weight = np.where(time >= t, 1.0, (event == 2) * G_before(t) / own)
        cases, Y = (time == t) & (event == 1), weight.sum()
        d, share = cases.sum(), weight[left].sum() / Y
        score += cases[left].sum() - d * share
        variance += share * (1 - share) * d * (Y - d) / (Y - 1) if d < Y else 0
    return score**2 / variance


def cause_specific_logrank(time, event, left):
    return logrank_test(time[left], time[~left], event[left] == 1, event[~left] == 1).test_statistic


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    ("criterion", "statistic", "seeds"),
    [("cause_specific", cause_specific_logrank, 1), ("subdistribution", subdistribution_logrank, 5)],
)
def test_first_split_is_the_best_by_brute_force(criterion, statistic, seeds, tied):
    for seed in range(seeds):
        time, event, X = small(seed, tied, n=40)
        sides = [x <= value for x in X.T for value in np.unique(x)]
        best = max(statistic(time, event, left) for left in sides if 5 <= left.sum() <= len(X) - 5)
        tree = GrownForest(
            ss.Outcome(time, event), X, 1, TreeSettings(criterion=criterion, min_samples_leaf=5), 0
        ).trees[0]
        left = X[:, tree.forks["feature"][0]] <= tree.forks["threshold"][0]
        assert statistic(time, event, left) == pytest.approx(best, rel=1e-10)


def leaves_of(tree, X):
    node = np.zeros(len(X), int)
    while (inner := tree.forks["left"][node] > 0).any():
        right = X[np.arange(len(X)), tree.forks["feature"][node]] > tree.forks["threshold"][node]
        node = np.where(inner, tree.forks["left"][node] + right, node)
    return node


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("cause", [1, 2])
def test_leaves_are_aalen_johansen(tied, cause):
    time, event, X = small(1, tied, n=600)
    forest = GrownForest(ss.Outcome(time, event), X, cause, TreeSettings(min_samples_leaf=20), 0)
    leaf, times = leaves_of(forest.trees[0], X), np.array([2.0, 0.0, 0.5, 2.0, 4.0])
    risk = forest.predict_risk(X, times)
    assert len(np.unique(leaf)) > 10
    for rows in (leaf == each for each in np.unique(leaf)):
        assert rows.sum() >= 20
        curve = ss.aalen_johansen(ss.outcome(time[rows], event[rows]), cause)
        assert np.abs(risk[rows] - curve.at(np.minimum(times, time[rows].max())).value).max() < 1e-12


@pytest.mark.parametrize("bootstrap", [False, True])
def test_neither_row_order_nor_threads_change_a_forest(bootstrap):
    time, event, X = small(2, tied=True, n=400)
    settings, times = ForestSettings(n_estimators=12, bootstrap=bootstrap), np.array([1.0, 3.0])
    rows = np.random.default_rng(0).permutation(400)
    risk = GrownForest(ss.Outcome(time, event), X, 1, settings, 7).predict_risk(X, times)
    again = GrownForest(ss.Outcome(time[rows], event[rows]), X[rows], 1, settings, 7, threads=3).predict_risk(
        X, times, threads=3
    )
    assert np.array_equal(risk, again)
    assert not np.array_equal(
        risk, GrownForest(ss.Outcome(time, event), X, 1, settings, 8).predict_risk(X, times)
    )


def test_rescaling_a_covariate_changes_nothing():
    time, event, X = small(3, tied=False, n=400)
    settings, times = ForestSettings(n_estimators=5), np.array([2.0])
    risks = [
        GrownForest(ss.Outcome(time, event), Z, 1, settings, 0).predict_risk(Z, times)
        for Z in (X, X * [1e9, 1, 1] + [0, 2020, 0])
    ]
    assert np.array_equal(*risks)


@pytest.mark.parametrize(
    ("limit", "leaves"),
    [
        ({"max_depth": 2}, 4),
        ({"max_leaf_nodes": 5}, 5),
        ({"min_samples_split": 600}, 2),
        ({"min_samples_leaf": 301}, 1),
    ],
)
def test_limits_on_size(limit, leaves):
    time, event, _ = small(4, tied=False, n=600)
    X = np.argsort(np.argsort(time))[:, None] + np.random.default_rng(0).normal(0, 100, (600, 1))
    tree = GrownForest(ss.Outcome(time, event), X, 1, TreeSettings(**limit), 0).trees[0]
    assert np.sum(tree.forks["left"] == 0) == leaves


def test_a_rare_value_keeps_a_bin_of_its_own():
    time = np.r_[np.full(3, 0.1), np.linspace(1, 2, 2000)]
    X = (time < 1)[:, None] * 1.0
    forest = GrownForest(ss.Outcome(time, np.ones(2003, int)), X, 1, TreeSettings(min_samples_leaf=1), 0)
    assert forest.predict_risk(np.array([[0.49], [0.51]]), np.array([0.5])).ravel().tolist() == [0, 1]
