# Written by `make generated`.
from simstudy.metrics.catalog import METRICS as METRICS
from simstudy.metrics.catalog import MetricValue as MetricValue
from simstudy.metrics.curves import calibration_curve as calibration_curve
from simstudy.metrics.curves import calibration_groups as calibration_groups
from simstudy.metrics.curves import decision_curve as decision_curve
from simstudy.metrics.curves import roc_curve as roc_curve
from simstudy.metrics.formulas import p20 as p20
from simstudy.metrics.hazards import expected_events as expected_events
from simstudy.metrics.observed import Observed as Observed
from simstudy.metrics.scores import Scores as Scores
from simstudy.metrics.scoring import compare as compare
from simstudy.metrics.scoring import score as score

__all__ = ['METRICS', 'MetricValue', 'Observed', 'Scores', 'calibration_curve', 'calibration_groups', 'compare', 'decision_curve', 'expected_events', 'p20', 'roc_curve', 'score']
