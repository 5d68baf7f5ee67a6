"""What one pass over all the fits of a study gives."""

from typing import NamedTuple

import pandas as pd

from simstudy.core.fits import Status
from simstudy.performance.notes import Place, Usage

STATUSES = [status.label for status in Status if status != Status.NOT_REPORTED]
ESTIMATE_FIELDS = ("estimate", "se", "lci", "uci", "p", "true")


class Summaries(NamedTuple):
    """In the frames, `_scenario` is a scenario's position."""

    measures: pd.DataFrame
    counts: pd.DataFrame  # by status
    messages: pd.DataFrame
    usage: dict[Place, Usage]
    unreported: list[Place]  # where a user's method never gave the estimand
