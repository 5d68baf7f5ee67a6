"""Makes a plan whose stored fits can be trusted, and says what was found of the user's code."""

from collections.abc import Callable, Collection

from simstudy.core.usercode.file_versions import FileVersions
from simstudy.engine.keys import code_identity
from simstudy.engine.pool import Pool
from simstudy.engine.store import Store
from simstudy.study.plan import Plan
from simstudy.study.rechecking import Piece, Rechecker

Say = Callable[..., None]


def without_stale(plans: list[Plan], pool: Pool, store: Store, inputs: FileVersions, say: Say) -> list[Plan]:
    """The same plans or, if some code no longer reproduces its stored fits, plans that give it new keys."""
    stale = [_renew_stale(plan, pool, store, inputs, say) for plan in plans if plan.with_code]
    return [Plan(plan.compiled, inputs) for plan in plans] if any(stale) else plans


def _renew_stale(plan: Plan, pool: Pool, store: Store, inputs: FileVersions, say: Say) -> bool:
    rechecker = Rechecker(plan, pool)
    rechecker.recheck(store)
    for name, piece in rechecker.findings.stale.items():
        inputs.renew(code_identity(piece.part))
        say(
            f"{f'Method {name}' if name else 'The generator'} ({piece.code}) no longer gives what is stored, "
            "so something that it reads has changed. All its results are stale, and are computed again."
        )
    _remember(rechecker.findings.unseeded, store)
    return bool(rechecker.findings.stale)


def probe(plan: Plan, pool: Pool, store: Store | None, names: Collection[str] | None) -> None:
    """Stops at code that carries state, and notes in the outline which is unseeded.

    It tries the methods `names` in their first scenario or, without names, all code in some others.
    """
    rechecker = Rechecker(plan, pool)
    if names is None:
        rechecker.probe_others()
    else:
        rechecker.probe_first(names)
    for name, piece in rechecker.findings.unseeded.items():
        _caution(plan, name, piece.code)
    if store:
        _remember(rechecker.findings.unseeded, store)


def recall_unseeded(plan: Plan, store: Store) -> None:
    """Notes in the outline what this run or an earlier one found."""
    for keys in plan.keys:
        for name, key in (keys.methods | {"": keys.data}).items():
            if key in plan.with_code and (code := store.note("unseeded", key)):
                _caution(plan, name, code)


def _remember(unseeded: dict[str, Piece], store: Store) -> None:
    for piece in unseeded.values():
        if not store.note("unseeded", key := piece.key or piece.series.key):
            store.add_note("unseeded", key, piece.code)
    store.commit()


def _caution(plan: Plan, name: str, code: str) -> None:
    for method in [name] if name else plan.outline.methods:
        plan.outline.cautions[method] = f"is not reproducible, as {code} does not follow the study's seed"
