"""The E of ADEMP."""

from simstudy.core.kinds import Kinds
from simstudy.core.protocols import Estimand
from simstudy.lazy import lazy_names

ESTIMANDS = Kinds(
    {
        # Risks, coefficients and tests
        "cumulative_incidence": "estimands.risks:CumulativeIncidence",
        "net_risk": "estimands.risks:NetRisk",
        "risk_difference": "estimands.risks:RiskDifference",
        "risk_ratio": "estimands.risks:RiskRatio",
        "time_lost": "estimands.risks:TimeLost",
        "log_hazard_ratio": "estimands.coefficients:LogHazardRatio",
        "log_subhazard_ratio": "estimands.coefficients:LogSubhazardRatio",
        "test": "estimands.hypotheses:Test",
        "selection": "estimands.selection:Selection",
        # Predictions
        "prediction": "estimands.prediction:Prediction",
        "validation": "estimands.validation:Validation",
        # Any source
        "known": "estimands.known:Known",
        "statistic": "estimands.known:Statistic",
    },
    base=Estimand,
    group="simstudy.estimands",
)

__getattr__, __dir__ = lazy_names(__name__, ESTIMANDS.classes())
