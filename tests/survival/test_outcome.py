"""An outcome's optional fields travel with it, and nothing ignores one."""

import inspect

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import train_test_split

import simstudy as ss
from simstudy.lazy import locate
from simstudy.methods import METHODS
from simstudy.survival.splits import bootstrap_rows, k_folds, random_split

N = 60
RNG = np.random.default_rng(0)
X, TIME, EVENT = RNG.normal(size=(N, 2)), 1 + RNG.exponential(3, N), RNG.integers(3, size=N)
RISK, GROUP, PLAIN = RNG.random(N), np.arange(N) % 2, ss.outcome(TIME, EVENT)
FIELDS = {
    "entry": TIME * (np.arange(N) % 3) / 4,
    "weights": 1.0 + np.arange(N) % 5,
    "strata": ["a", "bb", "bb"] * 20,
    "cluster": np.arange(N) // 3,
}

ALL, WEIGHTED = set(FIELDS), {"entry", "weights", "cluster"}
TABLE = pd.DataFrame({"x": X[:, 0], "a": GROUP})

# How each is called, and the fields that it uses.
FUNCTIONS = {
    ss.kaplan_meier: (lambda y: ss.kaplan_meier(y).at(3).se, ALL),
    ss.aalen_johansen: (lambda y: ss.aalen_johansen(y).at(3).se, ALL),
    ss.gray_test: (lambda y: ss.gray_test(y, GROUP).statistic, {"strata"}),
    ss.logrank_test: (lambda y: ss.logrank_test(y, GROUP).statistic, ALL),
    ss.pseudo_values: (lambda y: ss.pseudo_values(y, 3), set()),
    ss.impute: (lambda y: ss.impute(TABLE, y), set()),
    ss.treatment_effect: (lambda y: ss.treatment_effect(TABLE, y, "a", 3).se, {"weights", "cluster"}),
    ss.score: (lambda y: ss.score(RISK, y, 3).se["auc"], WEIGHTED),
    ss.compare: (lambda y: ss.compare(RISK, RISK / 2, y, 3).se["brier"], WEIGHTED),
    ss.metrics.calibration_groups: (lambda y: ss.metrics.calibration_groups(RISK, y, 3).se, WEIGHTED),
}
# These give no SE, so clusters leave them as they are. Nor do weights change one subject's expected events.
CURVES = {
    ss.metrics.expected_events: lambda y: ss.metrics.expected_events(ss.Cox().fit(X, PLAIN), X, y, 3),
    ss.metrics.calibration_curve: lambda y: ss.metrics.calibration_curve(RISK, y, 3),
    ss.metrics.roc_curve: lambda y: ss.metrics.roc_curve(RISK, y, 3),
    ss.metrics.decision_curve: lambda y: ss.metrics.decision_curve(RISK, y, 3, thresholds=[0.2]),
}
REGRESSIONS = [
    *((model(), ALL) for model in (ss.Cox, ss.FineGray, ss.CauseSpecificCox, ss.Weibull, ss.Exponential)),
    (ss.FineGray(censoring="cox"), {"weights", "cluster"}),
    (ss.BinomialRegression(3), WEIGHTED),
]
LEARNERS = [
    ss.Tree(),
    ss.Forest(n_estimators=2),
    *(ss.IPCW(LogisticRegression(), 3, weighting=name) for name in ("sample_weight", "drop", "ignore")),
    ss.IPCW(LogisticRegression(), 3, censoring="cox", competing="censor"),
    ss.PseudoValue(3),
    ss.PseudoValue(3, regressor=Ridge()),
    ss.adapt(CoxPHFitter()),
    ss.adapt(KaplanMeierFitter()),
    ss.workflow.ElasticNetSelector(3, competing="censor"),
]

each_field = pytest.mark.parametrize("field", FIELDS)


def with_field(field):
    return ss.outcome(TIME, EVENT, **{field: FIELDS[field]})


def refused(field):
    return pytest.raises(ss.InputError, match=f"the outcome has {field}, which .* cannot use")


def test_everything_public_that_takes_an_outcome_is_tried_here():
    public = [getattr(module, name) for module in (ss, ss.metrics) for name in dir(module)]
    functions = {
        one for one in public if inspect.isfunction(one) and "y" in inspect.signature(one).parameters
    }
    assert functions == {*FUNCTIONS, *CURVES}
    models = {one for one in public if inspect.isclass(one) and hasattr(one, "get_params")}
    assert len(models) > 8 and models <= set(map(type, [*LEARNERS, *dict(REGRESSIONS), ss.Boosting()]))


def assert_used_or_refused(call, field, used):
    if field in used:
        assert not np.allclose(call(with_field(field)), call(PLAIN), rtol=1e-6, atol=0)
    else:
        with refused(field):
            call(with_field(field))


@each_field
@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_functions_use_or_refuse_by_name(function, field):
    call, used = FUNCTIONS[function]
    assert_used_or_refused(call, field, used)


@pytest.mark.parametrize("function", CURVES, ids=lambda function: function.__name__)
def test_curves_use_or_refuse_by_name(function):
    for field in ["entry", "strata"] + ["weights"] * (function is not ss.metrics.expected_events):
        assert_used_or_refused(CURVES[function], field, WEIGHTED)


@each_field
@pytest.mark.parametrize(("model", "used"), REGRESSIONS, ids=[repr(model) for model, _ in REGRESSIONS])
def test_regressions_use_or_refuse_by_name(model, used, field):
    assert_used_or_refused(lambda y: model.fit(X, y).se_, field, used)


@each_field
@pytest.mark.parametrize("model", LEARNERS, ids=lambda model: type(model).__name__)
def test_learners_refuse_by_name(model, field):
    with refused(field):
        model.fit(X, with_field(field))


def test_boosting_uses_or_refuses_by_name():
    for field in ("entry", "weights", "strata"):
        assert_used_or_refused(lambda y: ss.Boosting().fit(X, y).predict_risk(X, [3]), field, WEIGHTED)


@pytest.mark.parametrize("model", dict(REGRESSIONS), ids=repr)
def test_sample_weight_means_weights(model):
    expected = model.fit(X, with_field("weights")).se_
    assert np.array_equal(model.fit(X, PLAIN, sample_weight=FIELDS["weights"]).se_, expected)
    with pytest.raises(ss.InputError, match="not both"):
        model.fit(X, with_field("weights"), sample_weight=FIELDS["weights"])


@pytest.mark.parametrize("field", ["entry", "weights", "strata"])
@pytest.mark.parametrize("metric", ss.metrics.METRICS)
def test_each_metric_uses_or_refuses_by_name(metric, field):
    def value(y):
        curves = np.column_stack([RISK / 2, RISK])
        return ss.score(curves, y, 3, metrics=metric, times=[1, 3], threshold=0.2).value

    assert_used_or_refused(value, field, ss.metrics.METRICS[metric].supports)


def test_a_metric_gets_the_fields_that_it_supports():
    class Clusters(ss.Metric):
        supports = ("cluster",)

        def compute(self, scores):
            return len(set(scores.observed.outcome.cluster))

    assert ss.score(RISK, with_field("cluster"), 3, metrics=Clusters()).value.item() == 20
    with refused("strata"):
        ss.score(RISK, with_field("strata"), 3, metrics=Clusters())


@each_field
@pytest.mark.parametrize("kind", sorted(METHODS.places.keys() - {"model", "python", "r", "ipcw"}))
def test_a_study_refuses_a_method_before_it_runs(kind, field):
    class Registry(ss.SurvivalSource):
        columns = property(lambda self: ss.Columns(("a", "b")))
        outcome_fields = property(lambda self: (field,))

    method, ignoring = (locate(METHODS.places[kind])(ignore=ignored) for ignored in ([], [field]))
    sample = ss.Sample(ss.Outcome.of(with_field(field)), X, ss.Columns(("a", "b")), 3)
    ignoring.check(Registry(horizon=3))
    assert ignoring.fit(sample, RNG).view.outcome.fields == ()
    if field in method.supports:
        assert method.fit(sample, RNG).view.outcome.fields == (field,)
        return
    with pytest.raises(ss.InputError, match=rf'has {field}, which .* cannot use.*ignore = \["{field}"\]'):
        method.check(Registry(horizon=3))
    with refused(field):  # and if a source does not say what its samples hold
        method.fit(sample, RNG)


def test_a_users_function_gets_every_field_in_a_copy_of_its_own():
    sample = ss.Sample(ss.Outcome.of(ss.outcome(TIME, EVENT, **FIELDS)), X, ss.Columns(("a", "b")), 3)

    def method(own, rng):
        own.time *= 2
        own.outcome.weights[:] = 7
        return {"frame": own.to_frame(), "y": own.y}

    seen = ss.methods.Python(function=method).fit(sample, RNG).answers.given
    assert list(seen["frame"]) == [*seen["y"].dtype.names, "a", "b"] == ["time", "event", *FIELDS, "a", "b"]
    assert np.array_equal(seen["y"]["time"], 2 * TIME) and np.array_equal(sample.time, TIME)
    assert np.array_equal(sample.outcome.weights, FIELDS["weights"])


def test_fields_follow_their_rows():
    y = ss.outcome(TIME, EVENT, **FIELDS)
    rows, _, part, _ = train_test_split(np.arange(N), y, random_state=0)
    outcome = ss.Outcome.of(y)
    for found in (ss.Outcome.of(part), outcome.take(rows), outcome.censoring_others(1).take(rows)):
        for name, values in FIELDS.items():
            assert np.array_equal(getattr(found, name), np.asarray(values)[rows])


def test_random_splits_do_not_cut_through_clusters():
    outcome = ss.Outcome.of(with_field("cluster"))
    for split in [*k_folds(outcome, 3, RNG, evenly=EVENT == 1), random_split(outcome, 0.3, RNG)]:
        assert len(split.test) in (18, 21) and set(outcome.cluster[split.train]).isdisjoint(
            outcome.cluster[split.test]
        )
    drawn = np.bincount(bootstrap_rows(outcome, RNG), minlength=N).reshape(-1, 3)
    assert (drawn == drawn[:, :1]).all() and drawn.sum() == N and drawn.max() > 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"entry": [0, 2, 1]}, "entry must be before the subject's time; found 2.0 at position 1"),
        ({"entry": [0, np.nan, 1]}, "entry must be finite"),
        ({"entry": [0]}, "entry needs a value for each of the 3"),
        ({"weights": [1, -1, 1]}, "weights must be finite and not negative"),
        ({"weights": [0, 0, 0]}, "all 0"),
        ({"strata": ["a", None, "b"]}, "strata must be a label; found None at position 1"),
        ({"cluster": [1, np.nan, 2]}, "cluster must be a label"),
        ({"cluster": [1, "1", 2]}, "mixes numbers with text"),
        ({"cluster": 3}, "a value for each"),
        ({"strata": pd.Series([1, 2, 3], [5, 6, 7]), "weights": pd.Series([1, 1, 1])}, "different indexes"),
    ],
)
def test_a_wrong_field_is_named(fields, message):
    with pytest.raises(ss.InputError, match=message):
        ss.outcome([1, 2, 3], [1, 0, 1], **fields)


def test_a_field_that_is_not_known_is_not_ignored():
    y = pd.DataFrame({"time": TIME, "event": EVENT, "weight": RISK}).to_records(index=False)
    with pytest.raises(ss.InputError, match="unknown field 'weight'. Did you mean 'weights'"):
        ss.kaplan_meier(y)
