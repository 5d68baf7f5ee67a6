"""Every use of another library's private names. A test fails when one of them goes."""

import random
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

# In a class's namespace, what Python and pydantic keep there for themselves.
CLASS_BOOKKEEPING = ("_abc_impl", "__pydantic")


def not_for_nested_tables[Function: Callable[..., None]](initialiser: Function) -> Function:
    """pydantic then validates a nested table itself, so that an error names its whole key."""
    initialiser.__pydantic_base_init__ = True  # type: ignore[attr-defined]
    return initialiser


def global_generators() -> tuple[Any, Any]:
    """Those behind `np.random.*` and `random.*`. scipy's distributions hold the first."""
    import numpy as np

    return np.random.mtrand._rand, random._inst  # type: ignore[attr-defined]


def callers_file() -> str:
    """Within an audit hook, the file of the code that raised the event. `inspect` would open files."""
    return sys._getframe(2).f_code.co_filename


def keep_dask_on_loopback() -> None:
    """Or a cluster within this process looks up the route to a public address."""
    from distributed.comm import inproc

    inproc.global_manager._ip = "127.0.0.1"


def cache_if_possible(dispatcher: Any) -> None:
    """Without a writable folder, or over quota, each process compiles for itself. numba would raise."""
    with suppress(RuntimeError, OSError):
        dispatcher.enable_caching()
        save = dispatcher._cache.save_overload

        def save_if_possible(*arguments: Any) -> None:
            with suppress(OSError):
                save(*arguments)

        dispatcher._cache.save_overload = save_if_possible


@cache
def keep_tls_errors_apart() -> None:
    """A broken pipe stays in OpenSSL's error queue and breaks all other connections."""
    import ssl

    from tornado.iostream import SSLIOStream

    close, context = SSLIOStream.close, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def close_and_clear(*arguments: Any, **options: Any) -> None:
        with suppress(ssl.SSLError):
            context.set_ciphers("none")  # it fails, and in failing empties the queue
        close(*arguments, **options)

    SSLIOStream.close = close_and_clear  # type: ignore[method-assign]


def seed_jitter(fitter: Any, seed: int) -> None:
    """lifelines' Aalen-Johansen fitter jitters ties, and has no way to set its seed once it is made."""
    fitter._seed = seed


def check_parameter_values(estimator: Any) -> None:
    """Raises the `ValueError` that scikit-learn would leave until `fit`."""
    if hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()


def predicts_risk(estimator: Any) -> bool:
    """As opposed to how long a subject lasts. Nothing public tells scikit-survival's models apart."""
    return getattr(estimator, "_predict_risk_score", True)


def lazily_indexed(array: Any) -> Any:
    """A backend array as the data of a variable, which xarray reads when asked and then keeps."""
    from xarray.core import indexing

    return indexing.MemoryCachedArray(indexing.LazilyIndexedArray(array))


def outer_indexed(key: Any, shape: tuple[int, ...], read: Callable[[tuple[Any, ...]], Any]) -> Any:
    """The `__getitem__` of a backend array that can `read` any positions along each axis."""
    from xarray.core import indexing

    return indexing.explicit_indexing_adapter(key, shape, indexing.IndexingSupport.OUTER, read)
