import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def estimates():
    """Two methods with correlated estimates of 0.5, in two scenarios of 40 replicates."""
    rng = np.random.default_rng(5)
    design = {"size": [50, 200], "replicate": range(1, 41), "method": ["A", "B"]}
    frame = pd.MultiIndex.from_product(design.values(), names=design).to_frame(index=False)
    frame["estimate"] = 0.5 + rng.normal(0, 0.2, 80).repeat(2) + rng.normal(0, 0.05, 160)
    frame["se"] = rng.uniform(0.1, 0.2, 160)
    return frame
