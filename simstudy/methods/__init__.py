"""The M of ADEMP."""

from simstudy.core.kinds import Kinds
from simstudy.lazy import lazy_names

METHODS = Kinds(
    {
        # Estimators
        # Learners
        # The user's own
        "python": "methods.python:Python",
    }
)

__getattr__, __dir__ = lazy_names(__name__, METHODS.classes())
