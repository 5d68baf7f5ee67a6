"""The kidney cohort of Truchot et al., and where its agreement of Cox and Fine-Gray ends."""

from dataclasses import replace

import numpy as np
from common import Analysis

import simstudy as ss


def main() -> None:
    analysis = Analysis("kidney", __doc__)
    cohort = analysis.run(analysis.study("kidney_cohort", 20))
    analysis.save_table("reproduction", beside_the_paper(cohort))

    sweep = analysis.run(analysis.study("kidney_more_deaths", 10, deaths=[0.123, 0.6]))
    rows = {
        "Observed / expected failures": {"measure": "expected_oe_ratio"},
        "Mean absolute error of risks": {"measure": "mae"},
        "Share of risks within 20% of Cox's": {"measure": "p20", "methods": ["fine_gray", "both_causes"]},
    }
    figure = ss.plots.measures(sweep, rows, x="deaths")
    figure.axes[0].set_xticks([0.2, 0.4, 0.6], ["0.2", "0.4", "0.6"])
    figure.axes[4].set_ylim(bottom=0)  # of the second row
    analysis.save_figure("more_deaths", figure)

    measures = ["expected_oe_ratio", "mae", "p20", "expected_auc"]
    table = ss.tables.performance(sweep, measures, estimand="incidence")
    analysis.save_table("more_deaths", replace(table, caption="Predicting the 7-year incidence of failure."))
    table = ss.tables.performance(sweep, "expected_oe_ratio", methods="cox", across="estimand")
    analysis.save_table("cox_by_validation", table)


def beside_the_paper(results: ss.Results) -> ss.tables.Table:
    links, limits = results.outline.factors["link"], ss.large_sample(results)
    # A million subjects give the quartiles of follow-up to about 0.005 years.
    times = [results.population(link=link).draw(np.random.default_rng(1), 10**6).time for link in links]

    def simulated(estimand: str, method: str, measure: str, factor: int = 1) -> list[str]:
        found = results.performance.sel({"estimand": estimand, "method": method, "measure": measure})
        return list(
            map(ss.tables.with_mcse, factor * found.value.values, factor * found.mcse.values, strict=True)
        )

    def exact(values: object) -> list[str]:
        return [f"{value:.2f}" for value in np.asarray(values)]

    def follow_up(share: float) -> list[str]:
        return exact(np.quantile(times, share, axis=1))

    ratio = limits["log_subhazard_ratio[score]"] / limits["log_hazard_ratio[score]"]
    rows = [
        ["Tuned", "Aalen-Johansen, %", "15.67", *simulated("risk", "aj", "mean", 100)],
        ["Tuned", "Seen to fail, %", "13.65", *exact(100 * limits["observed[failure]"])],
        ["Tuned", "Seen to die, %", "10.50", *exact(100 * limits["observed[death]"])],
        ["Tuned", "Median follow-up, years", "5.77", *follow_up(0.5)],
        ["Tuned", "C-index, Cox", "0.809", *simulated("c_censored", "cox", "mean")],
        ["Follows", "1 − KM, %", "16.71", *simulated("risk", "km", "mean", 100)],
        ["Follows", "C-index, Fine-Gray", "0.800", *simulated("c_competing", "fine_gray", "mean")],
        ["Follows", "C-index, Cox, deaths competing", "–", *simulated("c_competing", "cox", "mean")],
        ["Follows", "MAPE, Cox", "0.0140", *simulated("stability", "cox", "instability")],
        ["Follows", "MAPE, Fine-Gray", "0.0138", *simulated("stability", "fine_gray", "instability")],
        ["Follows", "P20, %", "99", *simulated("same", "fine_gray", "p20", 100)],
        ["Follows", "Log SHR / log HR", "0.81 to 0.92", *exact(ratio)],
        ["Follows", "Lower quartile of follow-up, years", "3.52", *follow_up(0.25)],
    ]
    header = ["Status", "Quantity", "Paper", *(f"Effect on death {link}" for link in links)]
    note = (
        "Monte Carlo standard errors are in parentheses; our other values are the population's. "
        "The paper's log SHR / log HR is for the three predictors that its text singles out as smaller."
    )
    return ss.tables.Table("The derivation cohort of Truchot et al. (2024), and ours.", header, rows, 2, note)


if __name__ == "__main__":
    main()
