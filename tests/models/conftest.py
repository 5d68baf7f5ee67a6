import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import simstudy as ss


@pytest.fixture(scope="session")
def reference():
    return json.loads((Path(__file__).parents[1] / "reference/learners.json").read_text())


@pytest.fixture(scope="session")
def cohort():
    """Exponential causes. Column 0 raises the first hazard, and column 1 the second, by `competing`."""

    def draw(n=300, seed=0, p=3, censoring=0.08, dependence=0.0, competing=0.5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, p))
        first, second = 0.1 * np.exp(0.9 * X[:, 0]), 0.08 * np.exp(competing * X[:, 1])
        lost = censoring * np.exp(dependence * X[:, 0])
        latent = rng.exponential(1 / np.column_stack([lost, first, second]))
        return SimpleNamespace(
            X=X,
            y=ss.outcome(latent.min(axis=1), latent.argmin(axis=1)),
            uncensored=ss.outcome(latent[:, 1:].min(axis=1), 1 + latent[:, 1:].argmin(axis=1)),
            risk=lambda t: first / (first + second) * -np.expm1(-t * (first + second)),
            net_risk=lambda t: -np.expm1(-t * first),
        )

    return draw
