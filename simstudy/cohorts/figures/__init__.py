"""The figures of a validation."""

from collections.abc import Iterator

from simstudy.cohorts.evaluation_sets import EXTERNAL
from simstudy.cohorts.figures import accuracy, incidence, nomograms, predictions, ratios
from simstudy.cohorts.figures.layout import Drawn
from simstudy.cohorts.results import Validation


def figures(result: Validation) -> Iterator[Drawn]:
    """The stem of each figure's file, its caption and the figure, for those that have something to show."""
    return filter(None, _all(result))


def _all(result: Validation) -> Iterator[Drawn | None]:
    yield incidence.estimators(result)
    yield incidence.by_group(result)
    yield ratios.forest(result)
    for model in ("cox", "fine_gray"):
        yield ratios.residuals(result, model)
    for suffix, judged_on in zip(suffixes(result), result.evaluation_sets, strict=True):
        for draw in (predictions.agreement, accuracy.calibration, accuracy.by_score, accuracy.decisions):
            if drawn := draw(result, judged_on):
                yield f"{drawn[0]}-{suffix}", *drawn[1:]
    yield predictions.instability(result)
    yield accuracy.centres(result)
    yield accuracy.subgroups(result)
    for model in result.nomograms:
        yield nomograms.nomogram(result, model)


def suffixes(result: Validation) -> list[str]:
    """What each set's files end in. External cohorts go by number, as their names are the user's."""
    numbers = {cohort.name: k for k, (cohort, _) in enumerate(result.cohorts)}
    return [
        f"external-{numbers[t.cohort]}" if t.sample == EXTERNAL else t.sample for t in result.evaluation_sets
    ]
