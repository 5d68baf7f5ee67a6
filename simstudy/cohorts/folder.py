"""Where a validation is written. By default it never replaces that of another cohort."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pandas as pd

from simstudy.cohorts.analysis import Analysis
from simstudy.cohorts.privacy import PRIVATE, is_private
from simstudy.core.arguments import option
from simstudy.core.errors import InputError
from simstudy.core.files import relative_if_possible
from simstudy.core.seeds import digest
from simstudy.engine.keys import code_identity
from simstudy.engine.store import FILE_NAME, Store
from simstudy.reading import Data
from simstudy.study.outputs import move_ours


def tables_digest(tables: Mapping[str, pd.DataFrame]) -> str:
    return digest([int(pd.util.hash_pandas_object(table).sum()) for table in tables.values()])


def identity_of(
    data: Data,
    sheet: str | None,
    analysis: Analysis,
    described: Mapping[str, pd.DataFrame],
    subgroups: list[str],
) -> str:
    """A file stands for one analysis, as a study file does. For a DataFrame, all that is asked of it counts.

    The number of resamples does not, as more add to those that are stored.
    """
    if not isinstance(data, pd.DataFrame):
        path = Path(data).resolve()
        name = relative_if_possible(path, Path.cwd())
        return f"file {name}" + (f", sheet {sheet}" if sheet else "")
    models = {name: code_identity(fitted.candidate) for name, fitted in analysis.models.by_name.items()}
    settings = vars(analysis.settings) | {"bootstrap": 0, "metrics": list(analysis.settings.metrics)}
    asked = settings, analysis.development.subjects.threshold, list(analysis.views), subgroups
    centres = analysis.development.cohort.layout.centres
    return digest([tables_digest(described), models, repr(asked), *([centres] if centres else [])])


def default_folder(name: str, identity: str) -> Path:
    """`outputs/<name>-validation`, with a number after it if that holds another analysis."""
    for number in count(1):
        folder = Path("outputs", f"{name}-validation" + (f"-{number}" if number > 1 else ""))
        homes = [home for home in (folder / PRIVATE, folder) if (home / FILE_NAME).is_file()]
        if not homes:
            break
        with Store.reading(homes[0]) as store:
            held = store.note("analysis")
        if held == identity or (held is None and identity.startswith("file ")):
            break
    return folder


@contextmanager
def opened(folder: Path) -> Iterator[Store]:
    """The store holds each patient's predictions, so it lives in the private subfolder."""
    if is_flat := (folder / FILE_NAME).is_file():
        _move_store(folder)
    with Store.writing(folder, inside=PRIVATE) as store:
        if is_flat:
            move_ours(store, PRIVATE, is_private)
        yield store


def _move_store(folder: Path) -> None:
    """Format 1 kept a validation's store, and all its files, in the folder itself."""
    with Store.writing(folder) as store:
        if store.note("run") or (folder / PRIVATE / FILE_NAME).exists():
            raise InputError(
                f"{folder} holds the results of a study. Choose another folder with {option('out')}."
            )
    (folder / PRIVATE).mkdir(exist_ok=True)
    (folder / FILE_NAME).rename(folder / PRIVATE / FILE_NAME)


def claim(store: Store, identity: str) -> None:
    if store.note("analysis") != identity:
        store.add_note("analysis", "", identity)
        store.commit()
