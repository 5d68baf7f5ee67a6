"""The D of ADEMP."""

from simstudy.core.kinds import Kinds
from simstudy.lazy import lazy_names

SOURCES = Kinds(
    {
        "competing_risks": "mechanisms.mechanism:Mechanism",
        "python": "mechanisms.python:Generator",
    },
    default="competing_risks",
)

__getattr__, __dir__ = lazy_names(__name__, SOURCES.classes())
