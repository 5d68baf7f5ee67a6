import numpy as np
import pandas as pd
import pytest

import simstudy as ss

COLUMNS = {"time": "days", "event": "status", "cause": "relapse", "censored": "alive"}


def registry(n=400, seed=0):
    """Tied times in days with zeros, three causes in words, a calendar year and a name with a space."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(60, 10, n).round(),
            "stage": rng.choice(["I", "II", "III"], n),
            "tumour size": rng.lognormal(1, 0.4, n).round(2),
            "year": rng.integers(2000, 2020, n),
        }
    )
    age = (table.age - 60) / 10
    relapse = 0.3 * age + 0.6 * (table.stage == "III") + 0.8 * np.log(table["tumour size"] / 3)
    rates = np.column_stack([np.full(n, 0.5), np.exp(relapse), 0.7 * np.exp(0.6 * age), np.full(n, 0.3)])
    latent = 3000 * rng.exponential(size=(n, 4)) / rates
    status = np.array(["alive", "relapse", "death", "transplant"])[latent.argmin(axis=1)]
    return table.assign(days=30 * (latent.min(axis=1) // 30), status=status)


@pytest.fixture
def make():
    return registry


@pytest.fixture
def table():
    return registry()


@pytest.fixture
def columns():
    return dict(COLUMNS)


@pytest.fixture
def quick(tmp_path):
    """`validate` with no resampling unless asked, so that no worker starts."""

    def run(data, **options):
        usual = {"formula": "age + stage", "horizon": 1500, "bootstrap": 0, "folds": 0, "report": False}
        return ss.validate(data, **COLUMNS | usual | {"out": tmp_path / "out", "progress": False} | options)

    return run
