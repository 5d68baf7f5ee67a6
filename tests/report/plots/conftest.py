"""Results built in memory, from normal estimates whose bias is known."""

from itertools import product

import numpy as np
import pytest
from matplotlib.text import Text

from simstudy.core.fits import Fits, Status
from simstudy.core.outline import Outline, Performance, ScenarioOutline
from simstudy.core.protocols import Truth
from simstudy.performance.results import Results

HEADLINE = {"size": [200, 1000], "competing": [0.05, 0.2, 0.5], "censored": [0.0, 0.3]}


def km_bias(levels, estimand, method):
    return 0.12 * levels.get("competing", 0.2) * (1 + 0.1 * levels.get("censored", 0)) * (method == "km")


def made_up(
    factors=HEADLINE,
    methods=("km", "aj"),
    estimands=("risk",),
    replicates=200,
    bias=km_bias,
    keep=lambda levels: True,
    fails=lambda levels, method: 0,
    edit=lambda values, rng: values,
    labels=None,
    truth=0.15,
    sort="estimate",
    **performance,
):
    """`fails` gives the share of fits that fail; `edit` changes the fields of each method's fits."""
    grid = [dict(zip(factors, levels, strict=True)) for levels in product(*factors.values())]
    truths = {} if truth is None else dict.fromkeys(estimands, Truth(truth))
    scenarios = [ScenarioOutline(levels, replicates, truths) for levels in grid if keep(levels)]

    def load(index):
        rng, levels = np.random.default_rng(index), scenarios[index].levels
        sd, shared = 0.4 / np.sqrt(levels.get("size", 500)), rng.normal(size=replicates)
        fits = {}
        for estimand, method in product(estimands, methods):
            noise = 0.9 * shared + np.sqrt(0.19) * rng.normal(size=replicates)
            values = {
                "estimate": 0.15 + bias(levels, estimand, method) + sd * noise,
                "se": sd * np.exp(0.05 * noise + 0.05 * rng.normal(size=replicates)),
            }
            values = edit(values, rng)
            failed = rng.random(replicates) < fails(levels, method)
            status = np.where(failed, rng.choice([Status.NOT_ESTIMABLE, Status.ERROR], replicates), Status.OK)
            values = {name: np.where(failed, np.nan, column) for name, column in values.items()}
            fits[estimand, method] = Fits(status.astype(np.int8), values)
        return fits

    sorts = dict.fromkeys(estimands, sort)
    return Results(
        Outline(factors, sorts, list(methods), scenarios, Performance(**performance), labels or {}), load
    )


@pytest.fixture(scope="session")
def make():
    return made_up


@pytest.fixture(scope="session")
def headline():
    return made_up(estimands=("risk", "net"))


@pytest.fixture
def drawn():
    """Finds the artists of an axes by label or gid."""
    return lambda ax, name: [one for one in ax.get_children() if name in (one.get_label(), one.get_gid())]


@pytest.fixture
def texts():
    """Every text of a figure, on one line each."""
    return lambda figure: [
        one.get_text().replace("\n", " ") for one in figure.findobj(Text) if one.get_text()
    ]
