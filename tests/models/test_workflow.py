import lifelines
import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from sklearn.impute import KNNImputer
from sklearn.model_selection import GridSearchCV, cross_val_score

import simstudy as ss
from simstudy.adapters.fitted import as_risk_model
from simstudy.models.workflow import UNIONS, DummyCoder, VarimaxSelector, VIFFilter, build, selected


@pytest.fixture(scope="module")
def registry(cohort):
    """`age` predicts; `a` and `b` share a factor; `copy` repeats `age`; `site` is noise."""
    data = cohort(1200, p=6, competing=0)
    age, _, shared, a, b, site = data.X.T
    table = pd.DataFrame(
        {"age": age, "a": shared + a, "b": shared + b, "copy": age * 1e9 + 2000, "same": 0.1}
    )
    table["site"] = np.array(["north", "south", "west"], object)[np.digitize(site, [-1, 1])]
    table.loc[::9, "a"], table.loc[::11, "site"] = np.nan, None
    return table, data


def test_varimax_matches_r(reference):
    selector = VarimaxSelector().fit(reference["items"])
    expected = np.array(reference["loadings"])
    assert np.abs(selector.loadings_) == pytest.approx(np.abs(expected), abs=1e-5)
    assert np.array_equal(selector.get_support(), (np.abs(expected) > 0.4).any(axis=1))


def test_factorability_of_two_variables(reference):
    X = np.array(reference["items"])[:, [0, 6]]
    selector, r = VarimaxSelector().fit(X), np.corrcoef(X.T)[0, 1]
    assert selector.kmo_ == pytest.approx(0.5)  # the partial correlation is the correlation
    assert selector.bartlett_p_ == pytest.approx(chi2.sf(-(59 - 9 / 6) * np.log(1 - r * r), 1))


def test_vif_matches_r_and_the_largest_goes_first(reference):
    assert VIFFilter(100).fit(reference["items"]).vif_ == pytest.approx(reference["vif"])
    kept = VIFFilter(max(reference["vif"]) - 1e-3).fit(reference["items"]).get_support()
    assert np.flatnonzero(~kept).tolist() == [np.argmax(reference["vif"])]


def test_the_filter_drops_constants_and_copies_but_spares_the_experts_choice(registry):
    table, data = registry
    rest = ["site[south]", "site[west]"]
    assert selected(build(ss.Cox, 5).fit(table, data.y)) == ["age", "a", "b", *rest]
    assert selected(build(ss.Cox, 5, expert=["copy"]).fit(table, data.y)) == ["a", "b", "copy", *rest]


def test_the_seven_unions(registry):
    table, data = registry
    found = {
        union: set(selected(build(ss.Cox, 5, select=union, expert=["site"]).fit(table, data.y)))
        for union in UNIONS
    }
    assert len(found) == 7
    assert found["expert"] == {"site[south]", "site[west]"}
    assert {"a", "b"} <= found["pca"] and "age" not in found["pca"]
    assert "age" in found["elastic_net"]
    for union, names in found.items():
        assert names == set().union(*(found[part] for part in union.split("+")))


@pytest.mark.parametrize(
    ("model", "tune", "best"),
    [
        (ss.Tree, {"min_samples_leaf": [1, 100]}, 100),
        (lifelines.CoxPHFitter, {"penalizer": [100, 0.01]}, 0.01),
    ],
)
def test_tuning(registry, model, tune, best):
    table, data = registry
    fitted = build(model, 5, tune=tune, metric="brier", folds=2, imputer=KNNImputer()).fit(table, data.y)
    assert list(fitted[-1].best_params_.values()) == [best]
    assert np.corrcoef(as_risk_model(fitted).predict_risk(table, [5])[:, 0], data.risk(5))[0, 1] > 0.85


def test_a_workflow_is_cross_validated_whole_and_follows_its_cause(cohort):
    data = cohort(1000, competing=1.5)
    pipeline = ss.adapt(build(ss.FineGray, 5, select="elastic_net"), cause=2)
    assert pipeline["select"].selectors[0].cause == pipeline["model"].cause == 2
    assert cross_val_score(pipeline, data.X, data.y, scoring=ss.scorer("auc", 5), cv=2).min() > 0.75


def test_the_elastic_net_keeps_what_moves_the_incidence_and_little_noise(cohort):
    data = cohort(2000, p=40, competing=1)
    kept = ss.workflow.ElasticNetSelector(5).fit(data.X, data.y).get_support()
    assert kept[:2].all() and kept[2:].mean() < 0.4


def test_a_missing_category_becomes_the_most_frequent():
    table = pd.DataFrame({"stage": ["I", "II", "III", "III", None], "age": [1, 2, 3, 4, np.nan]})
    assert DummyCoder().fit_transform(table)[-1] == pytest.approx([0, 1, np.nan], nan_ok=True)


def test_mistakes_are_named(registry):
    table, data = registry
    for vif in (4, False):
        with pytest.raises(ss.InputError, match="Did you mean 'site'"):
            build(ss.Cox, 5, select="expert", expert=["sites", "age"], vif=vif).fit(table, data.y)
    with pytest.raises(ss.InputError, match="Did you mean 'elastic_net'"):
        build(ss.Cox, 5, select="pca+elasticnet")
    with pytest.raises(ss.InputError, match="Did you mean 'max_depth'"):
        build(ss.Tree, 5, tune={"max_dept": [1]})
    with pytest.raises(ss.InputError, match="'site'.*'east'"):
        as_risk_model(build(ss.Cox, 5).fit(table, data.y)).predict_risk(table.assign(site="east"), [5])
    with pytest.raises(ss.NotEstimable, match="no variable was selected"):
        build(ss.Cox, 5, select="pca").fit(table[["age"]], data.y)


def test_a_workflow_for_the_net_risk_is_the_same_as_one_on_outcomes_with_competing_events_censored(cohort):
    data = cohort(1500, p=12, competing=1)
    censored = ss.outcome(data.y["time"], data.y["event"] == 1)

    def fitted(y, competing):
        options = {"select": "elastic_net", "tune": {"max_depth": [1, 3]}, "competing": competing}
        pipeline = build(ss.Tree(competing="censor"), 5, **options).fit(data.X, y)
        return pipeline["select"].selectors_[0].net_.coef_, pipeline["model"].cv_results_["mean_test_score"]

    for net, expected, crude in zip(
        fitted(data.y, "censor"), fitted(censored, "account"), fitted(data.y, "account"), strict=True
    ):
        assert net == pytest.approx(expected, abs=1e-12)
        assert crude != pytest.approx(expected, abs=1e-3)
    with pytest.raises(ss.InputError, match="competing"):
        ss.workflow.ElasticNetSelector(5, competing="ignore").fit(data.X, data.y)


def few_cases(cases):
    x = np.linspace(-2, 2, 100)[np.arange(100) * 37 % 100]
    event = np.where(x > np.sort(x)[-cases - 1], 1, 2 * (np.arange(100) % 5 == 0))
    return pd.DataFrame({"x": x}), ss.outcome(np.where(event == 1, 3 - x, 2 + np.arange(100) / 20), event)


@pytest.mark.filterwarnings("ignore:not estimable", "ignore:One or more of the test scores")
@pytest.mark.parametrize(("leaves", "best"), [([60, 10], 10), ([70, 60], 60)], ids=["an empty fold", "a tie"])
def test_tuning_ignores_the_order_of_its_grid(leaves, best):
    """Leaves of 60 allow no split of 80 subjects, and so rank nobody."""
    for grid in (leaves, leaves[::-1]):
        search = build(ss.Tree(), 5, tune={"min_samples_leaf": grid}).fit(*few_cases(4))["model"]
        assert search.best_params_ == {"min_samples_leaf": best} and search.best_score_ >= 0.5
    first, second = (
        ss.methods.Forest(workflow={"tune": {"max_depth": grid}}) for grid in (leaves, leaves[::-1])
    )
    assert first.stream() == second.stream()


@pytest.mark.filterwarnings("ignore:not estimable", "ignore:One or more of the test scores")
def test_a_search_that_scored_nothing_is_no_model():
    X, y = few_cases(4)
    with pytest.raises(ss.NotEstimable, match="too few cases"):
        build(ss.Tree(), 0.5, tune={"min_samples_leaf": [60, 10]}).fit(X, y)
    theirs = GridSearchCV(ss.Tree(), {"min_samples_leaf": [60, 10]}, scoring=ss.scorer("auc", 5)).fit(X, y)
    with pytest.raises(ss.NotEstimable, match="scored no candidate"):
        as_risk_model(theirs)


def test_the_coder_passes_scikit_learns_checks():
    from sklearn.utils.estimator_checks import check_estimator

    found = check_estimator(ss.workflow.DummyCoder(), on_fail=None, on_skip=None)
    assert [one["check_name"] for one in found if one["status"] == "failed"] == []
