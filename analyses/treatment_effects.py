"""Which estimators of a treatment's effect withstand a wrong model, as competing events grow common?"""

from common import Analysis, at_levels

import simstudy as ss

COVARIATES = [f"{block}{number}" for block in "zb" for number in range(1, 7)]
# These three act on the treatment, on both causes and on censoring. Ozenne's wrong models leave them out too.
TOO_FEW = [name for name in COVARIATES if name not in ("z1", "z6", "b6")]
WRONG = {"none": "All models right", "outcome": "Outcome model wrong", "treatment": "Propensity wrong"}
WRONG |= {"censoring": "Censoring model wrong"}
# Theirs over 5,000 replicates at n = 500. Their g-formula sets the treatment in the model of one cause alone.
THEIRS = [
    ("naive", "mean", "0.139"),
    ("naive", "empirical_se", "0.0592"),
    ("g", "empirical_se", "0.0317"),
    ("g", "coverage", "0.931"),
    ("ipw", "coverage", "0.932"),
    ("aipw", "coverage", "0.925"),
]


def main() -> None:
    analysis = Analysis("treatment_effects", __doc__)
    study = at_levels(analysis.study("designs/ozenne_2020", 40), size=[500])
    analysis.save_table("reproduction", beside_theirs(analysis.run(study)))

    sweep = each_model_wrong(study, [1.0] if analysis.quick else [0.25, 0.5, 1.0, 2.0, 4.0])
    results = analysis.run(sweep if analysis.quick else sweep.replace(replicates=2000), "wrong")
    shown = {"methods": ["g", "ipw", "aipw"]}
    rows = {"Bias": {"measure": "bias"}, "Mean absolute error": {"measure": "mae"}}
    rows |= {"Coverage": {"measure": "coverage"}}
    figure = ss.plots.measures(results, {label: row | shown for label, row in rows.items()}, x="competing")
    analysis.save_figure("wrong_models", figure)
    for measure in ("bias", "mae", "empirical_se", "coverage"):
        analysis.save_table(measure, ss.tables.performance(results, measure))
    analysis.save_table("failures", ss.tables.failures(results))
    analysis.save_table("risks", true_risks(results))


def each_model_wrong(study: ss.Study, multipliers: list[float]) -> ss.Study:
    """The same data but for the competing hazard, with three covariates left out of each model in turn."""

    def models(wrong: str) -> dict[str, object]:
        kept = {
            model: TOO_FEW if model == wrong else COVARIATES
            for model in ("outcome", "treatment", "censoring")
        }
        return {
            "outcome": ["treated", *kept["outcome"]],
            "treatment": " + ".join(kept["treatment"]),
            "censoring": ["treated", *kept["censoring"]],
        }

    event, competing = study.data["causes"]
    weights = {
        "propensity": "$wrong.treatment",
        "censoring": "cox",
        "censoring_covariates": "$wrong.censoring",
    }
    study = study.replace(
        factors=study.factors | {"wrong": {name: models(name) for name in WRONG}, "competing": multipliers},
        data=study.data | {"causes": [event, competing | {"multiplier": "$competing"}]},
        methods={
            "naive": {"kind": "aalen_johansen"},
            "g": {"kind": "g_formula", "covariates": "$wrong.outcome"},
            "ipw": {"kind": "ipw"} | weights,
            "aipw": {"kind": "aipw", "covariates": "$wrong.outcome"} | weights,
        },
    )
    labels = {"competing": "Competing hazard, as a multiple of theirs", "wrong": "Models"}
    return study.replace(labels=study.labels | labels | {f"wrong={key}": text for key, text in WRONG.items()})


def beside_theirs(results: ss.Results) -> ss.tables.Table:
    rows = []
    for method, measure, theirs in THEIRS:
        found = results.performance.sel({"method": method, "measure": measure})
        ours = ss.tables.with_mcse(found.value.item(), found.mcse.item())
        rows.append(
            [results.outline.labels[method], measure.capitalize().replace("_se", " SE"), ours, theirs]
        )
    note = "Monte Carlo standard errors are in parentheses."
    header = ["Method", "Measure", "Ours", "Ozenne et al."]
    return ss.tables.Table("The risk difference at time 8, with 500 subjects.", header, rows, 2, note)


def true_risks(results: ss.Results) -> ss.tables.Table:
    rows, facts = [], ss.large_sample(results).sel(size=500, wrong="none")
    for multiplier in results.outline.factors["competing"]:
        shares = (
            facts[name].sel(competing=multiplier).item()
            for name in ("risk[event]", "risk[competing]", "censoring_share")
        )
        rows.append([f"{multiplier:g}", *(f"{share:.2f}" for share in shares)])
    header = ["Competing hazard", "Risk of the event", "Competing risk", "Share censored"]
    return ss.tables.Table("The population by time 8.", header, rows)


if __name__ == "__main__":
    main()
