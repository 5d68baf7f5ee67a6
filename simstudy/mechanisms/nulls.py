"""Whether a covariate has no effect, decided from the structure of the mechanism rather than numerically."""

import numpy as np

from simstudy.mechanisms.causes import FineGray
from simstudy.mechanisms.covariates import Discrete, Normal
from simstudy.mechanisms.joint import connected
from simstudy.mechanisms.predictors import Predictors
from simstudy.mechanisms.structure import ModelledQuantity, Structure
from simstudy.survival.outcome import ANY_CAUSE


def null_holds(
    structure: Structure, of: ModelledQuantity, cause: int, covariate: str, adjust: tuple[str, ...]
) -> bool:
    """Whether, given `adjust`, the cause's hazard or incidence is the same at every value of `covariate`.

    The covariate can reach the outcome by an effect of its own, by dependence on one that has an effect,
    or, for a hazard, by changing who survives. The vertices of the graph that holds these paths are jointly
    normal variables: the latents, and the part of each predictor that is linear in normal covariates.
    """
    if cause == ANY_CAUSE:
        return all(null_holds(structure, "incidence", k + 1, covariate, adjust) for k in structure.live)
    joint, effects, mechanism = structure.joint, structure.effects, structure.mechanism
    tested = joint.latents(joint.positions([covariate]))
    if not tested or cause - 1 not in structure.live:
        return True
    given, count = set(joint.positions(adjust)), len(joint.entries)
    known = sorted(i for i in joint.latents(given) if not isinstance(joint.entries[i], Discrete))

    # What each predictor depends on, beyond the covariates that are given.
    combinations = np.vstack([np.eye(count), np.zeros((len(effects.tables) + len(joint.logistic), count))])

    def vertices(predictors: Predictors, j: int, own: int) -> set[int]:
        found = set()
        for column in predictors.columns([j]) - given:
            latent = joint.latent_of[column]
            entry = joint.entries[latent]
            if isinstance(entry, Normal) and column not in predictors.curved_columns([j]):
                combinations[own, latent] = predictors.linear[column, j] * entry.sd
                latent = own
            found.add(latent)
        return found

    inputs: dict[int, set[int]] = {k: set() for k in structure.live}
    for j in np.flatnonzero(
        np.isin(effects.hazard_of, structure.live) & (effects.start < mechanism.end)
    ).tolist():
        inputs[effects.hazard_of[j]] |= vertices(effects, j, count + j)
    if of == "incidence" and isinstance(mechanism.causes[cause - 1], FineGray):
        inputs = {cause - 1: inputs[cause - 1]}  # the other causes take only those whom it spares
    everything = set().union(*inputs.values(), tested, joint.latents(given))
    # A logistic covariate that plays a part is joined to all that it depends on, and those to each other.
    families = []
    for j, latent in reversed(list(enumerate(joint.logistic))):
        if latent in everything:
            families.append(sorted({latent} | vertices(joint.log_odds, j, count + len(effects.tables) + j)))
            everything.update(families[-1])

    R = joint.correlation
    remaining = R - R[:, known] @ np.linalg.solve(R[np.ix_(known, known)], R[known])
    links = np.abs(combinations @ remaining @ combinations.T) > 1e-12
    # A discrete covariate that is given says only where its latent lies, so paths still pass through it.
    absent = [v for v in range(len(links)) if v not in everything]
    links[absent] = links[:, absent] = False
    for family in families:
        links[np.ix_(family, family)] = True

    if of == "incidence" or mechanism.frailty_variance or structure.is_mixture:
        outcome = set().union(*inputs.values())
    else:
        outcome = inputs[cause - 1]
        for shared in map(sorted, inputs.values()):
            links[np.ix_(shared, shared)] = True
    return connected(links, tested).isdisjoint(outcome)


def acting_covariates(structure: Structure, of: ModelledQuantity, cause: int) -> frozenset[str]:
    """Those whose null fails given all the others, which leaves them no path but an effect of their own."""
    effects, mechanism, causes = structure.effects, structure.mechanism, structure.causes_of(cause)
    stands_alone = not (mechanism.frailty_variance or structure.is_mixture)
    if of == "incidence":
        stands_alone = cause != ANY_CAUSE and isinstance(mechanism.causes[cause - 1], FineGray)
    acts = np.isin(effects.hazard_of, causes if stands_alone else structure.live)
    read = effects.columns(np.flatnonzero(acts & (effects.start < mechanism.end)).tolist())
    columns = structure.joint.columns
    return frozenset(name for name in columns.covariates if not read.isdisjoint(columns.positions(name)))
