import numpy as np
import pytest

import simstudy as ss
from simstudy.core.protocols import Replicate
from simstudy.core.seeds import Streams

STUDY = """
aim = "Prediction and validation"
seed = 3
replicates = 20

[factors]
deaths = [1, 5]

[data]
n = 600
horizon = 5
covariates = { x = { kind = "normal" } }
causes = [
    { name = "failure", shape = 1, risk = 0.25, effects = { x = 0.7 } },
    { name = "death", shape = 1, risk = 0.12 },
]
censoring = { kind = "exponential", share = 0.2 }

[estimands]
fixed = { kind = "prediction", time = [2, 5], fixed_test = true, test_n = 200, metrics = ["p20"] }
external = { kind = "prediction", population = { causes = { death = { multiplier = "$deaths" } } } }
internal = { kind = "validation", scheme = ["apparent", "k_fold"], folds = 3, test_n = 1000 }

[methods]
fine_gray = { kind = "fine_gray" }
cox = { kind = "cox" }

[performance]
measures = ["bias", "oe_ratio", "p20", "instability"]
"""


@pytest.fixture(scope="module")
def value(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.toml").write_text(STUDY, "utf-8")
    performance = ss.run(ss.load_study(folder / "study.toml"), out=folder / "out", report=False).performance
    assert np.nanmax(performance.value.sel(measure="failure_rate")) == 0
    return lambda estimand, measure, method="fine_gray": (
        performance.value.sel({"estimand": estimand, "measure": measure, "method": method}).values
    )


def test_a_factor_can_change_the_test_population(value):
    same, frail = value("external", "oe_ratio")
    assert abs(same - 1) < 0.07 and 0.7 < frail < 0.85


def test_cox_overstates_the_incidence(value):
    assert (value("external", "bias", "cox") - value("external", "bias") > 0.01).all()


def test_a_fixed_test_sample_gives_instability(value):
    early, late = (value(f"fixed[time={time}]", "instability") for time in (2, 5))
    assert (early > 0.005).all() and (early < late).all() and (late < 0.04).all()
    assert (value("fixed[time=5]", "p20") == 1).all()


def test_validation_is_judged_against_each_fitted_models_own_value(value):
    assert np.abs(value("internal[scheme=k_fold]", "bias")).max() < 0.025


def analysed(estimand, missing=0.0, **more):
    covariates = {"x": {"kind": "normal", "missing": missing}, "z": {"kind": "normal"}}
    causes = [{"name": "f", "risk": 0.4, "effects": {"x": 0.8}}, {"name": "d", "risk": 0.2}]
    data = {"n": more.pop("n", 200), "horizon": 5, "covariates": covariates, "causes": causes}
    methods = {
        "fg": {"kind": "fine_gray", "missing": "drop", "covariates": more.pop("covariates", ["x", "z"])}
    }
    return ss.Study(seed=1, replicates=1, data=data, estimands={"e": estimand}, methods=methods, **more)


def test_an_internal_validation_sees_only_the_complete_cases():
    study = analysed({"kind": "validation", "scheme": "apparent", "test_n": 100}, missing=0.5)
    again = ss.replay(study)
    seen = again.sample.take(~np.isnan(again.sample.X[:, 0]))
    y = ss.outcome(seen.time, seen.event)
    risk = ss.FineGray().fit(seen.X, y).predict_risk(seen.X, [5])[:, 0]
    expected = ss.score(risk, y, 5, metrics="auc").loc["auc"]
    assert again.fits[["estimate", "se"]].values[0] == pytest.approx([expected.value, expected.se])


@pytest.mark.parametrize("scheme", ["apparent", "split", "k_fold", "bootstrap"])
def test_no_scheme_depends_on_a_value_that_is_missing(scheme):
    estimand = {"kind": "validation", "scheme": scheme, "folds": 3, "resamples": 5, "test_n": 100}
    scenario = analysed(estimand, missing=0.4).compile().scenarios[0]
    goal, population, found = scenario.posed_estimands["e"], scenario.source.population(), []
    for hidden in (0.0, 3.0):
        sample = population.draw(np.random.default_rng(1))
        sample.complete_X[np.isnan(sample.X)] += hidden
        replicate = Replicate(0, sample, population, Streams(1, ""))
        found.append(goal.record(replicate.fit(scenario.methods["fg"]), goal.target(replicate))["estimate"])
    assert found[0] == found[1]


def test_a_fixed_test_sample_does_not_depend_on_the_training_size():
    estimand = {"kind": "prediction", "fixed_test": True, "metrics": ["auc"], "test_n": 300}
    study = analysed(estimand, n="$size", covariates=["x"], factors={"size": [300, 301]})
    # With one covariate, the AUC is that of the test sample alone.
    assert len({ss.replay(study, {"size": size}).fits.auc[0] for size in (300, 301)}) == 1
