"""What a fit keeps of its patients, for diagnostics, stays out of its pickle."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any, Self

from simstudy.core.errors import InputError

_KEEPING = ContextVar("keeping_patients", default=False)


@contextmanager
def keeping_patients() -> Iterator[None]:
    """Within it, a fitted model is pickled with its training rows, which residuals and importances need.

    Share such a pickle only as you would share the cohort.

    Examples
    --------
    >>> with ss.keeping_patients():  # doctest: +SKIP
    ...     joblib.dump(model, "model.pkl")
    """
    token = _KEEPING.set(True)
    try:
        yield
    finally:
        _KEEPING.reset(token)


class HoldsPatients:
    """A pickle leaves out the attributes that the class declares as `Withheld`. Copies keep them."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if _KEEPING.get() or not isinstance(getattr(type(self), name, None), Withheld)
        }

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        copy = memo[id(self)] = object.__new__(type(self))
        vars(copy).update(deepcopy(vars(self), memo))
        return copy


class Withheld:
    """An attribute that an instance lacks only after pickling. The instance's own value hides this."""

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        raise InputError(
            "this needs the rows that the model was fitted to, and a pickle holds no patient's covariates. "
            "Fit it again, or pickle it within `with ss.keeping_patients():`."
        )
