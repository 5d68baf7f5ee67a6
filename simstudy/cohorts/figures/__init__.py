"""The figures of a validation."""

from collections.abc import Iterator

from simstudy.cohorts.catalogue import suffix
from simstudy.cohorts.figures import accuracy, gaps, incidence, nomograms, predictions, ratios
from simstudy.cohorts.figures.layout import Drawn
from simstudy.cohorts.results import Findings
from simstudy.cohorts.verdict import useless_models


def figures(result: Findings) -> Iterator[Drawn]:
    """The stem of each figure's file, its caption and the figure, for those that have something to show."""
    return filter(None, _all(result))


def _all(result: Findings) -> Iterator[Drawn | None]:
    yield gaps.verdict(result)
    yield incidence.estimators(result)
    yield from incidence.by_group(result)
    if result.fitted:
        yield ratios.forest(result)
        yield from (ratios.residuals(result, model) for model in ("cox", "fine_gray"))
    for judged_on in result.evaluation_sets:
        for draw in (predictions.agreement, accuracy.calibration, accuracy.by_score, accuracy.decisions):
            if drawn := draw(result, judged_on):
                yield f"{drawn[0]}-{suffix(result, judged_on)}", *drawn[1:]
    yield predictions.instability(result)
    yield accuracy.centres(result)
    yield accuracy.subgroups(result)
    useless = useless_models(result)
    yield from (nomograms.nomogram(result, model) for model in result.nomograms if model not in useless)
