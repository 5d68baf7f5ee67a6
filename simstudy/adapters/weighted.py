"""Getting sample weights to the classifier that gives the probabilities, or saying that they cannot be."""

from inspect import signature
from typing import Any, Self

from sklearn import clone
from sklearn.pipeline import Pipeline

from simstudy.adapters.estimators import grid_of, is_a, parameters, parts
from simstudy.core.errors import InputError

_ADVICE = 'use weighting="bootstrap", which works with any classifier'


class WeightedPipeline(Pipeline):
    """Takes `sample_weight` by that name, the only one that a search also hands to its scorer."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return super().fit(X, y, **{f"{self.steps[-1][0]}__sample_weight": sample_weight})


def require_probabilities(classifier: Any) -> None:
    if not hasattr(classifier, "predict_proba"):
        raise InputError(
            f"this {type(classifier).__name__} has no predict_proba; wrap it in CalibratedClassifierCV"
        )


def taking_weights(classifier: Any) -> Any:
    """A copy whose `fit` takes `sample_weight`. Raises `InputError` if the probabilities would ignore it."""
    classifier, name = clone(classifier), type(classifier).__name__
    if isinstance(classifier, Pipeline):
        *steps, (label, last) = classifier.steps
        return WeightedPipeline([*steps, (label, taking_weights(last))], memory=classifier.memory)
    if is_a(classifier, "BaseSVC"):
        raise InputError(f"{name} ignores sample weights in its probabilities; {_ADVICE}")
    own = parameters(classifier)
    if is_a(classifier, "BaseBagging") and not classifier.bootstrap:
        raise InputError(f"{name} applies sample weights only with bootstrap=True; or {_ADVICE}")
    if "estimators" in own:  # voting and stacking
        members = [(label, m if m == "drop" else taking_weights(m)) for label, m in own["estimators"]]
        return classifier.set_params(estimators=members)
    if grid := grid_of(classifier):
        for candidate in parts(grid):
            if hasattr(candidate, "predict_proba"):
                taking_weights(candidate)
        return classifier.set_params(estimator=taking_weights(classifier.estimator))
    if "sample_weight" not in signature(classifier.fit).parameters:
        raise InputError(f"{name} takes no sample weights; {_ADVICE}")
    return classifier
