"""One call that gives several methods, or an answer for each time."""

import numpy as np
import pytest

import simstudy as ss

DATA = {"n": 50, "horizon": 5, "causes": [{"name": "failure", "shape": 1, "rate": 0.1}]}
RISKS = {"risk": {"kind": "cumulative_incidence", "time": [1, 3, 5]}}


def run(folder, function, estimands=RISKS, **keys):
    methods = {"mine": {"kind": "python", "function": function, **keys}}
    study = ss.Study(seed=1, replicates=8, data=DATA, estimands=estimands, methods=methods)
    return ss.run(study, folder, workers=1, report=False)


def by_time(sample, rng, times):
    return {"risk": ss.Estimate(1 - np.exp(-0.1 * times), se=times / 100)}


def three(sample, rng):
    value = rng.normal()
    return {"a": {"it": value}, "b": {"it": 2 * value}, "c": ss.NotEstimable("no answer")}


def test_an_array_by_time(tmp_path):
    found = run(tmp_path, by_time).table().set_index("measure").value
    assert list(found["bias"]) == pytest.approx([0, 0, 0], abs=1e-9)
    assert list(found["model_se"]) == pytest.approx([0.01, 0.03, 0.05])


def test_an_array_without_times_is_not_guessed_at(tmp_path):
    with pytest.raises(ss.InputError, match="3 values for 'risk'"):
        run(tmp_path, lambda sample, rng: {"risk": np.zeros(3)})


def test_several_methods_come_from_one_call(tmp_path):
    results = run(tmp_path, three, {"it": {"kind": "statistic"}}, returns=["a", "b", "c"])
    fits = results.rows(0).set_index("method")
    np.testing.assert_array_equal(2 * fits.estimate["mine[returns=a]"], fits.estimate["mine[returns=b]"])
    assert set(fits.status["mine[returns=c]"]) == {"not estimable"}
    found = results.table().query("method == 'mine[returns=a]'").set_index("measure").value.dropna()
    assert found["mean"] == pytest.approx(fits.estimate["mine[returns=a]"].mean())
    assert "bias" not in found


def test_a_stranger_among_them_is_named(tmp_path):
    with pytest.raises(ss.InputError, match="unknown method 'c'"):
        run(tmp_path, three, {"it": {"kind": "statistic"}}, returns=["a", "b"])


def all_causes(scores):
    return scores.risks_by_cause.sum(axis=1).mean()


def test_a_metric_can_read_the_risks_of_every_cause(tmp_path):
    causes = [{"name": "failure", "risk": 0.2}, {"name": "death", "risk": 0.5}]
    study = ss.Study(
        seed=1,
        replicates=20,
        data=DATA | {"n": 2000, "covariates": {"x": {"kind": "normal"}}, "causes": causes},
        estimands={"risks": {"kind": "prediction", "metrics": [all_causes], "test_n": 100}},
        methods={"both": {"kind": "cause_specific_cox"}},
    )
    found = ss.run(study, tmp_path, workers=1, report=False).table().set_index("measure").loc["all_causes"]
    assert found.value == pytest.approx(0.7, abs=3.5 * found.mcse)
