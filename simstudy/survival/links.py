"""The inverse of the logit, without the cost of importing scipy or numba."""

import numpy as np


def expit(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-log_odds, 700)))
