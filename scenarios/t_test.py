"""The generator and the method of t_test.toml."""

import numpy as np
from scipy.special import stdtr

import simstudy as ss

Groups = dict[str, np.ndarray]


def two_groups(rng: np.random.Generator, sizes: list[int], shift: float, spread: float) -> Groups:
    treated = np.repeat([True, False], sizes)
    return {"treated": treated, "y": rng.normal(shift * treated, np.where(treated, spread, 1.0))}


def t_test(sample: Groups, rng: np.random.Generator, pooled: bool) -> dict[str, ss.Estimate]:
    groups = sample["y"][sample["treated"]], sample["y"][~sample["treated"]]
    sizes = np.array([len(group) for group in groups])
    variances = np.array([group.var(ddof=1) for group in groups])
    if pooled:
        df = sizes.sum() - 2
        variance = (sizes - 1) @ variances / df * (1 / sizes).sum()
    else:
        variance = (variances / sizes).sum()
        df = variance**2 / ((variances / sizes) ** 2 / (sizes - 1)).sum()
    difference, se = groups[0].mean() - groups[1].mean(), np.sqrt(variance)
    estimate = ss.Estimate(difference, se=se, df=df, p_value=2 * stdtr(df, -abs(difference) / se))
    return {"difference": estimate, "no_difference": estimate}
