import numpy as np
import pytest

import simstudy as ss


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
