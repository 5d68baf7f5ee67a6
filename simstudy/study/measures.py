"""The measures that a study lists, which may be measures or metrics of the user's."""

from simstudy.core.outline import RESERVED, Performance
from simstudy.core.plug_ins import Named, by_name, installed_names
from simstudy.metrics import catalog
from simstudy.performance import measures

_OURS = {*measures.BUILT_IN, *catalog.RESULT_NAMES}


def kept_measures(performance: Performance) -> list[str | Named] | None:
    """The user's as instances. Any other name stays as it is, to be checked against the estimands."""
    if performance.measures is None:
        return None
    kept = list(map(_resolved, performance.measures))
    by_name([one for one in kept if isinstance(one, Named)], {*_OURS, *RESERVED})
    return kept


def _resolved(given: object) -> str | Named:
    if isinstance(given, catalog.BuiltIn):
        return given.name
    if isinstance(given, str) and given in _OURS:
        return given
    if given in installed_names(catalog.ENTRY_POINTS):
        return catalog.resolved(given)
    return measures.resolved(given)
