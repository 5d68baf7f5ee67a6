"""The M of ADEMP."""

from simstudy.core.kinds import Kinds
from simstudy.core.protocols import Method
from simstudy.lazy import lazy_names

METHODS = Kinds(
    {
        # Estimators
        "kaplan_meier": "methods.incidence:KaplanMeier",
        "aalen_johansen": "methods.incidence:AalenJohansen",
        "incidence_proportion": "methods.incidence:IncidenceProportion",
        "incidence_density": "methods.incidence:IncidenceDensity",
        "gray_test": "methods.group_tests:GrayTest",
        "logrank": "methods.group_tests:Logrank",
        "cox": "methods.regression:Cox",
        "fine_gray": "methods.regression:FineGray",
        "cause_specific_cox": "methods.regression:CauseSpecificCox",
        "exponential": "methods.regression:Exponential",
        "weibull": "methods.regression:Weibull",
        "binomial_regression": "methods.binomial:BinomialRegression",
        # Treatment effects
        "g_formula": "methods.treatment:GFormula",
        "ipw": "methods.treatment:IPW",
        "aipw": "methods.treatment:AIPW",
        # Learners
        "ipcw": "methods.learners:IPCW",
        "pseudo_value": "methods.learners:PseudoValue",
        "boosting": "methods.trees:Boosting",
        "forest": "methods.trees:Forest",
        "tree": "methods.trees:Tree",
        "model": "methods.learners:Model",
        # The user's own
        "python": "methods.python:Python",
        "r": "methods.r:R",
    },
    base=Method,
    group="simstudy.methods",
)

__getattr__, __dir__ = lazy_names(__name__, METHODS.classes())
