"""Mistakes that show only when a study's tables are read together, and the limits on its size."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any

from simstudy.core.errors import InputError, require_known
from simstudy.core.prose import level_text
from simstudy.core.protocols import PosedEstimand
from simstudy.core.spec import as_given
from simstudy.performance.further import FURTHER_MEASURES
from simstudy.performance.measures import BUILT_IN, applying
from simstudy.study.compiled import Compiled

MOST_CELLS = 2_000_000  # of the results: the full grid x estimands x methods
MOST_FITS_IN_A_SCENARIO = 50_000_000  # a summary holds them in memory together
MOST_PARTS = 2000


def check_consistency(compiled: Compiled) -> None:
    study, scenarios = compiled.study, compiled.scenarios
    posed_estimands = compiled.posed_estimands()
    methods = {name: method for scenario in scenarios for name, method in scenario.methods.items()}
    pairs = {pair for scenario in scenarios for pair in scenario.pairs}
    estimands = dict.fromkeys([*study.estimands, *posed_estimands])
    measures = dict.fromkeys(
        name for posed in posed_estimands.values() for name in measures_of(posed, compiled)
    )

    for name, method in methods.items():
        reported = {
            key
            for estimand, other in pairs
            if other == name
            for key in (estimand, compiled.variants[estimand].family)
        }
        for estimand in method.estimands or ():
            require_known(f"methods.{name}.estimands", "estimand", [estimand], estimands)
            if estimand not in reported:
                raise InputError(f"methods.{name}.estimands: {method.kind} cannot report {estimand!r}")
        if not reported:
            raise InputError(
                f"methods.{name}: {method.kind} can report none of the estimands "
                f"({', '.join(posed_estimands)})"
            )
    if unreported := sorted(posed_estimands.keys() - {estimand for estimand, _ in pairs}):
        raise InputError(f"estimands.{unreported[0]}: none of the methods ({', '.join(methods)}) reports it")

    settings = study.performance
    fallback = settings.fallback
    for key, names in {
        "reference": [settings.reference],
        "fallback": [*fallback, *fallback.values()] if isinstance(fallback, dict) else [fallback],
    }.items():
        require_known(f"performance.{key}", "method", filter(None, names), methods)
    require_known("performance.measures", "measure", map(str, compiled.measures or ()), measures)
    if shared := compiled.own_measures.keys() & {
        name for one in posed_estimands.values() for name in one.measures
    }:
        raise InputError(f"performance.measures: a measure and a metric are both named {min(shared)!r}")
    listed = set(map(str, compiled.measures or ()))
    for key, target in ({} if isinstance(study.replicates, int) else study.replicates.mcse).items():
        if isinstance(target, dict):
            require_known("replicates.mcse", "estimand", [key], estimands)
        for name in target if isinstance(target, dict) else [key]:
            require_known("replicates.mcse", "measure", [name], measures)
            if name in FURTHER_MEASURES and name not in listed:
                raise InputError(f"replicates.mcse: {name} is found only if performance.measures lists it")
    if clashing := sorted(
        compiled.factors.keys() & {name for posed in posed_estimands.values() for name in posed.measures}
    ):
        raise InputError(f"factors.{clashing[0]}: a metric of the results has this name; choose another")

    labelled = names_in(compiled) if study.labels else {}
    require_known("labels", "name", study.labels, labelled)
    require_known("colors", "method", study.colors, methods | dict.fromkeys(study.methods))
    _check_size(compiled, len(posed_estimands), len(methods), len(pairs))


def names_in(compiled: Compiled) -> dict[str, None]:
    """Whatever can have a label."""
    names = [
        *compiled.factors,
        *(
            f"{name}={spelling}"
            for name, found in compiled.factors.items()
            for level in found
            for spelling in (level, level_text(level))
        ),
    ]
    posed_estimands = compiled.posed_estimands()
    methods = {name: None for scenario in compiled.scenarios for name in scenario.methods}
    measures = [name for posed in posed_estimands.values() for name in measures_of(posed, compiled)]
    names += [
        f"{key}={value}"
        for name in (*posed_estimands, *methods)
        for key, value in compiled.variants[name].settings
    ]
    return dict.fromkeys([*names, *posed_estimands, *methods, *measures, *_words(as_given(compiled.study))])


def measures_of(posed: PosedEstimand, compiled: Compiled) -> list[str]:
    own = applying(compiled.own_measures, posed.summary)
    if posed.summary == "estimate":
        return [*BUILT_IN, *own]
    return [*(posed.measures if posed.summary == "metrics" else ["rejection"]), "failure_rate", *own]


def _words(table: Any) -> Iterator[str]:
    """Causes, covariates and settings can have labels too."""
    if isinstance(table, str):
        yield table
    elif isinstance(table, Mapping):
        yield from _words([[key, value] for key, value in table.items() if key != "labels"])
    elif isinstance(table, list | tuple):
        for item in table:
            yield from _words(item)


def _check_size(compiled: Compiled, estimands: int, methods: int, pairs: int) -> None:
    if max(estimands, methods) > MOST_PARTS:
        raise InputError(
            f"found {estimands:,} estimands and {methods:,} methods; the limit is {MOST_PARTS:,} each"
        )
    grid = prod(map(len, compiled.factors.values()))
    if grid * estimands * methods > MOST_CELLS:
        raise InputError(
            f"the results would have {grid:,} combinations of levels x {estimands} estimands x "
            f"{methods} methods; "
            f"the limit is {MOST_CELLS:,} in all. Values that change together can be one factor with "
            "named levels."
        )
    replicates = compiled.study.replicates
    most = replicates if isinstance(replicates, int) else replicates.max
    if most * pairs > MOST_FITS_IN_A_SCENARIO:
        raise InputError(
            f"replicates: {most:,} replicates of {pairs} pairs of estimand and method; "
            f"the limit is {MOST_FITS_IN_A_SCENARIO:,} fits in a scenario"
        )
