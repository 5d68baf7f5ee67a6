"""What a cohort's delayed entry, weights, strata and clusters mean for its validation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from simstudy.cohorts.cohort import Cohort
from simstudy.cohorts.development import Development
from simstudy.cohorts.settings import Settings
from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.core.prose import in_words
from simstudy.metrics.catalog import METRICS, supporting
from simstudy.survival.entry_dependence import entry_index

_FEW_CLUSTERS = 30


def with_usable_metrics(settings: Settings, cohort: Cohort, are_chosen: bool) -> Settings:
    """One that would ignore a field is refused if it was chosen, and else left out."""
    outcome = cohort.outcome.without("strata")
    if not are_chosen:
        return replace(settings, metrics={name: METRICS[name] for name in supporting(outcome)})
    for metric in settings.metrics.values():
        metric.check(outcome)
    return settings


def check_resampling(cohort: Cohort, settings: Settings) -> None:
    """Raises `InputError` where held-out patients could not be predicted for, or would not be independent."""
    outcome, layout, centres = cohort.outcome, cohort.layout, cohort.centres
    if outcome.cluster is not None:
        count = int(outcome.units.max()) + 1
        if count < 2:
            raise InputError(f"column {layout.outcome.cluster!r} has one value, so it forms no clusters")
        if settings.folds > count:
            raise InputError(f"{count} clusters cannot fill {settings.folds} folds; lower {option('folds')}")
        is_resampled = settings.bootstrap or settings.folds or isinstance(settings.split, float)
        if (
            is_resampled
            and outcome.strata is not None
            and _lies_within(outcome.strata, outcome.cluster).all()
        ):
            raise InputError(
                "each stratum lies within one cluster, so a model has no baseline for a cluster that a "
                f"resample lacks. Give only one of {option('strata')} and {option('cluster')}, or set "
                f"{option('bootstrap')} and {option('folds')} to 0."
            )
        if (
            isinstance(settings.split, str)
            and not _lies_within(outcome.cluster, cohort.groups[settings.split]).all()
        ):
            cohort.notes.append("The split divides some clusters, so its two parts are not independent.")
    if centres is None:
        return
    name = f"{option('leave_out')}: column {layout.centres!r}"
    if len(centres.categories) < 2:
        raise InputError(f"{name} has one value, so nobody would be left to fit the models to")
    if outcome.cluster is not None and not _lies_within(outcome.cluster, centres).all():
        raise InputError(f"{name} divides some clusters, whose patients would then both train and test")
    if outcome.strata is not None and _lies_within(outcome.strata, centres).any():
        raise InputError(f"{name} holds a whole stratum, for which the models would then have no baseline")


def notes(development: Development) -> Iterator[str]:
    outcome, columns = development.cohort.outcome, development.cohort.layout.outcome
    if outcome.entry is not None:
        yield (
            f"Patients are at risk from their entry ({columns.entry}), which is taken as independent of "
            f"events. Risks are those of someone event-free at time {outcome.entry.min():g}."
        )
        if (
            development.design.names
            and entry_index(outcome.without("strata"), development.design.matrix) is not None
        ):
            groups = development.subjects.entry_groups
            yield (
                "Entry depends on the covariates. The Cox models allow for that, but the overall curves and "
                "Fine-Gray do not."
                + (
                    ""
                    if groups is None
                    else f" The metrics weight within {groups.max() + 1} groups alike in entry."
                )
            )
    if outcome.weights is not None:
        yield f"Estimates are weighted by {columns.weights}. Counts and summaries over the patients are not."
    if outcome.strata is not None:
        yield (
            f"The regressions and tests are stratified by {columns.strata}. The curves and metrics are "
            "those of all strata together, and there is no nomogram."
        )
    if outcome.cluster is not None:
        count = int(outcome.units.max()) + 1
        few = " With so few, intervals are too narrow." * (count < _FEW_CLUSTERS)
        yield f"Intervals, resamples and folds follow the {count:,} clusters of {columns.cluster}.{few}"
    usable = supporting(outcome.without("strata"))
    if lacking := [metric.label for name, metric in METRICS.items() if name not in usable]:
        field = "delayed entry" if outcome.entry is not None else "weights"
        yield f"{in_words(lacking)} cannot be estimated with {field}."


def _lies_within(groups: np.ndarray, others: object) -> np.ndarray:
    """For each group, whether all its rows have one value of `others`."""
    return pd.Series(np.asarray(others)).groupby(groups).nunique().to_numpy() == 1
