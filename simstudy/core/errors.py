"""The exceptions that have a meaning: a user's mistake, and the ways a fit fails without a bug."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake that the user can fix. The command line prints it without a traceback and exits 2."""


class WrongReturn(InputError):
    """The user's code returned what cannot be used, such as an answer for no estimand. It stops the run."""


class RunStopped(RuntimeError):
    """A run cannot go on. Finished work is kept. The command line prints it and exits 1."""


class NotEstimable(ValueError):
    """These data do not define the estimate: no events, a rank-deficient design, a time past follow-up."""


class NotReported(NotEstimable):
    """A user's method returned nothing for this estimand."""


class NotConverged(ValueError):
    """The solver found no finite optimum."""


class Crashed(RuntimeError):
    """A program that runs the user's code died."""


def unknown(what: str, found: object, allowed: Iterable[object]) -> str:
    """The message for a name that is not among `allowed`, with the nearest one."""
    names = [str(name) for name in allowed]
    folded = {name.lower(): name for name in names}
    typed = str(found).lower()
    # A loose likeness counts only with the same start or a shared word: `rate` is no slip for `later`.
    alike = [name for name in folded if name[:1] == typed[:1] or typed in name.split("_")]
    near = get_close_matches(typed, folded, 1, 0.75) or get_close_matches(typed, alike, 1)
    hint = f" Did you mean {folded[near[0]]!r}?" if near else ""
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return f"unknown {what} {found!r}.{hint} Allowed: {listed or 'none'}."


def require_known(key: str, what: str, names: Iterable[object], known: Iterable[object]) -> None:
    """Raises `InputError` for the first of the names under this key that is not known."""
    allowed = dict.fromkeys(known)
    for name in names:
        if name not in allowed:
            raise InputError(f"{key}: {unknown(what, name, allowed)}")
