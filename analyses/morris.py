"""The worked example of Morris, White and Crowther, beside their results."""

from common import Analysis

import simstudy as ss

METHODS = ["exponential", "weibull", "cox"]
# Value and MCSE by method, computed from the estimates that Morris, White and Crowther saved (MIT licence).
THEIRS = {
    ("Bias", "bias", "constant"): [(-0.0029, 0.0052), (-0.0032, 0.0052), (-0.0021, 0.0052)],
    ("Bias", "bias", "rising"): [(0.0494, 0.00345), (0.0048, 0.0038), (0.0062, 0.0038)],
    ("Empirical SE", "empirical_se", "constant"): [(0.2093, 0.0037), (0.2094, 0.0037), (0.2091, 0.0037)],
    ("Empirical SE", "empirical_se", "rising"): [(0.1381, 0.0024), (0.1516, 0.0027), (0.1511, 0.0027)],
    ("Model SE", "model_se", "constant"): [(0.20790, 0.00025), (0.20797, 0.00025), (0.20800, 0.00025)],
    ("Model SE", "model_se", "rising"): [(0.15389, 0.00011), (0.15412, 0.00011), (0.15423, 0.00011)],
    ("Coverage", "coverage", "constant"): [(0.9544, 0.0052), (0.9544, 0.0052), (0.9544, 0.0052)],
    ("Coverage", "coverage", "rising"): [(0.9600, 0.0049), (0.9556, 0.0051), (0.9575, 0.0050)],
}


def main() -> None:
    analysis = Analysis("morris", __doc__)
    results = analysis.run(analysis.study("morris", 400))
    analysis.save_figure("zip", ss.plots.zip_plot(results))
    analysis.save_table("performance", beside_theirs(results))


def beside_theirs(results: ss.Results) -> ss.tables.Table:
    labels, rows = results.outline.labels, []
    for (name, measure, baseline), theirs in THEIRS.items():
        for method, (value, mcse) in zip(METHODS, theirs, strict=True):
            at = {"estimand": "effect", "baseline": baseline, "method": method, "measure": measure}
            found = results.performance.sel(at)
            ours, error = found.value.item(), found.mcse.item()
            z = (ours - value) / (error**2 + mcse**2) ** 0.5
            keys = [name, labels[f"baseline={baseline}"], labels[method]]
            rows.append(
                [*keys, ss.tables.with_mcse(ours, error), ss.tables.with_mcse(value, mcse), f"{z:z.1f}"]
            )
    header = ["Measure", "Baseline hazard", "Method", "Ours", "Morris et al.", "z"]
    note = "Monte Carlo standard errors are in parentheses; z is the difference over its own MCSE."
    return ss.tables.Table(
        "The log hazard ratio of treatment, whose true value is −0.5.", header, rows, 3, note
    )


if __name__ == "__main__":
    main()
