"""ADEMP simulation studies of competing risks."""

from simstudy.lazy import lazy_names

__version__ = "0.2.0"

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        # Studies
        "Study": "study.spec:Study",
        "load_study": "study.loading:load_study",
        "run": "study.running:run",
        "check": "study.checking:check",
        "replay": "study.replaying:replay",
        "open_results": "study.folder:open_results",
        "Results": "performance.results:Results",
        "Estimate": "core.estimate:Estimate",
        "InputError": "core.errors:InputError",
        "NotEstimable": "core.errors:NotEstimable",
        "NotConverged": "core.errors:NotConverged",
        "mechanisms": "mechanisms",
        "estimands": "estimands",
        "methods": "methods",
        "large_sample": "study.large_sample:large_sample",
        # What a plug-in builds on
        "Source": "core.protocols:Source",
        "Estimand": "core.protocols:Estimand",
        "PosedEstimand": "core.protocols:PosedEstimand",
        "Truth": "core.protocols:Truth",
        "Method": "core.protocols:Method",
        "SurvivalMethod": "methods.base:SurvivalMethod",
        "SurvivalSource": "survival.source:SurvivalSource",
        "Sample": "survival.sample:Sample",
        "Columns": "survival.sample:Columns",
        "Outcome": "survival.outcome:Outcome",
        "RiskQuestion": "survival.questions:RiskQuestion",
        "CoefficientQuestion": "survival.questions:CoefficientQuestion",
        "TestQuestion": "survival.questions:TestQuestion",
        "PredictionQuestion": "survival.questions:PredictionQuestion",
        "Predictor": "survival.risk_model:Predictor",
        "RiskModel": "survival.risk_model:RiskModel",
        "Capabilities": "survival.risk_model:Capabilities",
        "Metric": "metrics.catalog:Metric",
        "Measure": "performance.measure:Measure",
        # Estimators
        "outcome": "survival.outcome:outcome",
        "kaplan_meier": "survival.incidence:kaplan_meier",
        "aalen_johansen": "survival.incidence:aalen_johansen",
        "gray_test": "survival.group_tests:gray_test",
        "logrank_test": "survival.group_tests:logrank_test",
        "pseudo_values": "survival.pseudo:pseudo_values",
        "Cox": "models.regression:Cox",
        "FineGray": "models.regression:FineGray",
        "CauseSpecificCox": "models.regression:CauseSpecificCox",
        "Weibull": "models.regression:Weibull",
        "Exponential": "models.regression:Exponential",
        # Learners
        "IPCW": "models.ipcw:IPCW",
        "PseudoValue": "models.pseudo_value:PseudoValue",
        "Forest": "models.forest:Forest",
        "Tree": "models.forest:Tree",
        "keeping_patients": "survival.withheld:keeping_patients",
        "adapt": "adapters.adapting:adapt",
        "workflow": "models.workflow",
        # Metrics
        "score": "metrics.scoring:score",
        "compare": "metrics.scoring:compare",
        "scorer": "models.scorers:scorer",
        "metrics": "metrics",
        # Reports
        "plots": "report.plots",
        "tables": "report.tables",
        "write_report": "report.html:write_report",
        "summarize": "external.summarizing:summarize",
        "read_table": "reading.files:read_table",
        # Cohorts
        "read_outcome": "cohorts.loading:read_outcome",
        "validate": "cohorts.validation:validate",
        "mimic": "cohorts.mimic:mimic",
        "cohorts": "cohorts",
    },
)
