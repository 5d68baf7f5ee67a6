"""The options of a validation that do not describe its file."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real

from simstudy.core.errors import InputError
from simstudy.metrics.catalog import Metric


@dataclass(frozen=True)
class Settings:
    """As the arguments of `validate`. Making one raises `InputError` for a mistake."""

    bootstrap: int
    folds: int
    split: float | str | None
    split_horizon: float | None
    metrics: Mapping[str, Metric]
    seed: int

    def __post_init__(self) -> None:
        for name, value in {"bootstrap": self.bootstrap, "folds": self.folds, "seed": self.seed}.items():
            is_count = isinstance(value, Integral) and not isinstance(value, bool) and value >= 0
            if not is_count or (name, value) == ("folds", 1):
                allowed = (
                    "0 for none, or a whole number from 2" if name == "folds" else "a whole number from 0"
                )
                raise InputError(f"{name}: found {value!r}; allowed: {allowed}")
        split = self.split
        if not (split is None or isinstance(split, str) or isinstance(split, Real) and 0 < float(split) < 1):
            raise InputError(
                f"split: found {split!r}; allowed: a share between 0 and 1, "
                "or a condition such as 'year >= 2015'"
            )
        if split is None and self.split_horizon is not None:
            raise InputError("split_horizon is the horizon of a split, and none was asked for")
        if not self.metrics:
            raise InputError("metrics is empty; name at least one, or leave it out for all")

    @property
    def needs_curves(self) -> bool:
        return any(metric.needs == "curves" for metric in self.metrics.values())

    def label(self, metric: str) -> str:
        return self.metrics[metric].label or metric
