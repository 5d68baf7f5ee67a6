"""Each private name of another library is still there, and still does what we use it for."""

import random
import subprocess
import sys

import numpy as np
import pytest
from pydantic import BaseModel

from simstudy import _compat


def test_pydantic_validates_a_nested_table_without_our_initialiser():
    calls = []

    class Inner(BaseModel):
        @_compat.not_for_nested_tables
        def __init__(self, **fields):
            calls.append(fields)
            super().__init__(**fields)

    class Outer(BaseModel):
        inner: Inner

    assert isinstance(Outer(inner={}).inner, Inner) and not calls
    assert all(any(name.startswith(start) for name in vars(Outer)) for start in _compat.CLASS_BOOKKEEPING)


def test_the_global_generators_are_those_that_the_functions_use():
    assert _compat.global_generators() == (np.random.normal.__self__, random.random.__self__)  # noqa: NPY002


def test_an_audit_hook_learns_the_file_that_raised_the_event(tmp_path):
    (tmp_path / "hooked.py").write_text(
        "import os, sys\nfrom simstudy import _compat\n"
        "hook = eval('lambda event, _: event == \"os.listdir\" and print(_compat.callers_file())')\n"
        "sys.addaudithook(hook)\nos.listdir()\n"
    )
    assert (
        subprocess.check_output([sys.executable, tmp_path / "hooked.py"], text=True)
        .strip()
        .endswith("hooked.py")
    )


def test_dask_takes_the_loopback_address():
    from distributed.comm import inproc

    _compat.keep_dask_on_loopback()
    assert inproc.new_address().startswith("inproc://127.0.0.1/")


def test_a_kernel_runs_though_its_cache_is_over_quota(monkeypatch):
    from numba import njit
    from numba.core.caching import Cache

    def over_quota(*_):
        raise OSError(122, "Disk quota exceeded")

    monkeypatch.setattr(Cache, "save_overload", over_quota)
    _compat.cache_if_possible(doubled := njit(lambda x: 2 * x))
    assert doubled(3) == 6


def test_a_tls_stream_can_still_be_closed():
    from tornado.iostream import SSLIOStream

    _compat.keep_tls_errors_apart()
    assert SSLIOStream.close.__name__ == "close_and_clear"


@pytest.mark.filterwarnings("ignore:Tied event times")
def test_lifelines_jitters_by_the_seed():
    from lifelines import AalenJohansenFitter

    def curve(seed):
        _compat.seed_jitter(fitter := AalenJohansenFitter(), seed)
        return fitter.fit([1, 1, 2, 2], [1, 2, 1, 2], 1).cumulative_density_.index.tolist()

    assert curve(1) == curve(1) != curve(2)


def test_scikit_learn_checks_parameters_before_a_fit():
    from sklearn.linear_model import LogisticRegression

    with pytest.raises(ValueError, match="'C' parameter"):
        _compat.check_parameter_values(LogisticRegression(C=-1))


def test_scikit_survival_tells_risks_from_times():
    svm = pytest.importorskip("sksurv.svm")
    assert _compat.predicts_risk(svm.FastSurvivalSVM()) and not _compat.predicts_risk(
        svm.FastSurvivalSVM(rank_ratio=0)
    )


def test_xarray_reads_only_what_is_asked_for():
    import xarray as xr

    asked = []

    class Squares(xr.backends.BackendArray):
        shape, dtype = (10,), np.dtype(int)

        def __getitem__(self, key):
            return _compat.outer_indexed(
                key, self.shape, lambda at: asked.append(at) or np.arange(10)[at] ** 2
            )

    variable = xr.Variable("x", _compat.lazily_indexed(Squares()))
    assert not asked and variable[3].values == 9 and asked == [(3,)]
