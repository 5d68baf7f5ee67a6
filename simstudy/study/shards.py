"""A fixed share of a study's replicates, and what its store says of them once it has them all."""

import re
from pathlib import Path
from typing import NamedTuple, Self

from simstudy.core.errors import InputError
from simstudy.core.seeds import digest
from simstudy.core.spec import plain
from simstudy.core.usercode.file_versions import FileVersions
from simstudy.core.usercode.reads import Reads
from simstudy.study.compiled import Compiled
from simstudy.study.plan import Plan

MOST_SHARDS = 100_000


class Shard(NamedTuple):
    number: int  # from 1
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(text))
        if not found or not 1 <= int(found[1]) <= int(found[2]) <= MOST_SHARDS:
            raise InputError(
                f"shard: found {text!r}; allowed: I/N, such as 3/20, with I from 1 to N and N up to "
                f"{MOST_SHARDS:,}"
            )
        return cls(int(found[1]), int(found[2]))

    @classmethod
    def counts_in(cls, results: Path) -> set[int]:
        """Each N of which the folder of a run holds a shard."""
        names = (re.fullmatch(r"\d+-of-([1-9]\d{0,5})", path.name) for path in results.glob("shards/*"))
        return {int(name[1]) for name in names if name}

    def folder(self, results: Path) -> Path:
        return results / "shards" / f"{self.number}-of-{self.of}"

    def replicates(self, series: int, count: int) -> range:
        """An even share of every series, as scenarios differ in cost. Turns spread the remainders."""
        turn = (self.number - 1 + series) % self.of
        return range(-(-count * turn // self.of), -(-count * (turn + 1) // self.of))


class ShardRecord(NamedTuple):
    identity: str
    places: list[str]
    reads: Reads


def places_of(plan: Plan) -> list[str]:
    """Its keys, in an order that is the same in every store. A store's history can change the keys."""
    return [
        key for keys in plan.keys for key in (keys.data, *keys.estimands.values(), *keys.methods.values())
    ]


def identity_of(compiled: Compiled) -> str:
    """Of all that decides the fits, in a store with no history."""
    plan = Plan(compiled, FileVersions(None, compiled.study.folder))
    return digest([[vars(keys) for keys in plan.keys], plain(compiled.study.replicates)])
