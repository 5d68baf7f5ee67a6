"""The quick modes of the analyses of observational data and of frontiers, against what theory predicts."""

import pandas as pd
import pytest

from tests.analyses.quick import agrees, analyse, found

pytestmark = pytest.mark.slow


def test_only_aipw_withstands_each_wrong_model(tmp_path):
    _, results = analyse(tmp_path, "treatment_effects", "ozenne_2020_wrong")
    assert agrees(found(results, "effect", "aipw", "bias"), 0)
    for method, needs in {"g": ["outcome"], "ipw": ["treatment", "censoring"]}.items():
        for wrong in results.outline.factors["wrong"]:
            assert agrees(found(results, "effect", method, "bias", wrong=wrong), 0) == (wrong not in needs)


def test_each_handling_of_missing_values_holds_where_its_assumption_does(tmp_path):
    _, results = analyse(tmp_path, "imputation", "bonneville_2022")
    assert agrees(found(results, "hr", "compatible", "bias", mechanism=["MCAR", "MAR", "MAR_time"]), 0)
    assert agrees(found(results, "hr", "dropped", "bias", mechanism=["MCAR", "MAR", "MNAR"]), 0)
    assert not agrees(found(results, "hr", "chained", "bias", mechanism="MCAR"), 0)


def test_ignored_entry_biases_and_ignored_clusters_mislead(tmp_path):
    _, entry, clusters = analyse(tmp_path, "entry_and_clusters", "delayed_entry", "clusters")
    assert agrees(found(entry, "risk", "aj", "bias"), 0) and agrees(
        found(entry, "shr", "fine_gray", "bias"), 0
    )
    assert found(entry, "risk", "aj_ignoring", "bias", never_seen=0.3).value < -0.05
    assert agrees(found(clusters, "risk", "aj_ignoring", "bias"), 0)
    size = found(clusters, "same", "fine_gray_ignoring", "rejection", frailty=0.5).value
    assert size.sel(randomised="patients") < 0.15 < size.sel(randomised="centres")


def test_the_frontiers_and_the_rule_of_thumb(tmp_path):
    folder, *_ = analyse(tmp_path, "frontiers")
    # With no covariate, algebra puts 1 - KM a tenth above a risk of 0.25 at a competing risk of 0.159.
    assert pd.read_csv(tmp_path / "frontiers_risk/solution.csv").level.between(0.135, 0.185).all()
    weaker, stronger = pd.read_csv(tmp_path / "frontiers_shr/solution.csv").level
    assert weaker / stronger == pytest.approx(2, rel=0.25)  # the gap is about in proportion to both
    assert not pd.read_csv(folder / "cohorts.csv")["Overall risk"].str.contains("✗").any()
