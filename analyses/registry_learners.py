"""At a registry's size, when do a survival tree, forest or SVM beat Cox, and can a 70:30 split tell?"""

from common import Analysis

import simstudy as ss

LABELS = {
    "features": "Feature set",
    "scheme": "Validation",
    "scheme=split": "70:30 split",
    "scheme=k_fold": "5-fold cross-validation",
    "internal": "the validated C",
}


def validation_study(study: ss.Study, replicates: int, test_n: int) -> ss.Study:
    """The same data and models, on one feature set. The slow Gaussian SVM is left out."""
    internal = {"kind": "validation", "target": "net_risk", "metric": "harrell_c", "test_n": test_n}
    study = study.replace(
        replicates=replicates,
        factors=study.factors | {"features": ["expert+elastic_net"], "scheme": ["split", "k_fold"]},
        estimands={"internal": internal | {"scheme": "$scheme", "folds": 5}},
        methods={name: table for name, table in study.methods.items() if name != "kernel_svm"},
    )
    return study.replace(labels=study.labels | LABELS)


def cost_of_choosing(results: ss.Results) -> ss.tables.Table:
    """The protocol picks the model with the highest validated C. How much true C does that give up?"""
    fits, labels = results.estimates.squeeze(["features", "estimand"]).compute(), results.outline.labels
    lost = fits["true"].max("method") - fits["true"].isel({"method": fits["estimate"].argmax("method")})
    scenarios = lost.to_series().groupby(["size", "effects", "scheme"], sort=False)
    rows = [
        [str(size), labels[f"effects={effects}"], labels[f"scheme={scheme}"]]
        + [ss.tables.with_mcse(x.mean(), x.sem()) for x in ((loss > 0.01).astype(float), loss)]
        for (size, effects, scheme), loss in scenarios
    ]
    header = ["Transplants", "Truth", "Validation", "Share losing over 0.01", "Mean loss"]
    caption = "True C lost by choosing the model with the highest validated C, rather than the best."
    return ss.tables.Table(
        caption, header, rows, keys=3, note="Monte Carlo standard errors are in parentheses."
    )


if __name__ == "__main__":
    analysis = Analysis("registry_learners", __doc__)
    study = analysis.study("registry_learners", 2, size=[1000], features=["expert", "pca+elastic_net"])
    results = analysis.run(study)
    validation = validation_study(study, *((2, 2000) if analysis.quick else (32, 50_000)))
    validated = ss.run(validation, analysis.out / "registry_learners_validation", report=False)

    panels = {"row": "size", "col": "effects"}
    for name, figure in {
        "auc_shortfall": ss.plots.measure(results, "auc_shortfall", "features", **panels),
        "validation": ss.plots.measure(validated, "rmse", "scheme", **panels),
    }.items():
        figure.axes[0].set_ylim(bottom=0)
        analysis.save_figure(name, figure)

    for measure in ("harrell_c", "auc_shortfall"):
        analysis.save_table(measure, ss.tables.performance(results, measure, across="method"))
    against_cox = ss.tables.differences(results, "harrell_c", reference="cox", across="method")
    analysis.save_table("against_cox", against_cox)
    errors = ["mean", "empirical_se", "bias", "rmse"]
    analysis.save_table("validation", ss.tables.performance(validated, errors, across="method"))
    analysis.save_table("choice", cost_of_choosing(validated))
    analysis.save_table("failures", ss.tables.failures(results))
