import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

import simstudy as ss
from simstudy.survival import elastic_net
from simstudy.survival.comparisons import arrange
from simstudy.survival.elastic_net import ElasticNet, Likelihood
from simstudy.survival.likelihood import standardise
from simstudy.survival.penalised import cross_validated

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/penalties.json").read_text("utf-8"))
R = {name: np.array(values) for name, values in REFERENCE.items()}
X, UNTIED, TIED = R["X"], ss.outcome(R["time"], R["event"]), ss.outcome(R["tied"], R["event"])
OBSERVATIONAL = ss.outcome(R["time"], R["event"], R["entry"], R["weights"], R["strata"])


@pytest.mark.parametrize(
    ("name", "model", "y"),
    [
        ("lasso", ss.Cox(ties="breslow"), TIED),
        ("efron", ss.Cox(), TIED),
        ("ridge", ss.Cox(l1_ratio=0), UNTIED),
        ("observational", ss.Cox(l1_ratio=0.5), OBSERVATIONAL),
        ("spared", ss.Cox(unpenalised=["x4"]), UNTIED),
        ("fine_gray", ss.FineGray(l1_ratio=0.6), UNTIED),
    ],
)
def test_paths_and_single_fits_equal_glmnet(name, model, y):
    table = pd.DataFrame(X).add_prefix("x")
    path = model.path(table, y, R["lambda"][::-1])
    assert_array_equal(path.index, R["lambda"])
    assert_allclose(path * X.std(axis=0), R[name] * X.std(axis=0), atol=5e-5)
    for alpha, expected in zip(R["lambda"], R[name], strict=True):
        coef = model.set_params(alpha=alpha).fit(table, y).coef_
        assert_allclose(coef, expected, atol=1e-6)
        assert_array_equal(coef == 0, expected == 0)


def test_a_path_starts_where_the_first_column_is_about_to_enter():
    path = ss.Cox(ties="breslow").path(X, TIED, 20)
    assert path.index[0] == pytest.approx(R["largest"], rel=1e-8)
    assert not path.iloc[0].any()
    assert path.iloc[1].any()


def test_cross_validation_equals_glmnet_on_the_same_folds():
    sets = arrange(ss.Outcome.of(TIED).sets, 1, efron=False).comparisons
    Z, whole = standardise(X, sets.rows)[0][:-1], Likelihood(sets, np.ones(len(X)))
    parts = [whole.among(R["folds"][sets.rows] != k) for k in range(1, 6)]
    found = cross_validated(
        whole, [ElasticNet(Z, part, 1.0, np.zeros(6, bool)) for part in parts], R["lambda"]
    )
    assert_allclose(found["deviance"], R["cv_deviance"], atol=2e-5)
    assert_allclose(found["se"], R["cv_se"], atol=2e-5)


def cox_score(Z, y, beta):
    """Without ties, by its definition."""
    risk, at_risk = np.exp(Z @ beta), y["time"] >= y["time"][y["event"] == 1, None]
    return (Z[y["event"] == 1] - at_risk @ (Z * risk[:, None]) / (at_risk @ risk)[:, None]).sum(axis=0) / len(
        Z
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_optimum_meets_the_kkt_conditions_with_more_columns_than_subjects(cohort, seed):
    rng, data = np.random.default_rng(seed), cohort(80, seed, p=200)
    Z = data.X + rng.normal(size=(80, 1)) * (seed % 3)
    Z = (Z - Z.mean(axis=0)) / Z.std(axis=0)
    alpha, share = rng.uniform(0.005, 0.1), [1, 0.5, 0.05, 0][seed % 4]
    beta = ss.Cox(alpha=alpha, l1_ratio=share).fit(Z, data.y).coef_
    pull = cox_score(Z, data.y, beta) - alpha * (1 - share) * beta
    assert_allclose(pull[beta != 0], alpha * share * np.sign(beta[beta != 0]), atol=1e-7)
    assert (np.abs(pull[beta == 0]) <= alpha * share + 1e-7).all()


@pytest.mark.parametrize(
    "model", [ss.Cox, ss.FineGray, ss.CauseSpecificCox, lambda **o: ss.FineGray(censoring="cox", **o)]
)
def test_a_slight_penalty_gives_the_plain_fit_and_a_great_one_the_overall_risk(model):
    plain, slight, great = (model(alpha=alpha).fit(X, TIED) for alpha in (0, 1e-10, 10))
    assert_allclose(slight.predict_risk(X, [1, 3]), plain.predict_risk(X, [1, 3]), atol=1e-7)
    assert great.selected_ == []
    assert np.ptp(great.predict_risk(X, [3])) == 0


def test_whole_weights_act_as_copies_of_rows():
    copies = np.random.default_rng(0).integers(0, 4, len(X))
    weighted = ss.FineGray(alpha=0.04).fit(X, TIED, sample_weight=copies)
    assert_allclose(
        weighted.coef_, ss.FineGray(alpha=0.04).fit(X.repeat(copies, 0), TIED.repeat(copies)).coef_, atol=1e-8
    )


@pytest.mark.parametrize("alpha", ["cv", "cv_1se", "bic"])
@pytest.mark.parametrize("y", [TIED, OBSERVATIONAL])
def test_a_chosen_penalty_is_the_best_by_its_table_in_any_order_of_rows(alpha, y):
    model, rows = ss.FineGray(alpha=alpha).fit(X, y), np.random.default_rng(1).permutation(len(X))
    table = model.tuning_
    best = table.iloc[:, 0].idxmin()
    if alpha == "cv_1se":
        best = table.index[table.deviance <= table.deviance[best] + table.se[best]].max()
    assert model.alpha_ == best
    assert_allclose(model.coef_, ss.FineGray(alpha=best).fit(X, y).coef_, atol=1e-8)
    assert_allclose(model.coef_, ss.FineGray(alpha=alpha).fit(X[rows], y[rows]).coef_, atol=1e-8)


def test_a_constant_column_is_left_out_and_copies_share_one_coefficient():
    coef = ss.Cox(ties="breslow", alpha=0.05).fit(np.column_stack([X, np.ones(len(X)), X[:, 0]]), TIED).coef_
    assert_allclose([coef[0] + coef[7], *coef[1:7]], [*R["lasso"][1], 0], atol=1e-6)


def test_a_penalised_fit_claims_no_uncertainty():
    model = ss.Cox(alpha=0.05).fit(X, TIED)
    assert model.summary()[["se", "lower", "upper", "p_value"]].isna().all(axis=None)
    assert np.isnan(model.fit_.risk_at(X[0], 2.0).se)
    for diagnostic in (model.dfbeta, model.schoenfeld, model.test_proportionality):
        with pytest.raises(ss.InputError, match="without a penalty"):
            diagnostic()


def test_scikit_learn_can_tune_it():
    search = GridSearchCV(ss.FineGray(), {"alpha": [0.02, 10]}, cv=3, scoring=ss.scorer("brier", 3))
    assert search.fit(X, TIED).best_params_ == {"alpha": 0.02}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha"),
        ({"alpha": "auto"}, "alpha"),
        ({"alpha": 0.1, "l1_ratio": 2}, "l1_ratio"),
        ({"alpha": "bic", "l1_ratio": 0.5}, "l1_ratio = 1"),
        ({"alpha": 0.1, "unpenalised": "age"}, "unknown variable 'age'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.Cox(**options).fit(X, TIED)


def test_too_many_columns_in_play_are_refused(monkeypatch):
    monkeypatch.setattr(elastic_net, "MOST_COLUMNS", 4)
    with pytest.raises(ss.InputError, match="6 columns in play"):
        ss.Cox(alpha=0.1, l1_ratio=0).fit(X, TIED)


def test_an_unpenalised_column_that_separates_is_a_failure():
    table = pd.DataFrame({"a": -R["time"], "b": X[:, 0]})
    with pytest.raises(ss.NotConverged, match="separates"):
        ss.Cox(alpha=0.1, unpenalised=["a"]).fit(table, UNTIED)
