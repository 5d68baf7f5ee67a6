import pytest

import simstudy as ss
from simstudy.mechanisms.nulls import acting_covariates, null_holds
from tests.project import needs_r

pytestmark = pytest.mark.slow

COVARIATES = {
    "z": {"kind": "normal", "count": 6, "correlation": {"ar1": 0.5}},
    "stage": {"kind": "categorical", "levels": ["I", "II", "III"]},
    "gene": {"kind": "noise", "count": 3},
}
FAILURE = {"name": "failure", "risk": 0.4, "effects": {"z1": 0.9, "z2^2": 0.1, "stage[III]": 1.0}}
DEATH = {"name": "death", "risk": 0.2, "effects": {"z5": 1.0}}
DATA = {"n": 500, "horizon": 5, "covariates": COVARIATES, "causes": [FAILURE, DEATH]}


def run(folder, methods, estimands=None, **data):
    estimands = estimands or {"chosen": {"kind": "selection", "of": "hazard"}}
    study = ss.Study(seed=1, replicates=6, data=DATA | data, estimands=estimands, methods=methods)
    results = ss.run(study, folder, workers=1, report=False)
    return results, results.table().set_index(["estimand", "method", "measure"]).value.sort_index()


@pytest.mark.parametrize("of", ["hazard", "incidence"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"frailty": 0.5},
        {
            "causes": [
                {"name": "failure", "kind": "fine_gray", "p": 0.4, "scale": 3, "effects": FAILURE["effects"]},
                {"name": "death", "scale": 5, "effects": {"z5": 1.0}},
            ]
        },
    ],
)
def test_those_that_act_are_those_whose_adjusted_null_fails(of, changes):
    mechanism = ss.mechanisms.Mechanism(**DATA | changes)
    structure, names = mechanism.structure(), mechanism.columns.covariates
    for cause in (1, 2):
        others = {name: tuple(other for other in names if other != name) for name in names}
        failing = {name for name in names if not null_holds(structure, of, cause, name, others[name])}
        assert acting_covariates(structure, of, cause) == failing


def picks(sample, rng):
    return {"chosen": ["z1", "stage[II]", "stage[III]", "z5", "gene2"]}


def test_selections_are_counted_by_covariate(tmp_path):
    methods = {
        "own": {"kind": "python", "function": picks},
        "none": {"kind": "cox", "alpha": 10},
        "forced": {"kind": "cox", "alpha": 10, "unpenalised": ["z1", "z2", "stage"]},
        "curved": {"kind": "cox", "alpha": 10, "formula": "z1 + z2^2 + z3", "unpenalised": ["z2"]},
        "bic": {"kind": "fine_gray", "alpha": "bic"},
    }
    results, value = run(tmp_path, methods)
    names = [
        "true_selections",
        "false_selections",
        "missed_selections",
        "exact_selection",
        "false_discovery_rate",
    ]
    expected = {
        "own": [2, 2, 1, 0, 0.5],
        "none": [0, 0, 3, 0, 0],
        "forced": [3, 0, 0, 1, 0],
        "curved": [1, 0, 2, 0, 0],
    }
    assert {method: value["chosen", method][names].tolist() for method in expected} == expected
    assert value["chosen", "bic", "true_selections"] >= 2
    aims = results.outline.scenarios[0].aims["chosen"]
    assert {name: aim.note for name, aim in aims.items()} == {
        "bic": "aims at the covariates that act on the cumulative incidence"
    }


def test_a_penalised_method_gives_no_interval_and_no_test(tmp_path):
    estimands = {
        "hr": {"kind": "log_hazard_ratio", "covariate": "z1"},
        "test": {"kind": "test", "of": "hazard", "covariate": "z1"},
        "prediction": {"kind": "prediction", "test_n": 200},
    }
    methods = {
        "cox": {"kind": "cox"},
        "ridge": {"kind": "cox", "alpha": 0.5, "l1_ratio": 0},
        "trees": {"kind": "boosting"},
    }
    _, value = run(tmp_path, methods, estimands)
    assert value["hr", "ridge", "mean"] < 0.6 * value["hr", "cox", "mean"]
    assert value["hr", "ridge"][["coverage", "model_se"]].isna().all()
    assert "ridge" not in value["test"]
    assert value["prediction", "trees", "rmse"] < 0.15


@needs_r
@pytest.mark.parametrize(("answer", "true"), [('c("z1", "z2")', 2), ('"z1"', 1), ("character(0)", 0)])
def test_an_r_function_names_its_selection(tmp_path, answer, true):
    (tmp_path / "own.R").write_text(f"picks <- function(sample) list(chosen = {answer})", "utf-8")
    _, value = run(tmp_path / "out", {"own": {"kind": "r", "function": f"{tmp_path}/own.R:picks"}})
    assert value["chosen", "own", "true_selections"] == true


def test_a_name_that_is_no_covariate_stops_the_run(tmp_path):
    with pytest.raises(ss.InputError, match="names of the selected covariates"):
        run(tmp_path, {"own": {"kind": "python", "function": lambda sample, rng: {"chosen": [0, 1]}}})
