"""Patients' numbers on their way to the workers."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from simstudy.core.external import External


class Shipped[T](External):
    """Patients' numbers for the workers. Keys hold a hash of `contents`, and seeds only the `name`."""

    def __init__(self, name: str, value: T, contents: Mapping[str, Any]) -> None:
        digest = hashlib.sha256()
        for key, part in contents.items():
            values = np.asarray(part)
            digest.update(repr((key, values.shape, values.dtype.str)).encode() + values.tobytes())
        self.name, self.value, self._digest = name, value, digest.hexdigest()[:32]

    def stated(self) -> str:
        return self.name

    def fingerprint(self) -> dict[str, str]:
        return {f"the data of {self.name}": self._digest}
