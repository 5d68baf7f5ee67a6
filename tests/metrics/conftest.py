import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import simstudy as ss


@pytest.fixture(params=["untied", "tied"])
def reference(request):
    """A cohort with R's answers, from tests/reference/metrics.R. The horizon is 5."""
    case = json.loads((Path(__file__).parents[1] / "reference/metrics.json").read_text("utf-8"))[
        request.param
    ]
    data = {name: np.array(values) for name, values in case.pop("data").items()}
    return SimpleNamespace(**case, **data, y=ss.outcome(data["time"], data["event"]), name=request.param)


@pytest.fixture
def cohort():
    """Draws a cohort with constant hazards, whose `risk` is each subject's true incidence at time 5."""

    def draw(n, seed, tied=False):
        rng = np.random.default_rng(seed)
        X, group = rng.normal(size=(n, 2)), rng.integers(2, size=n)
        failure, death = 0.08 * np.exp(0.8 * X[:, 0]), 0.06 * np.exp(0.5 * X[:, 1])
        latent = rng.exponential(size=(3, n)) / [np.full(n, 0.08), failure, death]
        latent[0] = np.minimum(latent[0], 8)
        time, event = latent.min(axis=0), latent.argmin(axis=0)
        risk = failure / (failure + death) * -np.expm1(-5 * (failure + death))
        if tied:
            time, risk = np.round(time), np.round(risk, 1)
        return SimpleNamespace(time=time, event=event, y=ss.outcome(time, event), X=X, risk=risk, group=group)

    return draw
