"""Where a validation is written. By default it never replaces that of another cohort."""

import os
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.cohorts.cohort import Data
from simstudy.cohorts.results import Validation
from simstudy.core.seeds import digest
from simstudy.engine.keys import code_identity
from simstudy.engine.store import FILE_NAME, Store


def tables_digest(result: Validation) -> str:
    return digest([int(pd.util.hash_pandas_object(table).sum()) for table in result.tables.values()])


def identity_of(data: Data, described: Validation, options: list[Any]) -> str:
    """A file stands for one analysis, as a study file does. For a DataFrame, all that is asked of it counts.

    The number of resamples does not, as more add to those that are stored.
    """
    if not isinstance(data, pd.DataFrame):
        path = Path(data).resolve()
        return f"file {os.path.relpath(path) if path.anchor == Path.cwd().anchor else path}"
    models = {name: code_identity(model) for name, model in described.models.items()}
    return digest([tables_digest(described), models, repr([described.settings | {"bootstrap": 0}, options])])


def default_folder(name: str, identity: str) -> Path:
    """`outputs/<name>-validation`, with a number after it if that holds another analysis."""
    for number in count(1):
        folder = Path("outputs", f"{name}-validation" + (f"-{number}" if number > 1 else ""))
        if not (folder / FILE_NAME).is_file():
            break
        with Store.reading(folder) as store:
            held = store.note("analysis")
        if held == identity or (held is None and identity.startswith("file ")):
            break
    return folder


def claim(store: Store, identity: str) -> None:
    if store.note("analysis") != identity:
        store.add_note("analysis", "", identity)
        store.commit()
