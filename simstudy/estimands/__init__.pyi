# Written by `make generated`.
from simstudy.core.kinds import Kinds
from simstudy.estimands.coefficients import LogHazardRatio as LogHazardRatio
from simstudy.estimands.coefficients import LogSubhazardRatio as LogSubhazardRatio
from simstudy.estimands.hypotheses import Test as Test
from simstudy.estimands.known import Known as Known
from simstudy.estimands.known import Statistic as Statistic
from simstudy.estimands.prediction import Prediction as Prediction
from simstudy.estimands.risks import CumulativeIncidence as CumulativeIncidence
from simstudy.estimands.risks import NetRisk as NetRisk
from simstudy.estimands.risks import RiskDifference as RiskDifference
from simstudy.estimands.risks import RiskRatio as RiskRatio
from simstudy.estimands.risks import TimeLost as TimeLost
from simstudy.estimands.selection import Selection as Selection
from simstudy.estimands.validation import Validation as Validation

ESTIMANDS: Kinds
__all__ = ['CumulativeIncidence', 'Known', 'LogHazardRatio', 'LogSubhazardRatio', 'NetRisk', 'Prediction', 'RiskDifference', 'RiskRatio', 'Selection', 'Statistic', 'Test', 'TimeLost', 'Validation']
