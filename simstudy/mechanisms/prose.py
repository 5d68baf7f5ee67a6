"""A mechanism in the words of a methods section."""

from math import isfinite

from simstudy.core.prose import in_words
from simstudy.mechanisms.causes import PARAMETERS, Cause, FineGray, Hazard
from simstudy.mechanisms.covariates import Bernoulli, Covariate, Missing, Repeatable, effects_text
from simstudy.mechanisms.joint import copula_names
from simstudy.mechanisms.stated import StatedMechanism
from simstudy.survival.subgroups import conditions_text

_RATES = {
    "risk": "a cumulative incidence of {share} at time {horizon:g}",
    "net_risk": "a net risk of {share} at time {horizon:g}",
    "observed": "an observed event in {share} of subjects by time {horizon:g}",
    "share": "censoring of {share} of subjects before time {horizon:g} and before any event",
    "by_horizon": "censoring of {share} of subjects before time {horizon:g} in the absence of events",
}


def describe(mechanism: StatedMechanism) -> str:
    limit = f"until time {mechanism.end:g} at most" if isfinite(mechanism.end) else "with no limit of time"
    sentences = [f"Each data set had {mechanism.n:,} subjects, followed {limit}."]
    if mechanism.is_trial:
        sentences = _trial(mechanism)
    sentences += _covariates(mechanism)
    for cause in mechanism.causes:
        sentences += _cause(cause, mechanism.horizon)
    if mechanism.is_mixture and len(mechanism.causes) > 1:
        spared = next(cause.name for cause in mechanism.causes if isinstance(cause, FineGray))
        sentences.append(f"The other causes acted only on subjects who would never have {spared}.")
    if mechanism.frailty:
        sentences.append(
            f"An unobserved gamma frailty with mean 1 and variance {mechanism.frailty:g} multiplied "
            "the hazards of all causes."
        )
    if clusters := mechanism.clusters:
        shared = (
            f", and an unobserved gamma frailty with mean 1 and variance {clusters.frailty:g}, shared within "
            "each, multiplied the hazards of all causes"
        )
        sentences.append(f"Subjects came in clusters of {clusters.size}{shared if clusters.frailty else ''}.")
        sentences.append("A built-in method's variance was robust to them, unless it ignored them.")
    if entry := mechanism.entry:
        start = f", but for {_percent(entry.at_start)} who entered at time 0" if entry.at_start else ""
        unseen = f", which left out {_percent(entry.truncated)}" if entry.truncated else ""
        sentences += [
            f"Times of entry were {entry.describe()}{start}.",
            f"Only those who entered before their event or censoring were seen{unseen}.",
            "Rates and true values were those of the population before that selection.",
        ]
    loss = mechanism.loss
    if loss.is_off:
        sentences.append("Nobody was censored before the end of follow-up.")
    else:
        effects = effects_text(loss.effects, "log hazard ratio")
        link = f"with {effects}" if effects else "independent of covariates and events"
        sentences += [f"Censoring times were {loss.describe()}, {link}.", _rate(loss, mechanism.horizon)]
    if reporting := mechanism.reporting:
        exact = f", except for {_percent(reporting.between)} that were reported when they occurred"
        sentences.append(
            f"Visits took place at intervals of {reporting.every:g}. Subjects were lost only at visits, and "
            f"events were dated to the next visit{exact if reporting.between else ''}."
        )
    return " ".join(sentences)


def _trial(mechanism: StatedMechanism) -> list[str]:
    stop, accrual, end = mechanism.stop_at_events, mechanism.accrual, mechanism.end
    entry = f"uniformly over a period of {accrual:g}" if accrual else "together"
    dates = [f"after {stop:,} events of {mechanism.causes[0].name}"] if stop else []
    dates += [f"at time {end:g} from the first entry"] if isfinite(end) else []
    sentences = [
        f"Each trial had {'up to ' * bool(stop and accrual)}{mechanism.n:,} subjects, who entered {entry}."
    ]
    sooner = ", whichever came first" * (len(dates) > 1)
    return sentences + [f"Follow-up ended for all {' or '.join(dates)}{sooner}."] * bool(dates)


def _covariates(mechanism: StatedMechanism) -> list[str]:
    groups: dict[str, list[str]] = {}
    for key, entry in mechanism.covariates.items():
        stated = entry.missing if isinstance(entry.missing, Missing) else Missing(share=entry.missing)
        missing = f", and {stated.describe()}" if entry.can_be_missing else ""
        groups.setdefault(
            entry.describe() + ", the same within each cluster" * entry.by_cluster + missing, []
        ).append(_named(key, entry))
    if not groups:
        return ["There were no covariates."]
    parts = [
        f"{in_words(keys)} ({'each ' if len(keys) > 1 or keys[0] not in mechanism.covariates else ''}{text})"
        for text, keys in groups.items()
    ]
    several = len(mechanism.columns.covariates) > 1
    sentences = [f"The {'covariates were' if several else 'covariate was'} {in_words(parts)}."]
    linked = [_named(key, entry) for key, entry in mechanism.covariates.items() if entry.correlated]
    blocks = {
        _named(key, entry): entry.structure
        for key, entry in mechanism.covariates.items()
        if isinstance(entry, Repeatable) and entry.structure
    }
    correlation = mechanism.correlation
    if len(copula_names(mechanism.covariates)) > 1 and correlation:
        strength = (
            f"correlation {correlation:g}"
            if isinstance(correlation, float)
            else "a stated correlation matrix"
        )
        sentences.append(f"A Gaussian copula with {strength} joined {in_words(linked)}.")
    elif len(mechanism.covariates) > 1 or len(copula_names(mechanism.covariates)) > 1 and not blocks:
        logistic = any(
            isinstance(entry, Bernoulli) and entry.effects for entry in mechanism.covariates.values()
        )
        sentences.append(
            f"They were {'otherwise ' * logistic}independent" + (", but within blocks." if blocks else ".")
        )
    return sentences + [
        f"Within {name}, a Gaussian copula had {own.describe()}." for name, own in blocks.items()
    ]


def _named(key: str, entry: Covariate) -> str:
    names = entry.names(key) if isinstance(entry, Repeatable) else (key,)
    return f"{names[0]} to {names[-1]}" if len(names) > 1 else names[0]


def _cause(cause: Cause, horizon: float) -> list[str]:
    subject = f"C{cause.name[1:]}" if cause.name.lower().startswith("cause") else f"The cause {cause.name}"
    if cause.is_off:
        return [f"{subject} did not occur."]
    ratio = "log subdistribution hazard ratio" if isinstance(cause, FineGray) else "log hazard ratio"
    effects = effects_text(cause.effects, ratio)
    sentences = [
        f"{subject} had {cause.describe()}, and "
        + (f"{effects}." if effects else f"{'at first ' if cause.later else ''}no covariate effects.")
    ]
    for period in cause.later:
        changed = in_words([f"{value:g} for {term}" for term, value in period.effects.items()])
        sentences.append(f"After time {period.after:g} the log hazard ratio became {changed}.")
    return [*sentences, _rate(cause, horizon)]


def _rate(hazard: Hazard, horizon: float) -> str:
    key, value = hazard.stated_rate
    then = f", and the hazard was then multiplied by {hazard.multiplier:g}" if hazard.multiplier != 1 else ""
    if key in PARAMETERS:
        return f"The {key} was {value:g}{then}."
    among = f" among those with {conditions_text(hazard.given)}" if hazard.given else ""
    rate = _RATES[key].format(share=_percent(value), horizon=horizon)
    return f"The scale was chosen to give {rate}{among}{then}."


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
