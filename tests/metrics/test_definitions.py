"""Against quadratic-time definitions, identities and large-sample theory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import simstudy as ss
from simstudy.evaluation.steps import optimism
from simstudy.metrics.catalog import TRUE_METRICS
from simstudy.metrics.loess import loess
from simstudy.metrics.observed import Observed
from simstudy.metrics.scores import Scores
from simstudy.metrics.truth import TrueRisks, TrueScores
from simstudy.survival.splits import k_folds, random_split

TIMES = np.array([1.0, 3.0, 5.0])


def everything(risk, y, **options):
    return ss.score(np.outer(risk, TIMES / 5), y, 5, times=TIMES, threshold=0.25, **options)


def censoring_before(time, event, at):
    value = 1.0
    for u in np.unique(time[(event == 0) & (time < at)]):
        censored = ((time == u) & (event == 0)).sum()
        value *= 1 - censored / ((time > u).sum() + censored)
    return value


def pair_scores(risk):
    return (risk[:, None] > risk) + 0.5 * (risk[:, None] == risk)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_pairwise_definitions(cohort, seed, grouped):
    d = cohort(70, seed, tied=seed % 2)
    time, event, group = d.time, d.event, d.group * grouped
    G = np.array(
        [[censoring_before(time[group == g], event[group == g], min(t, 5)) for t in time] for g in (0, 1)]
    )
    own = G[group, np.arange(70)]
    case = (event == 1) & (time <= 5)
    weight = ((event > 0) | (time >= 5)) / own
    later = case[:, None] & ((time > time[:, None]) | (time == time[:, None]) & (event == 0))
    competed = case[:, None] & (event == 2) & (time <= time[:, None])
    K = pair_scores(d.risk)

    def concordance(pairs):
        value = (pairs * K).sum() / pairs.sum()
        excess = pairs * (K - value) / pairs.sum()
        return value, np.linalg.norm(excess.sum(axis=0) + excess.sum(axis=1))

    table = everything(d.risk, d.y, censoring_groups=group if grouped else None)
    assert_allclose(table.loc["harrell_c", ["value", "se"]], concordance(later | competed))
    assert_allclose(
        table.loc["uno_c", ["value", "se"]], concordance((later / G[group].T + competed / own) / own[:, None])
    )
    assert_allclose(table.value.auc, concordance(np.outer(weight * case, weight * ~case))[0])
    assert_allclose(table.value.brier, np.mean(weight * (case - d.risk) ** 2))
    assert_allclose(table.value.oe_ratio, np.mean(weight * case) / d.risk.mean())


def test_a_sample_solved_by_hand():
    # G is 3/4 after time 2, so the weights are 1, 0, 4/3, 4/3, 4/3.
    y = ss.outcome([1, 2, 3, 4, 5], [1, 0, 2, 1, 0])
    table = ss.score([0.5, 0.1, 0.5, 0.25, 0], y, 5, metrics=["brier", "auc", "harrell_c", "oe_ratio"])
    assert_allclose(table.value, [4 / 15, 17 / 28, 4.5 / 6, 7 / 15 / 0.27])


@pytest.mark.parametrize("tied", [False, True])
def test_row_order_and_cause_codes_change_nothing(cohort, tied):
    d, rows = cohort(300, 1, tied), np.random.default_rng(0).permutation(300)
    recoded = ss.outcome(d.time[rows], np.array([0, 7, 1])[d.event[rows]])
    for options in ({}, {"smoother": "loess"}, {"competing": "censor"}):
        assert_allclose(
            everything(d.risk[rows], recoded, cause=7, **options), everything(d.risk, d.y, **options)
        )


def test_one_censoring_group_is_no_grouping(cohort):
    d = cohort(300, 2, tied=True)
    assert_allclose(everything(d.risk, d.y, censoring_groups=["all"] * 300), everything(d.risk, d.y))


def test_cutting_follow_up_at_the_horizon_changes_no_weighted_metric(cohort):
    d, names = cohort(400, 3), ["auc", "brier", "ipa", "uno_c", "harrell_c", "oe_ratio", "calibration_slope"]
    cut = ss.outcome(np.minimum(d.time, 5), d.event * (d.time <= 5))
    assert_allclose(ss.score(d.risk, cut, 5, metrics=names), ss.score(d.risk, d.y, 5, metrics=names))


def test_several_horizons_equal_one_at_a_time(cohort):
    d = cohort(300, 4)
    curves = np.outer(d.risk, TIMES / 5)
    table = ss.score(curves, d.y, [5, 3], times=TIMES)
    assert_allclose(table.loc[3], ss.score(curves[:, :2], d.y, 3, times=TIMES[:2]))
    assert_allclose(table.drop("integrated_brier", level="metric"), ss.score(curves[:, [2, 1]], d.y, [5, 3]))
    assert_allclose(ss.score(10 * d.risk, d.y, [5, 3], metrics="auc"), table.xs("auc", level="metric"))


@pytest.mark.parametrize("grouped", [False, True])
def test_standard_errors_match_the_spread_over_samples(cohort, grouped):
    singles = ["harrell_c", "uno_c", "auc", "brier", "integrated_brier", "ipa", "calibration_slope"]
    values, errors = [], []
    for seed in range(400):
        d = cohort(500, seed)
        observed = Observed.of(d.time, d.event, 5, groups=d.group if grouped else None)
        one, other = (
            Scores(observed, risk, np.outer(risk, TIMES / 5), TIMES)
            for risk in (d.risk, 0.6 / (1 + np.exp(-d.X.sum(1))))
        )
        pairs = [(one.result(name), other.result(name)) for name in [*singles, "oe_ratio"]]
        values.append([a.value for a, _ in pairs[:-1]] + [a.value - b.value for a, b in pairs])
        errors.append(
            [a.standard_error() for a, _ in pairs[:-1]]
            + [np.linalg.norm(a.influence() - b.influence()) for a, b in pairs]
        )
    # An SD from 400 samples has a relative error of 0.035.
    assert_allclose(np.mean(errors, axis=0), np.std(values, axis=0), rtol=0.12)


def test_metrics_converge_to_their_forms_in_true_risks(cohort):
    d = cohort(200_000, 5)
    risk = 0.8 / (1 + np.exp(0.5 - d.X[:, 0] - 0.4 * d.X[:, 1]))
    truth = TrueScores(TrueRisks(d.risk), risk, threshold=0.25)
    names = [name for name in ss.metrics.METRICS if f"expected_{name}" in TRUE_METRICS]
    table = ss.score(risk, d.y, 5, metrics=[*names, "ici"], threshold=0.25, smoother="loess")
    want = [
        TRUE_METRICS[name].compute(truth) for name in [*(f"expected_{name}" for name in names), "true_ici"]
    ]
    assert (np.abs(table.value - want) < 4 * table.se.fillna(0.0012)).all()


def test_censoring_groups_remove_the_bias_of_censoring_by_group():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=50_000)
    rate = np.array([0.03, 0.3])[group]
    failure, lost = rng.exponential(1 / rate), rng.exponential(np.array([100, 3])[group])
    y, risk = ss.outcome(np.minimum(failure, lost), failure < lost), -np.expm1(-5 * rate)
    names = ["oe_ratio", "calibration_intercept", "brier"]
    want = [1, 0, np.mean(risk * (1 - risk))]
    within, pooled = (ss.score(risk, y, 5, metrics=names, censoring_groups=g) for g in (group, None))
    assert (np.abs(within.value - want) < 3 * within.se).all()
    assert (np.abs(pooled.value - want) > 5 * pooled.se)[:2].all()


def test_expected_auc_and_the_oracle():
    rng = np.random.default_rng(1)
    true, risk = rng.random(40), rng.random(40).round(1)
    pairs = np.outer(true, 1 - true) * (1 - np.eye(40))

    def value(name, predicted):
        return TRUE_METRICS[name].compute(TrueScores(TrueRisks(true), predicted))

    assert_allclose(value("expected_auc", risk), (pairs * pair_scores(risk)).sum() / pairs.sum())
    assert_allclose(
        value("auc_shortfall", risk), (pairs * (pair_scores(true) - pair_scores(risk))).sum() / pairs.sum()
    )
    assert_allclose(
        [value(name, true) for name in ("auc_shortfall", "excess_brier", "true_ici")], 0, atol=1e-12
    )
    assert_allclose(value("bias_decile_10", true / 2), -np.sort(true)[-4:].mean() / 2)


def test_loess_of_a_few_values_gives_their_means():
    x, y = np.repeat([0.0, 1.0], [90, 10]), np.arange(100.0)
    assert_allclose(loess(x, y), np.repeat([44.5, 94.5], [90, 10]))


def test_p20_is_relative_to_the_reference():
    assert ss.metrics.p20([0.12, 0.08, 0.121, 0, 0.5], [0.1, 0.1, 0.1, 0, 0.61]) == 0.8


def test_splits_partition_the_rows():
    rng = np.random.default_rng(0)
    outcome = ss.Outcome(np.ones(23), np.ones(23, int))
    folds = k_folds(outcome, 5, rng)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(23))
    assert sorted(len(test) for _, test in folds) == [4, 4, 5, 5, 5]
    for train, test in [*folds, random_split(outcome, 0.3, rng)]:
        assert sorted([*train, *test]) == list(range(23))
    assert len(test) == 7


def test_optimism_uses_complete_pairs_and_needs_half_of_them():
    assert optimism(np.array([0.1, 0.3, np.nan])) == pytest.approx(0.2)
    assert np.isnan(optimism(np.array([np.nan, np.nan, 0.1])))
