from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import simstudy as ss
from tests.project import Project


@pytest.fixture
def project(tmp_path, capsys):
    return Project(tmp_path, capsys)


@pytest.fixture
def estimates():
    """Two methods with correlated estimates of 0.5, in two scenarios of 40 replicates."""
    rng = np.random.default_rng(5)
    design = {"size": [50, 200], "replicate": range(1, 41), "method": ["A", "B"]}
    frame = pd.MultiIndex.from_product(design.values(), names=design).to_frame(index=False)
    frame["estimate"] = 0.5 + rng.normal(0, 0.2, 80).repeat(2) + rng.normal(0, 0.05, 160)
    frame["se"] = rng.uniform(0.1, 0.2, 160)
    return frame


def _draw(seed, n=150, tied=None, causes=2, censored=True):
    """X with a normal and a 0/1 column, and y. Odd seeds are tied, with some times at 0."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=n), rng.random(n) < 0.4])
    latent = rng.exponential(8, (n, causes + 1))
    latent[:, 1:] *= np.exp(-X @ rng.normal(scale=0.5, size=(2, causes)))
    latent[:, 0] += 0 if censored else np.inf
    time = latent.min(axis=1)
    tied = seed % 2 if tied is None else tied
    return X, ss.outcome(np.floor(time) if tied else time, latent.argmin(axis=1))


@pytest.fixture
def draw():
    return _draw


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
