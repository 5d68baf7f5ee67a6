"""The quick modes of the learners' analyses, against what theory predicts."""

import pytest

from tests.analyses.quick import analyse

pytestmark = pytest.mark.slow


def values(results, measure):
    assert not results.performance["value"].sel(measure="failure_rate").any()
    return results.performance["value"].sel(measure=measure).squeeze()


def test_weights_remove_the_bias_of_censoring_unless_leaves_are_pure(tmp_path):
    studies = "ipcw_by_learner", "ipcw_by_learner_yearly", "ipcw_by_leaf_size"
    _, exact, yearly, leaves = analyse(tmp_path, "ipcw_by_learner", *studies)
    bias = values(exact, "bias").sel(censored=0.6, settings="default").to_series()
    assert (bias[["linear", "survival_forest", "hazard_boosting"]].abs() < 0.05).all()
    # The naive fits put the same observed cases over everyone, or over the 40% who are not censored.
    assert bias["event_free"] < -0.1
    assert 0.3 + bias["event_free"] == pytest.approx(0.4 * (0.3 + bias["dropped"]), abs=0.03)
    assert abs(values(yearly, "bias").to_series()["linear"]) < 0.05

    # No weight moves a leaf that holds one class, so the censored are as good as dropped.
    tree = values(leaves, "bias").sel({"method": "tree"})
    assert tree.sel(leaf=1).item() == pytest.approx(bias["dropped"], abs=0.04)
    assert abs(tree.sel(leaf=60)) < 0.05 < tree.sel(leaf=1)


def test_cox_ranks_best_only_where_it_is_the_true_model(tmp_path):
    pytest.importorskip("sksurv")
    _, models, choice = analyse(
        tmp_path, "registry_learners", "registry_learners", "registry_learners_choice"
    )
    shortfall = values(models, "auc_shortfall")
    assert (shortfall > 0).all()  # nothing ranks better than the true risk
    linear, curved = (shortfall.sel(effects=truth).to_series() for truth in ("linear", "nonlinear"))
    assert linear["cox"] < min(linear[["tree", "forest", "spline_cox"]])
    assert max(curved[["forest", "spline_cox", "kernel_svm"]]) < min(curved[["cox", "svm"]])

    # Both schemes estimate the C of the same fitted model.
    true = choice.estimates["true"]
    assert (true.sel(scheme="split") == true.sel(scheme="k_fold")).all()
