"""Says what a run reuses, and why it computes the rest."""

from collections import Counter
from collections.abc import Mapping

from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.job import OBSERVED, Cell
from simstudy.engine.keys import changes
from simstudy.engine.series import Gap
from simstudy.performance.replicates import Pair
from simstudy.study.folder import Manifest
from simstudy.study.plan import A_FILE_IT_READS, Keys, Plan

_MOST_REASONS = 8


def explain(
    plan: Plan,
    missing: Mapping[str, list[Gap]],
    last: Manifest | None,
    damaged: set[str],
    inputs: FileVersions,
    retry: bool,
) -> list[str]:
    """Lines for the user. A fit is one method, for one estimand, on one data set."""
    wanted = sum(
        n for series in plan.series.values() for cell, n in series.wanted.items() if cell != OBSERVED
    )
    history = _History(plan, last) if last else None
    reasons: Counter[str] = Counter()
    for key, gaps in missing.items():
        places: dict[Cell, tuple[int, Pair]] = {}
        if gaps:
            for index in plan.members[key]:
                places = {cell: (index, pair) for pair, cell in plan.keys[index].cells.items()} | places
        for gap in gaps:
            for cell in places.keys() & gap.cells:
                reason = history.reason(*places[cell], gap.start) if history else ""
                usual = "stored rows were damaged" if key in damaged else "retrying failures" if retry else ""
                unfinished = "the last run did not finish" if last and not last.finished else ""
                reasons[reason or usual or unfinished or "missing from the store"] += gap.stop - gap.start
    new = reasons.total()
    if not new:
        return [f"Reused all {wanted:,} fits; nothing to compute."]
    if last is None and new == wanted:
        return [f"Computing {new:,} fits."]
    files = ", ".join(dict.fromkeys(name for names in inputs.changed.values() for name in names))
    lines = [f"  {count:,}: {reason}" for reason, count in reasons.most_common(_MOST_REASONS)]
    if len(reasons) > _MOST_REASONS:
        lines.append(f"  and {len(reasons) - _MOST_REASONS} more reasons")
    lines = [line.replace(A_FILE_IT_READS, f"file {files}" if files else A_FILE_IT_READS) for line in lines]
    return [f"Reused {wanted - new:,} fits; computing {new:,}:", *lines]


class _History:
    def __init__(self, plan: Plan, last: Manifest) -> None:
        self._plan, self._last = plan, last
        self._by_levels = {_set(found.levels): index for index, found in enumerate(last.outline.scenarios)}

    def reason(self, index: int, pair: Pair, replicate: int) -> str:
        """What has changed for this pair since the last run; empty if nothing has."""
        before = self._by_levels.get(_set(self._plan.outline.scenarios[index].levels))
        if before is None:
            return "new scenarios"
        old, new = self._last.keys[before], self._plan.keys[index]
        if old.data != new.data:
            return f"data: {self._changes(old.data, new.data)}"
        estimand, method = pair
        for what, name, was, now in (
            ("method", method, old.methods.get(method), new.methods[method]),
            ("estimand", estimand, old.estimands.get(estimand), new.estimands[estimand]),
        ):
            if was != now:
                return f"new {what} {name}" if was is None else f"{what} {name}: {self._changes(was, now)}"
        if pair not in old.pairs:
            return f"method {method} now reports {estimand}"
        if replicate >= self._last.outline.scenarios[before].replicates:
            return "more replicates"
        return (
            f"method {method}: its timeout changed" if _timeout(old, method) != _timeout(new, method) else ""
        )

    def _changes(self, old: str, new: str) -> str:
        return changes(self._last.ingredients[old], self._plan.ingredients[new])


def _set(levels: Mapping[str, object]) -> frozenset[tuple[str, object]]:
    return frozenset(levels.items())


def _timeout(keys: Keys, method: str) -> float | None:
    return keys.timeouts[keys.methods[method]]
