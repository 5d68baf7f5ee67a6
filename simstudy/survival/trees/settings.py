"""How trees are grown. The estimators and a study's methods validate their options here."""

from math import log2, sqrt
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, StrictInt

from simstudy.core.errors import InputError
from simstudy.core.spec import Spec

AtLeastTwo = Annotated[int, Field(ge=2)]
Share = Annotated[float, Field(gt=0, le=1)]
Bins = Annotated[int, Field(ge=2, le=256)]
# As in scikit-learn, 1 is a count and 1.0 is everything.
CountOrShare = Annotated[StrictInt, Field(ge=1)] | Share
Features = Literal["sqrt", "log2", "all"] | CountOrShare | None

SUBSAMPLE = 0.632  # the share of distinct rows in a bootstrap sample


class TreeSettings(Spec):
    """The options of a tree.

    Parameters
    ----------
    competing
        "account" gives the cumulative incidence. "censor" gives the net risk.
    criterion
        The log-rank test that chooses splits: of the "subdistribution" hazard, which sees whatever moves the
        incidence, or of the "cause_specific" hazard.
    max_depth
        The most splits from root to leaf.
    max_leaf_nodes
        The most leaves. The largest statistic then splits first.
    min_samples_split
        The fewest rows in a node that is split.
    min_samples_leaf
        The fewest rows in a leaf.
    max_features
        The columns tried at a node: "all", "sqrt", "log2", a count or a share.
    max_bins
        The most quantile bins of a column.
    max_cuts
        The cuts tried in a column, evenly spaced from a random start. None, or `max_bins`, tries all.
    """

    competing: Literal["account", "censor"] = "account"
    criterion: Literal["subdistribution", "cause_specific"] = "subdistribution"
    max_depth: PositiveInt | None = None
    max_leaf_nodes: AtLeastTwo | None = None
    min_samples_split: AtLeastTwo = 2
    min_samples_leaf: PositiveInt = 15
    max_features: Features = None
    max_bins: Bins = 256
    max_cuts: PositiveInt | None = None

    def features_tried(self, columns: int) -> int:
        """At each node, out of so many columns."""
        wanted = self.max_features
        if wanted is None or wanted == "all":
            return columns
        if isinstance(wanted, str):
            return max(1, int(sqrt(columns) if wanted == "sqrt" else log2(max(columns, 1))))
        return _count("max_features", wanted, columns, "columns")


class ForestSettings(TreeSettings):
    """The options of a forest.

    Parameters
    ----------
    n_estimators
        The number of trees.
    bootstrap
        Draw each tree's rows with replacement.
    max_samples
        The rows for a tree: by default 63.2% of them or, with `bootstrap`, all.
    max_features
        The columns tried at a node: "all", "sqrt", "log2", a count or a share.
    max_cuts
        The cuts tried in a column, evenly spaced from a random start. None, or `max_bins`, tries all.
    """

    n_estimators: PositiveInt = 100
    bootstrap: bool = False
    max_samples: CountOrShare | None = None
    max_features: Features = "sqrt"
    max_cuts: PositiveInt | None = 8

    def rows_drawn(self, rows: int) -> int:
        """For each tree, out of so many rows."""
        default = 1.0 if self.bootstrap else SUBSAMPLE
        return _count("max_samples", self.max_samples or default, rows, "rows")


class BoostingSettings(Spec):
    """The options of boosting.

    Parameters
    ----------
    competing
        "account" gives the cumulative incidence. "censor" gives the net risk.
    n_estimators
        The most trees for each cause.
    early_stopping
        Choose each cause's number of trees by cross-validation. If false, each has `n_estimators`.
    folds
        Of that cross-validation.
    learning_rate
        The share of a Newton step that each tree takes.
    max_depth
        The most splits from root to leaf, and so the most covariates that interact in a tree.
    min_events_leaf
        The fewest events that the model expects in a leaf.
    subsample
        The share of the rows that each tree sees.
    max_bins
        The most quantile bins of a column.
    """

    competing: Literal["account", "censor"] = "account"
    n_estimators: Annotated[int, Field(ge=0, le=100_000)] = 1000
    early_stopping: bool = True
    folds: Annotated[int, Field(ge=2, le=20)] = 3
    learning_rate: Share = 0.1
    max_depth: Annotated[int, Field(ge=1, le=8)] = 2
    min_events_leaf: PositiveFloat = 5.0
    subsample: Share = 1.0
    max_bins: Bins = 32


def _count(key: str, wanted: float, total: int, what: str) -> int:
    if isinstance(wanted, float):
        return max(1, int(wanted * total))
    if wanted > total:
        raise InputError(f"{key} is {wanted}, but there are only {total} {what}")
    return wanted
