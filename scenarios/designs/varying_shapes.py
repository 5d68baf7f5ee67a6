"""The generator and the true risks of varying_shapes.toml."""

import numpy as np
import pandas as pd

SHAPES, SCALES = ["shape1", "shape2", "shape3"], ["scale1", "scale2", "scale3"]


def draw(rng: np.random.Generator, n: int) -> pd.DataFrame:
    shape = rng.uniform([0.4, 1, 1.2], [0.9, 1, 3], (n, 3))
    scale = rng.uniform([1000, 1000, 1500], [20000, 10000, 5000], (n, 3))
    times = np.column_stack(
        [rng.exponential(1.5 * 1430, n), scale * rng.weibull(shape)]
    )  # 1430: the mean time
    table = pd.DataFrame(np.hstack([shape, scale]), columns=SHAPES + SCALES).drop(columns="shape2")
    return table.assign(time=times.min(axis=1), event=times.argmin(axis=1))


def incidence(covariates: pd.DataFrame, cause: int, time: float) -> np.ndarray:
    """The integral of survival over the cause's own cumulative hazard."""
    shape, scale = covariates.assign(shape2=1)[SHAPES].to_numpy().T, covariates[SCALES].to_numpy().T
    nodes, weights = np.polynomial.legendre.leggauss(48)
    times = time * ((nodes[:, None] + 1) / 2) ** (1 / shape[cause - 1])
    survival = np.exp(-sum((times / scale[k]) ** shape[k] for k in range(3)))
    return (time / scale[cause - 1]) ** shape[cause - 1] * (weights @ survival) / 2
