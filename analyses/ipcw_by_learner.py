"""For which learners do censoring weights remove the bias of censoring?"""

from common import Analysis

import simstudy as ss

if __name__ == "__main__":
    analysis = Analysis("ipcw_by_learner", __doc__)
    study = analysis.study(
        "ipcw_by_learner", 2, censored=[0.0, 0.7], weighting=["sample_weight", "drop", "ignore"]
    )
    exact = analysis.run(study)
    visits = study.replace(
        data=study.data | {"reporting": {"every": 1, "between": 0.2}},
        factors=study.factors | {"weighting": ["sample_weight"]},
    )
    visits = visits.replace(labels=visits.labels | {"censored": "Share censored, under yearly reporting"})
    yearly = ss.run(visits, analysis.out / "ipcw_by_learner_yearly", report=False)
    leaves = analysis.run(analysis.study("ipcw_by_leaf_size", 2, leaf=[1, 60]))

    extremes = {"weighting": "sample_weight", "censored": [0.0, 0.7]}
    analysis.save_figure("bias", ss.plots.measure(exact, x="censored", row="settings", col="weighting"))
    analysis.save_figure(
        "deciles", ss.plots.measure(exact, x="decile", at=extremes, row="settings", col="censored")
    )
    analysis.save_figure("yearly", ss.plots.measure(yearly, x="censored", col="settings"))
    analysis.save_figure("leaf_size", ss.plots.measure(leaves, x="leaf", col="censored"))

    analysis.save_table("bias", ss.tables.performance(exact, "bias", across="method"))
    ends = ["bias_decile_1", "bias_decile_10", "rmse"]
    analysis.save_table("deciles", ss.tables.performance(exact, ends, at=extremes, across="method"))
    analysis.save_table("yearly", ss.tables.performance(yearly, "bias", across="method"))
    analysis.save_table("leaf_size", ss.tables.performance(leaves, "bias", across="method"))
    analysis.save_table("failures", ss.tables.failures(exact))
