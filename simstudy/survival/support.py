"""Which of an outcome's optional fields each estimator uses. It refuses the others, so none is ignored.

The table stands apart from the estimators so that a study can be checked without importing them.
"""

import json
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

    def takes(self, present: Sequence[OptionalField]) -> bool:
        return set(present) <= set(self.fields)

    def check(self, present: Sequence[OptionalField], in_study: bool = False) -> None:
        """Raises `InputError` naming those of these fields that it would ignore."""
        if present and (refused := [name for name in present if name not in self.fields]):
            advice = f". To fit it as if there were none, set ignore = {json.dumps(refused)}" * in_study
            raise InputError(
                f"the outcome has {in_words(refused)}, which {self.estimator} cannot use; "
                f"it takes {in_words(['time', 'event', *self.fields])}{advice}"
            )


KAPLAN_MEIER = Support("Kaplan-Meier", OPTIONAL_FIELDS)
AALEN_JOHANSEN = Support("Aalen-Johansen", OPTIONAL_FIELDS)
CRUDE_INCIDENCE = Support("an incidence proportion or density")
GRAY_TEST = Support("Gray's test", ("strata",))
LOGRANK_TEST = Support("the log-rank test", OPTIONAL_FIELDS)
COX = Support("Cox regression", OPTIONAL_FIELDS)
FINE_GRAY = Support("Fine-Gray regression", OPTIONAL_FIELDS)
CAUSE_SPECIFIC_COX = Support("cause-specific Cox regression", OPTIONAL_FIELDS)
PARAMETRIC = Support("parametric regression", OPTIONAL_FIELDS)
BINOMIAL = Support("binomial regression", ("entry", "weights", "cluster"))
TREATMENT_EFFECTS = Support("an estimator of treatment effects", ("weights", "cluster"))
IMPUTATION = Support("imputation")
MATCHING = Support("matching")
PSEUDO_VALUES = Support("pseudo-values")
WEIGHTED_CLASSIFIER = Support("a classifier under censoring weights")
TREES = Support("a tree or forest")
BOOSTING = Support("boosting", ("entry", "weights", "cluster"))
OTHER_LIBRARIES = Support("a lifelines, scikit-survival or hazardous model")
METRICS = Support("a metric or curve of predictions", ("entry", "weights", "cluster"))
LOESS = Support("the loess smoother", ("cluster",))
EXPECTED_EVENTS = Support("the Poisson calibration", ("entry", "weights", "cluster"))

# Steps that estimators build on
JACKKNIFE = Support("pseudo-values", ("weights", "cluster"))
ONE_CURVE = Support("a single curve of risk", ("entry", "weights", "cluster"))
CENSORING_WEIGHTS = Support("censoring weights", ("entry", "weights", "cluster"))
COX_CENSORING = Support("a Cox model of censoring", ("weights", "cluster"))
SIMULATED_TRUTH = Support("a simulated truth", ("cluster",))
