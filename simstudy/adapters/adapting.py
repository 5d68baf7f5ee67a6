"""Any survival model behind one interface. A library is imported only by the user who names its model."""

from copy import deepcopy
from typing import Any

from sklearn import clone
from sklearn.pipeline import Pipeline

from simstudy.adapters.estimators import grid_of, is_maker, library_of, parameters, parts, predicts
from simstudy.adapters.hazardous import Hazardous
from simstudy.adapters.lifelines import adapter_for
from simstudy.adapters.scikit_survival import ScikitSurvival
from simstudy.core.errors import InputError
from simstudy.survival.checks import check_cause


def adapt(model: Any, cause: int | None = None, **fit_params: Any) -> Any:
    """Any supported model as an estimator that takes `outcome` as its `y`.

    Parameters
    ----------
    model
        One of ours, a lifelines fitter, a scikit-survival or hazardous estimator, a Pipeline or search that
        ends in one, or a class or function that makes one without arguments. Its parameters keep their names.
    cause
        The event code of interest; by default the model's own, else 1.
    **fit_params
        For the `fit` of another library's model.

    Returns
    -------
    estimator
        Unfitted. It gives `predict_risk(X, times)` or `predict_ranking(X)`.
    """
    if is_maker(model):
        model = model()
    if isinstance(model, Pipeline):
        *steps, (name, last) = model.steps
        steps = clone(steps, safe=False)
        for part in parts(steps):
            if "cause" in parameters(part):
                _point_at(cause, part)
        return Pipeline([*steps, (name, adapt(last, cause, **fit_params))], memory=model.memory)
    if grid_of(model) is not None:
        return clone(model).set_params(estimator=adapt(model.estimator, cause, **fit_params))
    if "lifelines" in library_of(model):
        return adapter_for(model)(
            deepcopy(model), check_cause(1 if cause is None else cause), fit_params or None
        )
    for library, adapter in (("sksurv", ScikitSurvival), ("hazardous", Hazardous)):
        if library in library_of(model):
            return adapter(clone(model), check_cause(1 if cause is None else cause), fit_params or None)
    name = type(model).__name__
    if not predicts(type(model)):
        raise InputError(
            f"found a {name}; allowed: a model with predict_risk(X, times) or predict_ranking(X), "
            "or one from lifelines, scikit-survival or hazardous. "
            "A classifier goes in IPCW, a regressor in PseudoValue."
        )
    if fit_params:
        raise InputError(f"{name} takes no fit_params; found {', '.join(fit_params)}")
    return _point_at(cause, clone(model, safe=False))


def _point_at(cause: int | None, model: Any) -> Any:
    """Points a model that has the default cause at `cause`. One that states another is a mistake."""
    if cause is not None and getattr(model, "cause", cause) != cause:
        if model.cause != 1:
            raise InputError(
                f"{type(model).__name__} has cause={model.cause}, but cause {cause} is asked for"
            )
        model.cause = check_cause(cause)
    return model
