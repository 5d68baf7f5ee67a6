"""What does it cost to ignore delayed entry, or clusters?"""

from common import Analysis

import simstudy as ss


def main() -> None:
    analysis = Analysis("entry_and_clusters", __doc__)

    entry = analysis.run(analysis.study("designs/delayed_entry", 100, never_seen=[0.05, 0.3]))
    rows = {
        "Bias of the risk": {"measure": "bias", "estimand": "risk"},
        "Coverage of the risk": {"measure": "coverage", "estimand": "risk"},
        "Bias of the log SHR": {"measure": "bias", "estimand": "shr"},
    }
    analysis.save_figure("entry", ss.plots.measures(entry, rows, x="never_seen", width=4.5))
    for estimand in ("risk", "shr"):
        table = ss.tables.performance(entry, ["bias", "empirical_se", "coverage"], estimand=estimand)
        analysis.save_table(f"entry_{estimand}", table)

    clusters = analysis.run(analysis.study("designs/clusters", 100, frailty=[0.0, 0.5], centre=[50]))
    rows = {
        "Coverage of the risk": {"measure": "coverage", "estimand": "risk"},
        "Size of the test": {"measure": "rejection", "estimand": "same"},
    }
    analysis.save_figure("clusters", ss.plots.measures(clusters, rows, x="frailty"))
    table = ss.tables.performance(
        clusters, ["bias", "coverage"], estimand="risk", at={"randomised": "patients"}
    )
    analysis.save_table("clusters_risk", table)
    analysis.save_table("clusters_test", ss.tables.performance(clusters, "rejection", estimand="same"))


if __name__ == "__main__":
    main()
