"""Bonneville's design of 2022 with 1,000 replicates: which imputation recovers a hazard ratio?"""

import time

from common import Analysis, at_levels

import simstudy as ss

MECHANISMS = ["MCAR", "MAR", "MAR_time", "MNAR"]


def main() -> None:
    analysis = Analysis("imputation", __doc__)
    # Of their scenarios, the hardest: the larger effect, half missing, and strong mechanisms.
    study = analysis.study("designs/bonneville_2022", 10, shapes=["different"], covariate=["continuous"])
    study = at_levels(study, effect=[1.0], missing=[0.5], mechanism=MECHANISMS)
    started = time.perf_counter()
    results = analysis.run(study if analysis.quick else study.replace(replicates=1000))
    print(f"The study took {time.perf_counter() - started:.0f} s, not counting fits that were stored.")

    rows = {"Bias": {"measure": "bias"}, "Coverage": {"measure": "coverage"}}
    analysis.save_figure("methods", ss.plots.measures(results, rows, x="mechanism"))
    for measure in ("bias", "coverage", "model_se", "rmse"):
        analysis.save_table(measure, ss.tables.performance(results, measure))
    analysis.save_table("failures", ss.tables.failures(results))


if __name__ == "__main__":
    main()
