"""Whether a covariate has no effect, decided from the structure of the mechanism rather than numerically."""

import numpy as np

from simstudy.mechanisms.causes import FineGray
from simstudy.mechanisms.covariates import Discrete, Normal
from simstudy.mechanisms.joint import connected
from simstudy.mechanisms.structure import ModelledQuantity, Structure
from simstudy.survival.outcome import ANY_CAUSE


def null_holds(
    structure: Structure, of: ModelledQuantity, cause: int, covariate: str, adjust: tuple[str, ...]
) -> bool:
    """Whether, given `adjust`, the cause's hazard or incidence is the same at every value of `covariate`.

    The covariate can reach the outcome by an effect of its own, by correlation with one that has an effect,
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
    combinations = np.vstack([np.eye(count), np.zeros((len(effects.hazard_of), count))])
    inputs: dict[int, set[int]] = {k: set() for k in structure.live}
    for j in np.flatnonzero(
        np.isin(effects.hazard_of, structure.live) & (effects.start < mechanism.end)
    ).tolist():
        for column in effects.columns([j]) - given:
            latent = joint.latent_of[column]
            entry = joint.entries[latent]
            if isinstance(entry, Normal) and column not in effects.curved_columns([j]):
                combinations[count + j, latent] = effects.linear[column, j] * entry.sd
                latent = count + j
            inputs[effects.hazard_of[j]].add(latent)
    if of == "incidence" and isinstance(mechanism.causes[cause - 1], FineGray):
        inputs = {cause - 1: inputs[cause - 1]}  # the other causes take only those whom it spares
    everything = set().union(*inputs.values())

    R = joint.correlation
    remaining = R - R[:, known] @ np.linalg.solve(R[np.ix_(known, known)], R[known])
    links = np.abs(combinations @ remaining @ combinations.T) > 1e-12
    # A discrete covariate that is given says only where its latent lies, so paths still pass through it.
    absent = [v for v in range(len(links)) if v not in everything | tested | joint.latents(given)]
    links[absent] = links[:, absent] = False

    if of == "incidence" or mechanism.frailty or structure.is_mixture:
        outcome = everything
    else:
        outcome = inputs[cause - 1]
        for shared in map(sorted, inputs.values()):
            links[np.ix_(shared, shared)] = True
    return connected(links, tested).isdisjoint(outcome)
