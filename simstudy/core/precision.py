"""Single-precision numbers as the decimals that were typed."""

import numpy as np


def as_typed(values: np.ndarray) -> np.ndarray:
    """A single-precision 0.1 is 0.100000001, which is above 0.1. Other arrays come back as they are."""
    if values.dtype != np.float32:
        return values
    import pyarrow as pa

    shortest = pa.array(values.ravel()).cast(pa.string())
    return shortest.cast(pa.float64()).to_numpy().reshape(values.shape)
