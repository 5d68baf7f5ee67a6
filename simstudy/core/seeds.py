"""Random streams that depend only on what they are for, never on the worker or the order of work."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np


def digest(value: Any) -> str:
    """128 bits, in hexadecimal, that identify plain data. The order of a mapping's keys counts."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def identity(value: Any) -> str:
    """As `digest`, but the order in which keys were written does not count."""
    return digest(json.dumps(value, sort_keys=True))


@lru_cache(maxsize=4096)
def _entropy(seed: int, scenario: str, purpose: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(digest([seed, scenario, purpose])), "<u4").astype(np.uint32)


@dataclass(frozen=True)
class Streams:
    """The streams of one scenario. `scenario` is the identity of its stated data parameters."""

    seed: int
    scenario: str
    _names: dict[int, tuple[object, str]] = field(default_factory=dict, compare=False, repr=False)

    def name_of(self, owner: object, work_out: Callable[[], str]) -> str:
        """The purpose of an object's stream, which takes longer to work out than a small fit."""
        found = self._names.get(id(owner))
        if found is None or found[0] is not owner:  # as after pickling
            found = self._names[id(owner)] = owner, work_out()
        return found[1]

    def rng(self, purpose: str, replicate: int | None = None) -> np.random.Generator:
        """The stream of one replicate or, without one, the stream that all replicates share."""
        key = () if replicate is None else (replicate,)
        sequence = np.random.SeedSequence(_entropy(self.seed, self.scenario, purpose), spawn_key=key)
        return np.random.Generator(np.random.PCG64(sequence))
