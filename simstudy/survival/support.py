"""Which of an outcome's optional fields each estimator uses. It refuses the others, so none is ignored.

The table stands apart from the estimators so that a study can be checked without importing them.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from simstudy.core.errors import InputError
from simstudy.core.prose import in_words

OptionalField = Literal["entry", "weights", "strata", "cluster"]
OPTIONAL_FIELDS: tuple[OptionalField, ...] = get_args(OptionalField)


class Support(NamedTuple):
    """`estimator` is its name in a message."""

    estimator: str
    fields: tuple[OptionalField, ...] = ()

    def check(self, present: Sequence[OptionalField]) -> None:
        """Raises `InputError` naming those of these fields that it would ignore."""
        if present and (refused := [name for name in present if name not in self.fields]):
            raise InputError(
                f"the outcome has {in_words(refused)}, which {self.estimator} cannot use; "
                f"it takes {in_words(['time', 'event', *self.fields])}"
            )


KAPLAN_MEIER = Support("Kaplan-Meier")
AALEN_JOHANSEN = Support("Aalen-Johansen")
CRUDE_INCIDENCE = Support("an incidence proportion or density")
GRAY_TEST = Support("Gray's test")
LOGRANK_TEST = Support("the log-rank test")
COX = Support("Cox regression")
FINE_GRAY = Support("Fine-Gray regression")
CAUSE_SPECIFIC_COX = Support("cause-specific Cox regression")
PARAMETRIC = Support("parametric regression")
PSEUDO_VALUES = Support("pseudo-values")
CENSORING_WEIGHTS = Support("censoring weights")
TREES = Support("a tree or forest")
OTHER_LIBRARIES = Support("a lifelines or scikit-survival model")
CURVES = Support("a curve of predictions")
EXPECTED_EVENTS = Support("the Poisson calibration")

# Steps that estimators build on
RISK_SETS = Support("the risk sets", ("strata", "cluster"))
TRUNCATION = Support("a cut of follow-up at the horizon", ("weights", "strata", "cluster"))
SIMULATED_TRUTH = Support("a simulated truth", ("cluster",))
RANDOM_SPLITS = Support("a random split of the rows", ("entry", "weights", "strata"))
