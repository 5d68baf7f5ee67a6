import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

import simstudy as ss


def test_the_default_split_sees_a_covariate_that_acts_only_on_the_competing_cause(cohort):
    data, new = cohort(3000, competing=1.5), cohort(3000, seed=1, competing=1.5)

    def error(criterion):
        forest = ss.Forest(
            n_estimators=40, min_samples_leaf=50, max_features=None, criterion=criterion, random_state=0
        )
        return np.sqrt(np.mean((forest.fit(data.X, data.y).predict_risk(new.X, 5)[:, 0] - new.risk(5)) ** 2))

    assert error("subdistribution") < min(0.06, 0.8 * error("cause_specific"))


def test_with_one_cause_the_criteria_and_views_coincide(cohort):
    data = cohort()
    one_cause = ss.outcome(data.y["time"], data.y["event"] == 1)

    def risk(y, **options):
        return (
            ss.Forest(n_estimators=5, random_state=1, **options).fit(data.X, y).predict_risk(data.X, [2, 5])
        )

    assert np.array_equal(risk(one_cause), risk(one_cause, criterion="cause_specific"))
    assert np.array_equal(risk(one_cause), risk(data.y, competing="censor", n_jobs=2))


def test_importance_orders_the_covariates_and_keeps_a_category_whole(cohort):
    data = cohort(3000, competing=1.5)
    table = pd.DataFrame(
        {"noise": data.X[:, 2], "frailty": pd.qcut(data.X[:, 1], 3, list("abc")), "age": data.X[:, 0]}
    )
    importance = ss.Forest(n_estimators=40, random_state=0).fit(table, data.y).permutation_importance(5)
    assert importance["age"] > importance["frailty"] > 0.003 > abs(importance["noise"])


def test_out_of_bag_risks_have_not_seen_their_own_outcome(cohort):
    data = cohort(2000)
    noise = np.random.default_rng(5).normal(size=(2000, 3))
    forest = ss.Forest(n_estimators=30, min_samples_leaf=3, random_state=0).fit(noise, data.y)
    assert ss.score(forest.predict_risk(noise, 5)[:, 0], data.y, 5, metrics=["auc"])["value"].item() > 0.8
    assert abs(ss.score(forest.out_of_bag_risk(5), data.y, 5, metrics=["auc"])["value"].item() - 0.5) < 0.05
    informed = ss.Forest(n_estimators=30, random_state=0).fit(data.X, data.y)
    assert np.corrcoef(informed.out_of_bag_risk(5), data.risk(5))[0, 1] > 0.9


@pytest.mark.parametrize("name", ["Tree", "Forest"])
def test_they_are_scikit_learn_estimators_with_the_defaults_of_their_methods(cohort, name):
    data, model = cohort(), getattr(ss, name)(random_state=0)
    method = getattr(ss.methods, name)()
    own = model.get_params().keys() - {"cause", "n_jobs", "random_state"}
    assert {key: getattr(method, key) for key in own} == {key: getattr(model, key) for key in own}
    search = GridSearchCV(model, {"min_samples_leaf": [40, 500]}, scoring=ss.scorer("auc", 5), cv=2)
    best = search.fit(data.X, data.y).best_estimator_
    assert best.min_samples_leaf == 40
    assert np.array_equal(pickle.loads(pickle.dumps(best)).predict(data.X), best.predict(data.X))


@pytest.mark.parametrize("columns", [0, 2])
@pytest.mark.parametrize("cause", [1, 3])
def test_nothing_to_split_on_gives_aalen_johansen(cohort, columns, cause):
    y, X = cohort().y, np.ones((300, columns))
    expected = ss.aalen_johansen(y, cause).at([0, 5]).value
    assert ss.Tree(cause).fit(X, y).predict_risk(X[:1], [0, 5])[0] == pytest.approx(expected)


def test_mistakes_are_named(cohort):
    data = cohort()
    with pytest.raises(ss.InputError, match="min_samples_leaf: found 0"):
        ss.Forest(min_samples_leaf=0).fit(data.X, data.y)
    with pytest.raises(ss.InputError, match="only 3 columns"):
        ss.Forest(max_features=4).fit(data.X, data.y)
    with pytest.raises(ss.InputError, match="missing"):
        ss.Tree().fit(data.X, data.y).predict_risk([[0, np.nan, 0]], 1)
    with pytest.raises(ss.NotEstimable, match="past follow-up"):
        ss.Tree().fit([[0], [1]], ss.outcome([1, 2], [1, 0])).predict_risk([[0]], 3)
    with pytest.raises(ss.NotEstimable, match="out of bag"):
        ss.Forest(n_estimators=2, max_samples=1.0).fit(data.X, data.y).permutation_importance(5)


@pytest.mark.parametrize(
    ("estimator", "method"),
    [(ss.Tree, ss.methods.Tree), (ss.Forest, ss.methods.Forest), (ss.Boosting, ss.methods.Boosting)],
)
def test_an_estimator_and_its_method_have_the_same_options_and_defaults(estimator, method):
    """scikit-learn reads the options from a signature, so they must be written there too."""
    own = estimator().get_params()
    options = {name: own[name] for name in own.keys() - {"cause", "formula", "n_jobs", "random_state"}}
    assert options == dict(method.settings())
