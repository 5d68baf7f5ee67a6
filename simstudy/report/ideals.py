"""The values that a faultless method's measures would have."""

from simstudy.core.outline import Outline

_IDEAL = {
    "median_bias": 0,
    "relative_median_bias": 0,
    "bias": 0.0,
    "relative_bias": 0.0,
    "relative_se_error": 0.0,
    "relative_precision": 0.0,
    "calibration_intercept": 0.0,
    "calibration_slope": 1.0,
    "oe_ratio": 1.0,
}


def ideal_of(outline: Outline, measure: str) -> float | None:
    """None unless it is one number, whatever the scenario."""
    if measure in ("coverage", "bias_eliminated_coverage", "simultaneous_coverage"):
        return outline.performance.level
    return _IDEAL.get(measure.removeprefix("expected_").partition("_decile_")[0])
