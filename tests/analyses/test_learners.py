"""The quick modes of the learners' analyses, against what theory predicts."""

import subprocess
import sys
from pathlib import Path

import pytest

import simstudy as ss

pytestmark = pytest.mark.slow

ANALYSES = Path(__file__).parents[2] / "analyses"


def run_quickly(name, out):
    subprocess.run([sys.executable, ANALYSES / f"{name}.py", "--quick", "--out", out], check=True)
    return {path.stem for path in (out / "analyses" / name).glob("*.png")}


def values(folder, measure):
    performance = ss.open_results(folder).performance
    assert (performance["value"].sel(measure="failure_rate") == 0).all()
    return performance["value"].sel(measure=measure).squeeze()


def test_weights_remove_the_bias_of_censoring_unless_leaves_are_pure(tmp_path):
    assert run_quickly("ipcw_by_learner", tmp_path) == {"bias", "deciles", "yearly", "leaf_size"}
    bias = values(tmp_path / "ipcw_by_learner", "bias").sel(censored=0.7, settings="default")
    linear = bias.sel({"method": "linear"}).to_series()
    assert abs(linear["sample_weight"]) < 0.05
    # The naive fits put the same observed cases over everyone, or over the 30% who are not censored.
    assert linear["ignore"] < -0.1
    assert 0.3 + linear["ignore"] == pytest.approx(0.3 * (0.3 + linear["drop"]), abs=0.03)

    yearly = values(tmp_path / "ipcw_by_learner_yearly", "bias")
    assert (abs(yearly.sel({"method": "linear"})) < 0.05).all()

    # No weight moves a leaf that holds one class.
    tree = values(tmp_path / "ipcw_by_leaf_size", "bias").sel({"method": "tree", "censored": 0.7})
    assert tree.sel(leaf=1) > 0.1 and abs(tree.sel(leaf=60)) < 0.05


def test_cox_ranks_best_only_where_it_is_the_true_model(tmp_path):
    pytest.importorskip("sksurv")
    assert run_quickly("registry_learners", tmp_path) == {"auc_shortfall", "validation"}
    shortfall = values(tmp_path / "registry_learners", "auc_shortfall")
    assert (shortfall > 0).all()  # nothing ranks better than the true risk
    linear = shortfall.sel(effects="linear").mean("features").to_series()
    assert linear.idxmin() == "cox"
    nonlinear = shortfall.sel(effects="nonlinear", features="expert").to_series()
    assert max(nonlinear[["forest", "kernel_svm"]]) < min(nonlinear[["cox", "svm"]])

    # Both schemes estimate the C of the same fitted model.
    true = ss.open_results(tmp_path / "registry_learners_validation").estimates["true"]
    assert (true.sel(scheme="split") == true.sel(scheme="k_fold")).all()
