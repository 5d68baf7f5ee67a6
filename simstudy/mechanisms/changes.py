"""A mechanism that differs from another in a few stated ways, as an external population does."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from simstudy.core.errors import InputError, unknown
from simstudy.core.spec import Spec
from simstudy.mechanisms.causes import PARAMETERS
from simstudy.mechanisms.covariates import Missing
from simstudy.mechanisms.stated import StatedMechanism

_CHANGEABLE = (
    "covariates",
    "correlation",
    "causes",
    "frailty",
    "censoring",
    "reporting",
    "follow_up",
    "accrual",
    "stop_at_events",
    "entry",
    "clusters",
)


class Changed(NamedTuple):
    """Hazards are named by their positions. One whose scale is inherited has a placeholder for it."""

    mechanism: StatedMechanism
    inherited_scales: list[int]
    inherited_multipliers: frozenset[int]  # these are in force already when a new rate is solved for


def apply_changes(mechanism: StatedMechanism, changes: Mapping[str, Any]) -> Changed:
    _check_keys(changes, _CHANGEABLE, "key")
    names = [cause.name for cause in mechanism.causes]
    covariates = _check_keys(changes.get("covariates", {}), mechanism.covariates, "covariate")
    causes = _check_keys(changes.get("causes", {}), names, "cause")
    for key, change in covariates.items():
        # A file named here would neither reach the workers nor be watched for edits.
        kinds = (mechanism.covariates[key].kind, change.get("kind")) if isinstance(change, Mapping) else ()
        if "resampled" in kinds and change.keys() - {"missing"}:
            raise InputError(f"covariates.{key}: of resampled rows only `missing` can be changed")
    wanted = [*(causes.get(name, {}) for name in names), changes.get("censoring", {})]
    hazards, inherited, multiplied = [], [], set()
    for k, (hazard, change) in enumerate(zip(mechanism.hazards, wanted, strict=True)):
        table = _merged(hazard, change, dropped=hazard.rates)
        if _is_edit(hazard, change) and "multiplier" not in change:
            if change.keys() & set(hazard.rates) - set(PARAMETERS):
                table.pop("multiplier", None)  # the new rate says all
            else:
                multiplied.add(k)
        if _is_edit(hazard, change) and not change.keys() & set(hazard.rates):
            if "minimum" in change:  # its solved scale is measured from the minimum
                raise InputError(
                    "censoring: a new minimum needs a rate too; state share, by_horizon or scale"
                )
            inherited.append(k)
            key, value = hazard.stated_rate
            table |= {key: 0} if value == 0 else {"scale": 1e300}
        if _is_edit(hazard, change) and table.keys() & set(PARAMETERS) and "given" not in change:
            table.pop("given", None)
        hazards.append(table)
    table = _fields(mechanism) | dict(changes)
    table["covariates"] = {
        key: _merged(old, covariates.get(key, {})) for key, old in mechanism.covariates.items()
    }
    table["causes"], table["censoring"] = hazards[:-1], hazards[-1]
    if mechanism.reporting is not None:
        table["reporting"] = _merged(mechanism.reporting, changes.get("reporting", {}))
    for key, own in {"entry": mechanism.entry, "clusters": mechanism.clusters}.items():
        if own is not None and changes.get(key) is not None:
            rates = ("maximum", "scale", "truncated")
            table[key] = _merged(own, changes[key], rates if set(rates) & set(changes[key]) else ())
    for name, cause in zip(names, table["causes"], strict=True):
        if isinstance(cause, dict):
            cause["name"] = name
    changed = type(mechanism).parse(table)
    if (changed.columns.names, changed.columns.levels) != (mechanism.columns.names, mechanism.columns.levels):
        raise InputError(
            f"the columns must stay {list(mechanism.columns.names)}; found {list(changed.columns.names)}"
        )
    return Changed(changed, inherited, frozenset(multiplied))


def _check_keys(table: Any, allowed: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(table, Mapping):
        raise InputError(f"found {table!r}; allowed: a table by {what}")
    for key in table:
        if key not in allowed:
            raise InputError(unknown(what, key, allowed))
    return table


def _fields(spec: Spec) -> dict[str, Any]:
    return {"kind": spec.kind} | {name: getattr(spec, name) for name in spec.model_fields_set}


def _is_edit(spec: Spec, change: Any) -> bool:
    """A table of another kind replaces the old one instead."""
    return isinstance(change, Mapping) and change.get("kind", spec.kind) == spec.kind


def _merged(spec: Spec, change: Any, dropped: tuple[str, ...] = ()) -> Any:
    if not _is_edit(spec, change):
        return dict(change) if isinstance(change, Mapping) else change
    table = {key: value for key, value in _fields(spec).items() if key not in dropped}
    for key, value in change.items():
        if isinstance(table.get(key), Missing) and isinstance(value, Mapping):
            rates = ("share", "intercept")
            table[key] = _merged(table[key], value, rates if set(rates) & set(value) else ())
            table[key].pop("kind")
            continue
        both_tables = isinstance(value, Mapping) and isinstance(table.get(key), Mapping)
        table[key] = {**table[key], **value} if both_tables else value
    return table
