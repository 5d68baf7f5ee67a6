"""A validation's answer in words, and its warnings."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.cohorts.evaluation_sets import APPARENT, AVERAGED, EXTERNAL
from simstudy.cohorts.gaps import THRESHOLD
from simstudy.cohorts.results import Findings
from simstudy.cohorts.texts import interval, p_phrase, ratio_text
from simstudy.core.prose import in_words
from simstudy.reading.events import POOLED

_LEAST_SLOPE, _MOST_MISCALIBRATION, _LEAST_EVENTS, _NOT_PROPORTIONAL = 0.5, 1.25, 10, 0.05
_WORDS = {
    "matters": "matter",
    "probably matters": "probably matter",
    "probably does not matter": "probably do not matter",
    "does not matter": "do not matter",
}
_METRICS = {
    "auc": "an AUC",
    "oe_ratio": "an observed/expected ratio",
    "calibration_slope": "a calibration slope",
}
_MOST_NAMED = 3


class Answer(NamedTuple):
    lead: str
    evidence: str


def rule(result: Findings) -> str:
    """How the verdict is reached."""
    gaps = "The gap is the relative excess of 1 − KM over Aalen-Johansen."
    if result.fitted:
        gaps = (
            "The gaps are the relative excess of 1 − KM over Aalen-Johansen; the factor between a term's two "
            "hazard ratios, for a category or for one SD; and the share of patients whose Fine-Gray "
            "prediction is more than 20% from Cox's."
        )
    return (
        f"Competing risks are said to matter where a gap is {THRESHOLD:.0%} or more, with “probably” where "
        f"its 95% interval does not settle that. {gaps} The threshold is a convention, and says nothing of "
        "which risk your question needs."
    ) * bool(len(result.tables["verdict"]))


def answers(result: Findings) -> list[Answer]:
    """To a published model that is judged alone, its performance comes first."""
    gaps = list(_on_gaps(result))
    found = [*gaps, *_on_performance(result)] if result.fitted else [*_on_performance(result), *gaps]
    return [Answer(*map(result.worded, answer)) for answer in found]


def _on_gaps(result: Findings) -> Iterator[Answer]:
    last, cohort = result.rows("incidence", cohort=result.cohort.name).iloc[-1], result.cohort
    risk = f"By time {result.horizon:g}, the risk of {result.event_name} is {last.aj:.1%}"
    gaps = dict(iter(result.tables["verdict"].groupby("question")))
    if not gaps:
        yield Answer("No event competes in this cohort.", f"{risk}.")
        return
    others = [cohort.cause_name(cause) for cause in list(cohort.causes.values())[1:]]
    named = f" ({in_words(others, 6)})" if others != [POOLED] else ""
    yield Answer(
        _lead("the overall risk", gaps["risk"]),
        f"{risk} (Aalen-Johansen), and that of a competing event{named} {last.competing:.1%}. "
        f"1 − KM gives {last.km:.1%}, a relative excess of {_percent(gaps['risk'].iloc[0])}.",
    )
    if "coefficient" in gaps:
        yield Answer(
            _lead("the coefficients", gaps["coefficient"]), _on_coefficients(result, gaps["coefficient"])
        )
        shift = result.rows(
            "agreement", cohort=cohort.name, model="fine_gray", reference="cox"
        ).mean_difference.item()
        yield Answer(
            _lead("the predictions", gaps["predictions"]),
            f"Fine-Gray's is more than 20% from Cox's for {_percent(gaps['predictions'].iloc[0])} of the "
            f"{len(cohort):,} patients. On average it is {100 * abs(shift):.1f} percentage points "
            f"{'lower' if shift < 0 else 'higher'}.",
        )


def _lead(subject: str, gaps: pd.DataFrame) -> str:
    """The gravest of the verdicts."""
    verdict = next(verdict for verdict in _WORDS if verdict in set(gaps.verdict))
    return f"For {subject}, competing risks {_WORDS[verdict]}."


def _percent(gap: Any) -> str:
    limits = "" if np.isnan(gap.lower) else f" ({gap.lower:.1%} to {gap.upper:.1%})"
    return f"{gap.value:.1%}{limits}"


def _on_coefficients(result: Findings, gaps: pd.DataFrame) -> str:
    grave = gaps[gaps.verdict == "matters"]
    widest = (grave if len(grave) else gaps).nlargest(1, "value").iloc[0]
    large = [result.term(term) for term in gaps.term[gaps.value >= THRESHOLD]]
    extent = f"under {THRESHOLD:.0%} apart for every term"
    if large:
        extent = f"{THRESHOLD:.0%} or more apart for {in_words(large, 5)}"
    which = "Its gap is" if len(large) == 1 else f"For {result.term(widest.term)} the gap is"
    text = f"The cause-specific and the subdistribution hazard ratio are {extent}. {which} {_percent(widest)}"
    ratios = result.rows("ratios", cause=result.cohort.causes[result.cohort.cause], term=widest.term)
    if len(ratios) != 2:
        return f"{text}."
    cox, fine_gray = map(ratio_text, ratios.itertuples())
    return f"{text}; per unit, the two ratios are {cox} and {fine_gray}."


class _Evidence(NamedTuple):
    where: str
    rows: pd.DataFrame
    is_external: bool = False


def _evidence(result: Findings) -> list[_Evidence]:
    """Each external cohort, and then the strongest internal validation."""
    sets = [found for found in result.by_weight if found.sample != AVERAGED]
    internal = [found for found in sets if found.sample != EXTERNAL][:1]
    found = [
        _Evidence(result.title(one), result.rows("performance", **one.keys), one.sample == EXTERNAL)
        for one in (*(one for one in sets if one.sample == EXTERNAL), *internal)
    ]
    corrected = result.tables["optimism"].dropna(subset="value")
    if internal and internal[0].sample == APPARENT and len(corrected):
        found[-1] = _Evidence("Development cohort, corrected for optimism", corrected)
    return found


def _on_performance(result: Findings) -> Iterator[Answer]:
    evidence = _evidence(result)
    for where, rows, _ in [one for one in evidence if one.is_external] or evidence:
        rows = rows[(rows["view"] == "real") & rows.metric.isin(list(_METRICS))].dropna(subset="value")
        # The two Cox models are there for comparison; the others are those that one would use.
        models = [name for name in rows.model.unique() if name not in ("cox", "cause_specific_cox")]
        sentences = []
        for model in models[:_MOST_NAMED]:
            own = rows[rows.model == model].itertuples()
            values = (
                f"{_METRICS[row.metric]} of {interval(row.value, row.lower, row.upper, 2)}" for row in own
            )
            sentences.append(f"{result.label(model)} has {in_words(values)}.")
        if sentences:
            yield Answer(f"{where}.", " ".join(sentences))


def useless_models(result: Findings) -> set[str]:
    """By internal validation."""
    rows = [one.rows for one in _evidence(result) if not one.is_external]
    return {
        model for own in rows for model in result.fitted if _why_useless(_in_own_view(result, own, model))
    }


def warnings(result: Findings) -> list[str]:
    return [result.worded(text) for text in (*_on_models(result), *_on_assumptions(result))]


def _in_own_view(result: Findings, rows: pd.DataFrame, model: str) -> pd.DataFrame:
    """By metric, against the risk that the model claims."""
    own = rows[(rows.model == model) & (rows["view"] == result.views[model][-1])]
    return own.dropna(subset="value").set_index("metric")


def _why_useless(rows: pd.DataFrame) -> str:
    reasons: list[str] = []
    for metric, name in {"auc": "AUC", "harrell_c": "C"}.items():
        if metric in rows.index and not reasons:
            row = rows.loc[metric]
            if row.value > 0.5 and not row.lower <= 0.5:
                break
            reasons.append(
                f"its {name} of {interval(row.value, row.lower, row.upper, 2)} is no better than chance"
            )
    if "calibration_slope" in rows.index and (slope := rows.value["calibration_slope"]) < _LEAST_SLOPE:
        reasons.append(f"its calibration slope of {slope:z.2f} is under {_LEAST_SLOPE}")
    return " and ".join(reasons)


def _on_models(result: Findings) -> Iterator[str]:
    for where, rows, _ in _evidence(result):
        said, useless = [], {}
        for model in result.models:
            own, name = _in_own_view(result, rows, model), result.label(model)
            if reason := _why_useless(own):
                useless[name] = reason
            elif "oe_ratio" in own.index:
                row = own.loc["oe_ratio"]
                if row.lower > _MOST_MISCALIBRATION or row.upper < 1 / _MOST_MISCALIBRATION:
                    ratio = interval(row.value, row.lower, row.upper, 2)
                    side = "low" if row.value > 1 else "high"
                    said.append(
                        f"The risks of {name} are too {side}, with an observed/expected ratio of {ratio}."
                    )
        if useless:
            (name, reason), *others = useless.items()
            also = f" Nor is {' or '.join(other for other, _ in others)}." * bool(others)
            said.insert(0, f"{name} is not shown to be of any use, as {reason}.{also}")
        if said:
            yield f"{where}. {' '.join(said)}"


def _on_assumptions(result: Findings) -> Iterator[str]:
    size, cohort = result.tables["follow_up"].iloc[0], result.cohort
    if size.events_per_parameter < _LEAST_EVENTS:
        yield (
            f"There are only {size.events_per_parameter:.1f} events for each of the {size.parameters:.0f} "
            f"parameters. With under {_LEAST_EVENTS}, expect the models to be overfitted."
        )
    tests = result.tables.get("proportionality")
    for (cause, model), rows in () if tests is None else tests.groupby(["cause", "model"], sort=False):
        overall, terms = rows.iloc[-1], rows.iloc[:-1]
        is_used = (
            cause == cohort.causes[cohort.cause] or model == "cox" and "cause_specific_cox" in result.fitted
        )
        if is_used and overall.p_value < _NOT_PROPORTIONAL:
            worst = result.term(terms.term[terms.p_value.idxmin()])
            yield (
                f"Hazards are not proportional in the {result.label(model)} model of "
                f"{cohort.cause_name(cause)} ({p_phrase(overall.p_value)}), least of all for {worst}. Its "
                "ratios are averages over follow-up."
            )
