"""Everything inside an estimator: the steps of a Pipeline, the members of an ensemble, a search's grid."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from simstudy import _compat
from simstudy.core.errors import InputError, unknown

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


def has_pipeline(model: Any) -> bool:
    return any("steps" in parameters(part) for part in parts(model))


def takes_missing(model: Any) -> bool:
    """Whether a model says that it takes NaN. A Pipeline is trusted to, as any step might impute."""
    own = parameters(model)
    if "steps" in own:
        return True
    for key in ("classifier", "regressor", "model", "estimator"):
        if own.get(key) is not None:
            return takes_missing(own[key])
    if hasattr(model, "__sklearn_tags__"):
        return model.__sklearn_tags__().input_tags.allow_nan
    return not is_a(model, "RegressionFitter")  # lifelines'


def censors_competing(model: Any) -> bool | None:
    """Whether an estimator from `adapt` predicts the net risk. None if it does not say."""
    own = parameters(model)
    if "steps" in own:
        return censors_competing(own["steps"][-1][1])
    if "param_grid" in own or "param_distributions" in own:
        return censors_competing(own["estimator"])
    if library_of(inner := own.get("model")) & {"lifelines", "sksurv"}:
        return not is_a(inner, "AalenJohansenFitter")
    if is_a(model, "Cox") or is_a(model, "Weibull") or own.get("competing") == "censor":
        return True
    return False if is_a(model, "SurvivalModel") else None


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
