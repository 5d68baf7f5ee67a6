"""The prediction and validation estimands, driven as the engine drives them."""

import pickle
import subprocess
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import simstudy as ss
from simstudy.adapters.fitted import as_risk_model
from simstudy.core.names import Variant
from simstudy.core.protocols import Replicate, ScenarioContext
from simstudy.core.seeds import Streams
from simstudy.estimands.prediction import Prediction
from simstudy.estimands.validation import Validation
from simstudy.mechanisms import SOURCES
from simstudy.survival.risk_model import Predictor

COX, FINE_GRAY = ss.methods.Cox(), ss.methods.FineGray()
SCHEMES = ("apparent", "split", "k_fold", "bootstrap")


class World:
    """Constant hazards, 0.04 exp(0.7 x) of failure and 0.03 of death, unless `data` says otherwise."""

    def __init__(self, reference=None, **data):
        table = {
            "n": 400,
            "horizon": 5,
            "covariates": {"x": {"kind": "normal"}, "z": {"kind": "bernoulli", "p": 0.5}},
            "causes": [
                {"name": "failure", "shape": 1, "scale": 25, "effects": {"x": 0.7}},
                {"name": "death", "shape": 1, "scale": 1 / 0.03},
            ],
            "censoring": {"kind": "exponential", "share": 0.2},
        }
        self.source = SOURCES.parse(table | data, "data")
        self.population = self.source.population(self.source.prepare())
        self.setting = ScenarioContext(self.source, 0.95, lambda goal: reference)

    def goal(self, estimand):
        return pickle.loads(pickle.dumps(estimand.pose("goal", self.setting)))

    def replicate(self, number=0):
        streams = Streams(1, "scenario")
        return Replicate(number, self.population.draw(streams.rng("data", number)), self.population, streams)

    def record(self, estimand, method, replicate=None):
        goal, replicate = self.goal(estimand), replicate or self.replicate()
        return goal.record(replicate.fit(method), goal.target(replicate))


@dataclass
class Given:
    """A method whose model ignores the data."""

    model: object
    is_random = answers_by_name = False

    def fit_in(self, replicate):
        return self.fit(replicate.sample, None)

    def fit(self, sample, rng):
        answer = Predictor(as_risk_model(self.model))
        return SimpleNamespace(method=self, sample=sample, answer=lambda goal: answer)

    refit = fit


def predicting(function, **attributes):
    return Given(SimpleNamespace(predict_risk=function, **attributes))


def incidence(X, times, death=0.03):
    failure = 0.04 * np.exp(0.7 * X[:, :1])
    return failure / (failure + death) * -np.expm1(-(failure + death) * times)


ORACLE = predicting(incidence)
RANKER = Given(SimpleNamespace(predict_ranking=lambda X: 10 * X[:, 0]))


@pytest.fixture(scope="module")
def world():
    return World()


def test_the_oracle_has_no_error(world):
    perfect = {
        "bias": 0,
        "mae": 0,
        "rmse": 0,
        "auc_shortfall": 0,
        "true_ici": 0,
        "expected_calibration_slope": 1,
    }
    record = world.record(Prediction(metrics=list(perfect), time=3), ORACLE)
    assert_allclose([record[name] for name in perfect], list(perfect.values()), atol=1e-5)


def test_the_net_risk_as_target(world):
    net = predicting(lambda X, times: incidence(X, times, death=0))
    record = world.record(Prediction(target="net_risk", metrics=["oe_ratio"], test_n=100_000), net)
    assert record["mae"] < 1e-6 and abs(record["oe_ratio"] - 1) < 0.025
    assert world.record(Prediction(), net)["bias"] > 0.01


def test_analysts_metrics_are_those_of_score_on_the_test_sample(world):
    estimand = Prediction(metrics=list(ss.metrics.METRICS), threshold=0.2, censoring_groups="z", time=4)
    test = world.goal(estimand).target(world.replicate()).new.subjects.sample
    times, y = np.linspace(0, 4, 21), ss.outcome(test.time, test.event)
    want = ss.score(incidence(test.X, times), y, 4, times=times, threshold=0.2, censoring_groups=test.X[:, 1])
    record = world.record(estimand, ORACLE)
    assert_allclose([record[name] for name in want.index], want.value)
    assert tuple(record) == world.goal(estimand).measures


def test_errors_that_cancel_in_the_mean_show_by_decile(world):
    record = world.record(
        Prediction(metrics=["bias_by_decile"]), predicting(lambda X, _: np.full(len(X), 0.2))
    )
    deciles = [record[f"bias_decile_{k}"] for k in range(1, 11)]
    assert (np.diff(deciles) < 0).all() and deciles[0] > 0.1 and deciles[-1] < -0.2
    assert_allclose(np.mean(deciles), record["bias"])


def test_more_deaths_at_a_fixed_failure_hazard_lower_the_oe_ratio(world):
    frail = Prediction(
        metrics=["oe_ratio", "expected_oe_ratio"],
        test_n=100_000,
        population={"causes": {"death": {"multiplier": 5}}},
    )
    x, weights = np.polynomial.hermite_e.hermegauss(40)
    want = weights @ incidence(x[:, None], 5, death=0.15) / (weights @ incidence(x[:, None], 5))
    record = world.record(frail, ORACLE)
    assert_allclose(record["expected_oe_ratio"], want, atol=1e-3)
    assert_allclose(record["oe_ratio"], want, atol=0.02)


def test_true_risks_use_covariates_from_before_they_went_missing():
    world = World(covariates={"x": {"kind": "normal", "missing": 0.3}})
    record = world.record(Prediction(), predicting(lambda X, times: incidence(np.nan_to_num(X), times)))
    assert 0.01 < record["mae"] < 0.05


def test_only_a_fixed_test_sample_is_the_same_in_every_replicate(world):
    def twice(estimand):
        return (world.record(estimand, ORACLE, world.replicate(k)) for k in (0, 1))

    first, second = twice(Prediction(fixed_test=True, test_n=50))
    assert_allclose(first["predictions"], second["predictions"], rtol=0)
    first, second = twice(Prediction(test_n=50))
    assert "predictions" not in first and first["expected_brier"] != second["expected_brier"]


def test_models_get_only_the_measures_that_apply(world):
    estimand = Prediction(metrics=["uno_c", "brier", "integrated_brier"], fixed_test=True)
    ranked, oracle = world.record(estimand, RANKER), world.record(estimand, ORACLE)
    assert ranked == {name: oracle[name] for name in ("expected_auc", "uno_c")}
    assert set(oracle) - set(world.record(estimand, predicting(incidence, horizon=5))) == {"integrated_brier"}
    assert world.record(Validation(scheme="split", metric="brier"), RANKER) == {}


def test_a_metric_that_is_not_estimable_is_nan_with_its_reason(world):
    with pytest.warns(RuntimeWarning, match="calibration_slope: the predictions are constant"):
        record = world.record(
            Prediction(metrics=["calibration_slope"]), predicting(lambda X, _: np.zeros(len(X)))
        )
    assert np.isnan(record["calibration_slope"]) and record["expected_auc"] == pytest.approx(0.5)


@pytest.mark.parametrize("bad", [np.nan, -0.01, 1.01])
def test_impossible_risks_are_an_error(world, bad):
    with pytest.raises(ss.InputError, match="risks from 0 to 1"):
        world.record(Prediction(), predicting(lambda X, _: np.where(X[:, 0] > 2, bad, 0.1)))


def test_p20_against_the_reference_method():
    world, estimand = World(reference=FINE_GRAY), Prediction(metrics=["p20"], fixed_test=True)
    cox, reference = world.record(estimand, COX), world.record(estimand, FINE_GRAY)
    assert reference["p20"] == 1
    assert cox["p20"] == np.mean(np.abs(cox["predictions"] / reference["predictions"] - 1) <= 0.2)
    assert list(world.goal(estimand).depends_on().values()) == [FINE_GRAY]
    assert not world.goal(Prediction()).depends_on()


def test_a_failed_reference_costs_only_p20():
    world = World(reference=predicting(np.linalg.solve))
    with pytest.warns(RuntimeWarning, match="the reference method failed"):
        record = world.record(Prediction(metrics=["p20"]), ORACLE)
    assert np.isnan(record["p20"]) and record["mae"] < 1e-6


def test_measures_can_be_added_by_name(world):
    estimand = Prediction(metrics=["auc"]).with_measures(["coverage", "bias", "ici", "auc", "bias_decile_3"])
    assert world.goal(estimand).measures[5:] == ("auc", "ici", "bias_decile_3")
    assert Prediction().with_measures(["bias", "rmse"]) == Prediction()


def test_lists_expand_into_plain_estimands():
    assert [e.time for e in Prediction(time=[1, 2.5]).expand(Variant("p")).values()] == [1, 2.5]
    assert list(map(str, Prediction(time=[1, 2.5]).expand(Variant("p")))) == ["p[time=1]", "p[time=2.5]"]
    expanded = Validation(scheme=["split", "k_fold"], metric=["auc", "brier"]).expand(Variant("v"))
    assert len(expanded) == 4
    assert expanded[Variant("v", (("metric", "brier"), ("scheme", "split")))] == Validation(
        scheme="split", metric="brier"
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"metrics": ["aux"]}, "Did you mean 'auc'"),
        ({"metrics": ["expected_net_benefit"]}, "threshold"),
        ({"time": 6}, "follow"),
        ({"time": [1, 1]}, "differ"),
        ({"cause": "deaths"}, "Did you mean 'death'"),
        ({"population": {"causes": {"deaths": {"multiplier": 2}}}}, "population"),
        ({"censoring_groups": "x"}, "censoring_groups"),
        ({"censoring_groups": "y"}, "unknown covariate"),
    ],
)
def test_mistakes_are_named(world, fields, message):
    with pytest.raises(ss.InputError, match=message):
        for estimand in Prediction(**fields).expand(Variant("p")).values():
            world.goal(estimand)


def test_resampling_removes_the_optimism_of_an_overfitted_model():
    noise = {f"noise{k}": {"kind": "normal"} for k in range(8)}
    world = World(n=200, covariates={"x": {"kind": "normal"}, **noise})
    estimands = Validation(scheme=SCHEMES, folds=5, resamples=15, test_n=2000).expand(Variant("v")).values()
    records = [[world.record(e, FINE_GRAY, world.replicate(k)) for e in estimands] for k in range(60)]
    assert all(len({record["true"] for record in row}) == 1 for row in records)
    errors = np.array([[record["estimate"] - record["true"] for record in row] for row in records])
    apparent, split, k_fold, bootstrap = errors.mean(axis=0)
    assert apparent > 0.06 and max(abs(split), abs(k_fold), abs(bootstrap)) < apparent / 2
    assert errors[:, 1].std() > errors[:, 3].std()


def test_schemes_against_a_plain_loop(world):
    replicate = world.replicate()
    X, y = replicate.sample.X, ss.outcome(replicate.sample.time, replicate.sample.event)

    def brier(train, test):
        risk = ss.FineGray().fit(X[train], y[train]).predict_risk(X[test], [5])
        return ss.score(risk, y[test], 5, metrics="brier").value.brier

    everyone, resamples = np.arange(400), replicate.rng("validation bootstrap").integers(400, size=(3, 400))
    held_out = replicate.rng("validation split").permutation(400) < 120
    fold = replicate.rng("validation k_fold").permutation(400) % 3
    want = [
        brier(everyone, everyone),
        brier(~held_out, held_out),
        np.mean([brier(fold != k, fold == k) for k in range(3)]),
        brier(everyone, everyone)
        - np.mean([brier(rows, rows) - brier(rows, everyone) for rows in resamples]),
    ]
    estimands = Validation(metric="brier", scheme=SCHEMES, folds=3, resamples=3).expand(Variant("v")).values()
    assert_allclose([world.record(e, FINE_GRAY, replicate)["estimate"] for e in estimands], want)


def test_a_record_does_not_depend_on_what_else_is_run(world):
    forest = ss.methods.Forest(n_estimators=3)
    estimand = Validation(metric="brier", scheme="k_fold", folds=3, test_n=100)
    replicate = world.replicate()
    world.record(Prediction(test_n=100), forest, replicate)
    world.record(estimand, COX, replicate)
    world.record(Validation(metric="auc", scheme="k_fold", folds=3, test_n=100), forest, replicate)
    assert_allclose(*(list(world.record(estimand, forest, r).values()) for r in (replicate, None)), rtol=0)


def test_a_fold_without_cases_is_not_estimable(world):
    with pytest.raises(ss.NotEstimable):
        world.record(Validation(scheme="k_fold", folds=100), ORACLE)


def test_posing_imports_no_compiler_and_scoring_no_tables():
    program = """
import sys, simstudy.estimands.prediction, simstudy.estimands.validation
assert "numba" not in sys.modules
import simstudy.estimands.new_subjects, simstudy.evaluation.internal
import simstudy.metrics.calibration, simstudy.metrics.overall
assert not {"pandas", "sklearn", "scipy.special", "scipy.stats"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
