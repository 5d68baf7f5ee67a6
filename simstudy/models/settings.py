"""The options of IPCW and of a workflow, validated without importing scikit-learn."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from math import inf
from numbers import Real
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from simstudy.core.arguments import as_list
from simstudy.core.errors import InputError, unknown
from simstudy.core.prose import in_words
from simstudy.core.spec import Spec
from simstudy.metrics.catalog import MetricChoice, resolved

SelectorName = Literal["expert", "pca", "elastic_net"]

UNIONS = tuple(
    "+".join(union) for size in (1, 2, 3) for union in combinations(("expert", "pca", "elastic_net"), size)
)


class WorkflowSettings(Spec):
    """The options of a workflow that are plain values.

    Parameters
    ----------
    select
        "expert", "pca", "elastic_net", or a union such as "expert+pca".
    expert
        The variables of the expert's list. The filter drops them last.
    vif
        The variance inflation factor above which columns are dropped, or false for no filter.
    metric
        The metric of the search, at the horizon.
    folds
        The folds of the search.
    competing
        With "censor", the elastic net and the search aim at the net risk, as a Cox model does.
    """

    select: tuple[SelectorName, ...] = ()
    expert: tuple[str, ...] = ()
    vif: float | bool = 4.0
    metric: Annotated[MetricChoice, BeforeValidator(resolved)] = "harrell_c"
    folds: Annotated[int, Field(ge=2)] = 5
    competing: Literal["account", "censor"] = "account"

    @field_validator("select", mode="before")
    @classmethod
    def _split(cls, select: Any) -> Any:
        """A union may be one word, such as "expert+pca", so that it can be the level of a factor."""
        if isinstance(select, str):
            return [] if select == "none" else select.replace(" ", "").split("+")
        return select

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.vif is not False and self.vif <= 1:
            raise ValueError(f"vif must be above 1, or false for no filter; found {self.vif!r}")
        if "expert" in self.select and not self.expert:
            raise ValueError('select has "expert", so expert must list the variables')
        return self


class CensoringSettings(Spec):
    """The model of censoring behind a method's weights.

    Parameters
    ----------
    censoring
        The model of censoring: "km", or "cox" on covariates.
    censoring_covariates
        Those of that Cox model; by default the columns of the method's own model.
    """

    censoring: Literal["km", "cox"] = "km"
    censoring_covariates: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _covariates_have_a_model(self) -> Self:
        if self.censoring_covariates is not None and self.censoring != "cox":
            raise ValueError('censoring_covariates needs censoring = "cox"')
        return self

    def censoring_phrase(self) -> str:
        """A clause for `describe`; empty for Kaplan-Meier."""
        on = "" if self.censoring_covariates is None else f" on {in_words(self.censoring_covariates)}"
        return f", with censoring weights from a Cox model{on}" if self.censoring == "cox" else ""


class IPCWSettings(CensoringSettings):
    """The options of censoring weights.

    Parameters
    ----------
    weighting
        "sample_weight"; "bootstrap", the mean over fits to rows drawn in proportion to their weights; or a
        naive baseline: "drop" the censored, or "ignore" censoring and call them non-cases.
    competing
        With "account", competing events are non-cases. With "censor" they are censorings, and the target is
        the net risk.
    n_resamples
        The fits under the weighting "bootstrap".
    """

    weighting: Literal["sample_weight", "bootstrap", "drop", "ignore"] = "sample_weight"
    competing: Literal["account", "censor"] = "account"
    n_resamples: PositiveInt = 10

    @model_validator(mode="after")
    def _censoring_model_is_used(self) -> Self:
        if self.censoring == "cox" and self.weighting in ("drop", "ignore"):
            raise ValueError(
                f'weighting = "{self.weighting}" uses no weights, so censoring = "cox" would do nothing'
            )
        return self


def in_order(grid: Mapping[str, Sequence[Any]], text: Callable[[Any], str] = repr) -> dict[str, list[Any]]:
    """A tuning grid with its numbers ascending, and then its other values by their `text`."""

    def place(value: Any) -> tuple[float, str]:
        return (float(value), "") if isinstance(value, Real) else (inf, text(value))

    return {name: sorted(grid[name], key=place) for name in sorted(grid)}


def columns_named(wanted: Sequence[str], columns: Sequence[str], strict: bool = True) -> list[bool]:
    """Which columns have these names. A categorical variable stands for its indicators `name[level]`."""
    variables = [column.partition("[")[0] for column in columns]
    wanted = as_list(wanted)
    if strict:
        for name in wanted:
            if name not in columns and name not in variables:
                raise InputError(unknown("variable", name, dict.fromkeys([*variables, *columns])))
    return [column in wanted or name in wanted for column, name in zip(columns, variables, strict=True)]
