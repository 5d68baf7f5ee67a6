import numpy as np
import pytest

import simstudy as ss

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
    (folder / "study.toml").write_text(STUDY)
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
