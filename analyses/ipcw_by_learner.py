"""For which learners do censoring weights remove the bias of censoring?"""

from common import Analysis, at_levels, with_methods

import simstudy as ss

CLASSIFIERS = ["linear", "neural", "tree", "forest", "boosting"]
LEARNERS = [*CLASSIFIERS, "survival_forest", "hazard_boosting"]
MISTAKES = ["linear", "dropped", "event_free", "net"]


def main() -> None:
    analysis = Analysis("ipcw_by_learner", __doc__)
    study = analysis.study("ipcw_by_learner", 2, censored=[0.0, 0.6], competing=[0.1])
    results = analysis.run(study)
    panels = {"row": "settings", "col": "competing", "methods": LEARNERS}
    analysis.save_figure("bias", ss.plots.measure(results, x="censored", **panels))
    analysis.save_table("bias", ss.tables.performance(results, ["bias", "rmse"], methods=LEARNERS))
    mistakes = ss.tables.performance(results, "bias", methods=MISTAKES, at={"settings": "default"})
    analysis.save_table("mistakes", mistakes)
    analysis.save_table("failures", ss.tables.failures(results))

    ends = {"at": {"censored": [0.0, 0.6], "competing": 0.1, "settings": "restrained"}, "methods": LEARNERS}
    analysis.save_figure("deciles", ss.plots.measure(results, x="decile", col="censored", **ends))
    analysis.save_table(
        "deciles", ss.tables.performance(results, ["bias_decile_1", "bias_decile_10"], **ends)
    )

    worst = with_methods(
        at_levels(study, censored=[0.6], competing=[0.1], settings=["default"]), *CLASSIFIERS
    )
    # Two resamples are enough to measure a bias.
    drawn = {
        name: table | {"weighting": "bootstrap", "n_resamples": 2} for name, table in worst.methods.items()
    }
    for part, variant in {
        "bootstrap": worst.replace(methods=drawn),
        "yearly": worst.replace(data=worst.data | {"reporting": {"every": 1, "between": 0.2}}),
    }.items():
        analysis.save_table(part, ss.tables.performance(analysis.run(variant, part), "bias"))

    leaves = analysis.run(analysis.study("ipcw_by_leaf_size", 6, leaf=[1, 60]))
    analysis.save_figure("leaf_size", ss.plots.measure(leaves, x="leaf", width="double"))
    analysis.save_table("leaf_size", ss.tables.performance(leaves, "bias"))


if __name__ == "__main__":
    main()
