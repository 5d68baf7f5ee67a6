"""How good predictions are: discrimination, calibration, overall fit and net benefit."""

from simstudy.lazy import lazy_names

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "score": "metrics.scoring:score",
        "compare": "metrics.scoring:compare",
        "p20": "metrics.formulas:p20",
        "expected_events": "metrics.hazards:expected_events",
        "calibration_groups": "metrics.curves:calibration_groups",
        "calibration_curve": "metrics.curves:calibration_curve",
        "roc_curve": "metrics.curves:roc_curve",
        "decision_curve": "metrics.curves:decision_curve",
        "METRICS": "metrics.catalog:METRICS",
        "Observed": "metrics.observed:Observed",
        "MetricValue": "metrics.catalog:MetricValue",
        "Scores": "metrics.scores:Scores",
    },
)
