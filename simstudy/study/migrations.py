"""Brings the record of a run in an earlier format of the store up to the present one."""

from typing import Any

from simstudy.core.names import Variant
from simstudy.study.design import recorded_design


def migrated(run: dict[str, Any]) -> dict[str, Any]:
    return run if "format" in run else _from_format_1(run)


def _from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    """Its MCSEs were Morris's unless it said otherwise, and its truths had no scale."""
    outline, study = run["outline"], run["outline"]["study"]
    design = recorded_design(study)
    tables = study["estimands"]
    for scenario in outline["scenarios"]:
        scenario["aims"] = {}
        for name, truth in scenario["truths"].items():
            table = tables.get(name) or tables.get(Variant.parse(name).family) or {}
            truth["scale"] = _scale(design.fill(table, scenario["levels"]))
            truth["null"] = float(truth["scale"] == "ratio")
    outline["performance"].setdefault("mcse", "formula")
    return run | {"study_file": None}


def _scale(estimand: dict[str, Any]) -> str:
    if estimand.get("kind") == "risk_ratio":
        return estimand.get("scale", "log")
    return "log" if estimand.get("kind") in ("log_hazard_ratio", "log_subhazard_ratio") else ""
