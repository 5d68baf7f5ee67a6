"""ADEMP simulation studies of competing risks."""

from simstudy.lazy import lazy_names

__version__ = "0.1.0"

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
        # Estimators
        # Learners
        # Metrics
        # Reports
        # Cohorts
    },
)
