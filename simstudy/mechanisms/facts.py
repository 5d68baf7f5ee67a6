"""What a scenario amounts to: its scales, its rates and the large-sample answers."""

import numpy as np

from simstudy.mechanisms.covariates import Arm
from simstudy.mechanisms.marginals import grid_for, seen_curves, shares
from simstudy.mechanisms.timegrid import TimeGrid
from simstudy.mechanisms.trial import trial_rates
from simstudy.mechanisms.truncation import seen_by
from simstudy.mechanisms.truths import Truths
from simstudy.survival.questions import ModelTerms
from simstudy.survival.subgroups import Conditions, conditions_text, subgroup_of


def facts(truths: Truths, n: int) -> dict[str, float]:
    """NaN stands for what does not exist, such as the scale of a cause that is off."""
    mechanism, process, table = truths.mechanism, truths.process, rates(truths, n)
    linear = ModelTerms(truths.joint.columns.covariates)
    table |= _by_arm(truths)
    reported, assignment = (
        mechanism.reporting is not None or mechanism.entry is not None,
        truths.integrals.assignment,
    )
    for j, intercept, share in zip(assignment.columns, assignment.intercepts, assignment.shares, strict=True):
        name = truths.joint.columns.names[j]
        table |= {f"intercept[{name}]": intercept, f"share[{name}]": share}
    for column in truths.joint.columns.names:
        cox = fine_gray = np.nan
        if 0 in process.live:
            cox = truths.limit("hazard", 1, column, linear, reported=reported).value
            fine_gray = truths.limit("incidence", 1, column, linear, reported=reported).value
        table |= {
            f"log_hazard_ratio[{column}]": cox,
            f"log_subhazard_ratio[{column}]": fine_gray,
            f"log_ratio_gap[{column}]": fine_gray - cox,
        }
    return {name: float(value) for name, value in table.items()}


def rates(truths: Truths, n: int) -> dict[str, float]:
    """The facts that need no model to be solved."""
    mechanism, process, nodes = truths.mechanism, truths.process, truths.integrals.nodes()
    grid = grid_for(process, nodes, mechanism.horizon, censored=True)
    found = shares(process, nodes, grid, mechanism.horizon)
    limits, dated = _as_recorded(truths, grid)
    informative = process.is_censored and not process.censors_alike and truths.effects.columns(slice(-1))
    if len(process.live) == 1 and not informative:
        limits = found.risk.copy()  # so that the gap is 0 rather than rounding error
    if found.at_risk == 0:
        limits[:] = np.nan
    with np.errstate(over="ignore"):
        scales = np.exp([np.nan if value is None else value for value in truths.log_scales])
    table: dict[str, float] = {}
    for k, cause in enumerate(mechanism.causes):
        table |= {
            f"scale[{cause.name}]": scales[k],
            f"risk[{cause.name}]": found.risk[k],
            f"net_risk[{cause.name}]": found.net_risk[k],
            f"observed[{cause.name}]": found.observed[k],
            f"events[{cause.name}]": n * found.observed[k],
            f"km_limit[{cause.name}]": limits[k],
            f"km_gap[{cause.name}]": limits[k] - found.risk[k],
        }
    table |= {
        "censoring_scale": scales[-1] + mechanism.loss.origin,
        "censoring_share": found.share,
        "censoring_by_horizon": found.by_horizon,
        "at_risk": n * (found.at_risk + dated),
    }
    if mechanism.is_trial:
        table |= trial_rates(truths, n)
    elif mechanism.end > mechanism.horizon:
        table |= _over_all_follow_up(truths, n)
    if mechanism.entry is not None:
        table |= _among_the_seen(truths, n)
    return {name: float(value) for name, value in table.items()}


def _by_arm(truths: Truths) -> dict[str, float]:
    """The risks in each randomised arm, and among those for whom a rate is stated."""
    mechanism = truths.mechanism
    arms = [name for key, e in mechanism.covariates.items() if isinstance(e, Arm) for name in e.names(key)]
    groups: list[Conditions] = [{name: value} for name in arms for value in (0, 1)]
    groups += [hazard.given for hazard in mechanism.hazards if hazard.given and hazard.given not in groups]
    return {
        f"risk[{cause}, {conditions_text(group)}]": truths.risk(
            "risk", code, mechanism.horizon, subgroup_of(mechanism, group)
        ).value
        for code, cause in enumerate(mechanism.cause_names, 1)
        for group in groups
    }


def _over_all_follow_up(truths: Truths, n: int) -> dict[str, float]:
    process, nodes, end = truths.process, truths.integrals.nodes(), truths.last_time(censored=True)
    found = shares(process, nodes, grid_for(process, nodes, end, censored=True), end)
    events = zip(truths.mechanism.causes, n * found.observed, strict=True)
    return {f"follow_up_events[{cause.name}]": count for cause, count in events} | {
        "follow_up_lost": found.share,
        "follow_up_censored": found.share + found.at_risk,
    }


def _among_the_seen(truths: Truths, n: int) -> dict[str, float]:
    """The rates that samples show, which under delayed entry are not the population's."""
    mechanism, process, nodes = truths.mechanism, truths.process, truths.integrals.nodes()
    early, whole = (
        seen_by(process, nodes, time) for time in (mechanism.horizon, truths.last_time(censored=True))
    )
    table = {
        "entry_scale": process.entry_scale,
        "truncated": 1 - whole.total,
        "censoring_share": early.lost / whole.total,
        "at_risk": n * early.at_risk / whole.total,
    }
    for name, share in zip(mechanism.cause_names, early.observed / whole.total, strict=True):
        table |= {f"observed[{name}]": share, f"events[{name}]": n * share}
    if mechanism.end > mechanism.horizon:
        events = zip(mechanism.cause_names, n * whole.observed / whole.total, strict=True)
        table |= {f"follow_up_events[{name}]": count for name, count in events} | {
            "follow_up_lost": whole.lost / whole.total,
            "follow_up_censored": (whole.lost + whole.at_risk) / whole.total,
        }
    return table


def _as_recorded(truths: Truths, grid: TimeGrid) -> tuple[np.ndarray, float]:
    """Each cause's limit of 1 - KM at the horizon, and the share whose earlier event is dated to it."""
    process, nodes, reporting = truths.process, truths.integrals.nodes(), truths.mechanism.reporting
    _, seen = seen_curves(process, nodes, grid.times)
    at_risk, densities = np.maximum(seen[0], 1e-300), seen[1:]
    if reporting is None or process.visits is None:
        return -np.expm1(-(densities / at_risk) @ grid.weights), 0.0

    # Someone whose event is not reported stays at risk until the next visit.
    visits, late = process.visits[process.visits <= truths.mechanism.horizon], 1 - reporting.between
    events = densities @ grid.until(visits)
    since_visit = (
        grid.running(densities).sum(axis=0) - events.sum(axis=0)[np.searchsorted(visits, grid.times) - 1]
    )
    exact = reporting.between * (densities / (at_risk + late * since_visit)) @ grid.weights
    dated = late * np.diff(events)
    attending = seen_curves(process, nodes, visits[1:])[1][0] + dated.sum(axis=0)
    limits = 1 - np.exp(-exact) * np.prod(1 - dated / np.maximum(attending, 1e-300), axis=1)
    return limits, dated[:, -1].sum()
