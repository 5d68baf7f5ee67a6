"""A solution in words."""

from math import isnan

from simstudy.core.outline import Outline
from simstudy.core.prose import in_words, with_unit
from simstudy.report.markup import in_sentence, plain_text, quoted, table_labels
from simstudy.report.numbers import plain, with_mcse
from simstudy.searching.cases import Case, Cases
from simstudy.searching.question import Question
from simstudy.searching.search import Answer


def finding(question: Question, case: Case, outline: Outline) -> str:
    labels, answers = table_labels(outline), case.search.answers()
    (estimand, method), factor = map(labels.name, case.pair), quoted(labels.name(question.factor))
    varied = {name: level for name, level in case.others.items() if len(outline.factors[name]) > 1}
    where = f" ({labels.levels(varied)})" if varied else ""
    measure = in_sentence(labels.measure(question.measure))
    if isnan(answers[0].level):
        verdict = (
            "cannot be estimated"
            if answers[0].status == "not estimable"
            else f"does not clearly cross {question.target:g}"
        )
        if answers[0].status == "never met":
            verdict = f"never meets {question.target:g}"
    else:
        levels = [
            f"{_level(one.level)} (95% Monte Carlo interval {_level(one.lower)} to {_level(one.upper)})"
            for one in answers
        ]
        more = f" {len(answers)} times," if answers[1:] else ""
        verdict = f"crosses {question.target:g}{more} when {factor} is {in_words(levels)}"
    said = list(dict.fromkeys(text for one in answers for text in remarks(question, case, one, outline)))
    notes = f" Note: {'; '.join(said)}." if said else ""
    return plain_text(f"The {measure} of {method} for {quoted(estimand)}{where} {verdict}.{notes}")


def remarks(question: Question, case: Case, answer: Answer, outline: Outline) -> list[str]:
    """Why there is no precise answer, and what holds of the fits nearest to it."""
    search, said = case.search, []
    points, levels = search.points, search.levels
    if not levels:
        said.append(f"no level from {_level(min(points))} to {_level(max(points))} gave a value")
        nearest = min(points)
    elif isnan(answer.level):
        nearest = min(levels, key=lambda level: abs(points[level].value - question.target))
        said.append(
            f"from {_level(levels[0])} to {_level(levels[-1])} it came nearest at {_level(nearest)}, "
            f"with {with_mcse(points[nearest].value, points[nearest].mcse)}"
        )
        if search.refused:
            wall = min(search.refused, key=lambda level: abs(level - nearest))
            said.append(f"{_level(wall)} was refused ({search.refused[wall].rstrip('.')})")
    else:
        near = [level for level in levels if answer.lower <= level <= answer.upper] or [
            min(levels, key=lambda level: abs(level - answer.level))
        ]
        nearest = max(near, key=lambda level: points[level].replicates)
    if answer.status == "imprecise":
        said.append(
            f"{search.replicates:,} replicates did not narrow the interval to {100 * question.precision:g}%"
        )
    if caution := outline.cautions.get(case.pair[1]):
        said.append(f"{case.pair[1]} {caution}")
    return [*said, *filter(None, [points[nearest].note])]


def protocol(cases: Cases, outline: Outline) -> str:
    question, labels = cases.question, table_labels(outline)
    found = [(case, one.level) for case in cases.all for one in case.search.answers() if not isnan(one.level)]
    case, level = found[0] if found else (cases.all[0], min(cases.all[0].search.points))
    scenario = cases.scenario(case, level)
    settings, (estimand, method) = outline.performance, case.pair
    rule = f"Confidence intervals were at {100 * settings.level:g}%."
    if question.measure.startswith("rejection"):
        rule = f"The significance level was {plain(settings.test_level)}."
    design = (
        f"We found by simulation the level of {quoted(labels.name(question.factor))} at which the "
        f"{in_sentence(labels.measure(question.measure))} is {question.target:g}. "
        f"Where {labels.levels(scenario.levels)}, the design was as follows. {scenario.source.describe()} "
        f"The estimand ({labels.name(estimand)}) was {scenario.estimands[estimand].describe().rstrip('.')}. "
        f"The method ({labels.name(method)}) was {scenario.methods[method].describe().rstrip('.')}. {rule}"
    )
    search = (
        f"We simulated {sum(one.search.replicates for one in cases.all):,} data sets with simstudy "
        f"{outline.versions['simstudy']} and the seed {outline.study['seed']}, most of them near a "
        "crossing of the target. There we fitted a parabola by weighted least squares. The interval allows "
        "for Monte Carlo error, but not for uncertainty about the design."
    )
    findings = "\n".join(finding(question, one, outline) for one in cases.all)
    design = with_unit(design, outline.study.get("time_unit", ""))
    return plain_text(f"{design}\n\n{search}\n\n{findings}\n")


def _level(level: float) -> str:
    return f"{level:,}" if isinstance(level, int) else plain(level, 4)
