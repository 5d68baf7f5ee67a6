"""The E of ADEMP."""

from simstudy.core.kinds import Kinds
from simstudy.lazy import lazy_names

ESTIMANDS = Kinds(
    {
        # Risks, coefficients and tests
        # Predictions
        # Any source
        "known": "estimands.known:Known",
    }
)

__getattr__, __dir__ = lazy_names(__name__, ESTIMANDS.classes())
