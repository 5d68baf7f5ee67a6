"""An order of the patients that the file's does not change. Random draws go through it."""

import numpy as np

from simstudy.survival.sample import Sample


def standard_order(sample: Sample) -> np.ndarray:
    return np.lexsort((*sample.X.T, *reversed(sample.outcome.arrays().values())))
