"""What an estimator is and holds: the steps of a Pipeline, the members of an ensemble, a search's grid."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from inspect import Parameter, signature
from typing import Any

import numpy as np

from simstudy import _compat
from simstudy.core.errors import InputError, unknown
from simstudy.survival.risk_model import Capabilities

_SEEDS = ("random_state", "seed", "random_seed")
_THREADS = ("n_jobs", "nthread", "num_threads", "thread_count")


def parts(model: Any) -> Iterator[Any]:
    """`model` and every value nested in its parameters."""
    yield model
    members = parameters(model) or model
    if isinstance(members, Mapping):
        members = list(members.values())
    if isinstance(members, list | tuple):
        for member in members:
            yield from parts(member)


def parameters(model: Any) -> dict[str, Any]:
    """An estimator's own parameters; none for anything else."""
    return (
        model.get_params(deep=False) if hasattr(model, "get_params") and not isinstance(model, type) else {}
    )


def library_of(model: Any) -> set[str]:
    """The top-level modules of its class and the bases, which tell whose it is without importing theirs."""
    return {base.__module__.partition(".")[0] for base in type(model).__mro__}


def is_a(model: Any, name: str) -> bool:
    """`isinstance` by the name of the class, which need not be imported."""
    return any(base.__name__ == name for base in type(model).__mro__)


def seed_and_confine(model: Any, seed: int) -> None:
    """Gives each part of `model` a seed of its own from `seed`, and one thread."""
    rng = np.random.default_rng(seed)
    for part in parts(model):
        own = parameters(part)
        changes = {name: int(rng.integers(2**31)) for name in _SEEDS if name in own}
        # To scikit-learn None is one thread, and to XGBoost and LightGBM all of them.
        serial = (1,) if library_of(part) & {"xgboost", "lightgbm"} else (1, None)
        changes |= {name: 1 for name in _THREADS if name in own and own[name] not in serial}
        if changes:
            part.set_params(**changes)
        elif not own and hasattr(part, "random_state") and hasattr(part, "split"):  # a cross-validator
            part.random_state = int(rng.integers(2**31))
        elif is_a(part, "AalenJohansenFitter"):  # lifelines jitters ties
            _compat.seed_jitter(part, int(rng.integers(1, 2**31)))


def is_maker(given: Any) -> bool:
    """Whether it is a class or a function that makes an estimator, rather than being one."""
    return isinstance(given, type) or (callable(given) and not hasattr(given, "fit"))


def is_pipeline(model: Any) -> bool:
    return "steps" in parameters(model)


def grid_of(model: Any) -> Any:
    """The candidates of a search such as `GridSearchCV`; None for anything else."""
    own = parameters(model)
    return own.get("param_grid", own.get("param_distributions"))


def has_pipeline(model: Any) -> bool:
    return any(map(is_pipeline, parts(model)))


def reads_names(model: Any) -> bool:
    """Whether some part of it may pick columns by name, so that it needs a DataFrame."""
    return any(is_pipeline(part) or "lifelines" in library_of(part) for part in parts(model))


def predicts(model: Any) -> bool:
    """Whether it has our way of predicting."""
    return hasattr(model, "predict_risk") or hasattr(model, "predict_ranking")


def capabilities_of(model: Any) -> Capabilities:
    """Of an estimator from `adapt`, fitted or not, as found at the end of any Pipelines and searches."""
    if is_pipeline(model):
        return replace(capabilities_of(model.steps[-1][1]), takes_missing=True)
    if grid_of(model) is not None:
        return capabilities_of(model.estimator)
    return stated_capabilities(model) or replace(seen_capabilities(model), takes_missing=takes_missing(model))


def stated_capabilities(model: Any) -> Capabilities | None:
    stated = getattr(model, "capabilities", None)
    return stated if isinstance(stated, Capabilities) else None


def seen_capabilities(model: Any) -> Capabilities:
    """Of a user's estimator that states none: what the names of its attributes show."""
    return Capabilities(
        risks=hasattr(model, "predict_risk"),
        horizon=getattr(model, "horizon", None),
        net=True if getattr(model, "competing", None) == "censor" else None,
        cause=getattr(model, "cause", None),
    )


def takes_missing(model: Any) -> bool:
    """Whether any estimator says that it takes NaN. A Pipeline is trusted to, as any step might impute."""
    if is_pipeline(model):
        return True
    own = parameters(model)
    for key in ("classifier", "regressor", "model", "estimator"):
        if own.get(key) is not None:
            return takes_missing(own[key])
    if hasattr(model, "__sklearn_tags__"):
        return model.__sklearn_tags__().input_tags.allow_nan
    return not is_a(model, "RegressionFitter")  # lifelines'


def parameter_names(model: Any) -> list[str]:
    """The names that its `set_params` takes."""
    if hasattr(model, "parameter_names"):  # an adapter
        return model.parameter_names()
    own = parameters(model)
    own |= dict(
        own.get("steps") or own.get("estimators") or [step[:2] for step in own.get("transformers", ())]
    )
    return [*own, *(f"{key}__{name}" for key, part in own.items() for name in parameter_names(part))]


def check_parameters(model: Any, names: Iterable[str]) -> None:
    known = parameter_names(model)
    for name in names:
        if name not in known:
            shown = model.model if hasattr(model, "parameter_names") else model
            raise InputError(unknown(f"parameter of {type(shown).__name__}", name, known))


def check_arguments(maker: Any, params: Iterable[str], called: str) -> None:
    """That a class or function takes these keywords. `called` is its name in a message."""
    arguments = signature(maker).parameters
    named = [a.name for a in arguments.values() if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)]
    takes_any = any(argument.kind is Parameter.VAR_KEYWORD for argument in arguments.values())
    if (
        takes_any
        and hasattr(maker, "get_params")
        and not any(arguments[n].default is Parameter.empty for n in named)
    ):
        named = list(parameters(maker()))
    for name in set(params).difference(named):
        # XGBoost and LightGBM take any keyword, and ignore one that is misspelt.
        if not takes_any or get_close_matches(name, named, cutoff=0.85):
            raise InputError(unknown(f"parameter of {called}", name, named))


def check_values(model: Any) -> None:
    """Runs now the checks of parameter values that estimators leave until `fit`."""
    for part in parts(model):
        if isinstance(part, type):
            continue
        if hasattr(part, "check_options"):
            part.check_options()
        else:
            try:
                _compat.check_parameter_values(part)
            except ValueError as error:
                raise InputError(str(error)) from None
