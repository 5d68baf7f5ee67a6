"""How do Cox, Fine-Gray and their tests part as a treatment's effect on the competing event varies?"""

from dataclasses import replace

from common import Analysis

import simstudy as ss

MODELS, TESTS = ["cox", "fine_gray"], ["logrank", "gray"]


def main() -> None:
    analysis = Analysis("cox_or_fine_gray", __doc__)
    results = analysis.run(analysis.study("cox_or_fine_gray", 100, on_death=[-1.0, 0.0, 1.0]))

    rows = {
        "Bias for the log HR": {"measure": "bias", "estimand": "hr"},
        "Coverage of\nthe log HR": {"measure": "coverage", "estimand": "hr"},
        "Coverage of\nthe log SHR": {"measure": "coverage", "estimand": "shr"},
        "Rejection rate": {"measure": "rejection", "estimand": "same_hazard", "methods": TESTS},
        "Mean absolute error of risks": {"measure": "mae", "estimand": "risks"},
    }
    figure = ss.plots.measures(results, rows, x="on_death")
    figure.axes[-1].set_ylim(bottom=0)
    analysis.save_figure("effects", figure)

    shown = {"at": {"on_death": [-1.0, 0.0, 1.0]}, "across": "method"}
    for name, measures, estimands, methods in [
        ("coefficients", ["bias", "coverage"], ["hr", "shr"], MODELS),
        ("tests", "rejection", ["same_hazard", "same_incidence"], TESTS),
        ("predictions", ["bias", "mae"], "risks", None),
    ]:
        table = ss.tables.performance(results, measures, estimand=estimands, methods=methods, **shown)
        analysis.save_table(name, replace(table, caption=f"{name.capitalize()} for failure by 5 years."))


if __name__ == "__main__":
    main()
