"""Estimators as a study file names them: by import path, with parameters that may hold other estimators."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from inspect import signature
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from simstudy.adapters.estimators import check_arguments, check_parameters, is_maker, parameters
from simstudy.core.errors import InputError
from simstudy.core.spec import Spec
from simstudy.core.usercode import Code


def _with_code(value: Any) -> Any:
    """Makes `Code` of whatever is not plain data, so that it enters cache keys and reaches the workers."""
    if isinstance(value, Mapping):
        if "model" in value and set(value) <= {"model", "params"} and not isinstance(value["model"], list):
            return Recipe(**value)
        return {key: _with_code(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _with_code(value.tolist())
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(_with_code, value))
    return value if isinstance(value, str | int | float | Code | Recipe | None) else Code(value)


Nested = Annotated[Any, AfterValidator(_with_code)]
Params = dict[str, Nested]


class Recipe(Spec):
    """A class or function to call with `params`, or an estimator to set them on.

    Parameters
    ----------
    model
        A class, function or estimator.
    params
        Its parameters.
    """

    model: Code
    params: Params = {}


def make(code: Code, params: Mapping[str, Any], context: Callable[[str], Any]) -> Any:
    """A new estimator. A class or function that has a `horizon` or a `cause` gets them from `context`."""
    maker, params = code.load(), resolve(params, context)
    if not is_maker(maker):
        model = deepcopy(maker)
        if params and not parameters(model):
            raise InputError(f"params cannot be set on this {code.stated()}; name its class instead")
        check_parameters(model, params)
        return model.set_params(**params) if params else model
    arguments = signature(maker).parameters
    params = {name: context(name) for name in ("horizon", "cause") if name in arguments} | params
    check_arguments(maker, params, code.stated())
    try:
        return maker(**params)
    except TypeError as error:
        raise InputError(f"{code.stated()} cannot be called with {list(params)}: {error}") from None


def resolve(value: Any, context: Callable[[str], Any]) -> Any:
    """A copy of parameters, with their estimators made."""
    if isinstance(value, Recipe):
        return make(value.model, value.params, context)
    if isinstance(value, Code):
        return deepcopy(value.load())
    if isinstance(value, Mapping):
        return {key: resolve(item, context) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(resolve(item, context) for item in value)
    return value


def phrase(value: Any) -> str:
    """Parameters as prose, an estimator as `Name(a = 1)`."""
    if isinstance(value, Recipe):
        return value.model.stated() + (f"({phrase(value.params)})" if value.params else "")
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {phrase(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(phrase, value))}]"
    return value.stated() if isinstance(value, Code) else str(value)
