"""The report of a study whose tables are levels of factors."""

import simstudy as ss


def test_whole_tables_as_levels(tmp_path):
    study = ss.Study(
        seed=1,
        replicates=10,
        factors={
            "deaths": [0.0, 0.3],
            "death": {"constant": {"name": "death", "risk": "$deaths"}},
            "estimator": {"naive": {"kind": "kaplan_meier"}, "right": {"kind": "aalen_johansen"}},
        },
        data={"n": 100, "horizon": 1, "causes": [{"name": "failure", "risk": 0.2}, "$death"]},
        estimands={"risk": {"kind": "cumulative_incidence"}},
        methods={"chosen": "$estimator"},
        labels={"risk": r"math:$\beta_1$"},
    )
    results = ss.run(study, tmp_path, workers=1, progress=False)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "One scenario (deaths = 0.3) was as follows." in page
    assert "the factor estimator set every setting" in page
    assert next(ss.plots.default_figures(results))[1].startswith("Bias: β_1")
