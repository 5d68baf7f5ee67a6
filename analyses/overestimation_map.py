"""When do competing risks matter? A map of how far 1 - KM overstates a risk."""

import numpy as np
from common import Analysis

import simstudy as ss


def main() -> None:
    analysis = Analysis("overestimation_map", __doc__)
    study = analysis.study("overestimation_map", 100, event=[0.1, 0.4], competing=[0.0, 0.1, 0.3, 0.5])
    results = analysis.run(study)

    # The contours need no simulation, so their grid can be finer than the tiles and reach their edges.
    steps = 3 if analysis.quick else 17
    finer = {"event": np.linspace(0.025, 0.425, steps), "competing": np.linspace(0, 0.525, steps)}
    limit = ss.large_sample(study.replace(factors=study.factors | finer))["km_gap[event]"]
    figure = ss.plots.heat_map(
        results,
        x="competing",
        y="event",
        methods="km",
        contours=limit.rename("large-sample bias"),
        levels=[0.005, 0.02, 0.05, 0.1, 0.2],
    )
    analysis.save_figure("map", figure)
    analysis.save_table("bias", against_limits(results))


def against_limits(results: ss.Results) -> ss.tables.Table:
    limits, rows = ss.large_sample(results)["km_gap[event]"], []
    for timing in limits.timing.values:
        for event in (0.1, 0.4):
            for competing in (0.1, 0.3, 0.5):
                at = {"timing": timing, "event": event, "competing": competing}
                cells = [
                    results.performance.sel(at | {"estimand": "risk", "method": method, "measure": measure})
                    for method in ("km", "aj")
                    for measure in ("bias", "coverage")
                ]
                rows.append(
                    [timing, str(event), str(competing)]
                    + [f"{limits.sel(at).item():.4f}"]
                    + [ss.tables.with_mcse(cell.value.item(), cell.mcse.item()) for cell in cells]
                )
    header = ["Competing hazard", "Risk of the event", "Competing risk", "1 − KM: large-sample bias"]
    header += [f"{method}: {measure}" for method in ("1 − KM", "AJ") for measure in ("bias", "coverage")]
    note = "Monte Carlo standard errors are in parentheses."
    return ss.tables.Table(
        "Bias and coverage for the 5-year risk, with 1,000 subjects.", header, rows, 3, note
    )


if __name__ == "__main__":
    main()
