import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference():
    return json.loads((Path(__file__).parents[1] / "reference/learners.json").read_text("utf-8"))
