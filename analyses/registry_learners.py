"""At a registry's size, when do a survival tree, forest or SVM beat Cox, and can a 70:30 split tell?"""

from common import Analysis, at_levels, with_methods

import simstudy as ss

FEATURES = {
    "expert": "Experts",
    "pca": "Components",
    "elastic_net": "Elastic net",
    "expert+elastic_net": "Experts and net",
}
SCHEMES = {"split": "70:30 split", "k_fold": "5-fold cross-validation"}


def main() -> None:
    analysis = Analysis("registry_learners", __doc__)
    study = analysis.study("registry_learners", 2, size=[1000])
    smallest = study.factors["size"][0]

    models = analysis.run(at_levels(study, size=[smallest]))
    analysis.save_figure("auc_shortfall", ss.plots.lollipop(models, "auc_shortfall", col="effects"))
    analysis.save_table("models", ss.tables.performance(models, ["harrell_c", "auc_shortfall"]))
    for reference in ("cox", "spline_cox"):
        analysis.save_table(
            f"against_{reference}", ss.tables.differences(models, "harrell_c", reference=reference)
        )
    analysis.save_table("failures", ss.tables.failures(models))

    # The feature sets and the choice of a model matter where the truth is not linear.
    curved = with_methods(
        at_levels(study, size=[smallest], effects=["nonlinear"]), "cox", "spline_cox", "forest"
    )
    by_features = at_levels(curved, features=list(FEATURES))
    labels = {f"features={level}": label for level, label in FEATURES.items()}
    features = analysis.run(by_features.replace(labels=by_features.labels | labels), "features")
    analysis.save_figure("features", ss.plots.measure(features, "auc_shortfall", "features", width=4.5))
    analysis.save_table("features", ss.tables.performance(features, "auc_shortfall"))

    test_n = 2000 if analysis.quick else 50_000
    cox = analysis.run(
        validating(with_methods(at_levels(study, effects=["linear"]), "cox"), test_n), "validation"
    )
    analysis.save_table("validation", ss.tables.performance(cox, ["mean", "empirical_se", "bias", "rmse"]))
    analysis.save_table("choice", cost_of_choosing(analysis.run(validating(curved, test_n), "choice")))


def validating(study: ss.Study, test_n: int) -> ss.Study:
    """The same data and models, with Harrell's C estimated from the training sample alone."""
    internal = {"kind": "validation", "target": "net_risk", "metric": "harrell_c", "test_n": test_n}
    study = study.replace(
        factors=study.factors | {"scheme": list(SCHEMES)},
        estimands={"internal": internal | {"scheme": "$scheme", "folds": 5}},
    )
    labels = {"scheme": "Validation", "internal": "the validated C"}
    return study.replace(
        labels=study.labels | labels | {f"scheme={key}": text for key, text in SCHEMES.items()}
    )


def cost_of_choosing(results: ss.Results) -> ss.tables.Table:
    """The protocol picks the model with the highest validated C. How much true C does that give up?"""
    fits, rows = results.estimates.squeeze().compute(), []
    lost = fits["true"].max("method") - fits["true"].isel({"method": fits["estimate"].argmax("method")})
    for scheme, label in SCHEMES.items():
        loss = lost.sel(scheme=scheme).to_series()
        rows.append([label, *(ss.tables.with_mcse(x.mean(), x.sem()) for x in (1.0 * (loss > 0.01), loss))])
    caption = "True C lost by choosing the model with the highest validated C, rather than the best."
    note = "Monte Carlo standard errors are in parentheses."
    return ss.tables.Table(caption, ["Validation", "Share losing over 0.01", "Mean loss"], rows, 1, note)


if __name__ == "__main__":
    main()
